/* inbox.h - how other threads reach the engine, and how it sleeps.
 *
 * News that nobody waits for does not end the short nap that follows a turn. It rides with the next
 * submissions instead of costing a sync of its own. */
#ifndef ENGINE_INBOX_H
#define ENGINE_INBOX_H

#include "engine/state.h"

/* On a pool thread. inbox_report takes `progress`, which may be NULL. */
void inbox_notify(struct lane *lane, bool urgent);
void inbox_report(struct run *run, enum stream stream, struct span output, struct bytes *progress);

/* On the engine's thread. */
void inbox_wait(struct engine *engine, int64_t nap_until_us, int64_t deadline_us);
/* Lets the next inbox_wait linger for this many calls, from clients that have just been answered. */
void inbox_expect(struct engine *engine, int64_t calls);
/* Moves the calls into the engine's lists, and what the pool threads did into its news. */
void inbox_gather(struct engine *engine);
/* Before the lane is freed. */
void inbox_forget(struct lane *lane);
/* From now on engine_send refuses, so the next inbox_gather takes the last calls. */
void inbox_close(struct engine *engine);

#endif
