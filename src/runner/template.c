#include "runner/template.h"

#include "base/json_scan.h"

#include <ctype.h>
#include <strings.h>

static void add_part(struct template *template, struct template_part part) {
    template->parts = xrealloc(template->parts, (template->count + 1) * sizeof *template->parts);
    template->parts[template->count++] = part;
    template->uses_input |= part.kind == PART_INPUT;
    template->uses_task_id |= part.kind == PART_TASK_ID;
}

static void add_text(struct template *template, const char *start, const char *end) {
    if (end > start)
        add_part(template, (struct template_part){PART_TEXT, xstrndup(start, (size_t)(end - start))});
}

/* Whether the word is the wanted one but for its case and one slip of the fingers. */
static bool is_near(struct span word, const char *wanted) {
    size_t length = strlen(wanted);
    while (word.length > 0 && length > 0 && tolower((unsigned char)*word.data) == *wanted) {
        word = (struct span){word.data + 1, word.length - 1};
        wanted++;
        length--;
    }
    while (word.length > 0 && length > 0 &&
           tolower((unsigned char)word.data[word.length - 1]) == wanted[length - 1]) {
        word.length--;
        length--;
    }
    bool swapped = word.length == 2 && length == 2 && word.data[0] == wanted[1] && word.data[1] == wanted[0];
    return swapped || (word.length <= 1 && length <= 1);
}

static bool is_input_path(const char *name) {
    return strcmp(name, "input") == 0 || (strncmp(name, "input.", 6) == 0 && !strstr(name, "..") &&
                                          name[strlen(name) - 1] != '.' && !strpbrk(name, "[]|"));
}

/* Whether a name that is not ours can be left to some other program. */
static bool check_foreign_name(const char *name, struct fault *fault) {
    struct span head = {name, strcspn(name, ".[| ")};
    const char *rest = name + head.length;
    if (span_equals(head, span_of("input")))
        return fault_set(fault, NULL,
                         "{{%s}} is not a path; join names and indexes with single dots, as in "
                         "{{input.files.0.name}}",
                         name);
    if (is_near(head, "input"))
        return fault_set(fault, NULL, "unknown template {{%s}}; did you mean {{input%s}}?", name, rest);
    if ((is_near(head, "task") && *rest == '.') || is_near(span_of(name), "task.id"))
        return fault_set(fault, NULL, "unknown template {{%s}}; did you mean {{task.id}}?", name);
    if (is_near(head, "env") && *rest == '.' && !span_equals(head, span_of("env")))
        return fault_set(fault, NULL, "unknown template {{%s}}; did you mean {{env%s}}?", name, rest);
    return true;
}

/* Reads what follows the "{{" at `open`. If it is ours, fills `part` and sets `next` to what follows. */
static bool read_placeholder(const char *open, struct template_part *part, const char **next,
                             struct fault *fault) {
    const char *start = open + 2 + strspn(open + 2, " ");
    size_t length = strcspn(start, "{}");
    const char *close = start + length;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    char *name = xstrndup(start, length);
    bool closed = strncmp(close, "}}", 2) == 0;
    bool is_input = is_input_path(name);
    bool ours = is_input || strcmp(name, "task.id") == 0;
    if (ours && closed) {
        *part = (struct template_part){is_input ? PART_INPUT : PART_TASK_ID, name};
        *next = close + 2;
        return true;
    }
    bool fine = ours ? fault_set(fault, NULL, "a template is not closed; end it with }}")
                     : !closed || check_foreign_name(name, fault);
    free(name);
    return fine;
}

bool template_compile(struct template *template, const char *text, enum template_use use, size_t max_length,
                      struct fault *fault) {
    *template = (struct template){.use = use, .max_length = max_length};
    for (const char *open = strstr(text, "{{"); open;) {
        struct template_part part;
        const char *next = NULL;
        if (!read_placeholder(open, &part, &next, fault))
            return false;
        if (next) {
            add_text(template, text, open);
            add_part(template, part);
            text = next;
        }
        open = strstr(next ? next : open + 1, "{{");
    }
    add_text(template, text, text + strlen(text));
    return true;
}

void template_free(struct template *template) {
    for (size_t i = 0; i < template->count; i++)
        free(template->parts[i].text);
    free(template->parts);
    *template = (struct template){0};
}

void templates_free(struct template *templates, size_t count) {
    for (size_t i = 0; templates && i < count; i++)
        template_free(&templates[i]);
    free(templates);
}

const char *template_first_input(const struct template *template) {
    for (size_t i = 0; i < template->count; i++)
        if (template->parts[i].kind == PART_INPUT)
            return template->parts[i].text;
    return NULL;
}

static bool step_into(struct span *value, struct span name) {
    if (value->data[0] != '[')
        return json_member(*value, name, value);
    if (strspn(name.data, "0123456789") != name.length)
        return false;
    unsigned long index = strtoul(name.data, NULL, 10);
    for (struct json_cursor cursor = json_enter(*value); json_next(&cursor, NULL, value); index--)
        if (index == 0)
            return true;
    return false;
}

static bool find_value(struct input input, const char *path, struct span *value, struct fault *fault) {
    *value = input.media_type || input.content.length > 0 ? input.content : span_of("null");
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        if (input.media_type)
            return fault_set(fault, path, "this handler needs %s, so send the input as JSON", path);
        if (!step_into(value, (struct span){dot + 1, strcspn(dot + 1, ".")}))
            return fault_set(fault, path, "this handler needs %s, which is missing; add it", path);
    }
    return true;
}

/* Encodes what follows `start`. */
static void percent_encode(struct buffer *out, size_t start) {
    struct bytes *plain = bytes_copy((struct span){out->data + start, out->length - start});
    buffer_truncate(out, start);
    for (size_t i = 0; i < plain->length; i++) {
        unsigned char byte = (unsigned char)plain->data[i];
        if (isalnum(byte) || (byte != 0 && strchr("-._~", byte)))
            buffer_append_char(out, (char)byte);
        else
            buffer_printf(out, "%%%02X", byte);
    }
    bytes_release(plain);
}

static bool check_characters(enum template_use use, struct span text, const char *path, struct fault *fault) {
    if (use != TEMPLATE_STDIN && use != TEMPLATE_URL && memchr(text.data, '\0', text.length))
        return fault_set(fault, path, "%s holds a NUL character, which cannot be passed on; remove it", path);
    for (size_t i = 0; use == TEMPLATE_HEADER && i < text.length; i++)
        if (iscntrl((unsigned char)text.data[i]) && text.data[i] != '\t')
            return fault_set(fault, path,
                             "%s goes into a header, so it cannot hold a line break or a control character",
                             path);
    return true;
}

/* `limit` is the length that `out` may reach. */
static bool append_value(const struct template *template, struct input input, const char *path,
                         struct buffer *out, size_t limit, bool *is_number, struct fault *fault) {
    struct span value;
    if (!find_value(input, path, &value, fault))
        return false;
    bool is_json = !input.media_type;
    bool takes_json = template->use == TEMPLATE_STDIN || template->use == TEMPLATE_VARIABLE;
    if (is_json && !takes_json && (*value.data == '{' || *value.data == '['))
        return fault_set(fault, path, "%s is an %s; this handler needs a string or a number there", path,
                         *value.data == '{' ? "object" : "array");
    *is_number = is_json && (*value.data == '-' || isdigit((unsigned char)*value.data));

    size_t start = out->length;
    if (is_json && *value.data == '"')
        json_unquote(out, value);
    else
        buffer_append(out, value.data, value.length);
    if (template->use == TEMPLATE_URL && out->length <= limit)
        percent_encode(out, start);
    if (out->length > limit)
        return fault_set(fault, path, "%s is too long: the text that it goes into may be at most %zu bytes",
                         path, template->max_length);
    return check_characters(template->use, (struct span){out->data + start, out->length - start}, path,
                            fault);
}

bool template_render(const struct template *template, const struct template_values *values,
                     struct buffer *out, struct fault *fault) {
    buffer_reserve(out, 0);
    size_t start = out->length;
    size_t limit = start + MIN(template->max_length, SIZE_MAX - start);
    for (size_t i = 0; i < template->count; i++)
        if (template->parts[i].kind == PART_TEXT)
            limit -= MIN(limit, strlen(template->parts[i].text));

    const char *opener = NULL; /* the value, other than a number, that decides how the text begins */
    for (size_t i = 0; i < template->count; i++) {
        const struct template_part *part = &template->parts[i];
        if (part->kind != PART_INPUT) {
            buffer_append_text(out, part->kind == PART_TEXT ? part->text : values->task_id);
            limit += part->kind == PART_TEXT ? strlen(part->text) : 0;
            continue;
        }
        bool opens = out->length == start;
        bool is_number = false;
        if (!append_value(template, values->input, part->text, out, limit, &is_number, fault))
            return false;
        if (opens)
            opener = is_number ? NULL : part->text;
    }
    if (template->use == TEMPLATE_ARGUMENT && opener && out->data[start] == '-')
        return fault_set(fault, opener,
                         "%s would start an argument with \"-\", which the program would take for an option; "
                         "for a file, put ./ in front",
                         opener);
    return true;
}
