/* map.h - the state of `map`, which its parts share.
 *
 * Each line takes a slot in a ring, and goes from left to right:
 *
 *   map_read.c --> UNSENT --map_send.c--> ACCEPTED --map_collect.c--> DONE --> printed by map.c
 *
 * A bad line, or a task that ends before its batch is answered, skips ahead to DONE. Each task has an
 * idempotency key made from its line number, so a batch whose fate is unknown can be sent again, in any
 * split. Once a task's id is known it is never sent again. Reading stops while the ring is full or holds too
 * many bytes, and that bounds the memory. */
#ifndef CLI_MAP_H
#define CLI_MAP_H

#include "cli/client.h"
#include "cli/options.h"
#include "cli/task.h"

enum { WATCHER_COUNT = 64, HELD_INPUT_MAX = 4 * MIB, HELD_OUTPUT_MAX = 32 * MIB };

struct slot {
    enum { SLOT_UNSENT, SLOT_ACCEPTED, SLOT_DONE } stage;
    int64_t line;
    struct bytes *text; /* by stage: the input, the task's id, what to print */
    char *complaint;    /* if it failed */
};

struct map_reader {
    enum { LINES_ARE_JSON, LINES_ARE_TEXT, LINES_FILL_PAIRS } form;
    struct buffer unread;
    size_t start, searched; /* in `unread`: the next line, and how far it is known to reach */
    int64_t line;
    int64_t size, used; /* of a file, in bytes; size is 0 for a pipe */
    bool is_skipping;   /* the rest of a line that is too long */
    bool has_ended;     /* stdin has */
    bool is_spent;      /* and every line has its slot */
};

struct map_sender {
    struct transfer transfer;
    struct buffer common; /* the start of every descriptor */
    struct unique_key key;
    size_t count, end; /* of the batch under way, and the slot after it; count is 0 if there is none */
    size_t doubtful;   /* unsent slots before this one may have been stored all the same */
    size_t batch_limit;
    size_t allowance; /* how many unfinished tasks the pool is thought to have room for */
    int64_t widen_at_us, resume_at_us;
    struct outage outage;
    bool was_refused, was_accepted;
};

struct watcher {
    struct transfer transfer;
    struct slot *slot;    /* NULL while idle */
    int64_t resume_at_us; /* 0 while its request is under way */
    struct outage outage;
};

struct map {
    const struct invocation *invocation;
    struct slot *slots;
    size_t slot_count, jobs;
    /* Slots are numbered without end. printed <= watched <= sent <= read, and each is the next in turn. */
    size_t printed, watched, sent, read;
    size_t unfinished, done, failed;
    size_t held_input, held_output; /* bytes */
    struct map_reader reader;
    struct map_sender sender;
    struct watcher watchers[WATCHER_COUNT];
    struct buffer scratch;
    int64_t wake_at_us; /* each part lowers it to when it next has something to do */
    int send_status;    /* not 0 once sending has failed for good */
    int stop_status;    /* not 0 once the rest is to be cancelled */
};

static inline struct slot *map_slot(const struct map *map, size_t number) {
    return &map->slots[number % map->slot_count];
}

/* map_slots.c. Each moves a slot on. map_fail takes `complaint`. */
struct slot *map_add(struct map *map, int64_t line, struct span input);
void map_take_task(struct map *map, struct slot *slot, struct span task);
void map_fail(struct map *map, struct slot *slot, char *complaint);
void map_release(struct map *map, struct slot *slot);

/* map_read.c */
void map_open_input(struct map *map);
/* Gives slots to the lines that have come. Returns whether there is room for more than those. */
bool map_take_lines(struct map *map);
/* Blocks unless stdin is readable. */
void map_read_input(struct map *map);

/* map_send.c */
void map_open_sender(struct map *map);
void map_take_batch_reply(struct map *map);
/* Sends the next batch, if it is time, from the slots before `end`. */
void map_send(struct map *map, size_t end);

/* map_collect.c */
void map_collect(struct map *map);
/* Cancels the ACCEPTED slots' tasks. Returns how many the daemon agreed to. */
size_t map_cancel(struct map *map);

#endif
