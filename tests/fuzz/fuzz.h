/* fuzz.h - what every libFuzzer target here shares. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "base/json_scan.h"

#include <stdio.h>

#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: untrue: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Each target defines it. The input ends where its allocation does, with no NUL. */
static void fuzz(struct span input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { /* NOLINT(misc-definitions-in-headers) */
    fuzz((struct span){(const char *)data, size});
    return 0;
}

/* 0 once the input is used up. */
static inline uint8_t take_byte(struct span *input) {
    if (input->length == 0)
        return 0;
    input->length--;
    return (uint8_t)*input->data++;
}

/* The caller frees it. */
static inline char *take_line(struct span *input) {
    const char *feed = memchr(input->data, '\n', input->length);
    size_t length = feed ? (size_t)(feed - input->data) : input->length;
    char *line = xstrndup(input->data, length);
    length += feed != NULL;
    *input = (struct span){input->data + length, input->length - length};
    return line;
}

static inline bool is_json(struct span text) {
    return json_check(&text, &(struct fault){0});
}

static inline bool is_explained(const struct fault *fault) {
    return fault->message[0] != '\0';
}

#endif
