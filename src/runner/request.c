#include "runner/request.h"

#include "base/clock.h"
#include "runner/plan.h"
#include "runner/signature.h"
#include "runner/trust.h"

#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>

/* Few servers take more. */
enum { URL_MAX = 64 * 1024, HEADER_MAX = 64 * 1024 };

static const char TOKEN_CHARACTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~";
static const char *const OWN_HEADERS[] = {"Content-Length", "Transfer-Encoding", "webhook-id",
                                          "webhook-timestamp", "webhook-signature"};

struct request_plan {
    char *method;
    struct template url;
    struct template *headers; /* values */
    size_t header_count;
    char *tls_host;
    struct trust *trust;
    struct buffer signing_key;
    bool has_content_type;
};

static bool is_token(const char *text) {
    return text[0] != '\0' && text[strspn(text, TOKEN_CHARACTERS)] == '\0';
}

static bool has_control_character(const char *text) {
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return true;
    return false;
}

/* Where the path, query or fragment starts. Requires "://". */
static const char *after_authority(const char *url) {
    const char *authority = strstr(url, "://") + 3;
    return authority + strcspn(authority, "/?#");
}

static bool has_dot_segment(const char *url) {
    for (const char *slash = after_authority(url); *slash == '/';) {
        size_t length = strcspn(slash + 1, "/?#");
        if ((length == 1 || length == 2) && strspn(slash + 1, ".") == length)
            return true;
        slash += length + 1;
    }
    return false;
}

/* Parses the URL with a plain word in the place of each value. */
static bool parse_sample(struct request_plan *plan, bool is_tls, struct fault *fault) {
    struct buffer sample = {0};
    for (size_t i = 0; i < plan->url.count; i++)
        buffer_append_text(&sample, plan->url.parts[i].kind == PART_TEXT ? plan->url.parts[i].text : "x");
    CURLU *parsed = curl_url();
    char *host = NULL;
    CURLUcode error = curl_url_set(parsed, CURLUPART_URL, sample.data, 0);
    if (error == CURLUE_OK)
        error = curl_url_get(parsed, CURLUPART_HOST, &host, CURLU_PUNYCODE);
    if (error == CURLUE_OK && is_tls) {
        const char *name = host + (host[0] == '[');
        size_t length = strcspn(name, "]");
        plan->tls_host = xstrndup(name, length - (length > 0 && name[length - 1] == '.'));
    }
    bool dotted = has_dot_segment(sample.data);
    curl_free(host);
    curl_url_cleanup(parsed);
    buffer_free(&sample);
    if (error != CURLUE_OK)
        return fault_set(fault, NULL, "the URL is not valid (%s); percent-encode spaces and the like",
                         curl_url_strerror(error));
    return !dotted ||
           fault_set(fault, NULL, "the URL has a . or .. segment; write the path that it leads to");
}

static bool prepare_url(struct request_plan *plan, const char *url, struct fault *fault) {
    if (!template_compile(&plan->url, url, TEMPLATE_URL, URL_MAX, fault))
        return false;
    bool is_tls = strncasecmp(url, "https://", 8) == 0;
    if (!is_tls && strncasecmp(url, "http://", 7) != 0)
        return fault_set(fault, NULL, "the URL must start with https:// or http://, and then a fixed host");
    const char *start = plan->url.parts[0].text;
    const char *path = after_authority(start);
    if (*path == '\0' && !template_is_constant(&plan->url))
        return fault_set(fault, NULL,
                         "a template cannot choose the host or the port; put it in the path or the query, as "
                         "in https://example.com/{{input.topic}}");
    /* curl would skip a third slash, and take the path for the host. */
    if (path == strstr(start, "://") + 3)
        return fault_set(fault, NULL, "the URL has no host; write it as in https://example.com/path");
    return parse_sample(plan, is_tls, fault);
}

static bool prepare_header(struct request_plan *plan, struct template *template, const char *name,
                           const char *value, struct fault *fault) {
    if (!is_token(name))
        return fault_set(fault, NULL, "this is not a header's name; use letters, digits and hyphens");
    for (size_t i = 0; i < COUNT_OF(OWN_HEADERS); i++)
        if (strcasecmp(name, OWN_HEADERS[i]) == 0)
            return fault_set(fault, NULL, "%s is set for each request; remove it", name);
    if (has_control_character(value))
        return fault_set(fault, NULL, "the value holds a line break or a control character; remove it");
    if (!template_compile(template, value, TEMPLATE_HEADER, HEADER_MAX, fault))
        return false;
    if (strcasecmp(name, "Host") == 0 && !template_is_constant(template))
        return fault_set(fault, NULL, "a template cannot choose the host; give it a fixed value");
    plan->has_content_type |= strcasecmp(name, "Content-Type") == 0;
    return true;
}

bool request_prepare(struct handler *handler, struct fault *fault) {
    struct request_plan *plan = handler->plan->request = xcalloc(1, sizeof *plan);
    if (!prepare_url(plan, handler->url ? handler->url : "", fault))
        return fault_within(fault, "url");

    plan->method = xstrdup(handler->method ? handler->method : "POST");
    for (char *at = plan->method; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (!is_token(plan->method))
        return fault_set(fault, "method", "\"%s\" is not an HTTP method; use POST, PUT, PATCH, GET or DELETE",
                         handler->method);

    const struct pairs *headers = &handler->headers;
    plan->header_count = headers->names.count;
    plan->headers = xcalloc(plan->header_count + 1, sizeof *plan->headers);
    for (size_t i = 0; i < plan->header_count; i++)
        if (!prepare_header(plan, &plan->headers[i], headers->names.items[i], headers->values.items[i],
                            fault))
            return fault_within(fault, "headers.%s", headers->names.items[i]);

    if (handler->signing_secret && !signature_read_secret(handler->signing_secret, &plan->signing_key, fault))
        return fault_within(fault, "signing_secret");
    if (handler->ca_file) {
        plan->trust = trust_load(handler->ca_file, fault);
        return plan->trust || fault_within(fault, "ca_file");
    }
    return true;
}

void request_plan_free(struct request_plan *plan) {
    if (!plan)
        return;
    free(plan->method);
    template_free(&plan->url);
    templates_free(plan->headers, plan->header_count);
    free(plan->tls_host);
    trust_free(plan->trust);
    buffer_free(&plan->signing_key);
    free(plan);
}

static void add_line(struct request *request, const char *line) {
    request->headers = curl_slist_append(request->headers, line);
    if (!request->headers)
        abort(); /* out of memory */
}

static void add_header(struct request *request, const char *name, const char *value) {
    /* To curl, "Name:" means to leave the header out, and "Name;" to send it empty. */
    bool empty = value[strspn(value, " \t")] == '\0';
    char *line = empty ? xasprintf("%s;", name) : xasprintf("%s: %s", name, value);
    add_line(request, line);
    free(line);
}

static bool render_headers(const struct handler *handler, const struct template_values *values,
                           struct request *request, struct fault *fault) {
    const struct request_plan *plan = handler->plan->request;
    for (size_t i = 0; i < plan->header_count; i++) {
        struct buffer value = {0};
        bool rendered = template_render(&plan->headers[i], values, &value, fault);
        if (rendered)
            add_header(request, handler->headers.names.items[i], value.data);
        buffer_free(&value);
        if (!rendered)
            return false;
    }
    const char *media_type = values->input.media_type ? values->input.media_type : "application/json";
    if (has_control_character(media_type))
        return fault_set(fault, "input", "the input's media type holds a control character; remove it");
    if (request->has_body && !plan->has_content_type)
        add_header(request, "Content-Type", media_type);
    return true;
}

/* Renders all that depends on the input. */
static bool render_unsigned(const struct handler *handler, const struct template_values *values,
                            struct request *request, struct fault *fault) {
    const struct request_plan *plan = handler->plan->request;
    bool has_body = strcmp(plan->method, "GET") != 0 && strcmp(plan->method, "HEAD") != 0;
    *request = (struct request){.method = plan->method,
                                .has_body = has_body,
                                .body = has_body ? values->input.content : span_of(""),
                                .tls_host = plan->tls_host,
                                .trust = plan->trust};
    if (!template_render(&plan->url, values, &request->url, fault))
        return false;
    if (has_dot_segment(request->url.data))
        return fault_set(fault, template_first_input(&plan->url),
                         "a value in the URL's path is . or .., which would lead to another path");
    return render_headers(handler, values, request, fault);
}

bool request_render(const struct handler *handler, const struct template_values *values,
                    struct request *request, struct fault *fault) {
    if (!render_unsigned(handler, values, request, fault))
        return false;
    /* Otherwise curl waits a second for a 100 Continue that many servers never send. */
    add_line(request, "Expect:");
    add_header(request, "webhook-id", values->task_id);
    const struct buffer *key = &handler->plan->request->signing_key;
    if (key->length > 0) {
        char *timestamp = xasprintf("%lld", (long long)(clock_wall_ms() / SECOND_MS));
        char *signature = signature_create(buffer_span(key), values->task_id, timestamp, request->body);
        add_header(request, "webhook-timestamp", timestamp);
        add_header(request, "webhook-signature", signature);
        free(timestamp);
        free(signature);
    }
    return true;
}

void request_free(struct request *request) {
    buffer_free(&request->url);
    curl_slist_free_all(request->headers);
}

bool request_check_input(const struct handler *handler, const struct template_values *values,
                         struct fault *fault) {
    struct request request;
    bool rendered = render_unsigned(handler, values, &request, fault);
    request_free(&request);
    return rendered;
}
