#include "runner/trust.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <pthread.h>

struct trust {
    gnutls_certificate_credentials_t authorities;
};

static struct trust *trust_create(void) {
    struct trust *trust = xmalloc(sizeof *trust);
    if (gnutls_certificate_allocate_credentials(&trust->authorities) < 0)
        abort(); /* out of memory */
    return trust;
}

struct trust *trust_load(const char *path, struct fault *fault) {
    struct trust *trust = trust_create();
    if (gnutls_certificate_set_x509_trust_file(trust->authorities, path, GNUTLS_X509_FMT_PEM) > 0)
        return trust;
    trust_free(trust);
    fault_set(fault, NULL, "cannot read a certificate from \"%s\"; name a readable PEM file", path);
    return NULL;
}

void trust_free(struct trust *trust) {
    if (trust)
        gnutls_certificate_free_credentials(trust->authorities);
    free(trust);
}

/* NULL if there are none. That may be for want of a descriptor, so the next call tries again. */
static const struct trust *system_trust(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct trust *loaded;
    pthread_mutex_lock(&lock);
    if (!loaded) {
        loaded = trust_create();
        if (gnutls_certificate_set_x509_system_trust(loaded->authorities) <= 0) {
            trust_free(loaded);
            loaded = NULL;
        }
    }
    const struct trust *trust = loaded;
    pthread_mutex_unlock(&lock);
    return trust;
}

static bool explain(unsigned status, struct fault *fault) {
    gnutls_datum_t text;
    if (gnutls_certificate_verification_status_print(status, GNUTLS_CRT_X509, &text, 0) < 0)
        return fault_set(fault, NULL, "the server's certificate is not trusted");
    fault_set(fault, NULL, "%sFor a private authority, set the handler's ca_file", (const char *)text.data);
    gnutls_free(text.data);
    return false;
}

bool trust_verify(const struct trust *trust, CURL *transfer, const char *host, struct fault *fault) {
    trust = trust ? trust : system_trust();
    if (!trust)
        return fault_set(fault, NULL, "the system has no certificate authorities; install ca-certificates");
    struct curl_tlssessioninfo *tls = NULL;
    void *own_credentials = NULL;
    if (curl_easy_getinfo(transfer, CURLINFO_TLS_SSL_PTR, &tls) != CURLE_OK ||
        tls->backend != CURLSSLBACKEND_GNUTLS || !tls->internals ||
        gnutls_credentials_get(tls->internals, GNUTLS_CRD_CERTIFICATE, &own_credentials) < 0)
        return fault_set(fault, NULL, "cannot check the certificate; libcurl must be built with GnuTLS");

    gnutls_session_t session = tls->internals;
    gnutls_typed_vdata_st expected[] = {
        {GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host, 0},
        {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER, 0},
    };
    unsigned status = 0;
    /* The connection may outlive the handler's authorities, so it only borrows them. */
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, trust->authorities);
    int error = gnutls_certificate_verify_peers(session, expected, COUNT_OF(expected), &status);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, own_credentials);
    if (error < 0)
        return fault_set(fault, NULL, "cannot check the certificate: %s", gnutls_strerror(error));
    return status == 0 || explain(status, fault);
}
