#include "engine/turn_clock.h"

enum { CLOCK_JUMP_US = 2000, SCHEDULES_MIND_US = 10 * US_PER_SECOND };

/* The highest lower bound is the best, until the clock is set back. */
void turn_clock_follow(struct engine *engine, int64_t lowest_us, int64_t highest_us) {
    if (engine->wall_offset_us >= lowest_us && engine->wall_offset_us <= highest_us)
        return;
    if (llabs(lowest_us - engine->wall_offset_us) > SCHEDULES_MIND_US) {
        engine->clock_has_jumped = true;
        engine->next_cron_ms = 0;
    }
    engine->wall_offset_us = lowest_us;
}

void turn_clock_read(struct engine *engine) {
    int64_t wall_us = clock_wall_ms() * US_PER_MS;
    engine->now_us = clock_steady_us();
    if (!engine->is_shared || engine->now_ms == 0)
        turn_clock_follow(engine, wall_us - engine->now_us, wall_us - engine->now_us + CLOCK_JUMP_US);
    engine->now_ms = engine_wall_ms(engine, engine->now_us);
    engine->skew_ms = engine->is_shared ? engine->now_ms - wall_us / US_PER_MS : 0;
}
