#include "store/driver.h"

#define RETAIN_INTEGER(field)
#define RETAIN_TEXT(field) bytes_retain(field);
#define RETAIN_BLOB RETAIN_TEXT
#define RETAIN_COLUMN(type, name) RETAIN_##type(row->name)

struct task_row task_row_copy(const struct task_row *row) {
    TASK_COLUMNS(RETAIN_COLUMN)
    return *row;
}

#define RELEASE_INTEGER(field)
#define RELEASE_TEXT(field) bytes_release(field);
#define RELEASE_BLOB RELEASE_TEXT
#define RELEASE_COLUMN(type, name) RELEASE_##type(row->name)

void task_row_release(struct task_row *row) {
    TASK_COLUMNS(RELEASE_COLUMN)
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
