#include "runner/lines.h"

/* Takes bytes up to and including a line feed, and returns whether there was one. */
static bool take_piece(struct span *bytes, struct span *piece) {
    const char *feed = memchr(bytes->data, '\n', bytes->length);
    *piece = (struct span){bytes->data, feed ? (size_t)(feed - bytes->data) : bytes->length};
    size_t taken = piece->length + (feed != NULL);
    *bytes = (struct span){bytes->data + taken, bytes->length - taken};
    return feed;
}

bool lines_next(struct lines *lines, struct span *bytes, struct span *line) {
    if (lines->given)
        buffer_free(&lines->partial);
    lines->given = false;
    struct span piece;
    if (lines->cut && !take_piece(bytes, &piece))
        return false;
    lines->cut = false;
    if (bytes->length == 0)
        return false;

    struct span before = *bytes;
    bool whole = take_piece(bytes, &piece);
    size_t room = lines->max_length - lines->partial.length;
    if (piece.length > room) {
        lines->cut = true;
        piece.length = room;
        *bytes = before;
    }
    if (whole && lines->partial.length == 0) {
        *line = piece;
        return true;
    }
    buffer_append(&lines->partial, piece.data, piece.length);
    *line = buffer_span(&lines->partial);
    lines->given = whole || lines->cut;
    return lines->given;
}
