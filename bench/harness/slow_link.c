/* A TCP relay on loopback that lengthens each round trip, as distance would: what a client sends arrives a
 * fixed time later, however much is already on its way. Each connection has a process of its own.
 *
 *   slow_link PORT SERVER_PORT MICROSECONDS */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

struct packet {
    struct timespec due;
    char data[32 * 1024];
};

static int client;
static int server;
/* The packets on their way: written to [0], read from [1]. */
static int wire[2];

/* The process ends with either side of its connection. */
static size_t receive(int fd, void *data, size_t size) {
    ssize_t length = read(fd, data, size);
    if (length <= 0)
        _exit(0);
    return (size_t)length;
}

static void pass_on(int fd, const void *data, size_t length) {
    if (write(fd, data, length) != (ssize_t)length)
        _exit(0);
}

static void *deliver_requests(void *unused) {
    for (struct packet packet;;) {
        size_t length = receive(wire[1], &packet, sizeof packet) - offsetof(struct packet, data);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &packet.due, NULL);
        pass_on(server, packet.data, length);
    }
    return unused;
}

static void *return_replies(void *unused) {
    for (char data[64 * 1024];;)
        pass_on(client, data, receive(server, data, sizeof data));
    return unused;
}

static void accept_requests(long delay_us) {
    for (struct packet packet;;) {
        size_t length = receive(client, packet.data, sizeof packet.data);
        clock_gettime(CLOCK_MONOTONIC, &packet.due);
        long nanoseconds = packet.due.tv_nsec + delay_us * 1000;
        packet.due.tv_sec += nanoseconds / 1000000000;
        packet.due.tv_nsec = nanoseconds % 1000000000;
        pass_on(wire[0], &packet, offsetof(struct packet, data) + length);
    }
}

static int open_socket(const char *port, typeof(connect) *attach) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    /* Accepted sockets inherit this. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (attach(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "port %s", port);
    return fd;
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: slow_link PORT SERVER_PORT MICROSECONDS");
    signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_TIMERSLACK, 1);
    int listener = open_socket(argv[1], bind);
    listen(listener, SOMAXCONN);
    for (;;) {
        client = accept(listener, NULL, NULL);
        if (client < 0)
            err(1, "accept");
        if (fork() == 0)
            break;
        close(client);
    }

    server = open_socket(argv[2], connect);
    pthread_t thread;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, wire) != 0 ||
        pthread_create(&thread, NULL, deliver_requests, NULL) != 0 ||
        pthread_create(&thread, NULL, return_replies, NULL) != 0)
        errx(1, "out of descriptors or threads");
    accept_requests(strtol(argv[3], NULL, 10));
}
