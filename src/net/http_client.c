/* A call's request is written out once, and waits in the client's queue until a connection is
 * free. A connection carries one call at a time. */
#include "net/http_client.h"

#include "net/client_base.h"
#include "net/http_reply.h"
#include "net/socket_setup.h"

typedef struct connection {
    weir_http_client *client;
    weir_link link;
    weir_link idle_link;
    weir_socket *socket;
    weir_http_call *call;
    uint64_t retirement_ns;
    bool reused;
    bool closed;
    weir_task task;
} connection;

struct weir_http_client {
    weir_client_base base;
    size_t max_connections;
    uint64_t idle_timeout_ns;
    weir_link idle; /* The most recently used is last, and is used first. */
    size_t connection_count;
};

struct weir_http_call {
    weir_call_base base;
    weir_http_client *client;
    void (*on_done)(void *context, const weir_http_result *result);
    void (*on_piece)(void *context, weir_str piece);
    void *context;
    weir_byte_queue request;
    int sends;

    connection *connection;
    weir_arena arena;
    weir_http_reply reply;
};

static weir_http_call *call_at(weir_link *place)
{
    return WEIR_CONTAINER_OF(place, weir_http_call, base.place);
}

static void free_connection(weir_task *task)
{
    weir_free(WEIR_CONTAINER_OF(task, connection, task));
}

static void close_connection(connection *c)
{
    if (c->closed) return;
    c->closed = true;
    if (c->call != NULL) c->call->connection = NULL;
    c->call = NULL;
    weir_list_remove(&c->link);
    weir_list_remove(&c->idle_link);
    c->client->connection_count--;
    weir_socket_close(c->socket);
    weir_net_defer(c->client->base.net, &c->task);
    weir_client_review(&c->client->base);
}

static void make_idle(connection *c)
{
    weir_http_client *client = c->client;
    if (c->call != NULL) c->call->connection = NULL;
    c->call = NULL;
    weir_list_append(&client->idle, &c->idle_link);
    weir_socket_set_idle_timeout(c->socket, client->idle_timeout_ns);
    if (!weir_list_is_empty(&client->base.waiting)) weir_client_review(&client->base);
}

/* Ending a call */

void weir_http_call_cancel(weir_http_call *call)
{
    if (call->connection != NULL) close_connection(call->connection);
    weir_byte_queue_clear(&call->request);
    weir_client_end_call(&call->client->base, &call->base);
}

static void complete(weir_http_call *call, weir_http_result result)
{
    result.sends = call->sends;
    weir_http_call_cancel(call);
    call->on_done(call->context, &result);
}

static void fail(weir_http_call *call, weir_net_fault fault, const char *reason)
{
    weir_error err;
    weir_fail(&err, WEIR_UNAVAILABLE, "the request to %s failed: %s", call->client->base.endpoint,
              reason);
    complete(call, (weir_http_result){fault, err.message});
}

static void take_answer(weir_http_call *call, bool sent_all)
{
    weir_http_reply *reply = &call->reply;
    weir_http_result result = {.status = weir_http_reply_status(reply),
                               .headers = reply->fields.headers};
    weir_error err;
    weir_status status =
        !sent_all && result.status / 100 == 2
            ? weir_fail(&err, WEIR_INVALID, WEIR_EARLY_SUCCESS)
            : weir_http_reply_take_body(reply, &call->client->base.net->codecs, &result.body, &err);
    if (status == WEIR_OK)
        complete(call, result);
    else
        fail(call, weir_fault_of(status), err.message);
    weir_slice_release(&result.body);
}

static void run_call_task(weir_task *task)
{
    weir_http_call *call = WEIR_CONTAINER_OF(task, weir_http_call, base.task);
    if (!call->base.done) {
        fail(call, WEIR_FAULT_TIMEOUT,
             call->connection != NULL ? "no answer came in time" : "no connection came in time");
        return;
    }
    weir_http_reply_release(&call->reply);
    weir_arena_release(&call->arena);
    weir_free(call);
}

/* A connection's socket */

static void on_data(void *context, weir_str bytes)
{
    connection *c = context;
    weir_http_call *call = c->call;
    if (call == NULL) { /* Nothing was asked, so this is a farewell. */
        close_connection(c);
        return;
    }
    weir_http_reply *reply = &call->reply;
    weir_error err;
    weir_status status = weir_http_reply_read(reply, &bytes, &err);
    if (call->on_piece != NULL && weir_http_reply_status(reply) == 200) {
        call->on_piece(call->context, weir_writer_str(&reply->body));
        reply->body.len = 0;
        if (call->base.done) return;
    }
    if (status != WEIR_OK) {
        fail(call, weir_fault_of(status), err.message);
    } else if (reply->is_whole) {
        c->reused = true;
        bool sent_all = weir_socket_unsent_bytes(c->socket) == 0;
        if (weir_http_reply_keeps_alive(reply) && sent_all && bytes.len == 0) make_idle(c);
        take_answer(call, sent_all);
    }
}

static void on_end(void *context, weir_net_fault fault, const char *reason)
{
    connection *c = context;
    weir_http_client *client = c->client;
    weir_http_call *call = c->call;
    bool sent_all = weir_socket_unsent_bytes(c->socket) == 0;
    close_connection(c);
    if (call == NULL) return;

    if (fault == WEIR_FAULT_NONE) weir_http_reply_end(&call->reply);
    if (call->reply.is_whole) {
        take_answer(call, sent_all);
    } else if (c->reused && !call->reply.begun && call->sends < WEIR_HTTP_MAX_SENDS) {
        /* The server gave up on this connection, and very likely on those idle for longer. */
        WEIR_LIST_EACH (link, &client->idle)
            close_connection(WEIR_CONTAINER_OF(link, connection, idle_link));
        weir_list_append(client->base.waiting.next, &call->base.place);
    } else {
        if (fault == WEIR_FAULT_TLS) weir_dialer_back_off(client->base.dialer, fault, reason);
        fail(call, fault == WEIR_FAULT_NONE ? WEIR_FAULT_BROKEN : fault, reason);
    }
}

/* Giving calls their connections */

static void send_on(connection *c, weir_http_call *call)
{
    c->call = call;
    call->connection = c;
    call->sends++;
    weir_list_remove(&c->idle_link);
    weir_list_remove(&call->base.place);
    weir_socket_set_idle_timeout(c->socket, WEIR_NEVER);
    weir_byte_queue_share(weir_socket_output(c->socket), &call->request, call->request.bytes);
}

/* It makes no callback. */
static void start_waiting(void *context)
{
    weir_http_client *client = context;
    while (!weir_list_is_empty(&client->base.waiting) && !weir_list_is_empty(&client->idle)) {
        connection *c = WEIR_CONTAINER_OF(client->idle.prev, connection, idle_link);
        if (c->reused && weir_net_now(client->base.net) >= c->retirement_ns)
            close_connection(c);
        else
            send_on(c, call_at(client->base.waiting.next));
    }
    if (!weir_list_is_empty(&client->base.waiting) &&
        client->connection_count < client->max_connections)
        weir_dialer_dial(client->base.dialer);
}

static void on_connected(void *context, weir_socket *socket)
{
    static const weir_socket_handler handler = {.on_data = on_data, .on_end = on_end};
    weir_http_client *client = context;
    connection *c = WEIR_NEW(client->base.net->pool, connection);
    if (c == NULL) {
        weir_socket_close(socket);
        weir_dialer_back_off(client->base.dialer, WEIR_FAULT_CONNECT, "out of memory");
        weir_client_review(&client->base);
        return;
    }
    c->client = client;
    c->socket = socket;
    c->retirement_ns = weir_client_retirement(&client->base);
    c->task.run = free_connection;
    weir_list_append(&client->base.connections, &c->link);
    client->connection_count++;
    weir_socket_start(socket, &handler, c);
    make_idle(c);
    start_waiting(client);
    c->reused = c->call == NULL; /* It can go stale like any other while it waits. */
}

static void on_dial_failed(void *context, weir_net_fault fault, const char *reason)
{
    weir_http_client *client = context;
    if (client->connection_count > 0) return; /* The calls can still take turns on those. */
    weir_link waiting;
    weir_list_take(&waiting, &client->base.waiting);
    for (weir_link *link; (link = weir_list_pop(&waiting)) != NULL;)
        complete(call_at(link), (weir_http_result){fault, reason});
}

/* The owner's calls */

weir_status weir_http_client_create(uv_loop_t *loop, weir_pool *pool,
                                    const weir_client_config *config, weir_http_client **out,
                                    weir_error *err)
{
    static const weir_client_handler handler = {{"http/1.1", on_connected, on_dial_failed},
                                                start_waiting};
    void *made;
    weir_status status = weir_client_create(loop, pool, config, &handler, sizeof **out, &made, err);
    weir_http_client *client = *out = made;
    WEIR_TRY(status);
    client->max_connections = config->max_connections;
    client->idle_timeout_ns = config->idle_timeout_ns;
    WEIR_DEFAULT(client->max_connections, 16);
    WEIR_DEFAULT(client->idle_timeout_ns, 60 * WEIR_SECOND_NS);
    weir_list_init(&client->idle);
    return WEIR_OK;
}

void weir_http_client_close(weir_http_client *client)
{
    if (client == NULL) return;
    WEIR_LIST_EACH (link, &client->base.calls)
        weir_http_call_cancel(WEIR_CONTAINER_OF(link, weir_http_call, base.link));
    WEIR_LIST_EACH (link, &client->base.connections)
        close_connection(WEIR_CONTAINER_OF(link, connection, link));
    weir_client_close(&client->base);
}

static weir_status write_body(weir_http_call *call, const weir_http_call_config *config,
                              weir_error *err)
{
    weir_client_base *base = &call->client->base;
    weir_byte_queue *out = &call->request;
    const weir_slice *parts = config->body;
    size_t part_count = config->body_count, size = weir_slices_len(parts, part_count);

    weir_slice packed = {0};
    if (base->codec != WEIR_CODEC_NONE && size > 0) {
        WEIR_TRY(weir_compress(&base->net->codecs, base->codec, base->level, parts, part_count,
                               base->net->pool, &packed, err));
        parts = &packed;
        part_count = 1;
        size = packed.len;
        weir_http1_write(out, "\r\ncontent-encoding: ");
        weir_http1_write(out, weir_codec_name(base->codec));
    }
    if (size > 0 || !weir_str_is(weir_str_of(config->method), "GET")) {
        weir_http1_write(out, "\r\ncontent-length: ");
        weir_http1_write_number(out, size, 10);
    }
    weir_http1_write(out, "\r\n\r\n");
    for (size_t i = 0; i < part_count; i++)
        weir_byte_queue_add(out, parts[i]);
    weir_slice_release(&packed);
    return out->failed ? weir_fail_memory(err) : WEIR_OK;
}

static weir_status write_request(weir_http_call *call, const weir_http_call_config *config,
                                 weir_error *err)
{
    const weir_client_base *base = &call->client->base;
    weir_str target = config->target.len > 0 ? config->target : WEIR_STR("/");
    const weir_header first[] = {{WEIR_STR("host"), base->authority},
                                 weir_header_of("content-type", config->content_type)};
    weir_headers fields;
    WEIR_TRY(weir_header_check(first[1], err));
    WEIR_TRY(weir_client_fields(base, target, config->headers, &call->arena, &fields, err));

    weir_byte_queue *out = &call->request;
    weir_http1_write(out, config->method != NULL ? config->method : "POST");
    weir_http1_write(out, " ");
    weir_byte_queue_copy(out, target);
    weir_http1_write(out, " HTTP/1.1");
    weir_http1_write_fields(out, (weir_headers){first, config->content_type != NULL ? 2 : 1});
    weir_http1_write_fields(out, fields);
    return write_body(call, config, err);
}

weir_status weir_http_client_call(weir_http_client *client, const weir_http_call_config *config,
                                  weir_http_call **out, weir_error *err)
{
    weir_net *net = client->base.net;
    if (out != NULL) *out = NULL;
    weir_http_call *call = weir_alloc(net->pool, sizeof *call);
    if (call == NULL) return weir_fail_memory(err);
    uint64_t timeout_ns = config->timeout_ns > 0 ? config->timeout_ns : WEIR_CALL_TIMEOUT_NS;
    *call = (weir_http_call){
        .base = {.deadline_ns = weir_net_after(net, timeout_ns), .task = {.run = run_call_task}},
        .client = client,
        .on_done = config->on_done,
        .on_piece = config->on_piece,
        .context = config->context,
        .request = {.pool = net->pool},
        .arena = weir_arena_on(net->pool),
    };
    weir_http_reply_init(&call->reply, &call->arena, client->base.max_response_bytes);
    weir_status status = write_request(call, config, err);
    if (status != WEIR_OK) {
        weir_http_call_cancel(call);
        return status;
    }
    weir_client_add_call(&client->base, &call->base);
    start_waiting(client);
    if (out != NULL) *out = call;
    return WEIR_OK;
}
