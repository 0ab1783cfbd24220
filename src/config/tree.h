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

/* Marks a node whose text came from the environment, and so may be a secret. */
void tree_mark_secret(cJSON *node);
bool tree_is_secret(const cJSON *node);

/* A node as an error message may quote it. */
struct shown {
    char text[96];
};
struct shown tree_show(const cJSON *node);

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
