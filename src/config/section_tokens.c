#include "config/sections.h"

#include <ctype.h>
#include <gnutls/crypto.h>

#define ADMIN_TOKEN_NAME "TASKPOOLD_TOKEN"

const char *const ROLE_NAMES[] = {"submit", "monitor", "admin", NULL};
static const char *const PROOFS[] = {"bearer", "github", NULL};

#define SETTING(name, type, member) FIELD(name, type, struct config_token, member)

enum { REQUIRED_FIELDS = 3 };

static const struct field TOKEN_FIELDS[] = {
    {SETTING("name", FIELD_NAME, name)},
    {SETTING("role", FIELD_ENUM, role), .choices = ROLE_NAMES},
    {SETTING("secret", FIELD_TEXT, secret), .min = 1},
    {SETTING("handlers", FIELD_TEXT_LIST, handlers), .min = 1},
    {SETTING("verify", FIELD_ENUM, verify), .choices = PROOFS},
    {0},
};

static bool check_settings(const struct config *config, const struct config_token *token, uint64_t given,
                           struct fault *fault) {
    for (int i = 0; i < REQUIRED_FIELDS; i++)
        if (!(given & FIELD_BIT(i)))
            return fault_set(fault, TOKEN_FIELDS[i].name,
                             "is required; a token needs a name, a role and a secret");
    if (token->role != ROLE_SUBMIT && (token->handlers.count > 0 || token->verify != PROOF_BEARER))
        return fault_set(fault, "role", "must be submit for a token with handlers or verify");
    for (size_t i = 0; i < token->handlers.count; i++)
        if (!config_need_handler(config, token->handlers.items[i], NULL, "handlers", fault))
            return false;
    return true;
}

/* $NAME, ${NAME}, $(command), or a mistyped {{env.NAME}}. Taken as text, it would be a secret that anyone can
 * guess. */
static bool is_unexpanded_variable(const char *secret) {
    const char *rest = secret + 1;
    if (secret[0] == '$' && rest[0] &&
        (strchr("{(", rest[0]) || !rest[strspn(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")]))
        return true;
    return strncmp(secret, "{{", 2) == 0;
}

static bool seal(const struct config *config, struct config_token *token, struct fault *fault) {
    /* A secret read from a file often ends in a line break, which no header could carry. */
    size_t length = strlen(token->secret);
    while (length > 0 && isspace((unsigned char)token->secret[length - 1]))
        token->secret[--length] = '\0';
    if (length == 0)
        return fault_set(fault, "secret", "is blank; make one with: openssl rand -hex 24");
    if (is_unexpanded_variable(token->secret))
        return fault_set(
            fault, "secret",
            "looks like a variable that was not filled in; in the file, write one as \"{{env.NAME}}\"");
    gnutls_hash_fast(GNUTLS_DIG_SHA256, token->secret, length, token->digest);
    for (const struct config_token *other = config->tokens; other != token; other = other->hh.next) {
        if (strcmp(other->name, token->name) == 0)
            return fault_set(fault, "name", "\"%s\" is taken by an earlier token; rename one", token->name);
        if (strcmp(other->secret, token->secret) == 0)
            return fault_set(fault, "secret", "is the same as that of token \"%s\"; give each its own",
                             other->name);
    }
    return true;
}

bool config_add_token(struct config *config, const cJSON *node, struct fault *fault) {
    struct config_token *token = xcalloc(1, sizeof *token);
    struct presence presence = {0};
    /* Not left to the decoder, whose message would quote what is probably the secret. */
    bool decoded = cJSON_IsObject(node)
                       ? fields_decode(TOKEN_FIELDS, node, token, &presence, fault)
                       : fault_set(fault, NULL, "must be like {name: ..., role: ..., secret: ...}");
    HASH_ADD_STR(config->tokens, name, token);
    return decoded && check_settings(config, token, presence.given, fault) && seal(config, token, fault);
}

bool config_add_admin_token(struct config *config, const char *secret, struct fault *fault) {
    struct config_token *token = xmalloc(sizeof *token);
    *token = (struct config_token){.name = ADMIN_TOKEN_NAME, .role = ROLE_ADMIN, .secret = xstrdup(secret)};
    HASH_ADD_STR(config->tokens, name, token);
    return seal(config, token, fault) || fault_within(fault, ADMIN_TOKEN_NAME);
}
