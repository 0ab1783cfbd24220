#include "engine/due.h"

#include "engine/dependencies.h"
#include "engine/ledger.h"
#include "engine/task.h"

/* One pass, which returns what is left of the budget. */
static size_t act_on_due_tasks(struct engine *engine, size_t budget) {
    struct ledger_cursor cursor = {{SELECT_DUE, {.due = engine->next_due_ms}, .limit = 4}};
    engine->next_due_ms = NEVER;
    for (struct task *task; (task = ledger_next(engine, &cursor));) {
        if (task->row.due == 0)
            continue;
        if (task->row.due <= engine->now_ms && budget > 0) {
            budget--;
            if (task->row.state == TASK_SCHEDULED)
                task_release(engine, task);
            else if (budget > 0)
                budget -= dependencies_tell(engine, task, budget);
        }
        if (task->row.due) {
            engine->next_due_ms = MIN(engine->next_due_ms, task->row.due);
            break;
        }
    }
    ledger_close(&cursor);
    return budget;
}

void due_step(struct engine *engine) {
    /* A dependent that is cancelled becomes due itself, so a chain takes a pass for each link. */
    for (size_t budget = SLICE; budget > 0 && engine->next_due_ms <= engine->now_ms;)
        budget = act_on_due_tasks(engine, budget);
}
