/* A call waits in the channel's queue until the current connection has a stream for it. A
 * connection that is retired keeps its calls to their end, beside the one that replaces it.
 *
 * A callback to the owner may cancel calls or close the channel. All three kinds of object are
 * therefore freed by a later task, and lists are walked by taking them whole. */
#include "net/grpc_client.h"

#include "net/client_base.h"
#include "net/grpc_reply.h"
#include "net/http2.h"

enum { MAX_STARTS = 4 }; /* Of a unary call that servers keep declining. */

typedef struct connection {
    weir_grpc_channel *channel;
    weir_link link;
    weir_socket *socket;
    weir_h2 *h2;
    weir_link calls;
    uint64_t retirement_ns;
    bool proven; /* The server has sent its SETTINGS. */
    bool retired, gone_away, closed;
    weir_task task;
} connection;

struct weir_grpc_channel {
    weir_client_base base;
    weir_http2_options options;
    weir_link calls;   /* All that are not done. */
    weir_link waiting; /* Those with no stream, oldest first. */
    weir_link connections;
    connection *current; /* The one that is not retired, if any. */
    weir_alarm *alarm;
    weir_task task;
    bool closed;
};

struct weir_grpc_call {
    weir_grpc_channel *channel;
    weir_grpc_call_config config; /* Its path and fields are kept in the arena. */
    weir_arena arena;
    bool unary;
    weir_byte_queue request; /* A unary call's message, kept in case it is declined. */
    uint64_t deadline_ns;
    int starts;

    weir_link link;  /* In the channel's calls. */
    weir_link place; /* Among the waiting, or in its connection's calls. */
    connection *connection;
    weir_h2_stream stream;
    weir_grpc_reply reply;
    weir_slice response;

    weir_task task;
    bool told_open, told_drain, done;
};

static weir_grpc_call *of_stream(weir_h2_stream *stream)
{
    return WEIR_CONTAINER_OF(stream, weir_grpc_call, stream);
}

/* Has the channel start what waits, and close what is no longer needed. */
static void review(weir_grpc_channel *channel)
{
    weir_net_defer(channel->base.net, &channel->task);
}

/* Ending a call */

static void leave_connection(weir_grpc_call *call)
{
    connection *c = call->connection;
    weir_h2_detach(&call->stream, NGHTTP2_CANCEL);
    weir_list_remove(&call->place);
    call->connection = NULL;
    if (c != NULL && (c->retired || !weir_list_is_empty(&call->channel->waiting)))
        review(call->channel);
}

void weir_grpc_call_cancel(weir_grpc_call *call)
{
    WEIR_ASSERT(!call->done);
    call->done = true;
    leave_connection(call);
    weir_list_remove(&call->link);
    weir_byte_queue_clear(&call->request);
    weir_byte_queue_clear(&call->stream.output);
    weir_net_defer(call->channel->base.net, &call->task);
}

static void complete(weir_grpc_call *call, weir_grpc_result result)
{
    weir_grpc_call_cancel(call);
    result.http_status = call->reply.http_status;
    call->config.on_done(call->config.context, &result);
}

static void fail_with(weir_grpc_call *call, weir_net_fault fault, const char *message)
{
    weir_grpc_code code =
        fault == WEIR_FAULT_TIMEOUT ? WEIR_GRPC_DEADLINE_EXCEEDED : WEIR_GRPC_UNAVAILABLE;
    if (call->reply.http_status == 401) code = WEIR_GRPC_UNAUTHENTICATED;
    if (call->reply.http_status == 403) code = WEIR_GRPC_PERMISSION_DENIED;
    if (call->reply.http_status == 404) code = WEIR_GRPC_UNIMPLEMENTED;
    complete(call, (weir_grpc_result){fault, {code, weir_str_of(message)}});
}

static void fail(weir_grpc_call *call, weir_net_fault fault, const char *reason)
{
    weir_error err;
    weir_fail(&err, WEIR_UNAVAILABLE, "the call to %s failed: %s", call->channel->base.endpoint,
              reason);
    fail_with(call, fault, err.message);
}

static void fail_on(weir_grpc_call *call, weir_status status, const weir_error *err)
{
    fail(call, status == WEIR_NO_MEMORY ? WEIR_FAULT_BROKEN : WEIR_FAULT_PROTOCOL, err->message);
}

/* For a call that the server is known not to have acted on. */
static void start_again(weir_grpc_call *call, weir_net_fault fault, const char *reason)
{
    if (!call->unary || call->starts == MAX_STARTS || call->reply.http_status != 0) {
        fail(call, fault, reason);
        return;
    }
    leave_connection(call);
    weir_list_append(&call->channel->waiting, &call->place);
    review(call->channel);
}

static void run_call_task(weir_task *task)
{
    weir_grpc_call *call = WEIR_CONTAINER_OF(task, weir_grpc_call, task);
    const weir_grpc_call_config *config = &call->config;
    if (call->done) {
        weir_slice_release(&call->response);
        weir_grpc_reply_release(&call->reply);
        weir_arena_release(&call->arena);
        weir_free(call);
        return;
    }
    if (weir_net_now(call->channel->base.net) >= call->deadline_ns) {
        fail(call, WEIR_FAULT_TIMEOUT,
             call->connection != NULL ? "no answer came in time" : "no connection came in time");
        return;
    }
    if (!call->told_open && config->on_open != NULL) config->on_open(config->context);
    call->told_open = true;
    if (call->done || !call->connection->retired || call->told_drain) return;
    call->told_drain = true;
    if (config->on_drain != NULL) config->on_drain(config->context);
}

/* A call's stream */

static void on_field(weir_h2_stream *stream, weir_str name, weir_str value)
{
    weir_grpc_reply_field(&of_stream(stream)->reply, name, value);
}

static void on_fields_end(weir_h2_stream *stream)
{
    weir_grpc_call *call = of_stream(stream);
    weir_error err;
    weir_status status = weir_grpc_reply_fields_end(&call->reply, stream->remote_ended, &err);
    if (status != WEIR_OK) fail_on(call, status, &err);
}

static void on_data(weir_h2_stream *stream, weir_str bytes)
{
    weir_grpc_call *call = of_stream(stream);
    weir_h2_consume(stream, bytes.len);
    while (bytes.len > 0 && !call->done) {
        weir_error err;
        weir_slice message;
        weir_status status = weir_grpc_reply_read(&call->reply, &bytes, &message, &err);
        if (status != WEIR_OK)
            fail_on(call, status, &err);
        else if (message.buf != NULL && !call->unary)
            call->config.on_message(call->config.context, &message);
        else if (message.buf != NULL && call->response.buf == NULL)
            call->response = weir_slice_move(&message);
        else if (message.buf != NULL)
            fail(call, WEIR_FAULT_PROTOCOL, "the server sent a second message");
        weir_slice_release(&message);
    }
}

static void on_remote_end(weir_h2_stream *stream)
{
    weir_grpc_call *call = of_stream(stream);
    weir_error err;
    weir_grpc_result result = {WEIR_FAULT_NONE};
    weir_status status = weir_grpc_reply_end(&call->reply, &result.status, &err);
    bool succeeded = status == WEIR_OK && result.status.code == WEIR_GRPC_OK;
    if (succeeded) result.response = call->response;

    if (status != WEIR_OK)
        fail_on(call, status, &err);
    else if (succeeded && call->unary && call->response.buf == NULL)
        fail(call, WEIR_FAULT_PROTOCOL, "the server sent OK with no message");
    else if (succeeded && call->unary && call->stream.output.bytes > 0)
        fail(call, WEIR_FAULT_PROTOCOL, WEIR_EARLY_SUCCESS);
    else
        complete(call, result);
}

static void on_stream_closed(weir_h2_stream *stream, uint32_t error_code)
{
    weir_grpc_call *call = of_stream(stream);
    if (error_code == NGHTTP2_REFUSED_STREAM) {
        start_again(call, WEIR_FAULT_CONNECT, "the server declined to start it");
        return;
    }
    weir_error err;
    weir_fail(&err, WEIR_UNAVAILABLE, "its stream was reset (%s)",
              nghttp2_http2_strerror(error_code));
    fail(call, WEIR_FAULT_BROKEN, err.message);
}

/* Connections */

static void retire(connection *c)
{
    weir_grpc_channel *channel = c->channel;
    if (c->retired) return;
    c->retired = true;
    channel->current = NULL;
    WEIR_LIST_EACH (link, &c->calls) {
        weir_grpc_call *call = WEIR_CONTAINER_OF(link, weir_grpc_call, place);
        if (!call->unary) weir_net_defer(channel->base.net, &call->task);
    }
    review(channel);
}

static void free_connection(weir_task *task)
{
    weir_free(WEIR_CONTAINER_OF(task, connection, task));
}

/* Its calls have left. */
static void close_connection(connection *c)
{
    if (c->closed) return;
    c->closed = true;
    weir_list_remove(&c->link);
    weir_h2_close(c->h2);
    weir_socket_close(c->socket);
    weir_net_defer(c->channel->base.net, &c->task);
}

static void on_control(void *context, const nghttp2_frame *frame)
{
    connection *c = context;
    weir_grpc_channel *channel = c->channel;
    if (frame->hd.type == NGHTTP2_SETTINGS) {
        c->proven = true;
        review(channel);
    } else if (frame->hd.type == NGHTTP2_GOAWAY) {
        /* This is how a gRPC server says that we ping too often. */
        uint64_t *interval_ns = &channel->options.ping_interval_ns;
        if (frame->goaway.error_code == NGHTTP2_ENHANCE_YOUR_CALM)
            *interval_ns = weir_time_after(*interval_ns, *interval_ns);
        retire(c);
    }
}

static void on_connection_end(void *context, weir_net_fault fault, const char *reason)
{
    connection *c = context;
    if (fault == WEIR_FAULT_NONE || fault == WEIR_FAULT_TIMEOUT) fault = WEIR_FAULT_BROKEN;
    if (!c->proven && !c->gone_away) weir_dialer_back_off(c->channel->base.dialer, fault, reason);
    retire(c);
    while (!weir_list_is_empty(&c->calls)) {
        weir_grpc_call *call = WEIR_CONTAINER_OF(c->calls.next, weir_grpc_call, place);
        (call->stream.head_sent ? fail : start_again)(call, fault, reason);
    }
    close_connection(c);
}

static void on_dial_failed(void *context, weir_net_fault fault, const char *reason)
{
    weir_grpc_channel *channel = context;
    weir_link waiting;
    weir_list_take(&waiting, &channel->waiting);
    for (weir_link *link; (link = weir_list_pop(&waiting)) != NULL;)
        fail_with(WEIR_CONTAINER_OF(link, weir_grpc_call, place), fault, reason);
}

static void on_connected(void *context, weir_socket *socket)
{
    static const weir_h2_handler handler = {NULL,       on_field,         on_fields_end,
                                            on_data,    on_remote_end,    on_stream_closed,
                                            on_control, on_connection_end};
    weir_grpc_channel *channel = context;
    weir_net *net = channel->base.net;
    connection *c = WEIR_NEW(net->pool, connection);
    weir_h2_config config = {channel->options, 0, WEIR_MAX_RESPONSE_HEAD_BYTES, &handler, c};
    weir_h2 *h2 = c != NULL ? weir_h2_create(net, socket, &config) : NULL;
    review(channel);
    if (h2 == NULL) {
        weir_free(c);
        weir_socket_close(socket);
        weir_dialer_back_off(channel->base.dialer, WEIR_FAULT_CONNECT, "out of memory");
        return;
    }
    *c = (connection){
        .channel = channel,
        .socket = socket,
        .h2 = h2,
        .retirement_ns = weir_client_retirement(&channel->base),
        .task = {.run = free_connection},
    };
    weir_list_init(&c->calls);
    weir_list_append(&channel->connections, &c->link);
    channel->current = c;
    weir_alarm_ring_by(channel->alarm, c->retirement_ns);
}

/* Starting calls */

/* False if memory ran out, which also ends the connection. */
static bool start(weir_grpc_call *call, connection *c)
{
    const weir_client_base *base = &call->channel->base;
    weir_header head[8] = {
        {WEIR_STR(":method"), WEIR_STR("POST")},
        {WEIR_STR(":scheme"), base->secure ? WEIR_STR("https") : WEIR_STR("http")},
        {WEIR_STR(":path"), weir_str_of(call->config.path)},
        {WEIR_STR(":authority"), base->authority},
        {WEIR_STR("content-type"), WEIR_STR("application/grpc")},
        {WEIR_STR("te"), WEIR_STR("trailers")},
    };
    size_t count = 6;
    if (base->codec != WEIR_CODEC_NONE)
        head[count++] = (weir_header){WEIR_STR("grpc-encoding"), base->encoding};
    char timeout[WEIR_GRPC_TIMEOUT_TEXT_SIZE];
    uint64_t now = weir_net_now(base->net);
    uint64_t left_ns = call->deadline_ns > now ? call->deadline_ns - now : 1;
    if (call->deadline_ns != WEIR_NEVER)
        head[count++] =
            (weir_header){WEIR_STR("grpc-timeout"), weir_grpc_timeout_format(left_ns, timeout)};

    if (call->unary) {
        weir_byte_queue_clear(&call->stream.output);
        call->stream = (weir_h2_stream){.output = call->stream.output, .output_ends = true};
        weir_byte_queue_share(&call->stream.output, &call->request, call->request.bytes);
    }
    if (!weir_h2_request(c->h2, &call->stream, (weir_headers){head, count}, call->config.headers))
        return false;
    call->starts++;
    call->connection = c;
    weir_list_remove(&call->place);
    weir_list_append(&c->calls, &call->place);
    if (!call->unary) weir_net_defer(base->net, &call->task);
    return true;
}

/* It makes no callback. */
static void start_waiting(weir_grpc_channel *channel)
{
    while (!weir_list_is_empty(&channel->waiting)) {
        connection *c = channel->current;
        if (c != NULL && !weir_h2_takes_requests(c->h2)) retire(c);
        if (channel->current == NULL) {
            weir_dialer_dial(channel->base.dialer);
            return;
        }
        if (!weir_h2_has_free_stream(c->h2) ||
            !start(WEIR_CONTAINER_OF(channel->waiting.next, weir_grpc_call, place), c))
            return;
    }
}

static void run_channel_task(weir_task *task)
{
    weir_grpc_channel *channel = WEIR_CONTAINER_OF(task, weir_grpc_channel, task);
    if (channel->closed) {
        weir_client_base_release(&channel->base);
        weir_free(channel);
        return;
    }
    start_waiting(channel);
    WEIR_LIST_EACH (link, &channel->connections) {
        connection *c = WEIR_CONTAINER_OF(link, connection, link);
        if (!c->retired || c->gone_away || !weir_list_is_empty(&c->calls)) continue;
        c->gone_away = true;
        weir_h2_go_away(c->h2);
    }
}

static void on_alarm(void *context)
{
    weir_grpc_channel *channel = context;
    uint64_t now = weir_net_now(channel->base.net);
    connection *c = channel->current;
    if (c != NULL && now >= c->retirement_ns) retire(c);
    if (channel->current != NULL) weir_alarm_ring_by(channel->alarm, c->retirement_ns);

    /* Each call's own task fails it, since a callback from here could change the list. */
    WEIR_LIST_EACH (link, &channel->calls) {
        weir_grpc_call *call = WEIR_CONTAINER_OF(link, weir_grpc_call, link);
        if (now < call->deadline_ns)
            weir_alarm_ring_by(channel->alarm, call->deadline_ns);
        else
            weir_net_defer(channel->base.net, &call->task);
    }
}

/* The owner's calls */

weir_status weir_grpc_channel_create(uv_loop_t *loop, weir_pool *pool,
                                     const weir_client_config *config, weir_grpc_channel **out,
                                     weir_error *err)
{
    static const weir_dialer_handler handler = {"h2", on_connected, on_dial_failed};
    *out = NULL;
    weir_grpc_channel *channel = WEIR_NEW(pool, weir_grpc_channel);
    if (channel == NULL) return weir_fail_memory(err);
    weir_status status =
        weir_client_base_init(&channel->base, loop, pool, config, &handler, channel, err);
    if (status != WEIR_OK) {
        weir_free(channel);
        return status;
    }
    channel->options = config->http2;
    weir_http2_options_complete(&channel->options);
    channel->task.run = run_channel_task;
    weir_list_init(&channel->calls);
    weir_list_init(&channel->waiting);
    weir_list_init(&channel->connections);
    channel->alarm = weir_alarm_create(channel->base.net, on_alarm, channel);
    if (channel->alarm == NULL) {
        weir_grpc_channel_close(channel);
        return weir_fail_memory(err);
    }
    *out = channel;
    return WEIR_OK;
}

void weir_grpc_channel_close(weir_grpc_channel *channel)
{
    if (channel == NULL) return;
    channel->closed = true;
    WEIR_LIST_EACH (link, &channel->calls)
        weir_grpc_call_cancel(WEIR_CONTAINER_OF(link, weir_grpc_call, link));
    WEIR_LIST_EACH (link, &channel->connections)
        close_connection(WEIR_CONTAINER_OF(link, connection, link));
    weir_dialer_close(channel->base.dialer);
    channel->base.dialer = NULL;
    weir_alarm_destroy(channel->alarm);
    review(channel);
}

/* On failure `out` is as it was. */
static weir_status frame(weir_client_base *base, const weir_slice *parts, size_t part_count,
                         weir_byte_queue *out, weir_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].len;
    if (size > INT32_MAX)
        return weir_fail(err, WEIR_TOO_LARGE, "a gRPC message cannot take %zu bytes", size);

    bool compressed = base->codec != WEIR_CODEC_NONE && size > 0;
    weir_slice packed = {0};
    if (compressed)
        WEIR_TRY(weir_compress(&base->net->codecs, base->codec, base->level, parts, part_count,
                               base->net->pool, &packed, err));
    weir_grpc_frame(out, compressed, compressed ? &packed : parts, compressed ? 1 : part_count);
    weir_slice_release(&packed);
    return WEIR_OK;
}

static weir_status keep_head(weir_grpc_call *call, weir_error *err)
{
    weir_grpc_call_config *config = &call->config;
    weir_str path = weir_str_of(config->path);
    bool has_own = config->headers.count > 0;
    WEIR_TRY(weir_client_fields(&call->channel->base, path, config->headers, &call->arena,
                                &config->headers, err));
    config->path = weir_arena_copy(&call->arena, path);
    if (config->path == NULL ||
        (has_own && !weir_headers_copy(&call->arena, config->headers, &config->headers)))
        return weir_fail_memory(err);
    return WEIR_OK;
}

/* `parts` is NULL for a stream. */
static weir_status make_call(weir_grpc_channel *channel, const weir_grpc_call_config *config,
                             const weir_slice *parts, size_t part_count, weir_grpc_call **out,
                             weir_error *err)
{
    weir_client_base *base = &channel->base;
    weir_pool *pool = base->net->pool;
    if (out != NULL) *out = NULL;
    weir_grpc_call *call = weir_alloc(pool, sizeof *call);
    if (call == NULL) return weir_fail_memory(err);
    *call = (weir_grpc_call){
        .channel = channel,
        .config = *config,
        .arena = weir_arena_on(pool),
        .unary = parts != NULL,
        .request = {.pool = pool},
        .stream = {.output = {.pool = pool}},
        .reply = weir_grpc_reply_on(pool, &base->net->codecs, base->max_response_bytes),
        .task = {.run = run_call_task},
    };
    WEIR_DEFAULT(call->config.timeout_ns, call->unary ? WEIR_CALL_TIMEOUT_NS : WEIR_NEVER);
    call->deadline_ns = weir_net_after(base->net, call->config.timeout_ns);

    weir_status status = keep_head(call, err);
    if (status == WEIR_OK && call->unary)
        status = frame(base, parts, part_count, &call->request, err);
    if (status == WEIR_OK && call->request.failed) status = weir_fail_memory(err);
    if (status != WEIR_OK) {
        weir_grpc_call_cancel(call);
        return status;
    }
    weir_list_append(&channel->calls, &call->link);
    weir_list_append(&channel->waiting, &call->place);
    weir_alarm_ring_by(channel->alarm, call->deadline_ns);
    start_waiting(channel);
    if (out != NULL) *out = call;
    return WEIR_OK;
}

weir_status weir_grpc_call_unary(weir_grpc_channel *channel, const weir_grpc_call_config *config,
                                 const weir_slice *parts, size_t part_count, weir_grpc_call **out,
                                 weir_error *err)
{
    static const weir_slice none;
    return make_call(channel, config, part_count > 0 ? parts : &none, part_count, out, err);
}

weir_status weir_grpc_call_stream(weir_grpc_channel *channel, const weir_grpc_call_config *config,
                                  weir_grpc_call **out, weir_error *err)
{
    return make_call(channel, config, NULL, 0, out, err);
}

weir_status weir_grpc_call_send(weir_grpc_call *call, const weir_slice *parts, size_t part_count,
                                weir_error *err)
{
    WEIR_ASSERT(!call->unary && !call->stream.output_ends);
    /* If the queue itself fails, the stream is reset, and on_done says so. */
    WEIR_TRY(frame(&call->channel->base, parts, part_count, &call->stream.output, err));
    weir_h2_send(&call->stream);
    return WEIR_OK;
}

void weir_grpc_call_end(weir_grpc_call *call)
{
    call->stream.output_ends = true;
    weir_h2_send(&call->stream);
}

size_t weir_grpc_call_unsent_bytes(const weir_grpc_call *call)
{
    return call->stream.output.bytes;
}
