#include "cli/value.h"

#include "base/timestamp.h"
#include "cli/text.h"

#include <stdio.h>

struct span value_at(struct span json, const char *path) {
    while (*path) {
        struct span name = {path, strcspn(path, ".")};
        struct span member;
        if (!json_member(json, name, &member))
            return span_of("null");
        json = member;
        path += name.length + (path[name.length] == '.');
    }
    return json;
}

bool value_is_null(struct span json, const char *path) {
    return value_at(json, path).data[0] == 'n';
}

bool value_is(struct span json, const char *path, const char *word) {
    struct span value = value_at(json, path);
    return value.data[0] == '"' &&
           span_equals((struct span){value.data + 1, value.length - 2}, span_of(word));
}

double value_number(struct span json, const char *path) {
    return strtod(value_at(json, path).data, NULL);
}

int64_t value_time(struct span json, const char *path) {
    int64_t wall_ms = 0;
    return timestamp_parse(value_excerpt(json, path).text, &wall_ms) ? wall_ms : 0;
}

struct json_cursor value_items(struct span json, const char *path) {
    struct span value = value_at(json, path);
    return json_enter(value.data[0] == '[' ? value : span_of("[]"));
}

void value_append(struct buffer *out, struct span json, const char *path) {
    struct span value = value_at(json, path);
    struct buffer text = {0};
    if (value.data[0] == '"')
        json_unquote(&text, value);
    else if (!value_is_null(value, ""))
        json_compact(&text, value);
    text_append_safe(out, buffer_span(&text));
    buffer_free(&text);
}

struct excerpt value_excerpt(struct span json, const char *path) {
    struct excerpt excerpt;
    struct buffer text = {0};
    value_append(&text, json, path);
    snprintf(excerpt.text, sizeof excerpt.text, "%s", buffer_span(&text).data);
    buffer_free(&text);
    return excerpt;
}
