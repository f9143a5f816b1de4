/* A call's request is written out once, and waits in the client's queue until a connection is
 * free. A connection carries one call at a time.
 *
 * A callback to the owner may cancel calls or close the client, so all three kinds of object are
 * freed by a later task. */
#include "net/http_client.h"

#include "net/client_base.h"
#include "net/grpc.h"
#include "net/http1.h"
#include "net/socket_setup.h"

#include <llhttp.h>

typedef struct connection {
    weir_http_client *client;
    weir_link link;
    weir_link idle_link;
    weir_socket *socket;
    llhttp_t parser;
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
    weir_link calls;   /* All that are not done. */
    weir_link waiting; /* Those with no connection, oldest first. */
    weir_link connections;
    weir_link idle; /* The most recently used is last, and is used first. */
    size_t connection_count;
    weir_alarm *alarm;
    weir_task task;
    bool closed;
};

struct weir_http_call {
    weir_http_client *client;
    void (*on_done)(void *context, const weir_http_result *result);
    void (*on_piece)(void *context, weir_str piece);
    void *context;
    weir_byte_queue request;
    bool is_head;
    uint64_t deadline_ns;
    int sends;

    weir_link link;
    weir_link waiting_link;
    connection *connection;
    weir_task task;
    bool done;

    bool heard; /* Some of the response has come. */
    weir_arena arena;
    weir_http1_field field;
    weir_header_list fields;
    weir_writer body;
    const char *fault; /* Why a callback stopped the parser. */
};

static void review(weir_http_client *client)
{
    weir_net_defer(client->base.net, &client->task);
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
    review(c->client);
}

static void make_idle(connection *c)
{
    weir_http_client *client = c->client;
    if (c->call != NULL) c->call->connection = NULL;
    c->call = NULL;
    weir_list_append(&client->idle, &c->idle_link);
    weir_socket_set_idle_timeout(c->socket, client->idle_timeout_ns);
    if (!weir_list_is_empty(&client->waiting)) review(client);
}

/* Ending a call */

void weir_http_call_cancel(weir_http_call *call)
{
    WEIR_ASSERT(!call->done);
    call->done = true;
    if (call->connection != NULL) close_connection(call->connection);
    weir_list_remove(&call->link);
    weir_list_remove(&call->waiting_link);
    weir_byte_queue_clear(&call->request);
    weir_net_defer(call->client->base.net, &call->task);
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

static void succeed(weir_http_call *call, int http_status, bool sent_all)
{
    weir_client_base *base = &call->client->base;
    weir_http_result result = {.status = http_status, .headers = call->fields.headers};
    weir_error err;
    weir_codec codec;
    int level;
    weir_str encoding = weir_headers_get(result.headers, "content-encoding");
    weir_status status;
    if (!sent_all && http_status / 100 == 2)
        status = weir_fail(&err, WEIR_INVALID, WEIR_EARLY_SUCCESS);
    else if (call->body.len == 0 || encoding.len == 0)
        status = weir_writer_finish(&call->body, &result.body, &err);
    else if (weir_encoding_parse(encoding, &codec, &level))
        status = weir_decompress(&base->net->codecs, codec, weir_writer_str(&call->body),
                                 (weir_decompress_limits){base->max_response_bytes},
                                 base->net->pool, &result.body, &err);
    else
        status = weir_fail(&err, WEIR_INVALID, "the response has an unknown content-encoding");

    if (status == WEIR_OK)
        complete(call, result);
    else
        fail(call, WEIR_FAULT_PROTOCOL, err.message);
    weir_slice_release(&result.body);
}

static void run_call_task(weir_task *task)
{
    weir_http_call *call = WEIR_CONTAINER_OF(task, weir_http_call, task);
    if (!call->done) {
        fail(call, WEIR_FAULT_TIMEOUT,
             call->connection != NULL ? "no answer came in time" : "no connection came in time");
        return;
    }
    weir_writer_release(&call->field.text);
    weir_writer_release(&call->body);
    weir_arena_release(&call->arena);
    weir_free(call);
}

/* Parsing a response. The callbacks only collect, and never call the owner. */

static weir_http_call *call_of(const llhttp_t *parser)
{
    return ((connection *)parser->data)->call;
}

static int stop_parser(weir_http_call *call, const char *fault)
{
    call->fault = fault;
    return -1;
}

static int on_field_text(llhttp_t *parser, const char *text, size_t length)
{
    weir_http_call *call = call_of(parser);
    if (call->field.text.len + length > WEIR_MAX_RESPONSE_HEAD_BYTES)
        return stop_parser(call, "the response's headers are too large");
    weir_write(&call->field.text, text, length);
    return call->field.text.failed ? stop_parser(call, "out of memory") : 0;
}

static int on_name_complete(llhttp_t *parser)
{
    weir_http1_field *field = &call_of(parser)->field;
    field->name_len = field->text.len;
    return 0;
}

static int on_value_complete(llhttp_t *parser)
{
    weir_http_call *call = call_of(parser);
    weir_header field = weir_http1_field_take(&call->field);
    if (parser->status_code / 100 == 1) return 0;
    weir_status status = weir_header_list_add(&call->fields, field.name, field.value);
    if (status == WEIR_OK) return 0;
    return stop_parser(call, status == WEIR_TOO_LARGE ? "the response's headers are too large"
                                                      : "out of memory");
}

static int on_headers_complete(llhttp_t *parser)
{
    parser->upgrade = 0;
    return call_of(parser)->is_head; /* 1 tells llhttp that no body follows. */
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    weir_http_call *call = call_of(parser);
    if (call->body.len + length > call->client->base.max_response_bytes)
        return stop_parser(call, "the response's body is too large");
    weir_write(&call->body, bytes, length);
    return call->body.failed ? stop_parser(call, "out of memory") : 0;
}

static int on_message_complete(llhttp_t *parser)
{
    return parser->status_code / 100 == 1 ? 0 : HPE_PAUSED;
}

static void on_data(void *context, weir_str bytes)
{
    connection *c = context;
    weir_http_call *call = c->call;
    if (call == NULL) { /* Nothing was asked, so this is a farewell. */
        close_connection(c);
        return;
    }
    call->heard = true;
    llhttp_errno_t result = llhttp_execute(&c->parser, bytes.ptr, bytes.len);
    if (call->on_piece != NULL && c->parser.status_code == 200) {
        call->on_piece(call->context, weir_writer_str(&call->body));
        call->body.len = 0;
        if (call->done) return;
    }
    if (result == HPE_PAUSED) {
        c->reused = true;
        bool sent_all = weir_socket_unsent_bytes(c->socket) == 0;
        if (llhttp_should_keep_alive(&c->parser) && sent_all &&
            llhttp_get_error_pos(&c->parser) == bytes.ptr + bytes.len)
            make_idle(c);
        succeed(call, c->parser.status_code, sent_all);
    } else if (result != HPE_OK) {
        weir_error err;
        weir_fail(&err, WEIR_INVALID, "the response is not valid HTTP/1.1 (%s)",
                  llhttp_get_error_reason(&c->parser));
        fail(call, WEIR_FAULT_PROTOCOL, call->fault != NULL ? call->fault : err.message);
    }
}

static void on_end(void *context, weir_net_fault fault, const char *reason)
{
    connection *c = context;
    weir_http_client *client = c->client;
    weir_http_call *call = c->call;
    bool ends_body = call != NULL && call->heard && fault == WEIR_FAULT_NONE &&
                     llhttp_finish(&c->parser) == HPE_PAUSED;
    bool sent_all = weir_socket_unsent_bytes(c->socket) == 0;
    close_connection(c);
    if (call == NULL) return;

    if (ends_body) {
        succeed(call, c->parser.status_code, sent_all);
    } else if (c->reused && !call->heard && call->sends < WEIR_HTTP_MAX_SENDS) {
        /* The server gave up on this connection, and very likely on those idle for longer. */
        WEIR_LIST_EACH (link, &client->idle)
            close_connection(WEIR_CONTAINER_OF(link, connection, idle_link));
        weir_list_append(client->waiting.next, &call->waiting_link);
    } else {
        if (fault == WEIR_FAULT_TLS) weir_dialer_back_off(client->base.dialer, fault, reason);
        fail(call, fault == WEIR_FAULT_NONE ? WEIR_FAULT_BROKEN : fault, reason);
    }
}

/* Giving calls their connections */

static void send_on(connection *c, weir_http_call *call)
{
    static const llhttp_settings_t settings = {
        .on_header_field = on_field_text,
        .on_header_field_complete = on_name_complete,
        .on_header_value = on_field_text,
        .on_header_value_complete = on_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    llhttp_init(&c->parser, HTTP_RESPONSE, &settings);
    c->parser.data = c;
    c->call = call;
    call->connection = c;
    call->sends++;
    weir_list_remove(&c->idle_link);
    weir_list_remove(&call->waiting_link);
    weir_socket_set_idle_timeout(c->socket, WEIR_NEVER);
    weir_byte_queue_share(weir_socket_output(c->socket), &call->request, call->request.bytes);
}

/* It makes no callback. */
static void start_waiting(weir_http_client *client)
{
    while (!weir_list_is_empty(&client->waiting) && !weir_list_is_empty(&client->idle)) {
        connection *c = WEIR_CONTAINER_OF(client->idle.prev, connection, idle_link);
        if (c->reused && weir_net_now(client->base.net) >= c->retirement_ns)
            close_connection(c);
        else
            send_on(c, WEIR_CONTAINER_OF(client->waiting.next, weir_http_call, waiting_link));
    }
    if (!weir_list_is_empty(&client->waiting) && client->connection_count < client->max_connections)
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
        review(client);
        return;
    }
    c->client = client;
    c->socket = socket;
    c->retirement_ns = weir_client_retirement(&client->base);
    c->task.run = free_connection;
    weir_list_append(&client->connections, &c->link);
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
    weir_list_take(&waiting, &client->waiting);
    for (weir_link *link; (link = weir_list_pop(&waiting)) != NULL;)
        complete(WEIR_CONTAINER_OF(link, weir_http_call, waiting_link),
                 (weir_http_result){fault, reason});
}

static void run_client_task(weir_task *task)
{
    weir_http_client *client = WEIR_CONTAINER_OF(task, weir_http_client, task);
    if (!client->closed) {
        start_waiting(client);
        return;
    }
    weir_client_base_release(&client->base);
    weir_free(client);
}

/* Each call's own task fails it, since a callback from here could change the list. */
static void on_alarm(void *context)
{
    weir_http_client *client = context;
    WEIR_LIST_EACH (link, &client->calls) {
        weir_http_call *call = WEIR_CONTAINER_OF(link, weir_http_call, link);
        if (weir_net_now(client->base.net) < call->deadline_ns)
            weir_alarm_ring_by(client->alarm, call->deadline_ns);
        else
            weir_net_defer(client->base.net, &call->task);
    }
}

/* The owner's calls */

weir_status weir_http_client_create(uv_loop_t *loop, weir_pool *pool,
                                    const weir_client_config *config, weir_http_client **out,
                                    weir_error *err)
{
    static const weir_dialer_handler handler = {"http/1.1", on_connected, on_dial_failed};
    *out = NULL;
    weir_http_client *client = WEIR_NEW(pool, weir_http_client);
    if (client == NULL) return weir_fail_memory(err);
    weir_status status =
        weir_client_base_init(&client->base, loop, pool, config, &handler, client, err);
    if (status != WEIR_OK) {
        weir_free(client);
        return status;
    }
    client->max_connections = config->max_connections;
    client->idle_timeout_ns = config->idle_timeout_ns;
    WEIR_DEFAULT(client->max_connections, 16);
    WEIR_DEFAULT(client->idle_timeout_ns, 60 * WEIR_SECOND_NS);
    client->task.run = run_client_task;
    weir_list_init(&client->calls);
    weir_list_init(&client->waiting);
    weir_list_init(&client->connections);
    weir_list_init(&client->idle);
    client->alarm = weir_alarm_create(client->base.net, on_alarm, client);
    if (client->alarm == NULL) {
        weir_http_client_close(client);
        return weir_fail_memory(err);
    }
    *out = client;
    return WEIR_OK;
}

void weir_http_client_close(weir_http_client *client)
{
    if (client == NULL) return;
    client->closed = true;
    WEIR_LIST_EACH (link, &client->calls)
        weir_http_call_cancel(WEIR_CONTAINER_OF(link, weir_http_call, link));
    WEIR_LIST_EACH (link, &client->connections)
        close_connection(WEIR_CONTAINER_OF(link, connection, link));
    weir_dialer_close(client->base.dialer);
    client->base.dialer = NULL;
    weir_alarm_destroy(client->alarm);
    review(client);
}

static weir_status write_body(weir_http_call *call, const weir_http_call_config *config,
                              weir_error *err)
{
    weir_client_base *base = &call->client->base;
    weir_byte_queue *out = &call->request;
    const weir_slice *parts = config->body;
    size_t part_count = config->body_count, size = 0;
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].len;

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
    bool is_get = call->is_head || weir_str_is(weir_str_of(config->method), "GET");
    if (size > 0 || !is_get) {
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
    *call = (weir_http_call){
        .client = client,
        .on_done = config->on_done,
        .on_piece = config->on_piece,
        .context = config->context,
        .request = {.pool = net->pool},
        .is_head = weir_str_is(weir_str_of(config->method), "HEAD"),
        .deadline_ns =
            weir_net_after(net, config->timeout_ns > 0 ? config->timeout_ns : WEIR_CALL_TIMEOUT_NS),
        .task = {.run = run_call_task},
        .arena = weir_arena_on(net->pool),
        .field = {weir_writer_on(net->pool)},
        .fields = {.arena = &call->arena, .max_bytes = WEIR_MAX_RESPONSE_HEAD_BYTES},
        .body = weir_writer_on(net->pool),
    };
    weir_status status = write_request(call, config, err);
    if (status != WEIR_OK) {
        weir_http_call_cancel(call);
        return status;
    }
    weir_list_append(&client->calls, &call->link);
    weir_list_append(&client->waiting, &call->waiting_link);
    weir_alarm_ring_by(client->alarm, call->deadline_ns);
    start_waiting(client);
    if (out != NULL) *out = call;
    return WEIR_OK;
}
