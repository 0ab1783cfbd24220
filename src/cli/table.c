#include "cli/table.h"

#include "base/clock.h"
#include "cli/terminal.h"
#include "cli/text.h"

enum { COLUMNS_MAX = 16, GAP = 2, CELL_WIDTH_MAX = 120, LAST_WIDTH_MIN = 16, LABEL_WIDTH = 18 };

void cell_interval(struct buffer *out, struct span value) {
    if (value_number(value, "") > 0)
        text_append_interval(out, value_number(value, ""));
}

void cell_age(struct buffer *out, struct span value) {
    int64_t time_ms = value_time(value, "");
    if (time_ms)
        text_append_interval(out, (double)(clock_wall_ms() - time_ms));
}

void cell_list(struct buffer *out, struct span value) {
    const char *separator = "";
    struct span item;
    for (struct json_cursor items = value_items(value, ""); json_next(&items, NULL, &item);
         separator = ", ") {
        buffer_append_text(out, separator);
        value_append(out, item, "");
    }
}

void cell_error(struct buffer *out, struct span value) {
    if (value_is_null(value, ""))
        return;
    value_append(out, value, "code");
    buffer_append_text(out, ": ");
    value_append(out, value, "message");
}

static const char *style_of(const struct column *column, const char *text) {
    static const struct {
        const char *state, *style;
    } STYLES[] = {
        {"succeeded", STYLE_GREEN}, {"running", STYLE_CYAN},    {"failed", STYLE_RED},
        {"discarded", STYLE_RED},   {"terminated", STYLE_RED},  {"full", STYLE_RED},
        {"waiting", STYLE_YELLOW},  {"paused", STYLE_YELLOW},   {"quiescing", STYLE_YELLOW},
        {"shutdown", STYLE_YELLOW}, {"stopping", STYLE_YELLOW}, {"cancelled", STYLE_DIM},
        {"not_started", STYLE_DIM},
    };
    for (size_t i = 0; column->traits & COLUMN_STATE && i < COUNT_OF(STYLES); i++)
        if (strcmp(text, STYLES[i].state) == 0)
            return STYLES[i].style;
    return column->traits & COLUMN_ALARM && text[strspn(text, "0.-")] ? STYLE_RED : NULL;
}

static struct buffer format_cell(const struct column *column, struct span row) {
    struct buffer text = {0};
    if (column->format)
        column->format(&text, value_at(row, column->path));
    else
        value_append(&text, row, column->path);
    return text;
}

void table_add(struct table *table, struct span row) {
    for (const struct column *column = table->columns; column->title; column++) {
        struct buffer text = format_cell(column, row);
        strings_add(&table->cells, xstrdup(text.length > 0 ? text.data : "-"));
        buffer_free(&text);
    }
}

void table_add_all(struct table *table, struct json_cursor rows) {
    for (struct span row; json_next(&rows, NULL, &row);)
        table_add(table, row);
}

/* A width of 0 leaves the column out. */
struct layout {
    size_t count, widths[COLUMNS_MAX];
};

static struct layout lay_out(const struct table *table, size_t room) {
    struct layout layout = {0};
    do
        layout.widths[layout.count] = strlen(table->columns[layout.count].title);
    while (table->columns[++layout.count].title);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t *width = &layout.widths[i % layout.count];
        *width = MIN(MAX(*width, text_width(span_of(table->cells.items[i]))), CELL_WIDTH_MAX);
    }
    /* The last column holds the longest text, so it shrinks before any other goes. */
    size_t needed = MIN(layout.widths[layout.count - 1], LAST_WIDTH_MIN);
    for (size_t i = 0; i + 1 < layout.count; i++)
        needed += layout.widths[i] + GAP;
    for (size_t i = layout.count; needed > room && i-- > 0;) {
        if (table->columns[i].traits & COLUMN_OPTIONAL) {
            needed -= GAP + MIN(layout.widths[i], i + 1 == layout.count ? LAST_WIDTH_MIN : SIZE_MAX);
            layout.widths[i] = 0;
        }
    }
    for (size_t i = 0; i < layout.count; i++) {
        layout.widths[i] = MIN(layout.widths[i], room);
        room -= layout.widths[i] ? MIN(layout.widths[i] + GAP, room) : 0;
    }
    return layout;
}

/* `cells` is NULL for the titles. */
static void append_row(const struct table *table, const struct layout *layout, char **cells,
                       struct buffer *out) {
    struct buffer text = {0};
    int owed = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const struct column *column = &table->columns[i];
        if (layout->widths[i] == 0)
            continue;
        buffer_truncate(&text, 0);
        text_append_clipped(&text, span_of(cells ? cells[i] : column->title), layout->widths[i]);
        int padding = (int)(layout->widths[i] - text_width(buffer_span(&text)));
        buffer_printf(out, "%*s", owed + (column->traits & COLUMN_RIGHT ? padding : 0), "");
        terminal_append_styled(out, STDOUT_FILENO, cells ? style_of(column, cells[i]) : STYLE_BOLD,
                               buffer_span(&text));
        owed = GAP + (column->traits & COLUMN_RIGHT ? 0 : padding);
    }
    buffer_append_char(out, '\n');
    buffer_free(&text);
}

void table_finish(struct table *table, struct buffer *out) {
    struct layout layout = lay_out(table, terminal_size(STDOUT_FILENO).columns);
    append_row(table, &layout, NULL, out);
    for (size_t i = 0; i < table->cells.count; i += layout.count)
        append_row(table, &layout, table->cells.items + i, out);
    strings_free(&table->cells);
}

void table_print(struct table *table, const char *if_empty) {
    struct buffer out = {0};
    if (table->cells.count == 0)
        complain("%s", if_empty);
    else
        table_finish(table, &out);
    terminal_print(&out);
}

void table_append_field(struct buffer *out, const char *label, struct span text, const char *style) {
    if (text.length == 0)
        return;
    terminal_append_styled(out, STDOUT_FILENO, STYLE_BOLD, span_of(label));
    buffer_printf(out, "%*s", MAX(LABEL_WIDTH - (int)strlen(label), 1), "");
    terminal_append_styled(out, STDOUT_FILENO, style, text);
    buffer_append_char(out, '\n');
}

void table_append_fields(struct buffer *out, const struct column *fields, struct span object) {
    for (const struct column *field = fields; field->title; field++) {
        struct buffer text = format_cell(field, object);
        table_append_field(out, field->title, buffer_span(&text), style_of(field, buffer_span(&text).data));
        buffer_free(&text);
    }
}
