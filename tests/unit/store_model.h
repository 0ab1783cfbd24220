/* store_model.h - what each selection and filter means, for the model in store.c. There, equal texts are one
 * pointer and keys are one letter. */
#ifndef UNIT_STORE_MODEL_H
#define UNIT_STORE_MODEL_H

#include "store/store.h"

struct place {
    int64_t major, minor;
    const struct task_row *row;
};

static inline int compare_places(const void *first, const void *second) {
    const struct place *a = first;
    const struct place *b = second;
    return a->major != b->major ? (a->major > b->major) - (a->major < b->major)
                                : (a->minor > b->minor) - (a->minor < b->minor);
}

static inline struct place place_in(enum selection selection, const struct task_row *row) {
    switch (selection) {
    case SELECT_QUEUE:
        return (struct place){row->rank, row->seq, row};
    case SELECT_VICTIM:
        return (struct place){-row->rank, row->seq, row};
    case SELECT_DUE:
        return (struct place){row->due, row->id, row};
    case SELECT_KEY:
        return (struct place){row->key_slot, row->seq, row};
    case SELECT_NEXT_KEY:
        return (struct place){row->key ? row->key->data[0] : 0, 0, row};
    default:
        return (struct place){row->finished_at, row->id, row};
    }
}

static inline bool is_selected(enum selection selection, const struct task_row *like,
                               const struct task_row *row) {
    bool in_lane = row->state == like->state && row->pool == like->pool && row->lane == like->lane;
    struct place place = place_in(selection, row);
    struct place start = place_in(selection, like);
    bool follows = compare_places(&place, &start) > 0;
    switch (selection) {
    case SELECT_ID:
        return row->id == like->id;
    case SELECT_IDEMPOTENT:
        return row->token == like->token &&
               span_equals(bytes_span(row->idempotency_key), bytes_span(like->idempotency_key));
    case SELECT_QUEUE:
        return in_lane && follows;
    case SELECT_VICTIM:
        return in_lane;
    case SELECT_DUE:
        return row->due > 0 && follows;
    case SELECT_KEY:
        return row->key_slot != KEY_NONE && row->pool == like->pool && row->key == like->key;
    case SELECT_NEXT_KEY:
        return row->key_slot != KEY_NONE && row->pool == like->pool && follows;
    default:
        return row->state == like->state && follows;
    }
}

static inline bool allows(const char *wanted, const struct bytes *value) {
    return !wanted || (value && wanted == value->data);
}

static inline bool passes(const struct task_filter *filter, const struct task_row *row) {
    return row->state >= filter->first_state && row->state <= filter->last_state &&
           allows(filter->pool, row->pool) && allows(filter->handler, row->handler) &&
           allows(filter->key, row->key) && allows(filter->error_code, row->error_code) &&
           allows(filter->token, row->token) &&
           (!filter->finished_after || row->finished_at > filter->finished_after) &&
           (!filter->finished_before || (row->finished_at && row->finished_at < filter->finished_before));
}

#endif
