/* Turns libyaml's document into a tree. */
#include "config/tree.h"

#include "base/json_scan.h"

#include <strings.h>
#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"

/* Aliases can make a short file expand without end. */
enum { NODES_MAX = 1000000, DEPTH_MAX = 100 };

struct converter {
    yaml_document_t document;
    struct fault *fault;
    int budget;
};

static int line_of(const yaml_node_t *node) {
    return (int)node->start_mark.line + 1;
}

static bool refuse(struct converter *converter, const yaml_node_t *node, const char *message) {
    fault_set(converter->fault, NULL, "%s", message);
    converter->fault->line = line_of(node);
    return false;
}

/* Finds the next {{env.NAME}}, and sets `end` to what follows it. */
static const char *find_variable(const char *text, struct span *name, const char **end) {
    for (; (text = strstr(text, "{{")); text++) {
        const char *inner = text + 2 + strspn(text + 2, " ");
        if (strncmp(inner, "env.", 4) != 0)
            continue;
        *name = (struct span){inner + 4, strcspn(inner + 4, " {}")};
        const char *closer = name->data + name->length + strspn(name->data + name->length, " ");
        if (strncmp(closer, "}}", 2) == 0) {
            *end = closer + 2;
            return text;
        }
    }
    return NULL;
}

static cJSON *expand_string(const char *text, struct fault *fault) {
    struct buffer expanded = {0};
    bool has_variable = false;
    struct span name;
    const char *rest = NULL;
    for (const char *start; (start = find_variable(text, &name, &rest)); text = rest) {
        char *variable = xstrndup(name.data, name.length);
        const char *value = getenv(variable);
        if (!value)
            fault_set(fault, NULL,
                      "the environment variable %s is not set; export it, or write the value here", variable);
        free(variable);
        if (!value) {
            buffer_free(&expanded);
            return NULL;
        }
        buffer_append(&expanded, text, (size_t)(start - text));
        buffer_append_text(&expanded, value);
        has_variable = true;
    }
    buffer_append_text(&expanded, text);
    cJSON *node = tree_node(cJSON_String, buffer_take(&expanded));
    if (has_variable)
        tree_mark(node, TREE_SECRET);
    return node;
}

static int plain_scalar_type(const char *text) {
    struct span json = span_of(text);
    if (json.length == 0 || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
        return cJSON_NULL;
    if (strcasecmp(text, "true") == 0)
        return cJSON_True;
    if (strcasecmp(text, "false") == 0)
        return cJSON_False;
    return strchr("-0123456789", text[0]) && json_check(&json, &(struct fault){0}) ? cJSON_Raw : cJSON_String;
}

static const char *scalar_text(struct converter *converter, const yaml_node_t *node) {
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) == node->data.scalar.length)
        return text;
    refuse(converter, node, "text cannot hold a NUL character; remove it");
    return NULL;
}

static cJSON *convert_scalar(struct converter *converter, const yaml_node_t *node) {
    const char *text = scalar_text(converter, node);
    if (!text)
        return NULL;
    converter->budget -= (int)(node->data.scalar.length / 64);
    int type = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? plain_scalar_type(text) : cJSON_String;
    cJSON *scalar =
        type == cJSON_String ? expand_string(text, converter->fault) : tree_node(type, xstrdup(text));
    if (!scalar)
        converter->fault->line = line_of(node);
    return scalar;
}

static cJSON *convert(struct converter *converter, int index, int depth);

/* Moves over the members that the mapping lacks. Names are compared exactly, since they may be a user's. */
static bool merge(cJSON *mapping, cJSON *source) {
    if (cJSON_IsArray(source)) {
        cJSON *each = NULL;
        cJSON_ArrayForEach(each, source) {
            if (!cJSON_IsObject(each) || !merge(mapping, each))
                return false;
        }
        return true;
    }
    for (cJSON *member; (member = cJSON_DetachItemFromArray(source, 0));) {
        tree_mark(member, TREE_MERGED);
        if (cJSON_GetObjectItemCaseSensitive(mapping, member->string))
            cJSON_Delete(member);
        else
            cJSON_AddItemToArray(mapping, member);
    }
    return cJSON_IsObject(source);
}

/* Merge keys go in a second pass, since the mapping's own members win wherever they stand. */
static bool convert_pairs(struct converter *converter, const yaml_node_t *node, cJSON *mapping, int depth,
                          bool merging) {
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = yaml_document_get_node(&converter->document, pair->key);
        if (key->type != YAML_SCALAR_NODE)
            return refuse(converter, key,
                          "a value that starts with {{ needs quotes, as in \"{{input.name}}\"");
        const char *name = scalar_text(converter, key);
        if (!name)
            return false;
        if ((strcmp(name, "<<") == 0) != merging)
            continue;
        cJSON *value = convert(converter, pair->value, depth + 1);
        if (!value)
            return false;
        if (!merging) {
            value->valueint = line_of(key);
            tree_add(mapping, xstrdup(name), value);
            continue;
        }
        bool merged = merge(mapping, value);
        cJSON_Delete(value);
        if (!merged)
            return refuse(converter, key, "<< takes a set of named values, as in <<: *defaults");
    }
    return true;
}

static bool convert_items(struct converter *converter, const yaml_node_t *node, cJSON *list, int depth) {
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        cJSON *value = convert(converter, *item, depth + 1);
        if (!value)
            return false;
        tree_add(list, NULL, value);
    }
    return true;
}

static cJSON *convert(struct converter *converter, int index, int depth) {
    const yaml_node_t *node = yaml_document_get_node(&converter->document, index);
    if (depth > DEPTH_MAX || --converter->budget < 0) {
        refuse(converter, node,
               "this nests too deep or expands too far; look for an alias inside its own anchor");
        return NULL;
    }
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    cJSON *tree = node->type == YAML_SCALAR_NODE ? convert_scalar(converter, node)
                                                 : tree_node(is_list ? cJSON_Array : cJSON_Object, NULL);
    if (!tree)
        return NULL;
    tree->valueint = line_of(node);
    if (node->type == YAML_SCALAR_NODE || (is_list ? convert_items(converter, node, tree, depth)
                                                   : convert_pairs(converter, node, tree, depth, false) &&
                                                         convert_pairs(converter, node, tree, depth, true)))
        return tree;
    cJSON_Delete(tree);
    return NULL;
}

static const char *likely_fix(const yaml_parser_t *parser, struct span yaml) {
    /* The alias is not named: it may be a secret that starts with * and lacks its quotes. */
    if (parser->error == YAML_COMPOSER_ERROR && strstr(parser->problem, "undefined alias"))
        return "put an anchor (&name) above this *name, or quote it if it is text";
    int next = parser->buffer.pointer < parser->buffer.last ? *parser->buffer.pointer : 0;
    if (next == '\t')
        return "indent with spaces, not tabs";
    if (next == '`')
        return "remove any ``` lines, and quote text that starts with `";
    if (next == '@')
        return "quote text that starts with @, as in \"@daily\"";
    if (parser->context && strstr(parser->context, "an alias"))
        return "quote text that starts with *, as in \"*/5 * * * *\"";
    if (next == ':' && parser->context && strstr(parser->context, "flow"))
        return "quote text that starts with [, as in \"[::1]:8470\"";
    if (memmem(yaml.data, yaml.length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "the file has no-break spaces, as text copied from a web page does; make them plain spaces";
    return "check the indentation, quotes and brackets";
}

static void explain(const yaml_parser_t *parser, struct span yaml, struct fault *fault) {
    if (parser->error == YAML_READER_ERROR) {
        fault_set(fault, NULL, "%s; save the file as UTF-8 text", parser->problem);
        fault->line = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, yaml.length); i++)
            fault->line += yaml.data[i] == '\n';
        return;
    }
    const char *fix = likely_fix(parser, yaml);
    if (parser->context)
        fault_set(fault, NULL, "invalid YAML: %s %s that starts on line %zu; %s", parser->problem,
                  parser->context, parser->context_mark.line + 1, fix);
    else
        fault_set(fault, NULL, "invalid YAML: %s; %s", parser->problem ?: "cannot be read", fix);
    fault->line = (int)parser->problem_mark.line + 1;
}

/* Reads the next document. `*tree` is NULL at the end of the file. */
static bool load_document(yaml_parser_t *parser, struct span yaml, cJSON **tree, struct fault *fault) {
    struct converter converter = {.fault = fault, .budget = NODES_MAX};
    *tree = NULL;
    if (!yaml_parser_load(parser, &converter.document)) {
        explain(parser, yaml, fault);
        return false;
    }
    bool at_end = !yaml_document_get_root_node(&converter.document);
    if (!at_end)
        *tree = convert(&converter, 1, 0);
    yaml_document_delete(&converter.document);
    return at_end || *tree;
}

cJSON *tree_from_yaml(struct span yaml, struct fault *fault) {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)yaml.data, yaml.length);
    cJSON *root = NULL;
    cJSON *document = NULL;
    bool valid = true;
    while (valid && (valid = load_document(&parser, yaml, &document, fault)) && document) {
        if (!root && !cJSON_IsNull(document)) {
            root = document;
            continue;
        }
        if (!cJSON_IsNull(document)) {
            valid = fault_set(fault, NULL, "a second document starts here; remove the --- and join the two");
            fault->line = document->valueint;
        }
        cJSON_Delete(document);
    }
    yaml_parser_delete(&parser);
    if (valid)
        return root ?: tree_node(cJSON_Object, NULL);
    cJSON_Delete(root);
    return NULL;
}
