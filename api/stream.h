/* stream.h - a reply whose body comes piece by piece. The connection is suspended while there is none. */
#ifndef API_STREAM_H
#define API_STREAM_H

#include "api/state.h"

/* The first member of a larger struct from xcalloc, which request->stream then owns. */
struct stream_body {
    /* Once all that was pending is sent, calls request_send. If NULL, the stream waits for stream_wake. */
    void (*refill)(struct request *request);
    /* May be NULL. */
    void (*close)(struct request *request);

    struct buffer pending;
    size_t sent; /* of `pending` */
    enum { STREAM_OPEN, STREAM_ENDED, STREAM_BROKEN } state;
};

struct MHD_Response *stream_create_response(struct request *request);
/* After adding to `pending`, or changing the state. */
void stream_wake(struct request *request);
/* Does nothing to a request that has no stream. */
void stream_close(struct request *request);

#endif
