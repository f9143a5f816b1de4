#include "net/dialer.h"

#include "net/socket_setup.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (100 * WEIR_MILLISECOND_NS)
#define LAST_BACKOFF_NS (2 * WEIR_SECOND_NS)

enum { MAX_ADDRESSES = 16, MAX_PROXY_REPLY_BYTES = 8192 };

typedef enum stage {
    IDLE,
    REPORTING, /* A failure waits for the alarm, since no call may call back. */
    RESOLVING,
    CONNECTING,
    TUNNELLING,
    SHAKING_HANDS,
} stage;

/* It outlives its dialer if need be, since a lookup that has begun cannot be stopped. */
typedef struct lookup {
    uv_getaddrinfo_t request;
    weir_dialer *dialer;
} lookup;

struct weir_dialer {
    weir_net *net;
    weir_arena arena;
    const weir_dialer_handler *handler;
    void *context;
    weir_tcp_options tcp;
    uint64_t timeout_ns;
    weir_tls *tls;
    weir_route route;

    stage stage;
    weir_alarm *alarm;
    uint64_t deadline_ns;
    lookup *lookup;
    weir_address addresses[MAX_ADDRESSES];
    size_t address_count, addresses_tried;
    weir_socket *socket;
    weir_writer proxy_reply;

    weir_net_fault fault; /* Of the last failure. */
    weir_error reason;
    uint64_t backoff_ns, retry_ns;
};

static void enter(weir_dialer *d, stage next, uint64_t timeout_ns)
{
    d->stage = next;
    d->deadline_ns = weir_net_after(d->net, timeout_ns);
    weir_alarm_ring_by(d->alarm, d->deadline_ns);
}

static void abandon_attempt(weir_dialer *d)
{
    weir_socket_close(d->socket);
    d->socket = NULL;
    weir_writer_release(&d->proxy_reply);
}

void weir_dialer_back_off(weir_dialer *d, weir_net_fault fault, const char *reason)
{
    d->fault = fault;
    weir_fail(&d->reason, WEIR_UNAVAILABLE, "cannot connect to %s: %s", d->route.label, reason);
    /* A long spell without a failure starts the series again. */
    bool fresh = d->backoff_ns == 0 || weir_net_now(d->net) > d->retry_ns + 2 * LAST_BACKOFF_NS;
    d->backoff_ns = fresh ? FIRST_BACKOFF_NS : WEIR_MIN(d->backoff_ns * 8 / 5, LAST_BACKOFF_NS);
    uint64_t jitter_ns = weir_random_below(&d->net->random, d->backoff_ns * 2 / 5);
    d->retry_ns = weir_net_after(d->net, d->backoff_ns - jitter_ns);
}

static void fail(weir_dialer *d, weir_net_fault fault, const char *reason)
{
    weir_dialer_back_off(d, fault, reason);
    abandon_attempt(d);
    enter(d, REPORTING, 0);
}

static void succeed(void *context)
{
    weir_dialer *d = context;
    weir_socket *socket = d->socket;
    d->socket = NULL;
    enter(d, IDLE, WEIR_NEVER);
    d->handler->on_connected(d->context, socket);
}

static void on_endpoint_reached(weir_dialer *d)
{
    if (d->tls == NULL) {
        succeed(d);
        return;
    }
    enter(d, SHAKING_HANDS, WEIR_NEVER); /* The socket times the handshake. */
    weir_socket_shake_hands(d->socket, d->tls, d->route.host, succeed);
}

/* RFC 9110, section 9.3.6: any 2xx status opens the tunnel, right after the blank line. */
static void on_proxy_data(void *context, weir_str bytes)
{
    weir_dialer *d = context;
    size_t earlier = d->proxy_reply.len;
    weir_write_str(&d->proxy_reply, weir_str_head(bytes, MAX_PROXY_REPLY_BYTES - earlier));
    weir_str reply = weir_writer_str(&d->proxy_reply);
    const char *blank = memmem(reply.ptr, reply.len, "\r\n\r\n", 4);
    if (blank == NULL && reply.len < MAX_PROXY_REPLY_BYTES && !d->proxy_reply.failed) return;

    uint64_t status = 0;
    weir_str line = reply;
    bool is_http = blank != NULL &&
                   weir_str_starts_with(weir_str_cut(&line, ' '), WEIR_STR("HTTP/1.")) &&
                   weir_str_to_u64(weir_str_head(line, 3), &status);
    if (status / 100 != 2) {
        char reason[64];
        snprintf(reason, sizeof reason, "the proxy answered CONNECT with status %d", (int)status);
        fail(d, WEIR_FAULT_CONNECT, is_http ? reason : "the proxy did not answer in HTTP");
        return;
    }
    /* A server may speak first, and its bytes are for the socket's next owner. */
    weir_str early = weir_str_skip(bytes, blank + 4 - reply.ptr - earlier);
    if (early.len > 0 && d->tls != NULL) {
        fail(d, WEIR_FAULT_TLS, "TLS: the peer does not speak TLS");
        return;
    }
    weir_socket_pause(d->socket, early);
    weir_socket_resume(d->socket);
    weir_writer_release(&d->proxy_reply);
    on_endpoint_reached(d);
}

static void on_connected(void *context)
{
    weir_dialer *d = context;
    if (d->route.tunnel_request == NULL) {
        on_endpoint_reached(d);
        return;
    }
    enter(d, TUNNELLING, d->timeout_ns);
    weir_byte_queue_copy(weir_socket_output(d->socket), weir_str_of(d->route.tunnel_request));
}

static void try_next_address(weir_dialer *d, const char *last_reason);

static void on_socket_end(void *context, weir_net_fault fault, const char *reason)
{
    weir_dialer *d = context;
    if (d->stage == CONNECTING)
        try_next_address(d, reason);
    else
        fail(d, fault == WEIR_FAULT_TLS ? fault : WEIR_FAULT_CONNECT, reason);
}

/* Returns an errno value, or 0. */
static int start_connecting(weir_dialer *d, const weir_address *address)
{
    static const weir_socket_handler handler = {.on_data = on_proxy_data, .on_end = on_socket_end};
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) return errno;
    if (connect(fd, &address->any, weir_address_size(address)) != 0 && errno != EINPROGRESS) {
        int error = errno;
        close(fd);
        return error;
    }
    d->socket = weir_socket_open(d->net, fd, address, d->tcp);
    if (d->socket == NULL) return ENOMEM;
    weir_socket_start(d->socket, &handler, d);
    weir_socket_await_connection(d->socket, on_connected);
    enter(d, CONNECTING, d->timeout_ns);
    return 0;
}

static void try_next_address(weir_dialer *d, const char *last_reason)
{
    abandon_attempt(d);
    while (d->addresses_tried < d->address_count) {
        int error = start_connecting(d, &d->addresses[d->addresses_tried++]);
        if (error == 0) return;
        last_reason = strerror(error);
    }
    fail(d, WEIR_FAULT_CONNECT, last_reason);
}

/* Keeps the resolver's order of families, but starts anywhere within the first, so that clients
 * spread over the instances behind a name. */
static void keep_addresses(weir_dialer *d, const struct addrinfo *list)
{
    size_t preferred = 0;
    for (const struct addrinfo *a = list; a != NULL && d->address_count < MAX_ADDRESSES;
         a = a->ai_next) {
        if (a->ai_addrlen > sizeof(weir_address)) continue;
        if (a->ai_family == list->ai_family && preferred == d->address_count) preferred++;
        memcpy(&d->addresses[d->address_count++], a->ai_addr, a->ai_addrlen);
    }
    weir_address *chosen = &d->addresses[weir_random_below(&d->net->random, preferred)];
    weir_address first = d->addresses[0];
    d->addresses[0] = *chosen;
    *chosen = first;
}

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *list)
{
    lookup *l = WEIR_CONTAINER_OF(request, lookup, request);
    weir_dialer *d = l->dialer;
    weir_free(l);
    if (d != NULL) d->lookup = NULL;
    if (d != NULL && d->stage == RESOLVING) {
        keep_addresses(d, status == 0 ? list : NULL);
        try_next_address(d, status == 0 || status == UV_EAI_NONAME
                                ? "the name has no address"
                                : "the name cannot be resolved now");
    }
    uv_freeaddrinfo(list);
}

static void resolve(weir_dialer *d)
{
    enter(d, RESOLVING, d->timeout_ns);
    if (d->lookup != NULL) return; /* The last attempt's is still running, and will serve. */

    char port[8];
    snprintf(port, sizeof port, "%u", d->route.next_hop_port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    lookup *l = WEIR_NEW(d->net->pool, lookup);
    int result = l == NULL ? UV_ENOMEM
                           : uv_getaddrinfo(d->net->loop, &l->request, on_resolved,
                                            d->route.next_hop, port, &hints);
    if (result != 0) {
        weir_free(l);
        fail(d, WEIR_FAULT_CONNECT, uv_strerror(result));
        return;
    }
    l->dialer = d;
    d->lookup = l;
}

void weir_dialer_dial(weir_dialer *d)
{
    if (d->stage != IDLE) return;
    if (weir_net_now(d->net) < d->retry_ns) {
        enter(d, REPORTING, 0);
        return;
    }
    d->addresses_tried = 0;
    d->address_count =
        weir_address_from_ip(weir_str_of(d->route.next_hop), d->route.next_hop_port, d->addresses);
    if (d->address_count > 0)
        try_next_address(d, NULL);
    else
        resolve(d);
}

static void on_alarm(void *context)
{
    weir_dialer *d = context;
    if (weir_net_now(d->net) < d->deadline_ns) {
        weir_alarm_ring_by(d->alarm, d->deadline_ns);
    } else if (d->stage == REPORTING) {
        weir_error reason = d->reason; /* The callback may close the dialer. */
        enter(d, IDLE, WEIR_NEVER);
        d->handler->on_failed(d->context, d->fault, reason.message);
    } else if (d->stage == CONNECTING) {
        try_next_address(d, "the connection timed out");
    } else {
        fail(d, WEIR_FAULT_CONNECT,
             d->stage == RESOLVING ? "resolving the name timed out" : "the proxy timed out");
    }
}

static weir_status set_up(weir_dialer *d, const weir_endpoint_config *config, weir_error *err)
{
    WEIR_TRY(weir_endpoint_route(config, &d->arena, &d->route, err));
    d->alarm = weir_alarm_create(d->net, on_alarm, d);
    if (d->alarm == NULL) return weir_fail_memory(err);
    if (!d->route.secure) return WEIR_OK;

    char protocols[32] = "";
    const char *protocol = d->handler->protocol;
    if (protocol != NULL)
        snprintf(protocols, sizeof protocols, "%c%s", (int)strlen(protocol), protocol);
    return weir_tls_create(config->tls != NULL ? config->tls : &(weir_tls_config){0},
                           WEIR_TLS_CLIENT, weir_str_of(protocols), d->route.label, d->net->pool,
                           &d->tls, err);
}

weir_status weir_dialer_create(uv_loop_t *loop, weir_pool *pool, const weir_endpoint_config *config,
                               const weir_dialer_handler *handler, void *context, weir_dialer **out,
                               weir_error *err)
{
    weir_dialer *d = *out = weir_alloc(pool, sizeof *d);
    if (d == NULL) return weir_fail_memory(err);
    *d = (weir_dialer){
        .net = weir_net_acquire(loop, pool),
        .arena = weir_arena_on(pool),
        .handler = handler,
        .context = context,
        .tcp = config->tcp,
        .timeout_ns = config->connect_timeout_ns,
        .proxy_reply = weir_writer_on(pool),
    };
    WEIR_DEFAULT(d->timeout_ns, 3 * WEIR_SECOND_NS);

    weir_status status = d->net != NULL ? set_up(d, config, err) : weir_fail_memory(err);
    if (status != WEIR_OK) {
        weir_dialer_close(d);
        *out = NULL;
    }
    return status;
}

void weir_dialer_close(weir_dialer *d)
{
    if (d == NULL) return;
    abandon_attempt(d);
    if (d->lookup != NULL) {
        d->lookup->dialer = NULL;
        uv_cancel((uv_req_t *)&d->lookup->request);
    }
    weir_alarm_destroy(d->alarm);
    weir_tls_destroy(d->tls);
    weir_arena_release(&d->arena);
    if (d->net != NULL) weir_net_release(d->net);
    weir_free(d);
}
