#include "runner/signature.h"

#include "runner/base64.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

enum { SHA256_SIZE = 32 };

bool signature_read_secret(const char *secret, struct buffer *key, struct fault *fault) {
    static const char PREFIX[] = "whsec_";
    if (strncmp(secret, PREFIX, sizeof PREFIX - 1) == 0) {
        const char *text = secret + sizeof PREFIX - 1;
        gnutls_datum_t encoded = {(unsigned char *)text, (unsigned)strlen(text)};
        gnutls_datum_t decoded;
        /* GnuTLS would stop at a hyphen, and give a shorter key than the receiver has. */
        if (!strchr(text, '-') && gnutls_base64_decode2(&encoded, &decoded) == 0) {
            buffer_append(key, decoded.data, decoded.size);
            gnutls_free(decoded.data);
        }
    }
    return key->length > 0 || fault_set(fault, NULL,
                                        "the secret must be whsec_ and then base64; make one with: "
                                        "echo whsec_$(openssl rand -base64 32)");
}

char *signature_create(struct span key, const char *id, const char *timestamp, struct span body) {
    gnutls_hmac_hd_t hmac;
    if (gnutls_hmac_init(&hmac, GNUTLS_MAC_SHA256, key.data, key.length) < 0)
        abort(); /* out of memory */
    char *prefix = xasprintf("%s.%s.", id, timestamp);
    gnutls_hmac(hmac, prefix, strlen(prefix));
    gnutls_hmac(hmac, body.data, body.length);
    free(prefix);
    char digest[SHA256_SIZE];
    gnutls_hmac_deinit(hmac, digest);

    struct buffer signature = {0};
    buffer_append_text(&signature, "v1,");
    base64_append(&signature, (struct span){digest, sizeof digest});
    return buffer_take(&signature);
}
