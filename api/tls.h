/* tls.h - the certificate, which can be replaced while connections are open. GnuTLS asks for it through a
 * callback that has no context, so there is one for the process. */
#ifndef API_TLS_H
#define API_TLS_H

#include "api/state.h"

bool tls_check(const struct config_tls *files, struct fault *fault);
/* New handshakes use it from now on. */
bool tls_use(const struct config_tls *files, struct fault *fault);
/* Once the HTTP server has stopped. */
void tls_forget(void);

void tls_options_fill(struct MHD_OptionItem options[3]);

#endif
