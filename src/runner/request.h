/* request.h - from a `url` handler's settings to the address and headers of one request. */
#ifndef RUNNER_REQUEST_H
#define RUNNER_REQUEST_H

#include "runner/template.h"

struct request_plan;
struct trust;

/* Fills handler->plan->request, whether or not it succeeds. */
bool request_prepare(struct handler *handler, struct fault *fault);
/* Accepts NULL. */
void request_plan_free(struct request_plan *plan);

/* Borrows from the handler and the input. */
struct request {
    const char *method;
    struct buffer url;
    struct curl_slist *headers;
    bool has_body;
    struct span body;
    const char *tls_host;      /* the name that the certificate must have; NULL for plain HTTP */
    const struct trust *trust; /* NULL for the system's authorities */
};

/* Signs the request for the present time. Free it whether or not this succeeds.
 * Any thread may call these. */
bool request_render(const struct handler *handler, const struct template_values *values,
                    struct request *request, struct fault *fault);
void request_free(struct request *request);
bool request_check_input(const struct handler *handler, const struct template_values *values,
                         struct fault *fault);

#endif
