#include "store/driver.h"

static void assign_INTEGER(int64_t *field, int64_t value) {
    *field = value;
}

static void assign_TEXT(struct bytes **field, struct bytes *value) {
    if (*field != value) {
        bytes_release(*field);
        *field = bytes_retain(value);
    }
}

#define assign_BLOB assign_TEXT
#define ASSIGN_COLUMN(type, name) assign_##type(&row->name, from->name);

void task_row_assign(struct task_row *row, const struct task_row *from) {
    TASK_COLUMNS(ASSIGN_COLUMN)
}

void task_row_release(struct task_row *row) {
    task_row_assign(row, &(struct task_row){.id = row->id});
}

static struct span nullable_span(const struct bytes *bytes) {
    return bytes ? bytes_span(bytes) : (struct span){0};
}

#define VALUE_OF_INTEGER(field) ((struct value){VALUE_INTEGER, .integer = (field)})
#define VALUE_OF_TEXT(field) ((struct value){VALUE_TEXT, .bytes = nullable_span(field)})
#define VALUE_OF_BLOB(field) ((struct value){VALUE_BLOB, .bytes = nullable_span(field)})
#define WRITE_COLUMN(type, name) *values++ = VALUE_OF_##type(row->name);

void task_row_to_values(const struct task_row *row, struct value values[TASK_COLUMN_COUNT]) {
    TASK_COLUMNS(WRITE_COLUMN)
}

static int64_t field_of_INTEGER(const struct value *value) {
    return value->integer;
}

static struct bytes *field_of_TEXT(const struct value *value) {
    return value->bytes.data ? bytes_copy(value->bytes) : NULL;
}

#define field_of_BLOB field_of_TEXT
#define READ_COLUMN(type, name) row.name = field_of_##type(values++);

struct task_row task_row_from_values(const struct value values[TASK_COLUMN_COUNT]) {
    struct task_row row;
    TASK_COLUMNS(READ_COLUMN)
    return row;
}
