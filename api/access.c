#include "api/access.h"

#include "api/routes.h"

#include <gnutls/crypto.h>
#include <strings.h>

enum { DIGEST_SIZE = 32 };

static bool host_is_local(const char *host) {
    const char *port = strrchr(host, ':');
    size_t length = port && !strchr(port, ']') ? (size_t)(port - host) : strlen(host);
    char text[64];
    if (length == 0 || length + 3 > sizeof text)
        return false;
    memcpy(mempcpy(text, host, length), ":0", 3);
    struct address address;
    return address_parse(text, &address, &(struct fault){0}) && address.any.sa_family != AF_UNIX &&
           address_is_local(&address);
}

static bool origin_is_ours(const struct request *request) {
    const char *scheme = request->server->uses_tls ? "https://" : "http://";
    const struct headers *headers = &request->headers;
    return headers->host && strncasecmp(headers->origin, scheme, strlen(scheme)) == 0 &&
           strcasecmp(headers->origin + strlen(scheme), headers->host) == 0;
}

/* With no token, being on this machine is the proof. A web page or a proxy would lend that to strangers. */
static const char *foreign_header(const struct request *request) {
    const struct headers *headers = &request->headers;
    if (headers->origin && !origin_is_ours(request))
        return "Origin";
    if (headers->fetch_site && strcmp(headers->fetch_site, "same-origin") != 0 &&
        strcmp(headers->fetch_site, "none") != 0)
        return "Sec-Fetch-Site";
    if (headers->host && request->server->listener.address.any.sa_family != AF_UNIX &&
        !host_is_local(headers->host))
        return "Host";
    return headers->proxy_header;
}

static const struct config_token *find_bearer(const struct request *request) {
    const char *header = request->headers.authorization;
    if (!header || strncasecmp(header, "Bearer ", 7) != 0)
        return NULL;
    const char *secret = header + 7 + strspn(header + 7, " ");
    size_t length = strlen(secret);
    while (length > 0 && (secret[length - 1] == ' ' || secret[length - 1] == '\t'))
        length--;
    unsigned char digest[DIGEST_SIZE];
    gnutls_hash_fast(GNUTLS_DIG_SHA256, secret, length, digest);
    const struct config_token *found = NULL;
    for (const struct config_token *token = request->server->config->tokens; token; token = token->hh.next)
        if (gnutls_memcmp(digest, token->digest, sizeof digest) == 0 && token->verify == PROOF_BEARER)
            found = token;
    return found;
}

static const struct config_token *find_signer(const struct request *request) {
    const char *name = MHD_lookup_connection_value(request->connection->http, MHD_GET_ARGUMENT_KIND, "token");
    const struct config_token *token = NULL;
    if (name && request->route->roles & FOR_SIGNERS && request->headers.signature)
        HASH_FIND_STR(request->server->config->tokens, name, token);
    return token && token->verify == PROOF_GITHUB ? token : NULL;
}

bool access_check(struct request *request) {
    request->checked_config = request->server->config_number;
    request->token = NULL;
    request->is_signed = false;
    if (request->route->roles == FOR_ANYONE)
        return true;
    if (!request->server->config->tokens) {
        const char *header = foreign_header(request);
        request->caller = (struct caller){.role = ROLE_ADMIN};
        return !header ||
               reply_refuse(&request->reply, PROBLEM_FORBIDDEN, NULL,
                            "the %.40s header shows that a web page or a proxy may have sent this, and no "
                            "token is set; set TASKPOOLD_TOKEN, or connect to localhost directly",
                            header);
    }
    const struct config_token *token = request->token = find_bearer(request) ?: find_signer(request);
    if (!token)
        return reply_refuse(&request->reply, PROBLEM_UNAUTHORIZED, NULL,
                            "%s; send \"Authorization: Bearer SECRET\"",
                            request->headers.authorization ? "the token is wrong" : "a token is needed");
    request->is_signed = token->verify == PROOF_GITHUB;
    request->caller.role = token->role;
    memcpy(request->caller.name, token->name, sizeof token->name);
    return request->route->roles & 1U << token->role ||
           reply_refuse(&request->reply, PROBLEM_FORBIDDEN, NULL,
                        "a %s token may not %s %s; use another token", ROLE_NAMES[token->role],
                        request->route->method, request->route->path);
}

static bool signature_is_right(const struct request *request) {
    const char *secret = request->token->secret;
    const char *header = request->headers.signature;
    unsigned char expected[DIGEST_SIZE];
    unsigned char given[DIGEST_SIZE];
    size_t given_size = sizeof given;
    gnutls_hmac_fast(GNUTLS_MAC_SHA256, secret, strlen(secret), buffer_span(&request->body).data,
                     request->body.length, expected);
    return strncmp(header, "sha256=", 7) == 0 && strlen(header + 7) == 2 * sizeof given &&
           gnutls_hex2bin(header + 7, 2 * sizeof given, given, &given_size) == 0 &&
           gnutls_memcmp(given, expected, sizeof expected) == 0;
}

bool access_confirm(struct request *request) {
    if (request->checked_config != request->server->config_number && !access_check(request))
        return false;
    return !request->is_signed || signature_is_right(request) ||
           reply_refuse(&request->reply, PROBLEM_UNAUTHORIZED, NULL,
                        "X-Hub-Signature-256 does not match the body; check the webhook's secret");
}

bool access_is_revoked(struct request *request) {
    /* A change has been made by now, and its sender must hear so. */
    if (request->checked_config == request->server->config_number ||
        strcmp(request->route->method, "GET") != 0)
        return false;
    /* The engine chose what to show by who the caller was. */
    struct caller was = request->caller;
    const struct caller *now = &request->caller;
    return !access_check(request) ||
           !(now->role == ROLE_ADMIN || (now->role == was.role && strcmp(now->name, was.name) == 0) ||
             reply_refuse(&request->reply, PROBLEM_FORBIDDEN, NULL,
                          "the token's name or role changed while this request waited; send it again"));
}

const struct strings *access_handlers(const struct request *request) {
    return request->token && request->token->handlers.count > 0 ? &request->token->handlers : NULL;
}

bool access_check_handler(struct request *request, const char *handler, const char *field) {
    const struct strings *allowed = access_handlers(request);
    return !allowed || strings_contain(allowed, handler) ||
           reply_refuse(&request->reply, PROBLEM_FORBIDDEN, field,
                        "token \"%s\" may not use handler \"%s\"; GET /v1/handlers lists those that it may",
                        request->caller.name, handler);
}
