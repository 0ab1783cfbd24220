/* How each kind of value is read and written. */
#include "config/field.h"

#include "base/json_write.h"
#include "base/quantity.h"
#include "base/strings.h"
#include "base/timestamp.h"

#include <errno.h>
#include <unistr.h>

/* A list or an object reads as text that no parser accepts. */
static const char *text_of(const cJSON *node) {
    return node->valuestring ?: "";
}

static bool is_any_of(const cJSON *node, const char *const *words) {
    while (*words && !names_match(text_of(node), *words))
        words++;
    return *words != NULL;
}

static const char *const NO_LIMIT_WORDS[] = {"unbounded", "unlimited", "none", NULL};

static bool decode_bool(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    *(bool *)value = is_any_of(node, (const char *[]){"true", "yes", "on", NULL});
    return *(bool *)value || is_any_of(node, (const char *[]){"false", "no", "off", NULL}) ||
           fault_set(fault, NULL, "%s is not true or false; write one of those", tree_show(node).text);
}

static void encode_bool(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    json_put_bool(out, NULL, *(const bool *)value);
}

const struct field_type FIELD_BOOL = {decode_bool, encode_bool};

static bool parse_integer(const char *text, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end > text && *end == '.')
        end += 1 + strspn(end + 1, "0");
    return end > text && end[strspn(end, " ")] == '\0' && errno == 0;
}

static bool read_integer(const struct field *field, const cJSON *node, int64_t *value,
                         const char *alternative, struct fault *fault) {
    if (parse_integer(text_of(node), value) && *value >= field->min && (!field->max || *value <= field->max))
        return true;
    if (field->max)
        return fault_set(fault, NULL, "%s is not allowed; give a whole number from %ld to %ld%s",
                         tree_show(node).text, field->min, field->max, alternative);
    return fault_set(fault, NULL, "%s is not allowed; give a whole number, %ld or more%s",
                     tree_show(node).text, field->min, alternative);
}

static bool decode_integer(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    return read_integer(field, node, value, "", fault);
}

static void encode_integer(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    buffer_append_integer(out, *(const int64_t *)value);
}

const struct field_type FIELD_INTEGER = {decode_integer, encode_integer};

static bool decode_capacity(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    *(int64_t *)value = UNBOUNDED;
    /* "none" could as well mean no queue at all. */
    return is_any_of(node, (const char *[]){"unbounded", "unlimited", NULL}) ||
           read_integer(field, node, value, ", or \"unbounded\"", fault);
}

static void encode_capacity(const struct field *field, const void *value, struct buffer *out) {
    if (*(const int64_t *)value == UNBOUNDED)
        json_put_string(out, NULL, "unbounded");
    else
        encode_integer(field, value, out);
}

const struct field_type FIELD_CAPACITY = {decode_capacity, encode_capacity};

static bool decode_limit(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    *(int64_t *)value = 0;
    return is_any_of(node, NO_LIMIT_WORDS) || read_integer(field, node, value, ", or \"none\"", fault);
}

static void encode_limit(const struct field *field, const void *value, struct buffer *out) {
    if (*(const int64_t *)value == 0)
        json_put_null(out, NULL);
    else
        encode_integer(field, value, out);
}

const struct field_type FIELD_LIMIT = {decode_limit, encode_limit};

static bool refuse_duration(const cJSON *node, const char *side, int64_t bound_ms, struct fault *fault) {
    struct buffer bound = {0};
    duration_append(&bound, bound_ms);
    fault_set(fault, NULL, "%s is not allowed; give %s or %s", tree_show(node).text, bound.data, side);
    buffer_free(&bound);
    return false;
}

static bool decode_duration(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    int64_t *ms = value;
    const char *text = text_of(node);
    if (duration_parse(text, ms)) {
        if (*ms < field->min)
            return refuse_duration(node, "more", field->min, fault);
        return !field->max || *ms <= field->max || refuse_duration(node, "less", field->max, fault);
    }
    size_t digits = strspn(text, "0123456789.");
    if (digits > 0 && text[digits] == '\0' && !tree_has_mark(node, TREE_SECRET))
        return fault_set(fault, NULL,
                         "%.20s needs a unit; write %.20ss for seconds or %.20sms for milliseconds", text,
                         text, text);
    return fault_set(fault, NULL, "%s is not a duration; write it like 250ms, 30s, 1h30m or 7d",
                     tree_show(node).text);
}

static void encode_duration(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    json_put_duration(out, NULL, *(const int64_t *)value);
}

const struct field_type FIELD_DURATION = {decode_duration, encode_duration};

static bool decode_size(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    int64_t *bytes = value;
    if (!size_parse(text_of(node), bytes))
        return fault_set(fault, NULL, "%s is not a size; write bytes, or like 64KiB or 16MiB",
                         tree_show(node).text);
    if (*bytes < field->min)
        return fault_set(fault, NULL, "%s is too small; give %ld or more", tree_show(node).text, field->min);
    return !field->max || *bytes <= field->max ||
           fault_set(fault, NULL, "%s is too large; give %ldMiB or less", tree_show(node).text,
                     field->max / MIB);
}

const struct field_type FIELD_SIZE = {decode_size, encode_integer};

static bool decode_time(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    if (!timestamp_parse(text_of(node), value))
        return fault_set(
            fault, NULL,
            "%s is not an RFC 3339 time; write it like 2030-01-31T09:00:00Z, with Z or an offset "
            "(in a URL, + is %%2B)",
            tree_show(node).text);
    *(int64_t *)value = MAX(*(int64_t *)value, 1); /* 0 means unset */
    return true;
}

static void encode_time(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    json_put_time(out, NULL, *(const int64_t *)value);
}

const struct field_type FIELD_TIME = {decode_time, encode_time};

static bool decode_rate(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    *(struct rate *)value = (struct rate){0};
    return is_any_of(node, NO_LIMIT_WORDS) || rate_parse(text_of(node), value) ||
           fault_set(fault, NULL, "%s is not a rate; write it like 100/s, 20/m or 500/h, or \"none\"",
                     tree_show(node).text);
}

static void encode_rate(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    const struct rate *rate = value;
    if (rate->count == 0) {
        json_put_null(out, NULL);
        return;
    }
    json_open(out, NULL, '"');
    rate_append(out, *rate);
    json_close(out, '"');
}

const struct field_type FIELD_RATE = {decode_rate, encode_rate};

static bool decode_enum(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    for (unsigned i = 0; field->choices[i]; i++) {
        if (names_match(text_of(node), field->choices[i])) {
            *(unsigned *)value = i;
            return true;
        }
    }
    struct suggester suggester = {.typed = text_of(node)};
    for (const char *const *choice = field->choices; *choice; choice++)
        suggester_offer(&suggester, *choice);
    return suggester_refuse(&suggester, fault, NULL, "%s is not one of the choices", tree_show(node).text);
}

static void encode_enum(const struct field *field, const void *value, struct buffer *out) {
    json_put_string(out, NULL, field->choices[*(const unsigned *)value]);
}

const struct field_type FIELD_ENUM = {decode_enum, encode_enum};

static bool decode_name(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    if (!name_check(text_of(node), fault))
        return fault_set(fault, NULL, "%s is not allowed; %s", tree_show(node).text, fault->message);
    strncpy(value, text_of(node), NAME_SIZE); /* pads, so that names compare as memory */
    return true;
}

static void encode_name(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    json_put_string(out, NULL, *(const char *)value ? value : NULL);
}

const struct field_type FIELD_NAME = {decode_name, encode_name};

/* Applies `decode` to each item of a list, or to a lone value. */
static bool decode_items(const struct field *field, const cJSON *node, void *value, int64_t most,
                         bool (*decode)(const struct field *, const cJSON *, void *, struct fault *),
                         struct fault *fault) {
    if (!cJSON_IsArray(node))
        return decode(field, node, value, fault);
    if (most && cJSON_GetArraySize(node) > most)
        return fault_set(fault, NULL, "has %d items; the most is %ld", cJSON_GetArraySize(node), most);
    int index = 0;
    for (const cJSON *item = node->child; item; item = item->next, index++) {
        if (!decode(field, item, value, fault)) {
            fault->line = item->valueint;
            return fault_within(fault, "[%d]", index);
        }
    }
    return true;
}

static bool add_name(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    struct name_list *list = value;
    return decode_name(field, node, list->names[list->count++], fault);
}

static bool decode_name_list(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    memset(value, 0, sizeof(struct name_list));
    return decode_items(field, node, value, NAME_LIST_MAX, add_name, fault);
}

static void encode_name_list(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    const struct name_list *list = value;
    json_open(out, NULL, '[');
    for (size_t i = 0; i < list->count; i++)
        json_put_string(out, NULL, list->names[i]);
    json_close(out, ']');
}

const struct field_type FIELD_NAME_LIST = {decode_name_list, encode_name_list};

/* Never quotes the text, which may be a secret. */
static bool check_text(const cJSON *node, struct fault *fault) {
    if (!node->valuestring)
        return fault_set(fault, NULL, "expected text, but found %s", tree_show(node).text);
    return !u8_check((const uint8_t *)node->valuestring, strlen(node->valuestring)) ||
           fault_set(fault, NULL, "is not UTF-8 text; encode it as UTF-8");
}

static bool decode_text(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    if (!check_text(node, fault))
        return false;
    int64_t length = (int64_t)strlen(node->valuestring);
    if (length < field->min)
        return fault_set(fault, NULL, "is empty; give it a value or leave it out");
    if (field->max && length > field->max)
        return fault_set(fault, NULL, "is %ld bytes long; the most is %ld", length, field->max);
    free(*(char **)value);
    *(char **)value = xstrdup(node->valuestring);
    return true;
}

static void encode_text(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    json_put_string(out, NULL, *(char *const *)value);
}

const struct field_type FIELD_TEXT = {decode_text, encode_text};

static bool add_text(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    if (!check_text(node, fault))
        return false;
    strings_add(value, xstrdup(node->valuestring));
    return true;
}

static bool decode_text_list(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    return decode_items(field, node, value, field->max, add_text, fault) &&
           ((int64_t)((struct strings *)value)->count >= field->min ||
            fault_set(fault, NULL, "is empty; give it an item or leave it out"));
}

static void encode_text_list(const struct field *field, const void *value, struct buffer *out) {
    (void)field;
    const struct strings *list = value;
    json_open(out, NULL, '[');
    for (size_t i = 0; i < list->count; i++)
        json_put_string(out, NULL, list->items[i]);
    json_close(out, ']');
}

const struct field_type FIELD_TEXT_LIST = {decode_text_list, encode_text_list};

static bool check_pair(const struct pairs *pairs, const cJSON *member, struct fault *fault) {
    /* YAML reads {NAME:value} and {NAME=value} as a name with no value. */
    if (cJSON_IsNull(member) && strpbrk(member->string, ":= "))
        return fault_set(fault, NULL, "has no value; write it as NAME: value, with a colon and a space");
    return !strings_contain(&pairs->names, member->string) ||
           fault_set(fault, NULL, "is given twice; remove one");
}

static bool decode_pairs(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    struct pairs *pairs = value;
    if (!cJSON_IsObject(node))
        return fault_set(fault, NULL, "expected named values, as in {NAME: value}");
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, node) {
        if (!check_pair(pairs, member, fault) || !add_text(field, member, &pairs->values, fault)) {
            fault->line = member->valueint;
            return fault_within(fault, "%s", tree_show_name(member).text);
        }
        strings_add(&pairs->names, xstrdup(member->string));
    }
    return true;
}

const struct field_type FIELD_PAIRS = {decode_pairs, NULL};

static bool decode_object(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    return fields_decode(field->members, node, value, NULL, fault);
}

const struct field_type FIELD_OBJECT = {decode_object, NULL};

static bool decode_node(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field, (void)fault;
    *(const cJSON **)value = node;
    return true;
}

const struct field_type FIELD_NODE = {decode_node, NULL};
