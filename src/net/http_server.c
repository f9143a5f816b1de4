/* The server and its connections: accepting, telling the protocols apart, and draining. */
#include "net/server_parts.h"

#include <unistd.h>

enum { FIRST_READ_BYTES = 16384 };

static void free_connection(weir_task *task)
{
    weir_connection *c = WEIR_CONTAINER_OF(task, weir_connection, task);
    weir_free(c->state);
    weir_free(c);
}

void weir_connection_close(weir_connection *c)
{
    if (c->closed) return;
    c->closed = true;
    weir_http_server *server = c->server;
    weir_list_remove(&c->link);
    weir_net_defer(server->net, &c->task);
    if (server->draining) weir_net_defer(server->net, &server->task);

    /* An owner that is told of one request may close the server, or answer another. */
    while (!weir_list_is_empty(&c->exchanges))
        weir_exchange_detach(WEIR_CONTAINER_OF(c->exchanges.next, weir_exchange, link));
    if (c->state != NULL) c->protocol->close(c);
    weir_socket_close(c->socket);
    weir_alarm_destroy(c->alarm);
}

void weir_connection_check_by(weir_connection *c, uint64_t time_ns)
{
    if (!c->closed) weir_alarm_ring_by(c->alarm, time_ns);
}

void weir_connection_drain(weir_connection *c)
{
    c->draining = true;
    c->drain_ns = weir_net_now(c->server->net);
    WEIR_LIST_EACH (link, &c->exchanges)
        weir_net_defer(c->server->net, &WEIR_CONTAINER_OF(link, weir_exchange, link)->task);
    if (c->protocol != NULL) c->protocol->drain(c);
}

static void on_alarm(void *context)
{
    weir_connection *c = context;
    uint64_t now = weir_net_now(c->server->net), next;
    if (!c->draining && now >= c->drain_ns) weir_connection_drain(c);
    if (c->closed) return;

    if (c->protocol != NULL) {
        next = c->protocol->check_time(c, now);
    } else {
        uint64_t patience = c->server->config.header_timeout_ns;
        if (c->draining) patience = WEIR_MIN(patience, WEIR_NEWCOMER_GRACE_NS);
        next = weir_time_after(c->quiet_since_ns, patience);
        if (now >= next && !weir_socket_has_input(c->socket)) weir_connection_close(c);
    }
    weir_connection_check_by(c, c->draining ? next : WEIR_MIN(next, c->drain_ns));
}

/* No HTTP/1 request starts as HTTP/2's preface does. */
static void on_first_bytes(void *context, weir_str bytes)
{
    weir_connection *c = context;
    const weir_str preface = WEIR_STR("PRI ");
    weir_str earlier = weir_str_head(preface, c->preface_matched);
    weir_str wanted = weir_str_skip(preface, earlier.len);
    if (bytes.len < wanted.len && weir_str_starts_with(wanted, bytes)) {
        c->preface_matched += bytes.len;
        return;
    }
    c->protocol = weir_str_starts_with(bytes, wanted) ? &weir_server_http2 : &weir_server_http1;
    if (!c->protocol->open(c)) {
        weir_connection_close(c);
        return;
    }
    if (earlier.len > 0) c->protocol->receive(c, earlier);
    if (!c->closed) c->protocol->receive(c, bytes);
    if (!c->closed && c->draining) weir_connection_drain(c); /* Only now can it be told. */
}

static void on_early_end(void *context, weir_net_fault fault WEIR_UNUSED,
                         const char *reason WEIR_UNUSED)
{
    weir_connection_close(context);
}

static void on_accept(void *context, weir_socket *socket)
{
    static const weir_socket_handler handler = {.on_data = on_first_bytes, .on_end = on_early_end};
    weir_http_server *server = context;
    weir_net *net = server->net;
    weir_connection *c = weir_alloc(net->pool, sizeof *c);
    weir_alarm *alarm = c != NULL ? weir_alarm_create(net, on_alarm, c) : NULL;
    if (alarm == NULL) {
        weir_free(c);
        weir_socket_close(socket);
        return;
    }
    uint64_t age_ns = server->config.max_connection_age_ns;
    if (age_ns != WEIR_NEVER)
        age_ns = weir_time_after(age_ns - age_ns / 10, weir_random_below(&net->random, age_ns / 5));
    *c = (weir_connection){
        .server = server,
        .socket = socket,
        .quiet_since_ns = weir_net_now(net),
        .drain_ns = server->draining ? 0 : weir_net_after(net, age_ns),
        .alarm = alarm,
        .task = {.run = free_connection},
    };
    weir_list_init(&c->exchanges);
    weir_list_append(&server->connections, &c->link);

    weir_socket_limit_reads(socket, FIRST_READ_BYTES);
    weir_socket_start(socket, &handler, c);
    weir_connection_check_by(
        c, WEIR_MIN(c->drain_ns, weir_net_after(net, server->config.header_timeout_ns)));
}

static void on_listener_drained(void *context)
{
    weir_http_server *server = context;
    weir_listener_close(server->listener);
    server->listener = NULL;
    weir_net_defer(server->net, &server->task);
}

static void run_task(weir_task *task)
{
    weir_http_server *server = WEIR_CONTAINER_OF(task, weir_http_server, task);
    if (server->closed) {
        weir_gate_release(server->gate);
        weir_net_release(server->net);
        weir_free(server);
    } else if (server->listener == NULL && weir_list_is_empty(&server->connections) &&
               !server->drained) {
        server->drained = true;
        if (server->config.on_drained != NULL) server->config.on_drained(server->config.context);
    }
}

static void complete(weir_http_server_config *config)
{
    weir_http2_options_complete(&config->http2);
    WEIR_DEFAULT(config->max_streams, 256);
    WEIR_DEFAULT(config->max_header_bytes, 32 * WEIR_KIB);
    WEIR_DEFAULT(config->max_message_bytes, 64 * WEIR_MIB);
    WEIR_DEFAULT(config->header_timeout_ns, 10 * WEIR_SECOND_NS);
    WEIR_DEFAULT(config->body_timeout_ns, 30 * WEIR_SECOND_NS);
    WEIR_DEFAULT(config->idle_timeout_ns, 300 * WEIR_SECOND_NS);
    WEIR_DEFAULT(config->admission_wait_ns, WEIR_SECOND_NS);
    WEIR_DEFAULT(config->max_connection_age_ns, WEIR_NEVER);
    config->name = NULL; /* Only the listener needs these two, and it copies them. */
    config->tls = NULL;
}

weir_status weir_http_server_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                    const weir_http_server_config *config, weir_http_server **out,
                                    weir_error *err)
{
    *out = NULL;
    weir_http_server *server = weir_alloc(pool, sizeof *server);
    weir_net *net = server != NULL ? weir_net_acquire(loop, pool) : NULL;
    weir_gate *gate = net != NULL ? weir_gate_acquire(net) : NULL;
    if (gate == NULL) {
        if (net != NULL) weir_net_release(net);
        weir_free(server);
        close(fd);
        return weir_fail_memory(err);
    }
    *server =
        (weir_http_server){.net = net, .gate = gate, .config = *config, .task = {.run = run_task}};
    complete(&server->config);
    weir_list_init(&server->line);
    weir_list_init(&server->connections);

    const weir_listener_config listening = {
        .name = config->name,
        .tls = config->tls,
        .offer_http = true,
        .tcp = config->tcp,
        .max_connections = config->max_connections,
        .on_accept = on_accept,
        .on_drained = on_listener_drained,
        .context = server,
    };
    weir_status status = weir_listener_create(loop, pool, fd, &listening, &server->listener, err);
    if (status == WEIR_OK)
        *out = server;
    else
        weir_http_server_close(server);
    return status;
}

void weir_http_server_drain(weir_http_server *server)
{
    if (server->draining) return;
    server->draining = true;
    weir_listener_drain(server->listener);
    WEIR_LIST_EACH (link, &server->connections) {
        weir_connection *c = WEIR_CONTAINER_OF(link, weir_connection, link);
        if (!c->draining) c->drain_ns = 0;
        weir_connection_check_by(c, 0);
    }
}

void weir_http_server_close(weir_http_server *server)
{
    if (server == NULL) return;
    server->closed = true;
    weir_listener_close(server->listener);
    WEIR_LIST_EACH (link, &server->connections)
        weir_connection_close(WEIR_CONTAINER_OF(link, weir_connection, link));
    weir_net_defer(server->net, &server->task);
}
