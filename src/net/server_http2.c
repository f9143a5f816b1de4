/* The server's side of HTTP/2: each stream is an exchange. */
#include "base/log.h"
#include "net/server_parts.h"

#include <stdio.h>

#define MAX_ROUND_TRIP_NS WEIR_SECOND_NS /* For the answer to the ping that precedes GOAWAY. */

typedef struct state {
    weir_h2 *h2;
    bool gone_away;
} state;

static weir_exchange *of_stream(weir_h2_stream *stream)
{
    return WEIR_CONTAINER_OF(stream, weir_exchange, stream);
}

static weir_h2_stream *on_request(void *context)
{
    weir_connection *c = context;
    /* Heads take memory. Past the budget a connection gets one stream, enough for a probe. */
    const weir_pool *pool = c->server->net->pool;
    if (pool->budget_bytes > 0 && pool->used_bytes > pool->budget_bytes && c->answers_owed > 0)
        return NULL;
    weir_exchange *x = weir_exchange_create(c);
    return x != NULL ? &x->stream : NULL;
}

static void on_field(weir_h2_stream *stream, weir_str name, weir_str value)
{
    weir_exchange *x = of_stream(stream);
    if (x->dispatched) return; /* A trailer. */
    if (name.ptr[0] != ':')
        weir_exchange_add_field(x, name, value);
    else if (weir_str_is(name, ":path"))
        weir_exchange_set_target(x, value);
    else if (weir_str_is(name, ":method"))
        weir_exchange_set_method(x, value);
    else if (weir_str_is(name, ":authority"))
        weir_exchange_add_field(x, WEIR_STR("host"), value);
}

static void on_fields_end(weir_h2_stream *stream)
{
    weir_exchange *x = of_stream(stream);
    if (x->dispatched) return;
    uint64_t size; /* nghttp2 holds the sender to it. */
    if (!weir_str_to_u64(weir_headers_get(x->fields.headers, "content-length"), &size))
        size = stream->remote_ended ? 0 : WEIR_UNKNOWN_SIZE;
    weir_exchange_dispatch(x, size);
}

static void on_data(weir_h2_stream *stream, weir_str bytes)
{
    weir_intake_feed(&of_stream(stream)->intake, bytes);
}

static void on_remote_end(weir_h2_stream *stream)
{
    weir_intake_end(&of_stream(stream)->intake);
}

static void on_stream_closed(weir_h2_stream *stream, uint32_t error_code WEIR_UNUSED)
{
    weir_exchange_detach(of_stream(stream));
}

static void go_away(state *s)
{
    if (!s->gone_away) weir_h2_go_away(s->h2);
    s->gone_away = true;
}

static void on_control(void *context, const nghttp2_frame *frame)
{
    weir_connection *c = context;
    if (c->draining && weir_h2_confirms_warning(frame)) go_away(c->state);
}

static void on_end(void *context, weir_net_fault fault WEIR_UNUSED, const char *reason WEIR_UNUSED)
{
    weir_connection_close(context);
}

static bool open_connection(weir_connection *c)
{
    static const weir_h2_handler handler = {on_request,    on_field,         on_fields_end, on_data,
                                            on_remote_end, on_stream_closed, on_control,    on_end};
    weir_http_server *server = c->server;
    state *s = c->state = WEIR_NEW(server->net->pool, state);
    if (s == NULL) return false;
    weir_h2_config config = {
        .options = server->config.http2,
        .max_streams = (uint32_t)WEIR_MIN(server->config.max_streams, INT32_MAX),
        .max_header_bytes = (uint32_t)WEIR_MIN(server->config.max_header_bytes, INT32_MAX),
        .handler = &handler,
        .context = c,
    };
    config.options.stream_window_bytes =
        weir_gate_lend_window(server->gate, config.options.stream_window_bytes);
    if (config.options.stream_window_bytes == 0) {
        weir_log(WEIR_LOG_WARN, NULL,
                 "closing a new HTTP/2 connection: the memory budget has no room for more");
        return false;
    }
    weir_socket_limit_reads(c->socket, 0);
    weir_connection_check_by(c, weir_net_after(server->net, server->config.idle_timeout_ns));
    s->h2 = weir_h2_create(server->net, c->socket, &config);
    return s->h2 != NULL;
}

static void receive(weir_connection *c, weir_str bytes)
{
    weir_h2_receive(((state *)c->state)->h2, bytes);
}

static uint64_t check_time(weir_connection *c, uint64_t now_ns)
{
    state *s = c->state;
    const weir_http_server_config *config = &c->server->config;
    if (!c->draining) {
        uint64_t idle_ns = weir_time_after(c->quiet_since_ns, config->idle_timeout_ns);
        if (c->answers_owed > 0) return WEIR_NEVER;
        if (now_ns < idle_ns) return idle_ns;
        weir_connection_drain(c);
    }
    if (!s->gone_away && now_ns < c->drain_ns + MAX_ROUND_TRIP_NS)
        return c->drain_ns + MAX_ROUND_TRIP_NS;
    go_away(s);
    if (c->answers_owed > 0) return WEIR_NEVER;

    /* What is left is a head that never ends, or an answer that the client does not take. */
    uint64_t last_ns = weir_time_after(WEIR_MAX(c->quiet_since_ns, c->drain_ns + MAX_ROUND_TRIP_NS),
                                       config->header_timeout_ns);
    if (now_ns >= last_ns) weir_connection_close(c);
    return last_ns;
}

static void drain(weir_connection *c)
{
    weir_h2_warn_of_close(((state *)c->state)->h2);
    weir_connection_check_by(c, c->drain_ns + MAX_ROUND_TRIP_NS);
}

static void close_connection(weir_connection *c)
{
    state *s = c->state;
    weir_gate_return_window(c->server->gate);
    if (s->h2 != NULL) weir_h2_close(s->h2);
}

static void on_admitted(weir_exchange *x, size_t bytes)
{
    /* A stream's window stays as it is, since its next message may have to wait. */
    if (x->intake.mode != WEIR_INTAKE_STREAM)
        weir_h2_widen(&x->stream, bytes + WEIR_GRPC_PREFIX_BYTES);
}

static void on_consumed(weir_exchange *x, size_t bytes)
{
    weir_h2_consume(&x->stream, bytes);
}

static void send_head(weir_exchange *x, const weir_http_response *response, bool whole)
{
    char status[12], length[24];
    snprintf(status, sizeof status, "%d", response->status);
    snprintf(length, sizeof length, "%zu", response->body.len);
    const weir_header first[] = {weir_header_of(":status", status),
                                 weir_header_of("content-length", length)};
    bool has_body = whole && weir_http_status_has_body(response->status);
    if (has_body && !weir_str_is(x->request.method, "HEAD"))
        weir_byte_queue_add(&x->stream.output, response->body);
    x->stream.output_ends = whole;
    weir_h2_respond(&x->stream, (weir_headers){first, has_body ? 2 : 1}, response->headers);
}

static void send_piece(weir_exchange *x, weir_slice piece)
{
    weir_byte_queue_add(&x->stream.output, piece);
    weir_h2_send(&x->stream);
}

static void send_end(weir_exchange *x)
{
    x->stream.output_ends = true;
    weir_h2_send(&x->stream);
}

static size_t unsent_bytes(const weir_exchange *x)
{
    return x->stream.output.bytes;
}

const weir_protocol weir_server_http2 = {
    .open = open_connection,
    .receive = receive,
    .check_time = check_time,
    .drain = drain,
    .close = close_connection,
    .on_admitted = on_admitted,
    .on_consumed = on_consumed,
    .send_head = send_head,
    .send_piece = send_piece,
    .send_end = send_end,
    .unsent_bytes = unsent_bytes,
    .abort = weir_exchange_detach,
};
