/* Files that are compiled into the binary. build.ninja lists each as a dependency of this object. */
#include "api/routes.h"

#define EMBED(symbol, path)                                                                                  \
    extern const char symbol[];                                                                              \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(OPENAPI_YAML, "openapi.yaml");

static void reply_with(struct request *request, const char *media_type, const char *text) {
    request->reply.status = 200;
    request->reply.media_type = media_type;
    buffer_append_text(&request->reply.body, text);
}

void handle_openapi(struct request *request) {
    reply_with(request, "application/yaml", OPENAPI_YAML);
}
