#include "net/listener.h"

#include "base/log.h"
#include "net/socket_setup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define REST_NS (100 * WEIR_MILLISECOND_NS) /* After descriptors or memory ran out. */

enum { MAX_ACCEPTS_PER_TURN = 64, MAX_NAME_SIZE = 128 };

struct weir_listener {
    weir_net *net;
    weir_listener_config config;
    char name[MAX_NAME_SIZE];
    weir_tls *tls;
    int fd; /* -1 once it drains or is closed. */
    uv_poll_t poll;
    weir_alarm *alarm;
    weir_link handshakes;
    size_t sockets; /* Open ones, handed out or not. */
    uint64_t drain_deadline_ns;
    bool closed, poll_closed;
};

typedef struct handshake {
    weir_link link;
    weir_listener *listener;
    weir_socket *socket;
} handshake;

static void on_readable(uv_poll_t *poll, int status, int events);

static void resume(weir_listener *listener)
{
    if (!uv_is_active((uv_handle_t *)&listener->poll))
        uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

/* The listener's memory lasts as long as a socket can still report to it. */
static void free_if_unused(weir_listener *listener)
{
    if (listener->closed && listener->poll_closed && listener->sockets == 0) weir_free(listener);
}

static void on_socket_closed(void *watcher)
{
    weir_listener *listener = watcher;
    listener->sockets--;
    if (listener->fd >= 0) resume(listener);
    free_if_unused(listener);
}

static weir_socket *end_handshake(handshake *h)
{
    weir_socket *socket = h->socket;
    weir_list_remove(&h->link);
    if (h->listener->fd < 0) weir_alarm_ring_by(h->listener->alarm, 0);
    weir_free(h);
    return socket;
}

static void drop_handshakes(weir_listener *listener)
{
    WEIR_LIST_EACH (link, &listener->handshakes)
        weir_socket_close(end_handshake(WEIR_CONTAINER_OF(link, handshake, link)));
}

static void on_handshake_done(void *context)
{
    weir_listener *listener = ((handshake *)context)->listener;
    listener->config.on_accept(listener->config.context, end_handshake(context));
}

static void on_handshake_failed(void *context, weir_net_fault fault, const char *reason)
{
    handshake *h = context;
    /* A health check that connects and hangs up is no news. */
    weir_log(fault == WEIR_FAULT_TLS ? WEIR_LOG_WARN : WEIR_LOG_DEBUG, h->listener->name,
             "a client could not connect: %s", reason);
    weir_socket_close(end_handshake(h));
}

static void admit(weir_listener *listener, int fd, const weir_address *peer)
{
    static const weir_socket_handler handler = {.on_end = on_handshake_failed};
    weir_socket *socket = weir_socket_open(listener->net, fd, peer, listener->config.tcp);
    if (socket == NULL) return;
    listener->sockets++;
    weir_socket_watch(socket, on_socket_closed, listener);
    if (listener->tls == NULL) {
        listener->config.on_accept(listener->config.context, socket);
        return;
    }
    handshake *h = WEIR_NEW(listener->net->pool, handshake);
    if (h == NULL) {
        weir_socket_close(socket);
        return;
    }
    *h = (handshake){.listener = listener, .socket = socket};
    weir_list_append(&listener->handshakes, &h->link);
    weir_socket_start(socket, &handler, h);
    weir_socket_shake_hands(socket, listener->tls, NULL, on_handshake_done);
}

static void rest(weir_listener *listener, const char *reason)
{
    weir_log(WEIR_LOG_WARN, listener->name, "cannot accept a connection: %s", reason);
    uv_poll_stop(&listener->poll);
    weir_alarm_ring_by(listener->alarm, weir_net_after(listener->net, REST_NS));
}

static void on_readable(uv_poll_t *poll, int status, int events WEIR_UNUSED)
{
    weir_listener *listener = WEIR_CONTAINER_OF(poll, weir_listener, poll);
    if (status < 0) {
        rest(listener, uv_strerror(status));
        return;
    }
    for (int count = 0; count < MAX_ACCEPTS_PER_TURN && listener->fd >= 0; count++) {
        if (listener->sockets >= listener->config.max_connections) {
            uv_poll_stop(poll);
            return;
        }
        weir_address peer = {0};
        int fd = accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                rest(listener, strerror(errno));
            return;
        }
        admit(listener, fd, &peer);
    }
}

static void on_alarm(void *context)
{
    weir_listener *listener = context;
    if (listener->fd >= 0)
        resume(listener);
    else if (weir_list_is_empty(&listener->handshakes))
        listener->config.on_drained(listener->config.context);
    else if (weir_net_now(listener->net) < listener->drain_deadline_ns)
        weir_alarm_ring_by(listener->alarm, listener->drain_deadline_ns);
    else
        drop_handshakes(listener);
}

static weir_status set_up(weir_listener *listener, weir_error *err)
{
    const weir_listener_config *config = &listener->config;
    listener->alarm = weir_alarm_create(listener->net, on_alarm, listener);
    if (listener->alarm == NULL) return weir_fail_memory(err);
    if (config->tls != NULL)
        WEIR_TRY(weir_tls_create(config->tls, WEIR_TLS_SERVER,
                                 weir_str_of(config->offer_http ? "\2h2\10http/1.1" : ""),
                                 listener->name, listener->net->pool, &listener->tls, err));

    int result = uv_poll_init_socket(listener->net->loop, &listener->poll, listener->fd);
    if (result != 0)
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot watch the listening socket: %s",
                         uv_strerror(result));
    resume(listener);
    return WEIR_OK;
}

static void tear_down(weir_listener *listener)
{
    weir_alarm_destroy(listener->alarm);
    weir_tls_destroy(listener->tls);
    if (listener->net != NULL) weir_net_release(listener->net);
}

weir_status weir_listener_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                 const weir_listener_config *config, weir_listener **out,
                                 weir_error *err)
{
    *out = NULL;
    weir_listener *listener = WEIR_NEW(pool, weir_listener);
    if (listener == NULL) {
        close(fd);
        return weir_fail_memory(err);
    }
    *listener = (weir_listener){.net = weir_net_acquire(loop, pool), .config = *config, .fd = fd};
    WEIR_DEFAULT(listener->config.max_connections, 4096);
    snprintf(listener->name, sizeof listener->name, "%s",
             config->name != NULL ? config->name : "listener");
    weir_list_init(&listener->handshakes);

    weir_status status = listener->net != NULL ? set_up(listener, err) : weir_fail_memory(err);
    if (status == WEIR_OK) {
        *out = listener;
        return WEIR_OK;
    }
    tear_down(listener);
    weir_free(listener);
    close(fd);
    return status;
}

static void on_poll_closed(uv_handle_t *poll)
{
    weir_listener *listener = WEIR_CONTAINER_OF(poll, weir_listener, poll);
    listener->poll_closed = true;
    free_if_unused(listener);
}

static void stop_listening(weir_listener *listener)
{
    if (listener->fd < 0) return;
    uv_close((uv_handle_t *)&listener->poll, on_poll_closed);
    close(listener->fd);
    listener->fd = -1;
}

void weir_listener_drain(weir_listener *listener)
{
    stop_listening(listener);
    listener->drain_deadline_ns = weir_net_after(listener->net, WEIR_NEWCOMER_GRACE_NS);
    weir_alarm_ring_by(listener->alarm, 0);
}

void weir_listener_close(weir_listener *listener)
{
    if (listener == NULL) return;
    stop_listening(listener);
    drop_handshakes(listener);
    tear_down(listener);
    listener->closed = true;
    free_if_unused(listener);
}
