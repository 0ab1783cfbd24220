/* signature.h - signs a request as Standard Webhooks describes. Any thread may call. */
#ifndef RUNNER_SIGNATURE_H
#define RUNNER_SIGNATURE_H

#include "base/buffer.h"
#include "base/fault.h"

/* Appends the key in a secret of the form whsec_BASE64. Sets no field in the fault. */
bool signature_read_secret(const char *secret, struct buffer *key, struct fault *fault);

/* The value of the webhook-signature header. The caller frees it. */
NEVER_NULL char *signature_create(struct span key, const char *id, const char *timestamp, struct span body);

#endif
