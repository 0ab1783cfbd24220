/* The body of POST /v1/tasks: the JSON scanner, with cJSON as a second opinion, and then the decoder. */
#include "config/descriptor.h"
#include "base/json_write.h"
#include "fuzz/fuzz.h"

#include <unistr.h>

static void check_string(struct span quoted, const char *expected) {
    struct buffer text = {0};
    struct buffer written = {0};
    struct buffer again = {0};
    json_unquote(&text, quoted);
    REQUIRE(!u8_check((const uint8_t *)text.data, text.length));
    REQUIRE(!expected || strcmp(text.data, expected) == 0);
    json_put_text(&written, NULL, buffer_span(&text));
    REQUIRE(is_json(buffer_span(&written)));
    json_unquote(&again, buffer_span(&written));
    REQUIRE(span_equals(buffer_span(&text), buffer_span(&again)));
    buffer_free(&text);
    buffer_free(&written);
    buffer_free(&again);
}

/* Writes the value out again from its tokens. `node` is the same value as cJSON read it, or NULL. */
static void rebuild(struct buffer *out, struct span value, const cJSON *node) {
    char first = value.data[0];
    if (first != '{' && first != '[') {
        if (first == '"')
            check_string(value, node ? node->valuestring : NULL);
        buffer_append(out, value.data, value.length);
        return;
    }
    buffer_append_char(out, first);
    const cJSON *child = node ? node->child : NULL;
    const char *separator = "";
    struct span name;
    struct span item;
    for (struct json_cursor cursor = json_enter(value);
         json_next(&cursor, first == '{' ? &name : NULL, &item);) {
        REQUIRE(!node || child);
        buffer_append_text(out, separator);
        if (first == '{') {
            check_string(name, child ? child->string : NULL);
            buffer_append(out, name.data, name.length);
            buffer_append_char(out, ':');
        }
        rebuild(out, item, child);
        child = child ? child->next : NULL;
        separator = ",";
    }
    REQUIRE(!child);
    buffer_append_char(out, first == '{' ? '}' : ']');
}

static void check_scanner(struct span json) {
    struct buffer compact = {0};
    struct buffer rebuilt = {0};
    json_compact(&compact, json);
    REQUIRE(is_json(buffer_span(&compact)) && !strchr(compact.data, '\n'));
    /* cJSON refuses lone surrogates and very long numbers, which are valid. */
    cJSON *tree = cJSON_Parse(compact.data);
    rebuild(&rebuilt, json, tree);
    REQUIRE(span_equals(buffer_span(&compact), buffer_span(&rebuilt)));
    cJSON_Delete(tree);
    buffer_free(&compact);
    buffer_free(&rebuilt);
}

/* The engine reads a task's options back from this text at every retry and restart. */
static void check_options_read_back(const struct descriptor *descriptor) {
    struct bytes *options = descriptor_options(descriptor);
    if (!options)
        return;
    struct descriptor read = DESCRIPTOR_EMPTY;
    REQUIRE(is_json(bytes_span(options)));
    REQUIRE(descriptor_decode_json(bytes_span(options), &read, &(struct fault){0}));
    REQUIRE(read.delay_ms == descriptor->delay_ms && read.run_at == descriptor->run_at);
    REQUIRE(read.timeout_ms == descriptor->timeout_ms && strcmp(read.on_finish, descriptor->on_finish) == 0);
    REQUIRE(memcmp(&read.retry, &descriptor->retry, sizeof read.retry) == 0);
    REQUIRE(read.after.count == descriptor->after.count);
    for (size_t i = 0; i < read.after.count; i++)
        REQUIRE(strcmp(read.after.items[i], descriptor->after.items[i]) == 0);
    descriptor_free(&read);
    bytes_release(options);
}

static void check_input_kept(const struct descriptor *descriptor, struct span json) {
    struct span given;
    if (!json_member(json, span_of("input"), &given))
        return;
    struct buffer compact = {0};
    json_compact(&compact, given);
    REQUIRE(span_equals(bytes_span(descriptor->input), buffer_span(&compact)));
    buffer_free(&compact);
}

static void fuzz(struct span input) {
    struct fault fault = {0};
    if (!json_check(&input, &fault)) {
        REQUIRE(is_explained(&fault));
        return;
    }
    check_scanner(input);
    struct descriptor descriptor = DESCRIPTOR_EMPTY;
    if (descriptor_decode_json(input, &descriptor, &fault)) {
        REQUIRE(!descriptor.key || (descriptor.key[0] && strlen(descriptor.key) <= KEY_MAX_LENGTH));
        check_input_kept(&descriptor, input);
        check_options_read_back(&descriptor);
    } else {
        REQUIRE(is_explained(&fault));
    }
    descriptor_free(&descriptor);
}
