#include "cli/input.h"

#include "base/file.h"
#include "base/json_scan.h"
#include "base/json_write.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"

#include <unistr.h>

struct pair {
    struct span name; /* empty if the word is no pair */
    const char *value;
    bool is_json;
};

static struct pair pair_of(const char *word) {
    size_t length = strcspn(word, "=");
    if (length == 0 || !word[length] || strchr("{[\"@", word[0]))
        return (struct pair){{"", 0}, ""};
    bool is_json = word[length - 1] == ':';
    return (struct pair){{word, length - is_json}, word + length + 1, is_json};
}

/* As in GNU parallel. */
static const struct place {
    const char *mark;
    bool drops_folder, drops_extension;
} PLACES[] = {{"{}"}, {"{.}", false, true}, {"{/}", true, false}, {"{/.}", true, true}};

static const struct place *place_at(const char *text) {
    for (size_t i = 0; *text == '{' && i < COUNT_OF(PLACES); i++)
        if (strncmp(text, PLACES[i].mark, strlen(PLACES[i].mark)) == 0)
            return &PLACES[i];
    return NULL;
}

static bool has_place(const char *text) {
    while (*text && !place_at(text))
        text++;
    return *text;
}

static void fill(const char *pattern, const struct span *line, struct buffer *out) {
    while (*pattern) {
        const struct place *place = line ? place_at(pattern) : NULL;
        if (!place) {
            buffer_append_char(out, *pattern++);
            continue;
        }
        const char *end = line->data + line->length;
        const char *slash = memrchr(line->data, '/', line->length);
        const char *file = slash ? slash + 1 : line->data;
        const char *dot = memrchr(file, '.', (size_t)(end - file));
        const char *start = place->drops_folder ? file : line->data;
        buffer_append(out, start,
                      (size_t)((place->drops_extension && dot && dot > file ? dot : end) - start));
        pattern += strlen(place->mark);
    }
}

bool input_from_text(struct span text, struct buffer *out, struct fault *fault) {
    if (u8_check((const uint8_t *)text.data, text.length))
        return fault_set(fault, NULL, "the text is not UTF-8; convert it, with iconv for one");
    json_put_text(out, NULL, text);
    return true;
}

static bool append_value(struct pair pair, const struct span *line, struct buffer *out, struct fault *fault) {
    struct buffer text = {0};
    fill(pair.value, line, &text);
    struct span json = buffer_span(&text);
    /* A line is data, so its type must not depend on what it happens to look like. */
    bool may_be_json = pair.is_json || !line || !has_place(pair.value);
    bool is_json = may_be_json && json_check(&json, fault) && (pair.is_json || json.length == text.length);
    if (is_json)
        json_compact(out, json);
    bool is_valid = is_json || (!pair.is_json && input_from_text(buffer_span(&text), out, fault));
    buffer_free(&text);
    return is_valid;
}

bool input_check_pairs(char **words, size_t count) {
    bool any_has_place = false;
    for (size_t i = 0; i < count; i++) {
        struct pair pair = pair_of(words[i]);
        if (pair.name.length == 0)
            die(STATUS_USAGE, "\"%s\" is not name=value; quote a value that has spaces, as in name='a b'",
                words[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (span_equals(pair.name, pair_of(words[earlier]).name))
                die(STATUS_USAGE, "%.*s is given twice; keep one", (int)pair.name.length, pair.name.data);
        any_has_place |= has_place(pair.value);
    }
    return any_has_place;
}

bool input_from_pairs(char **words, size_t count, const struct span *line, struct buffer *out,
                      struct fault *fault) {
    json_open(out, NULL, '{');
    for (size_t i = 0; i < count; i++) {
        struct pair pair = pair_of(words[i]);
        bool is_valid = input_from_text(pair.name, out, fault);
        buffer_append_char(out, ':');
        if (!is_valid || !append_value(pair, line, out, fault))
            return fault_set(fault, NULL, "%.*s: %s", (int)pair.name.length, pair.name.data, fault->message);
    }
    json_close(out, '}');
    return true;
}

void input_from_file(const char *word, struct buffer *out) {
    struct fault fault;
    if (!file_read(strcmp(word, "@-") == 0 ? "/dev/stdin" : word + 1, INPUT_MAX, out, &fault))
        die(STATUS_USAGE, "%s", fault.message);
}

void input_from_words(char **words, size_t count, struct buffer *out) {
    struct fault fault;
    if (count == 0)
        return;
    if (count > 1 || pair_of(words[0]).name.length > 0) {
        input_check_pairs(words, count);
        if (!input_from_pairs(words, count, NULL, out, &fault))
            die(STATUS_USAGE, "%s", fault.message);
        return;
    }
    bool is_file = words[0][0] == '@';
    struct buffer content = {0};
    if (is_file)
        input_from_file(words[0], &content);
    struct span json = is_file ? buffer_span(&content) : span_of(words[0]);
    if (!json_check(&json, &fault))
        die(STATUS_USAGE, "the input is not JSON: %s. %s", fault.message,
            is_file ? "To send other bytes, name their type, as in --type text/plain"
                    : "Give JSON in single quotes, name=value pairs or @FILE");
    json_compact(out, json);
    buffer_free(&content);
}
