/* The connections of a gRPC channel: made on demand, retired, and closed once they have no call. */
#include "net/grpc_client_parts.h"

typedef weir_grpc_connection connection;

static void retire(connection *c)
{
    weir_grpc_channel *channel = c->channel;
    if (c->retired) return;
    c->retired = true;
    channel->current = NULL;
    WEIR_LIST_EACH (link, &c->calls) {
        weir_grpc_call *call = weir_grpc_call_at(link);
        if (!call->unary) weir_net_defer(channel->base.net, &call->base.task);
    }
    weir_client_review(&channel->base);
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
        weir_client_review(&channel->base);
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
    while (!weir_list_is_empty(&c->calls))
        weir_grpc_call_break(weir_grpc_call_at(c->calls.next), fault, reason);
    close_connection(c);
}

static void on_dial_failed(void *context, weir_net_fault fault, const char *reason)
{
    weir_grpc_channel *channel = context;
    weir_link waiting;
    weir_list_take(&waiting, &channel->base.waiting);
    for (weir_link *link; (link = weir_list_pop(&waiting)) != NULL;)
        weir_grpc_call_fail(weir_grpc_call_at(link), fault, reason);
}

static void on_connected(void *context, weir_socket *socket)
{
    static const weir_h2_handler handler = {
        .on_field = weir_grpc_call_on_field,
        .on_fields_end = weir_grpc_call_on_fields_end,
        .on_data = weir_grpc_call_on_data,
        .on_remote_end = weir_grpc_call_on_remote_end,
        .on_stream_closed = weir_grpc_call_on_stream_closed,
        .on_control = on_control,
        .on_end = on_connection_end,
    };
    weir_grpc_channel *channel = context;
    weir_net *net = channel->base.net;
    connection *c = WEIR_NEW(net->pool, connection);
    weir_h2_config config = {channel->options, 0, WEIR_MAX_RESPONSE_HEAD_BYTES, &handler, c};
    weir_h2 *h2 = c != NULL ? weir_h2_create(net, socket, &config) : NULL;
    weir_client_review(&channel->base);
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
    weir_list_append(&channel->base.connections, &c->link);
    channel->current = c;
}

void weir_grpc_channel_start_waiting(weir_grpc_channel *channel)
{
    while (!weir_list_is_empty(&channel->base.waiting)) {
        connection *c = channel->current;
        if (c != NULL && !weir_h2_takes_requests(c->h2)) retire(c);
        if (channel->current == NULL) {
            weir_dialer_dial(channel->base.dialer);
            return;
        }
        if (!weir_h2_has_free_stream(c->h2) ||
            !weir_grpc_call_start(weir_grpc_call_at(channel->base.waiting.next), c))
            return;
    }
}

static void review(void *context)
{
    weir_grpc_channel *channel = context;
    weir_grpc_channel_start_waiting(channel);
    WEIR_LIST_EACH (link, &channel->base.connections) {
        connection *c = WEIR_CONTAINER_OF(link, connection, link);
        if (weir_net_now(channel->base.net) >= c->retirement_ns) retire(c);
        if (!c->retired) {
            weir_alarm_ring_by(channel->base.alarm, c->retirement_ns);
        } else if (!c->gone_away && weir_list_is_empty(&c->calls)) {
            c->gone_away = true;
            weir_h2_go_away(c->h2);
        }
    }
}

weir_status weir_grpc_channel_create(uv_loop_t *loop, weir_pool *pool,
                                     const weir_client_config *config, weir_grpc_channel **out,
                                     weir_error *err)
{
    static const weir_client_handler handler = {{"h2", on_connected, on_dial_failed}, review};
    void *made;
    weir_status status = weir_client_create(loop, pool, config, &handler, sizeof **out, &made, err);
    weir_grpc_channel *channel = *out = made;
    WEIR_TRY(status);
    channel->options = config->http2;
    weir_http2_options_complete(&channel->options);
    return WEIR_OK;
}

void weir_grpc_channel_close(weir_grpc_channel *channel)
{
    if (channel == NULL) return;
    WEIR_LIST_EACH (link, &channel->base.calls)
        weir_grpc_call_cancel(WEIR_CONTAINER_OF(link, weir_grpc_call, base.link));
    WEIR_LIST_EACH (link, &channel->base.connections)
        close_connection(WEIR_CONTAINER_OF(link, connection, link));
    weir_client_close(&channel->base);
}
