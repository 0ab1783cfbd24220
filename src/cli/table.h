/* table.h - lays JSON out for people: a list as a table, and one object as labelled lines. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "base/strings.h"
#include "cli/value.h"

/* Appends safe text. */
typedef void cell_format(struct buffer *out, struct span value);

cell_format cell_interval; /* from milliseconds */
cell_format cell_age;      /* from a time */
cell_format cell_list;     /* with commas */
cell_format cell_error;    /* a task's */

enum column_trait {
    COLUMN_RIGHT = 1,    /* aligned so */
    COLUMN_OPTIONAL = 2, /* left out, the last first, while the table is too wide */
    COLUMN_STATE = 4,    /* coloured by what it says */
    COLUMN_ALARM = 8,    /* red unless 0 */
};

/* Lists of these end with {0}. */
struct column {
    const char *title, *path;
    unsigned traits;
    cell_format *format; /* by default as value_append */
};

/* Starts as {columns}. */
struct table {
    const struct column *columns;
    struct strings cells;
};

void table_add(struct table *table, struct span row);
void table_add_all(struct table *table, struct json_cursor rows);
/* Appends lines that fit stdout, and frees the cells. */
void table_finish(struct table *table, struct buffer *out);
/* Prints the rows, or says `if_empty` on stderr. */
void table_print(struct table *table, const char *if_empty);

/* A label and safe text, unless that is empty. */
void table_append_field(struct buffer *out, const char *label, struct span text, const char *style);
void table_append_fields(struct buffer *out, const struct column *fields, struct span object);

#endif
