/* One call of a gRPC channel: its request, the reply, and how it ends. */
#include "net/grpc_client_parts.h"

enum { MAX_STARTS = 4 }; /* Of a call that servers keep declining. */

static weir_grpc_call *of_stream(weir_h2_stream *stream)
{
    return WEIR_CONTAINER_OF(stream, weir_grpc_call, stream);
}

/* Ending a call */

static void leave_connection(weir_grpc_call *call)
{
    weir_grpc_connection *c = call->connection;
    weir_h2_detach(&call->stream, NGHTTP2_CANCEL);
    weir_list_remove(&call->base.place);
    call->connection = NULL;
    if (c != NULL && (c->retired || !weir_list_is_empty(&call->channel->base.waiting)))
        weir_client_review(&call->channel->base);
}

void weir_grpc_call_cancel(weir_grpc_call *call)
{
    leave_connection(call);
    weir_byte_queue_clear(&call->request);
    weir_byte_queue_clear(&call->stream.output);
    weir_client_end_call(&call->channel->base, &call->base);
}

static void complete(weir_grpc_call *call, weir_grpc_result result)
{
    weir_grpc_call_cancel(call);
    result.http_status = call->reply.http_status;
    call->config.on_done(call->config.context, &result);
}

void weir_grpc_call_fail(weir_grpc_call *call, weir_net_fault fault, const char *message)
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
    weir_grpc_call_fail(call, fault, err.message);
}

/* For a call that the server is known not to have acted on. */
static void start_again(weir_grpc_call *call, weir_net_fault fault, const char *reason)
{
    bool has_all_it_sent = call->unary || !call->stream.head_sent;
    if (!has_all_it_sent || call->starts == MAX_STARTS || call->reply.http_status != 0) {
        fail(call, fault, reason);
        return;
    }
    leave_connection(call);
    weir_list_append(&call->channel->base.waiting, &call->base.place);
    weir_client_review(&call->channel->base);
}

void weir_grpc_call_break(weir_grpc_call *call, weir_net_fault fault, const char *reason)
{
    (call->stream.head_sent ? fail : start_again)(call, fault, reason);
}

static void run_task(weir_task *task)
{
    weir_grpc_call *call = WEIR_CONTAINER_OF(task, weir_grpc_call, base.task);
    if (call->base.done) {
        weir_slice_release(&call->response);
        weir_grpc_reply_release(&call->reply);
        weir_arena_release(&call->arena);
        weir_free(call);
    } else if (weir_net_now(call->channel->base.net) >= call->base.deadline_ns) {
        fail(call, WEIR_FAULT_TIMEOUT,
             call->connection != NULL ? "no answer came in time" : "no connection came in time");
    } else if (call->config.on_drain != NULL) { /* A stream whose connection was retired. */
        call->config.on_drain(call->config.context);
    }
}

/* A call's stream */

void weir_grpc_call_on_field(weir_h2_stream *stream, weir_str name, weir_str value)
{
    weir_grpc_reply_field(&of_stream(stream)->reply, name, value);
}

void weir_grpc_call_on_fields_end(weir_h2_stream *stream)
{
    weir_grpc_call *call = of_stream(stream);
    weir_error err;
    weir_status status = weir_grpc_reply_fields_end(&call->reply, stream->remote_ended, &err);
    if (status != WEIR_OK) fail(call, weir_fault_of(status), err.message);
}

void weir_grpc_call_on_data(weir_h2_stream *stream, weir_str bytes)
{
    weir_grpc_call *call = of_stream(stream);
    weir_h2_consume(stream, bytes.len);
    while (bytes.len > 0 && !call->base.done) {
        weir_error err;
        weir_slice message;
        weir_status status = weir_grpc_reply_read(&call->reply, &bytes, &message, &err);
        if (status != WEIR_OK)
            fail(call, weir_fault_of(status), err.message);
        else if (message.buf != NULL && !call->unary)
            call->config.on_message(call->config.context, &message);
        else if (message.buf != NULL && call->response.buf == NULL)
            call->response = weir_slice_move(&message);
        else if (message.buf != NULL)
            fail(call, WEIR_FAULT_PROTOCOL, "the server sent a second message");
        weir_slice_release(&message);
    }
}

void weir_grpc_call_on_remote_end(weir_h2_stream *stream)
{
    weir_grpc_call *call = of_stream(stream);
    weir_error err;
    weir_grpc_result result = {WEIR_FAULT_NONE};
    weir_status status = weir_grpc_reply_end(&call->reply, &result.status, &err);
    bool succeeded = status == WEIR_OK && result.status.code == WEIR_GRPC_OK;
    if (succeeded) result.response = call->response;

    if (status != WEIR_OK)
        fail(call, weir_fault_of(status), err.message);
    else if (succeeded && call->unary && call->response.buf == NULL)
        fail(call, WEIR_FAULT_PROTOCOL, "the server sent OK with no message");
    else if (succeeded && call->unary && call->stream.output.bytes > 0)
        fail(call, WEIR_FAULT_PROTOCOL, WEIR_EARLY_SUCCESS);
    else
        complete(call, result);
}

void weir_grpc_call_on_stream_closed(weir_h2_stream *stream, uint32_t error_code)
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

/* Starting a call */

bool weir_grpc_call_start(weir_grpc_call *call, weir_grpc_connection *c)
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
    uint64_t left_ns = call->base.deadline_ns > now ? call->base.deadline_ns - now : 1;
    if (call->base.deadline_ns != WEIR_NEVER)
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
    weir_list_remove(&call->base.place);
    weir_list_append(&c->calls, &call->base.place);
    return true;
}

/* The owner's calls */

/* On failure `out` is as it was. */
static weir_status frame(weir_client_base *base, const weir_slice *parts, size_t part_count,
                         weir_byte_queue *out, weir_error *err)
{
    size_t size = weir_slices_len(parts, part_count);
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
        .base = {.task = {.run = run_task}},
        .channel = channel,
        .config = *config,
        .arena = weir_arena_on(pool),
        .unary = parts != NULL,
        .request = {.pool = pool},
        .stream = {.output = {.pool = pool}},
        .reply = weir_grpc_reply_on(pool, &base->net->codecs, base->max_response_bytes),
    };
    WEIR_DEFAULT(call->config.timeout_ns, call->unary ? WEIR_CALL_TIMEOUT_NS : WEIR_NEVER);
    call->base.deadline_ns = weir_net_after(base->net, call->config.timeout_ns);

    weir_status status = keep_head(call, err);
    if (status == WEIR_OK && call->unary)
        status = frame(base, parts, part_count, &call->request, err);
    if (status == WEIR_OK && call->request.failed) status = weir_fail_memory(err);
    if (status != WEIR_OK) {
        weir_grpc_call_cancel(call);
        return status;
    }
    weir_client_add_call(base, &call->base);
    weir_grpc_channel_start_waiting(channel);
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
