/* due.h - acts on tasks whose time has come: delays, retries, and parents that owe their dependents news. */
#ifndef ENGINE_DUE_H
#define ENGINE_DUE_H

#include "engine/state.h"

/* One slice. Sets engine->next_due_ms. */
void due_step(struct engine *engine);

#endif
