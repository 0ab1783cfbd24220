/* Full task cycles over a broker's own protocol, with no HTTP and no JSON: the broker's best case. Prints the
 * tasks completed per second.
 *
 *   native_load beanstalkd|redis PORT PRODUCERS CONSUMERS SECONDS */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define BODY                                                                                                 \
    "{\"handler\":\"noop\",\"input\":{\"user\":12345,\"to\":\"someone@example.com\",\"template\":"           \
    "\"welcome\",\"n\":7}}"
/* Marks a producer's events, above the descriptor. */
#define PRODUCER (UINT64_C(1) << 32)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static long number(const char *text) {
    return strtol(text, NULL, 10);
}

static void say(int fd, const char *command) {
    if (write(fd, command, strlen(command)) < 0)
        err(1, "write");
}

static int connect_to(long port) {
    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (void *)&to, sizeof to) != 0)
        err(1, "connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int main(int argc, char **argv) {
    if (argc != 6)
        errx(2, "usage: native_load beanstalkd|redis PORT PRODUCERS CONSUMERS SECONDS");
    bool redis = strcmp(argv[1], "redis") == 0;
    long producers = number(argv[3]);
    long clients = producers + number(argv[4]);
    double seconds = (double)number(argv[5]);

    const char *take = redis ? "BLMOVE q w RIGHT LEFT 0\r\n" : "reserve\r\n";
    char put[256] = "LPUSH q '" BODY "'\r\n";
    char acknowledge[256] = "LREM w -1 '" BODY "'\r\n";
    if (!redis)
        snprintf(put, sizeof put, "put 0 0 60 %zu\r\n%s\r\n", strlen(BODY), BODY);

    int poller = epoll_create1(0);
    for (long i = 0; i < clients; i++) {
        int fd = connect_to(number(argv[2]));
        struct epoll_event event = {EPOLLIN, {.u64 = (uint64_t)fd | (i < producers ? PRODUCER : 0)}};
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
        say(fd, i < producers ? put : take);
    }

    long completed = 0;
    double start = now();
    while (now() - start < seconds) {
        struct epoll_event events[512];
        int count = epoll_wait(poller, events, 512, 100);
        for (int i = 0; i < count; i++) {
            int fd = (int)events[i].data.u64;
            char reply[1024];
            ssize_t length = read(fd, reply, sizeof reply - 1);
            if (length <= 0)
                errx(1, "the broker hung up");
            reply[length] = '\0';
            if (events[i].data.u64 & PRODUCER) {
                say(fd, put);
            } else if (reply[0] == 'R' || reply[0] == '$') { /* RESERVED, or the task itself */
                if (!redis)
                    snprintf(acknowledge, sizeof acknowledge, "delete %ld\r\n",
                             number(reply + strlen("RESERVED ")));
                say(fd, acknowledge);
            } else if (reply[0] == 'D' || reply[0] == ':') { /* DELETED, or the number removed */
                completed++;
                say(fd, take);
            }
        }
    }
    printf("%.0f\n", (double)completed / (now() - start));
}
