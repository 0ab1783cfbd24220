#include "support/mirror.h"

#include "support/system.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/socket.h>

atomic_int mirror_requests, mirror_connections;

static enum MHD_Result append_header(void *out, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    buffer_printf(out, "%s=%s;", name, value);
    return MHD_YES;
}

static ssize_t read_endlessly(void *context, uint64_t position, char *out, size_t room) {
    (void)context, (void)position;
    memset(out, 'x', room);
    return (ssize_t)room;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    (void)context, (void)version;
    struct buffer *mirror = *state;
    if (!mirror) {
        mirror_requests++;
        *state = mirror = xcalloc(1, sizeof *mirror);
        buffer_printf(mirror, "%s %s;", method, path);
        MHD_get_connection_values(connection, MHD_HEADER_KIND, append_header, mirror);
        return MHD_YES;
    }
    if (*upload_size > 0) {
        buffer_append(mirror, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    struct MHD_Response *response =
        MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "endless")
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4096, read_endlessly, NULL, NULL)
            : MHD_create_response_from_buffer(mirror->length, mirror->data, MHD_RESPMEM_MUST_COPY);
    buffer_free(mirror);
    free(mirror);
    const char *wait = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "wait");
    if (wait)
        MHD_add_response_header(response, "Retry-After", wait);
    MHD_add_response_header(response, "Location", "/200");
    enum MHD_Result queued = MHD_queue_response(connection, (unsigned)strtol(path + 1, NULL, 10), response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result count_connection(void *context, const struct sockaddr *address, socklen_t length) {
    (void)context, (void)address, (void)length;
    mirror_connections++;
    return MHD_YES;
}

int listen_on_loopback(int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(listener, 8), 0);
    getsockname(listener, (struct sockaddr *)&address, &length);
    *port = ntohs(address.sin_port);
    return listener;
}

static void stop_server(void *server) {
    MHD_stop_daemon(server);
}

int mirror_start(bool tls) {
    mirror_requests = mirror_connections = 0;
    int port = 0;
    struct MHD_Daemon *server = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | (tls ? MHD_USE_TLS : 0), 0, count_connection, NULL,
        answer, NULL, MHD_OPTION_LISTEN_SOCKET, listen_on_loopback(&port),
        tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, read_file("cert.pem"), MHD_OPTION_HTTPS_MEM_KEY,
        read_file("key.pem"), MHD_OPTION_END);
    assert_non_null(server);
    defer(stop_server, server);
    return port;
}

void mirror_make_certificate(const char *name) {
    struct outcome made =
        shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "
              "key.pem -out %s.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1",
              name);
    assert_int_equal(made.status, 0);
}
