/* news.h - what a turn tells the other nodes, besides the records that it changes. It is a JSON array:
 *
 *     [next id, next due time, next expiry, [ids of changed tasks, each less the one before], [events]]
 */
#ifndef ENGINE_NEWS_H
#define ENGINE_NEWS_H

#include "engine/state.h"

/* After catching up. */
void news_begin(struct engine *engine);
/* For a task that was stored before this turn, which another node may have in memory or be reading the
 * output of. */
void news_note_change(struct engine *engine, int64_t id);
void news_save(struct engine *engine);
/* Takes in another node's. */
void news_follow(struct engine *engine, struct span json);

#endif
