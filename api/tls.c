#include "api/tls.h"

#include "base/file.h"

#include <gnutls/abstract.h>

enum { CHAIN_MAX = 16, PEM_MAX = MIB };

struct identity {
    gnutls_pcert_st chain[CHAIN_MAX];
    unsigned chain_length;
    gnutls_privkey_t key;
    struct identity *older; /* kept, since a handshake may still be using it */
};

static struct identity *current;

static void free_identities(struct identity *identity) {
    for (struct identity *older; identity; identity = older) {
        older = identity->older;
        for (unsigned i = 0; i < identity->chain_length; i++)
            gnutls_pcert_deinit(&identity->chain[i]);
        gnutls_privkey_deinit(identity->key);
        free(identity);
    }
}

static gnutls_datum_t datum_of(const struct buffer *text) {
    return (gnutls_datum_t){(unsigned char *)text->data, (unsigned)text->length};
}

static bool import(struct identity *identity, gnutls_datum_t cert, gnutls_datum_t key, struct fault *fault) {
    /* Only this call checks that the key belongs to the certificate. */
    gnutls_certificate_credentials_t pair = NULL;
    int status = gnutls_certificate_allocate_credentials(&pair);
    status = status ?: gnutls_certificate_set_x509_key_mem(pair, &cert, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(pair);
    unsigned length = CHAIN_MAX;
    status =
        status ?: gnutls_pcert_list_import_x509_raw(identity->chain, &length, &cert, GNUTLS_X509_FMT_PEM, 0);
    identity->chain_length = status ? 0 : length;
    status = status ?: gnutls_privkey_init(&identity->key);
    status = status ?: gnutls_privkey_import_x509_raw(identity->key, &key, GNUTLS_X509_FMT_PEM, NULL, 0);
    return status == 0 ||
           fault_set(fault, NULL, "cert and key must be a PEM certificate and its unencrypted key: %s",
                     gnutls_strerror(status));
}

static struct identity *load(const struct config_tls *files, struct fault *fault) {
    struct identity *identity = xcalloc(1, sizeof *identity);
    struct buffer cert = {0};
    struct buffer key = {0};
    bool loaded = file_read(files->cert, PEM_MAX, &cert, fault) &&
                  file_read(files->key, PEM_MAX, &key, fault) &&
                  import(identity, datum_of(&cert), datum_of(&key), fault);
    buffer_free(&cert);
    buffer_free(&key);
    if (loaded)
        return identity;
    fault_within(fault, "tls");
    fault->line = files->line;
    free_identities(identity);
    return NULL;
}

bool tls_check(const struct config_tls *files, struct fault *fault) {
    struct identity *identity = load(files, fault);
    bool loaded = identity != NULL;
    free_identities(identity);
    return loaded;
}

bool tls_use(const struct config_tls *files, struct fault *fault) {
    struct identity *identity = load(files, fault);
    if (identity) {
        identity->older = current;
        current = identity;
    }
    return identity != NULL;
}

void tls_forget(void) {
    free_identities(current);
    current = NULL;
}

static int present(gnutls_session_t session, const gnutls_datum_t *authorities, int authority_count,
                   const gnutls_pk_algorithm_t *algorithms, int algorithm_count, gnutls_pcert_st **chain,
                   unsigned *chain_length, gnutls_privkey_t *key) {
    (void)session, (void)authorities, (void)authority_count, (void)algorithms, (void)algorithm_count;
    *chain = current->chain;
    *chain_length = current->chain_length;
    *key = current->key;
    return 0;
}

void tls_options_fill(struct MHD_OptionItem options[3]) {
    static char priorities[] = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
    options[0] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)present};
    options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, priorities};
    options[2] = (struct MHD_OptionItem){MHD_OPTION_END};
}
