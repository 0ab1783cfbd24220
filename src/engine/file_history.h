/* file_history.h - tells an older configuration file from a newer one, when nodes have different ones.
 *
 * The store lists the digests of the pools and schedules that files have given, in the order in which they
 * came into force. A file that is not in the list is the newest. One that is earlier in the list is older,
 * and changes nothing, unless a node starts or reloads with it and no node has a later one: that is a
 * rollback. */
#ifndef ENGINE_FILE_HISTORY_H
#define ENGINE_FILE_HISTORY_H

#include "engine/state.h"

/* Whether this node's file should set the pools and schedules. Always, if the store is not shared. */
bool file_history_admit(struct engine *engine);

#endif
