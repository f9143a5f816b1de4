#include "net/udp.h"

#include "net/loop.h"

#include <limits.h>
#include <linux/sock_diag.h>
#include <unistd.h>

enum {
    MAX_DATAGRAM_BYTES = 64 * 1024,
    DATAGRAMS_PER_READ = 4,
    MAX_READS_PER_TURN = 64,
};

_Static_assert(DATAGRAMS_PER_READ <= WEIR_READ_BUFFER_BYTES / MAX_DATAGRAM_BYTES, "they must fit");

struct weir_udp {
    weir_net *net;
    weir_udp_config config;
    int fd; /* -1 once closed. */
    uv_poll_t poll;
    uint32_t drops; /* The kernel's count when it was last read. */
};

static uint32_t kernel_drops(const weir_udp *udp)
{
    uint32_t figures[SK_MEMINFO_VARS] = {0};
    getsockopt(udp->fd, SOL_SOCKET, SO_MEMINFO, figures, &(socklen_t){sizeof figures});
    return figures[SK_MEMINFO_DROPS];
}

/* True if there may be more. */
static bool read_some(weir_udp *udp)
{
    struct iovec rooms[DATAGRAMS_PER_READ];
    struct mmsghdr datagrams[DATAGRAMS_PER_READ];
    for (size_t i = 0; i < DATAGRAMS_PER_READ; i++) {
        rooms[i] =
            (struct iovec){udp->net->read_buffer + i * MAX_DATAGRAM_BYTES, MAX_DATAGRAM_BYTES};
        datagrams[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &rooms[i], .msg_iovlen = 1}};
    }
    int count = recvmmsg(udp->fd, datagrams, DATAGRAMS_PER_READ, 0, NULL);
    for (int i = 0; i < count && udp->fd >= 0; i++)
        udp->config.on_datagram(udp->config.context,
                                (weir_str){rooms[i].iov_base, datagrams[i].msg_len});
    return count == DATAGRAMS_PER_READ && udp->fd >= 0;
}

static void on_readable(uv_poll_t *poll, WEIR_UNUSED int status, WEIR_UNUSED int events)
{
    weir_udp *udp = WEIR_CONTAINER_OF(poll, weir_udp, poll);
    int reads = 0;
    while (reads < MAX_READS_PER_TURN && read_some(udp))
        reads++;
    if (reads == 0 || udp->fd < 0) return; /* A buffer that was nearly empty has not overflowed. */

    uint32_t before = udp->drops;
    udp->drops = kernel_drops(udp);
    if (udp->drops != before) udp->config.on_overflow(udp->config.context, udp->drops - before);
}

weir_status weir_udp_create(uv_loop_t *loop, weir_pool *pool, int fd, const weir_udp_config *config,
                            weir_udp **out, weir_error *err)
{
    *out = NULL;
    weir_udp *udp = WEIR_NEW(pool, weir_udp);
    weir_net *net = udp != NULL ? weir_net_acquire(loop, pool) : NULL;
    int result = net != NULL ? uv_poll_init_socket(loop, &udp->poll, fd) : UV_ENOMEM;
    if (result != 0) {
        if (net != NULL) weir_net_release(net);
        weir_free(udp);
        close(fd);
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot watch the socket: %s", uv_strerror(result));
    }
    udp->net = net;
    udp->config = *config;
    udp->fd = fd;
    udp->drops = kernel_drops(udp);
    int bytes = (int)WEIR_MIN(config->buffer_bytes, INT_MAX);
    if (bytes > 0) setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
    uv_poll_start(&udp->poll, UV_READABLE, on_readable);
    *out = udp;
    return WEIR_OK;
}

bool weir_udp_has_input(const weir_udp *udp)
{
    return recv(udp->fd, &(char){0}, 1, MSG_PEEK) >= 0;
}

static void on_closed(uv_handle_t *poll)
{
    weir_udp *udp = WEIR_CONTAINER_OF(poll, weir_udp, poll);
    weir_net_release(udp->net);
    weir_free(udp);
}

void weir_udp_close(weir_udp *udp)
{
    if (udp == NULL) return;
    uv_close((uv_handle_t *)&udp->poll, on_closed);
    close(udp->fd);
    udp->fd = -1;
}
