/* tree.h - the one form in which settings reach the decoders, whether from YAML, JSON or a query.
 *
 * It is a cJSON tree in which every scalar keeps its text in valuestring (a number is cJSON_Raw), and
 * each node of a file has its line in valueint. Free it with cJSON_Delete. Any thread may call. */
#ifndef CONFIG_TREE_H
#define CONFIG_TREE_H

#include "base/buffer.h"
#include "base/fault.h"

#include <cjson/cJSON.h>

/* Takes `text`, which is NULL for an array or an object. */
NEVER_NULL cJSON *tree_node(int type, char *text);
/* Takes `name`, which is NULL in an array, and `child`. */
void tree_add(cJSON *parent, char *name, cJSON *child);

/* The member with this name, in whatever spelling, or NULL. */
const cJSON *tree_member(const cJSON *object, const char *name);

enum tree_mark {
    TREE_SECRET = 1, /* its text came from the environment */
    TREE_MERGED = 2, /* a merge key brought it, so it yields to the same setting in another spelling */
};
void tree_mark(cJSON *node, enum tree_mark mark);
bool tree_has_mark(const cJSON *node, enum tree_mark mark);

/* A node as an error message may quote it. */
struct shown {
    char text[96];
};
struct shown tree_show(const cJSON *node);
/* A member's name, up to any ":", "=" or space. What follows was meant as the value, which may be a secret.
 */
struct shown tree_show_name(const cJSON *member);

/* `json` must have passed json_check. A member of the top object named `opaque` (which may be NULL) is
 * not taken apart: it becomes one cJSON_Raw node of compact JSON, whatever its size. */
cJSON *tree_from_json(struct span json, const char *opaque, struct fault *fault);

/* Expands anchors, merge keys and {{env.NAME}}. An empty file is an empty object. */
cJSON *tree_from_yaml(struct span yaml, struct fault *fault);

/* The line of the node at a fault's field, or of as much of that path as exists. */
int tree_line(const cJSON *root, const char *path);

/* Appends the tree as compact JSON, with numbers as they were written. */
void tree_append_json(struct buffer *out, const cJSON *node);

#endif
