/* relay FROM TO: copies bytes between a loopback port and another, and looks at none of them.
 * No pipeline can cost less, so the benchmark shows it as the floor. It serves one connection at
 * a time, with a thread for each direction. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CHUNK_BYTES = 256 * 1024 };

typedef struct direction {
    int from, to;
    char chunk[CHUNK_BYTES];
} direction;

static void require(bool succeeded, const char *action)
{
    if (succeeded) return;
    perror(action);
    exit(EXIT_FAILURE);
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* When either end closes, so does the other direction. A blocking send takes all or fails. */
static void *copy(void *argument)
{
    direction *d = argument;
    require(setsockopt(d->to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0, "nodelay");
    for (;;) {
        ssize_t size = recv(d->from, d->chunk, CHUNK_BYTES, 0);
        if (size <= 0 || send(d->to, d->chunk, (size_t)size, MSG_NOSIGNAL) != size) break;
    }
    shutdown(d->to, SHUT_RDWR);
    return NULL;
}

static void serve(int client, const struct sockaddr_in *target)
{
    static direction forward, backward;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(server, (const struct sockaddr *)target, sizeof *target) == 0, "connect");
    forward.from = backward.to = client;
    forward.to = backward.from = server;

    pthread_t thread;
    require(pthread_create(&thread, NULL, copy, &backward) == 0, "pthread_create");
    copy(&forward);
    pthread_join(thread, NULL);
    close(server);
    close(client);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: relay FROM_PORT TO_PORT\n", stderr);
        return EXIT_FAILURE;
    }
    struct sockaddr_in own = loopback(argv[1]), target = loopback(argv[2]);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (const struct sockaddr *)&own, sizeof own) == 0, "bind");
    require(listen(listener, SOMAXCONN) == 0, "listen");
    fputs("ready\n", stderr);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        require(client >= 0, "accept");
        serve(client, &target);
    }
}
