/* pool_records.h - each pool's two records in the store: its settings and state, and its counts.
 * With the counts stored, neither starting nor reading metrics has to look at the tasks. */
#ifndef ENGINE_POOL_RECORDS_H
#define ENGINE_POOL_RECORDS_H

#include "engine/state.h"

/* Replaces what every pool holds in memory with what is stored. */
void pool_records_load(struct engine *engine);
/* Take in what another node has written. A record that it deleted has no data. */
void pool_records_follow_settings(struct engine *engine, const char *name, struct span json);
void pool_records_follow_counts(struct engine *engine, const char *name, struct span json);
/* After those: has this node settle the pools in which it now has something to do. */
void pool_records_review(struct engine *engine);
/* Writes what has changed of the pools touched in this turn. */
void pool_records_save(struct engine *engine);

/* The base under the overrides. */
struct pool_settings pool_record_settings(const struct pool_record *record);

#endif
