/* One request and its answer, whatever the protocol. The owner and the connection each hold it,
 * and it is freed once both have let go. */
#include "net/grpc_server.h"
#include "net/server_parts.h"

enum { MAX_UNSENT_BYTES = 1 << 20 };

static weir_exchange *of_intake(weir_intake *intake)
{
    return WEIR_CONTAINER_OF(intake, weir_exchange, intake);
}

static bool has_room(weir_intake *intake, size_t bytes)
{
    const weir_http_server_config *config = intake->limits;
    return config->has_room == NULL ||
           config->has_room(config->context, &of_intake(intake)->request, bytes);
}

static void on_admitted(weir_intake *intake, size_t bytes)
{
    weir_exchange *x = of_intake(intake);
    x->connection->protocol->on_admitted(x, bytes);
}

static void on_consumed(weir_intake *intake, size_t bytes)
{
    weir_exchange *x = of_intake(intake);
    x->connection->protocol->on_consumed(x, bytes);
}

static void on_message(weir_intake *intake, weir_slice *message)
{
    weir_exchange *x = of_intake(intake);
    x->handler->on_message(x->context, &x->request, message);
}

static void on_end(weir_intake *intake)
{
    weir_exchange *x = of_intake(intake);
    x->handler->on_end(x->context, &x->request);
}

static void on_refused(weir_intake *intake, const weir_refusal *refusal)
{
    weir_exchange *x = of_intake(intake);
    x->handler->on_refused(x->context, &x->request, refusal);
}

static void run_task(weir_task *task)
{
    weir_exchange *x = WEIR_CONTAINER_OF(task, weir_exchange, task);
    if (x->connection == NULL) {
        weir_byte_queue_clear(&x->stream.output);
        weir_arena_release(&x->arena);
        weir_free(x);
        return;
    }
    if (x->doomed) {
        x->connection->protocol->abort(x);
        return;
    }
    weir_intake_pump(&x->intake);
    if (x->owned && x->connection->draining && !x->told_of_drain && x->handler->on_drain != NULL) {
        x->told_of_drain = true;
        x->handler->on_drain(x->context, &x->request);
    }
}

weir_exchange *weir_exchange_create(weir_connection *c)
{
    static const weir_intake_handler intake_handler = {has_room,   on_admitted, on_consumed,
                                                       on_message, on_end,      on_refused};
    weir_http_server *server = c->server;
    weir_pool *pool = server->net->pool;
    weir_exchange *x = weir_alloc(pool, sizeof *x);
    if (x == NULL) return NULL;
    *x = (weir_exchange){
        .request = {.peer = weir_socket_peer(c->socket)},
        .added = {.arena = &x->arena, .max_bytes = SIZE_MAX},
        .net = server->net,
        .connection = c,
        .task = {.run = run_task},
        .arena = weir_arena_on(pool),
        .fields = {.arena = &x->arena, .max_bytes = server->config.max_header_bytes},
        .intake = {.gate = server->gate,
                   .line = &server->line,
                   .limits = &server->config,
                   .handler = &intake_handler},
        .stream = {.output = {.pool = pool}},
    };
    weir_list_append(&c->exchanges, &x->link);
    return x;
}

void weir_exchange_add_field(weir_exchange *x, weir_str name, weir_str value)
{
    if (x->head_status == WEIR_OK) x->head_status = weir_header_list_add(&x->fields, name, value);
}

static weir_str keep(weir_exchange *x, weir_str text)
{
    x->fields.bytes += text.len;
    if (x->head_status == WEIR_OK && x->fields.bytes > x->fields.max_bytes)
        x->head_status = WEIR_TOO_LARGE;
    if (x->head_status != WEIR_OK) return (weir_str){0};
    char *copy = weir_arena_copy(&x->arena, text);
    if (copy == NULL) x->head_status = WEIR_NO_MEMORY;
    return (weir_str){copy, copy != NULL ? text.len : 0};
}

void weir_exchange_set_method(weir_exchange *x, weir_str method)
{
    x->request.method = keep(x, method);
}

void weir_exchange_set_target(weir_exchange *x, weir_str target)
{
    x->request.query = keep(x, target);
    x->request.path = weir_str_cut(&x->request.query, '?');
}

static bool is_grpc(const weir_exchange *x)
{
    const weir_str grpc = WEIR_STR("application/grpc");
    if (x->connection->protocol != &weir_server_http2 || !weir_str_is(x->request.method, "POST"))
        return false;
    weir_str type = weir_media_type(weir_headers_get(x->request.headers, "content-type"));
    return weir_str_equal_nocase(weir_str_cut(&type, '+'), grpc);
}

/* Completes the request from its fields. If it is not fit for the owner, says why. */
static weir_refusal read_head(weir_exchange *x)
{
    weir_http_request *request = &x->request;
    request->headers = x->fields.headers;
    request->is_grpc = is_grpc(x);
    if (x->head_status == WEIR_TOO_LARGE)
        return (weir_refusal){WEIR_TOO_LARGE, 431, WEIR_GRPC_RESOURCE_EXHAUSTED,
                              "the request's headers are too long"};
    if (x->head_status != WEIR_OK)
        return (weir_refusal){WEIR_NO_MEMORY, 503, WEIR_GRPC_UNAVAILABLE, "out of memory"};

    weir_str timeout = weir_headers_get(request->headers, "grpc-timeout");
    if (!request->is_grpc || timeout.ptr == NULL) return (weir_refusal){WEIR_OK};
    if (!weir_grpc_timeout_parse(timeout, &request->timeout_ns))
        return (weir_refusal){WEIR_INVALID, 400, WEIR_GRPC_INVALID_ARGUMENT,
                              "grpc-timeout is not up to 8 digits and a unit"};
    request->timeout_ns = WEIR_MAX(request->timeout_ns, 1);
    return (weir_refusal){WEIR_OK};
}

static void owe_answer(weir_exchange *x)
{
    x->dispatched = x->owned = true;
    x->connection->answers_owed++;
}

void weir_exchange_reject(weir_exchange *x, const char *message)
{
    owe_answer(x);
    weir_refusal refusal = read_head(x);
    if (refusal.status == WEIR_OK)
        refusal = (weir_refusal){WEIR_INVALID, 400, WEIR_GRPC_INVALID_ARGUMENT, message};
    weir_http_refuse(&x->request, &refusal);
}

void weir_exchange_dispatch(weir_exchange *x, size_t body_bytes)
{
    weir_connection *c = x->connection;
    owe_answer(x);
    x->intake.body_bytes = body_bytes;

    weir_refusal refusal = read_head(x);
    if (refusal.status != WEIR_OK) {
        weir_http_refuse(&x->request, &refusal);
        return;
    }
    c->server->config.on_request(c->server->config.context, &x->request);
    if (!x->owned) return;
    WEIR_ASSERT(x->handler != NULL);
    if (c->draining) weir_net_defer(x->net, &x->task);
    weir_intake_pump(&x->intake);
}

void weir_exchange_disown(weir_exchange *x)
{
    WEIR_ASSERT(x->owned);
    weir_connection *c = x->connection;
    x->owned = false;
    weir_intake_stop(&x->intake);
    weir_gate_wake(c->server->gate);
    c->quiet_since_ns = weir_net_now(x->net);
    if (--c->answers_owed == 0)
        weir_connection_check_by(
            c, c->draining ? 0 : weir_net_after(x->net, c->server->config.idle_timeout_ns));
}

void weir_exchange_detach(weir_exchange *x)
{
    bool tell_owner = x->owned && !x->connection->server->closed;
    if (x->owned) weir_exchange_disown(x);
    weir_h2_detach(&x->stream, NGHTTP2_INTERNAL_ERROR);
    weir_list_remove(&x->link);
    x->connection = NULL;
    weir_net_defer(x->net, &x->task);
    if (tell_owner) x->handler->on_gone(x->context);
}

void weir_exchange_accept(weir_exchange *x, weir_intake_mode mode,
                          const weir_request_handler *handler, void *context)
{
    WEIR_ASSERT(x->owned && x->handler == NULL);
    x->handler = handler;
    x->context = context;
    x->intake.mode = mode;
    x->intake.encoding = weir_headers_get(
        x->request.headers, mode == WEIR_INTAKE_BODY ? "content-encoding" : "grpc-encoding");
    weir_intake_start(&x->intake);
}

void weir_exchange_doom(weir_exchange *x)
{
    x->doomed = true;
    weir_intake_stop(&x->intake);
    weir_net_defer(x->net, &x->task);
}

bool weir_exchange_may_send(weir_exchange *x)
{
    if (weir_http_unsent_bytes(&x->request) > MAX_UNSENT_BYTES) weir_exchange_doom(x);
    return !x->doomed;
}

/* The owner's calls */

void weir_http_accept(weir_http_request *request, const weir_request_handler *handler,
                      void *context)
{
    weir_exchange_accept(weir_exchange_of(request), WEIR_INTAKE_BODY, handler, context);
}

static void send_head(weir_exchange *x, const weir_http_response *response, bool whole)
{
    WEIR_ASSERT(!x->head_sent && response->status >= 200 && response->status <= 599);
    x->head_sent = true;

    weir_http_response checked = {response->status, .body = response->body};
    weir_headers added = x->added.headers;
    weir_header *fields =
        WEIR_ARENA_ARRAY(&x->arena, weir_header, 1 + response->headers.count + added.count);
    if (fields == NULL) weir_exchange_doom(x);
    if (x->doomed) return;
    for (size_t i = response->content_type == NULL; i <= response->headers.count; i++) {
        weir_header field = i == 0 ? weir_header_of("content-type", response->content_type)
                                   : response->headers.items[i - 1];
        if (weir_header_check(field, NULL) == WEIR_OK) fields[checked.headers.count++] = field;
    }
    for (size_t i = 0; i < added.count; i++)
        fields[checked.headers.count++] = added.items[i];
    checked.headers.items = fields;
    x->connection->protocol->send_head(x, &checked, whole);
}

void weir_http_add_header(weir_http_request *request, weir_header header)
{
    weir_exchange *x = weir_exchange_of(request);
    if (weir_header_check(header, NULL) == WEIR_OK &&
        weir_header_list_add(&x->added, header.name, header.value) != WEIR_OK)
        weir_exchange_doom(x);
}

void weir_http_respond(weir_http_request *request, const weir_http_response *response)
{
    weir_exchange *x = weir_exchange_of(request);
    weir_exchange_disown(x);
    send_head(x, response, true);
}

void weir_http_refuse(weir_http_request *request, const weir_refusal *refusal)
{
    weir_str text = weir_str_of(refusal->message);
    if (request->is_grpc) {
        weir_grpc_finish(request, &(weir_grpc_status){refusal->grpc_code, text});
        return;
    }
    const weir_header plain = weir_header_of("x-content-type-options", "nosniff");
    weir_http_respond(request, &(weir_http_response){refusal->http_status,
                                                     "text/plain; charset=utf-8",
                                                     {&plain, 1},
                                                     {.ptr = text.ptr, .len = text.len}});
}

void weir_http_begin_response(weir_http_request *request, const weir_http_response *response)
{
    send_head(weir_exchange_of(request), response, false);
    weir_http_write(request, response->body);
}

void weir_http_write(weir_http_request *request, weir_slice piece)
{
    weir_exchange *x = weir_exchange_of(request);
    if (piece.len > 0 && weir_exchange_may_send(x) && !weir_str_is(request->method, "HEAD"))
        x->connection->protocol->send_piece(x, piece);
}

void weir_http_end_response(weir_http_request *request)
{
    weir_exchange *x = weir_exchange_of(request);
    WEIR_ASSERT(x->head_sent);
    weir_exchange_disown(x);
    if (!x->doomed) x->connection->protocol->send_end(x);
}

size_t weir_http_unsent_bytes(const weir_http_request *request)
{
    const weir_exchange *x = weir_exchange_of((weir_http_request *)request);
    return x->connection->protocol->unsent_bytes(x);
}
