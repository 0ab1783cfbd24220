/* task_json.h - a task as users see it. Pure functions; any thread may call. */
#ifndef ENGINE_TASK_JSON_H
#define ENGINE_TASK_JSON_H

#include "store/task_row.h"

struct task_id {
    char text[20];
};

struct task_id task_id_format(int64_t id);
/* 0 if it is not an id. */
int64_t task_id_parse(const char *text);
/* 0 is null. */
void json_put_task_id(struct buffer *out, const char *name, int64_t id);

/* The states that users see, ending in NULL, and the stored states that each stands for. */
extern const char *const TASK_STATE_NAMES[];
void task_state_range(unsigned name_index, enum task_state *first, enum task_state *last);
const char *task_state_name(int64_t state);

/* Writes, into the open object, the members that every view of a task has. */
void task_json_members(struct buffer *out, const struct task_row *row);

#endif
