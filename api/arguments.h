/* arguments.h - reads a request's query and JSON body through the decoders that the configuration file uses.
 * Each function that returns false or NULL has refused the request. */
#ifndef API_ARGUMENTS_H
#define API_ARGUMENTS_H

#include "api/state.h"

/* The parameters that hold a request for a task's result. */
struct wait_options {
    int64_t wait_ms;
    bool fail;
};

extern const struct field WAIT_FIELDS[], WAIT_ONLY_FIELDS[], NO_FIELDS[];

/* The query as an object of strings, which the caller frees. */
cJSON *arguments_query(struct request *request);
bool arguments_decode_query(struct request *request, const struct field *fields, void *target);
/* The same for a query of wait options, with "Prefer: wait=N" as their default. */
bool arguments_decode_wait(struct request *request, const struct field *fields, struct wait_options *options);
int64_t arguments_preferred_wait_ms(const struct request *request);

/* The body, if it is JSON. An empty one reads as `if_empty`, or is refused if that is NULL. */
bool arguments_json(struct request *request, const char *if_empty, struct span *json);
/* `presence` may be NULL. */
bool arguments_decode_body(struct request *request, const char *if_empty, const struct field *fields,
                           void *target, struct presence *presence);

/* Refuses the request with a 400. Returns false. */
bool arguments_refuse(struct request *request, const struct fault *fault);

#endif
