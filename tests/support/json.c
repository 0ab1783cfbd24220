#include "support/json.h"

#include "base/json_scan.h"
#include "base/timestamp.h"

struct reply *json_document(const char *text) {
    struct reply *reply = keep(xmalloc(sizeof *reply));
    *reply = (struct reply){.request = "JSON", .body = text, .length = strlen(text)};
    return reply;
}

_Noreturn static void fail_on(const struct reply *reply, const char *complaint) {
    test_fail("%.300s\n%s\nin the reply (%d): %s", reply->request, complaint, reply->status, reply->body);
}

static const char *copy(struct span text) {
    return keep(xstrndup(text.data, text.length));
}

static struct span checked(const struct reply *reply) {
    struct span body = {reply->body, reply->length};
    struct fault fault = {0};
    if (!json_check(&body, &fault))
        fail_on(reply, fault.message);
    return body;
}

static struct span unquoted(struct span string) {
    struct buffer text = {0};
    json_unquote(&text, string);
    keep(text.data);
    return buffer_span(&text);
}

static bool step_into(struct span *value, struct span step) {
    if (value->data[0] != '[')
        return json_member(*value, step, value);
    struct json_cursor cursor = json_enter(*value);
    for (long index = strtol(step.data, NULL, 10); json_next(&cursor, NULL, value); index--)
        if (index == 0)
            return true;
    return false;
}

static bool find(const struct reply *reply, const char *path, struct span *value) {
    *value = checked(reply);
    while (*path) {
        struct span step = {path, strcspn(path, ".")};
        if (!step_into(value, step))
            return false;
        path += step.length + (path[step.length] == '.');
    }
    return true;
}

/* `starts` lists the characters that a value of the wanted type can begin with. */
static struct span require(const struct reply *reply, const char *path, const char *type,
                           const char *starts) {
    struct span value;
    if (!find(reply, path, &value) || (starts && !strchr(starts, value.data[0])))
        fail_on(reply, format("expected %s at `%s`", type, path));
    return value;
}

bool has_value(const struct reply *reply, const char *path) {
    struct span value;
    return find(reply, path, &value);
}

const char *json_at(const struct reply *reply, const char *path) {
    return copy(require(reply, path, "a value", NULL));
}

const char *text_at(const struct reply *reply, const char *path) {
    return unquoted(require(reply, path, "a string", "\"")).data;
}

int64_t number_at(const struct reply *reply, const char *path) {
    return strtoll(require(reply, path, "a number", "-0123456789").data, NULL, 10);
}

int64_t time_at(const struct reply *reply, const char *path) {
    int64_t wall_ms = 0;
    if (!timestamp_parse(text_at(reply, path), &wall_ms))
        fail_on(reply, format("expected a time at `%s`", path));
    return wall_ms;
}

static size_t count_items(struct span array) {
    size_t count = 0;
    struct span item;
    for (struct json_cursor cursor = json_enter(array); json_next(&cursor, NULL, &item);)
        count++;
    return count;
}

size_t length_at(const struct reply *reply, const char *path) {
    return count_items(require(reply, path, "an array", "["));
}

/* Each of these three returns NULL for a match, or else describes the first difference. */
static const char *compare(struct span value, struct span pattern, const char *path);

static const char *compare_members(struct span object, struct span pattern, const char *path) {
    struct span name;
    struct span wanted;
    const char *difference = NULL;
    for (struct json_cursor cursor = json_enter(pattern);
         !difference && json_next(&cursor, &name, &wanted);) {
        struct span member = span_of("missing");
        json_member(object, unquoted(name), &member);
        difference = compare(member, wanted, format("%s.%s", path, unquoted(name).data));
    }
    return difference;
}

static const char *compare_items(struct span array, struct span pattern, const char *path) {
    struct json_cursor items = json_enter(array);
    struct json_cursor patterns = json_enter(pattern);
    struct span item;
    struct span wanted;
    const char *difference = NULL;
    for (int i = 0; !difference && json_next(&items, NULL, &item) && json_next(&patterns, NULL, &wanted); i++)
        difference = compare(item, wanted, format("%s.%d", path, i));
    return difference;
}

static const char *compare(struct span value, struct span pattern, const char *path) {
    int kind = value.data[0] == pattern.data[0] ? value.data[0] : 0;
    if (kind == '{')
        return compare_members(value, pattern, path);
    if (kind == '[' && count_items(value) == count_items(pattern))
        return compare_items(value, pattern, path);
    if (kind == '"' ? span_equals(unquoted(value), unquoted(pattern)) : span_equals(value, pattern))
        return NULL;
    return format("`%s` is %.500s, expected %.500s", path + (*path == '.'), copy(value), copy(pattern));
}

static const char *difference_from(const struct reply *reply, const char *pattern) {
    return compare(checked(reply), checked(json_document(pattern)), "");
}

bool json_matches(const struct reply *reply, const char *pattern, ...) {
    FORMAT_ARGUMENTS(wanted, format_json_list, pattern);
    return !difference_from(reply, wanted);
}

void assert_json(const struct reply *reply, const char *pattern, ...) {
    FORMAT_ARGUMENTS(wanted, format_json_list, pattern);
    const char *difference = difference_from(reply, wanted);
    if (difference)
        fail_on(reply, difference);
}

struct reply *await_json(const char *path, const char *pattern, ...) {
    FORMAT_ARGUMENTS(wanted, format_json_list, pattern);
    for (int64_t since_us = clock_steady_us();;) {
        struct reply *reply = request("GET %s", path);
        const char *difference = difference_from(reply, wanted);
        if (!difference)
            return reply;
        if (!test_pause(since_us))
            fail_on(reply, format("gave up waiting: %s", difference));
    }
}

void assert_problem(const struct reply *reply, const char *field, const char *words) {
    assert_contains(reply_header(reply, "Content-Type"), "application/problem+json");
    assert_json(reply, "{'status': %d}", reply->status);
    if (field)
        assert_json(reply, "{'field': '%s'}", field);
    if (!*text_at(reply, "code") || !*text_at(reply, "detail") || !strstr(text_at(reply, "detail"), words))
        fail_on(reply, format("expected a code, and a detail that says `%s`", words));
}
