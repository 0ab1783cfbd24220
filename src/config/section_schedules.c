#include "config/sections.h"

static bool decode_task(const struct field *field, const cJSON *node, void *value, struct fault *fault) {
    (void)field;
    return descriptor_decode(node, value, fault);
}

static const struct field_type FIELD_TASK = {decode_task, NULL};

#define SETTING(name, type, member) FIELD(name, type, struct config_schedule, member)

static const struct field SCHEDULE_FIELDS[] = {
    {SETTING("cron", FIELD_TEXT, cron_text), .min = 1},
    {SETTING("timezone", FIELD_TEXT, timezone), .min = 1},
    {SETTING("every", FIELD_DURATION, every_ms), .min = 10},
    {SETTING("overlap", FIELD_BOOL, overlap)},
    {SETTING("task", FIELD_TASK, task)},
    {0},
};

static bool check_timing(struct config_schedule *schedule, struct fault *fault) {
    if (!schedule->cron_text == !schedule->every_ms)
        return fault_set(fault, NULL, "needs either cron or every; give exactly one");
    if (schedule->every_ms)
        return !schedule->timezone || fault_set(fault, "timezone", "applies only to cron; remove it");
    schedule->timezone = schedule->timezone ?: xstrdup("UTC");
    schedule->cron = cron_parse(schedule->cron_text, schedule->timezone, fault);
    return schedule->cron != NULL;
}

static bool check_task(const struct config *config, struct descriptor *task, struct fault *fault) {
    static const enum descriptor_field ONCE_ONLY[] = {DESCRIPTOR_IDEMPOTENCY_KEY, DESCRIPTOR_RUN_AT,
                                                      DESCRIPTOR_AFTER};
    for (size_t i = 0; i < COUNT_OF(ONCE_ONLY); i++)
        if (descriptor_has(task, ONCE_ONLY[i]))
            return fault_set(fault, DESCRIPTOR_FIELDS[ONCE_ONLY[i]].name,
                             "cannot be the same for every run of a schedule; remove it");
    const struct handler *handler = config_need_handler(config, task->handler, NULL, "handler", fault);
    return handler && descriptor_resolve(task, handler, fault) &&
           config_need_pool(config, task->pool, fault) &&
           (!task->on_finish[0] || config_need_handler(config, task->on_finish, NULL, "on_finish", fault));
}

bool config_add_schedule(struct config *config, const char *name, const cJSON *node, struct fault *fault) {
    struct config_schedule *schedule = xcalloc(1, sizeof *schedule);
    strncpy(schedule->name, name, NAME_MAX_LENGTH);
    schedule->task = DESCRIPTOR_EMPTY;
    HASH_ADD_STR(config->schedules, name, schedule);
    return fields_decode(SCHEDULE_FIELDS, node, schedule, NULL, fault) && check_timing(schedule, fault) &&
           (check_task(config, &schedule->task, fault) || fault_within(fault, "task"));
}
