#include "config/tree.h"

#include "base/json_scan.h"
#include "base/json_write.h"
#include "config/names.h"

#include <stdio.h>

/* More than any request needs. A huge body must not become a huger tree, and each level reads it again. */
enum { JSON_NODES_MAX = 4096, JSON_LEVELS_MAX = 4 };

struct budget {
    int nodes, levels;
};

cJSON *tree_node(int type, char *text) {
    cJSON *node = xmalloc(sizeof *node);
    *node = (cJSON){.type = type};
    node->valuestring = text;
    return node;
}

void tree_add(cJSON *parent, char *name, cJSON *child) {
    child->string = name;
    cJSON_AddItemToArray(parent, child);
}

const cJSON *tree_member(const cJSON *object, const char *name) {
    const cJSON *member = object->child;
    while (member && !(member->string && names_match(member->string, name)))
        member = member->next;
    return member;
}

void tree_mark(cJSON *node, enum tree_mark mark) {
    node->valuedouble = (unsigned)node->valuedouble | mark;
}

bool tree_has_mark(const cJSON *node, enum tree_mark mark) {
    return (unsigned)node->valuedouble & mark;
}

struct shown tree_show(const cJSON *node) {
    struct shown shown;
    if (!node->valuestring)
        snprintf(shown.text, sizeof shown.text, cJSON_IsArray(node) ? "a list" : "a set of named values");
    else if (tree_has_mark(node, TREE_SECRET))
        snprintf(shown.text, sizeof shown.text, "the value from the environment");
    else
        snprintf(shown.text, sizeof shown.text, cJSON_IsString(node) ? "\"%.80s%s\"" : "%.80s%s",
                 node->valuestring, strnlen(node->valuestring, 81) > 80 ? "..." : "");
    return shown;
}

struct shown tree_show_name(const cJSON *member) {
    const char *name = member->string;
    size_t length = strcspn(name, ":= ");
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*s%s", (int)MIN(length + 1, 80), name,
             name[MIN(length, 80)] ? "..." : "");
    return shown;
}

/* NULL if the string holds a NUL, which would cut it short. */
static char *unquote(struct span string) {
    if (!memchr(string.data, '\\', string.length))
        return xstrndup(string.data + 1, string.length - 2);
    struct buffer text = {0};
    json_unquote(&text, string);
    if (strlen(text.data) == text.length)
        return buffer_take(&text);
    buffer_free(&text);
    return NULL;
}

static cJSON *opaque_node(struct span json) {
    struct buffer text = {0};
    json_compact(&text, json);
    return tree_node(cJSON_Raw, buffer_take(&text));
}

static cJSON *convert(struct span json, const char *opaque, struct budget *budget, struct fault *fault);

static bool convert_children(cJSON *parent, struct span json, const char *opaque, struct budget *budget,
                             struct fault *fault) {
    if (--budget->levels < 0)
        return fault_set(fault, NULL, "is nested deeper than any setting is");
    bool named = cJSON_IsObject(parent);
    struct span quoted;
    struct span value;
    for (struct json_cursor cursor = json_enter(json); json_next(&cursor, named ? &quoted : NULL, &value);) {
        if (--budget->nodes < 0)
            return fault_set(fault, NULL, "holds far more values than any setting takes");
        char *name = named ? unquote(quoted) : NULL;
        if (named && !name)
            return fault_set(fault, NULL, "a name cannot hold \\u0000");
        bool is_opaque = name && opaque && names_match(name, opaque);
        cJSON *child = is_opaque ? opaque_node(value) : convert(value, NULL, budget, fault);
        if (!child) {
            if (name)
                fault_within(fault, "%s", name);
            free(name);
            return false;
        }
        tree_add(parent, name, child);
    }
    budget->levels++;
    return true;
}

static cJSON *convert(struct span json, const char *opaque, struct budget *budget, struct fault *fault) {
    char first = json.data[0];
    if (first == '{' || first == '[') {
        cJSON *node = tree_node(first == '{' ? cJSON_Object : cJSON_Array, NULL);
        if (convert_children(node, json, opaque, budget, fault))
            return node;
        cJSON_Delete(node);
        return NULL;
    }
    if (first != '"') {
        int type = first == 'n'   ? cJSON_NULL
                   : first == 't' ? cJSON_True
                   : first == 'f' ? cJSON_False
                                  : cJSON_Raw;
        return tree_node(type, xstrndup(json.data, json.length));
    }
    char *text = unquote(json);
    if (text)
        return tree_node(cJSON_String, text);
    fault_set(fault, NULL, "cannot hold \\u0000");
    return NULL;
}

cJSON *tree_from_json(struct span json, const char *opaque, struct fault *fault) {
    return convert(json, opaque, &(struct budget){JSON_NODES_MAX, JSON_LEVELS_MAX}, fault);
}

/* Finds the child that `*path` starts with, and moves past it. Names may hold dots, so the longest wins. */
static const cJSON *follow(const cJSON *parent, const char **path) {
    const char *start = *path + (**path == '.');
    if (*start == '[') {
        char *end = NULL;
        int index = (int)strtol(start + 1, &end, 10);
        *path = end + (*end == ']');
        return cJSON_GetArrayItem(parent, index);
    }
    for (size_t length = strlen(start); length > 0; length--) {
        if (!strchr(".[", start[length]))
            continue;
        char *name = xstrndup(start, length);
        const cJSON *child = cJSON_GetObjectItemCaseSensitive(parent, name) ?: tree_member(parent, name);
        free(name);
        if (child) {
            *path = start + length;
            return child;
        }
    }
    return NULL;
}

int tree_line(const cJSON *root, const char *path) {
    int line = 0;
    for (const cJSON *node = root; node; node = *path ? follow(node, &path) : NULL)
        line = node->valueint;
    return line;
}

void tree_append_json(struct buffer *out, const cJSON *node) {
    if (cJSON_IsString(node)) {
        json_put_string(out, NULL, node->valuestring);
    } else if (cJSON_IsRaw(node)) {
        json_put_raw(out, NULL, span_of(node->valuestring));
    } else if (node->valuestring) {
        json_put_raw(out, NULL, span_of(cJSON_IsNull(node) ? "null" : cJSON_IsTrue(node) ? "true" : "false"));
    } else {
        json_open(out, NULL, cJSON_IsArray(node) ? '[' : '{');
        const cJSON *child = NULL;
        cJSON_ArrayForEach(child, node) {
            if (child->string) {
                json_put_string(out, NULL, child->string);
                buffer_append_char(out, ':');
            }
            tree_append_json(out, child);
        }
        json_close(out, cJSON_IsArray(node) ? ']' : '}');
    }
}
