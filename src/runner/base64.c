#include "runner/base64.h"

#include "base/json_write.h"

#include <gnutls/gnutls.h>

void base64_append(struct buffer *out, struct span bytes) {
    /* A multiple of three, so that the pieces join with no padding between. */
    const size_t piece_size = 48 * KIB;
    for (size_t at = 0; at < bytes.length; at += piece_size) {
        gnutls_datum_t piece = {(unsigned char *)bytes.data + at,
                                (unsigned)MIN(piece_size, bytes.length - at)};
        gnutls_datum_t text;
        if (gnutls_base64_encode2(&piece, &text) < 0)
            abort(); /* out of memory */
        buffer_append(out, text.data, text.size);
        gnutls_free(text.data);
    }
}

void base64_put_input(struct buffer *out, struct input input) {
    json_open(out, "input_base64", '"');
    base64_append(out, input.content);
    json_close(out, '"');
    json_put_string(out, "media_type", input.media_type);
}
