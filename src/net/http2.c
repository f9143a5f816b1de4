#include "net/http2.h"

#include "net/nghttp2_glue.h"

enum {
    FRAME_HEADER_BYTES = 9,
    MIN_FRAME_BYTES = 1 << 14, /* The protocol's bounds. */
    MAX_FRAME_BYTES = (1 << 24) - 1,
    MAX_UNSENT_BYTES = 1024 * 1024, /* Past this, frames wait, and a ping can overtake them. */
};

struct weir_h2 {
    weir_net *net;
    weir_socket *socket;
    nghttp2_session *session;
    weir_h2_config config;
    weir_task task;
    size_t stream_count;
    bool ended, closed;
    bool out_of_memory;
    uint32_t goaway_error; /* What we told the peer that it did wrong. */

    weir_alarm *alarm;
    uint64_t heard_ns;         /* When the peer last sent anything. */
    uint64_t ping_deadline_ns; /* WEIR_NEVER unless a sign of life is awaited. */
};

void weir_http2_options_complete(weir_http2_options *options)
{
    WEIR_DEFAULT(options->stream_window_bytes, 2 * WEIR_MIB);
    WEIR_DEFAULT(options->connection_window_bytes, 16 * WEIR_MIB);
    WEIR_DEFAULT(options->max_frame_bytes, WEIR_MIB);
    WEIR_DEFAULT(options->ping_interval_ns, 30 * WEIR_SECOND_NS);
    WEIR_DEFAULT(options->ping_timeout_ns, 10 * WEIR_SECOND_NS);
}

static void end(weir_h2 *h2, weir_net_fault fault, const char *reason)
{
    if (h2->ended) return;
    h2->ended = true;
    weir_error told;
    if (h2->goaway_error != NGHTTP2_NO_ERROR) {
        weir_fail(&told, WEIR_INVALID, "the peer does not speak valid HTTP/2 (%s)",
                  nghttp2_http2_strerror(h2->goaway_error));
        fault = WEIR_FAULT_PROTOCOL;
        reason = told.message;
    }
    h2->config.handler->on_end(h2->config.context, fault, reason);
}

static void end_with(weir_h2 *h2, ssize_t error)
{
    end(h2, error == NGHTTP2_ERR_NOMEM ? WEIR_FAULT_BROKEN : WEIR_FAULT_PROTOCOL,
        nghttp2_strerror((int)error));
}

/* Takes the result of a call that may have queued a frame. */
static void submitted(weir_h2 *h2, int result)
{
    h2->out_of_memory |= result == NGHTTP2_ERR_NOMEM;
    weir_net_defer(h2->net, &h2->task);
}

static weir_h2_stream *stream_of(const weir_h2 *h2, int32_t id)
{
    return h2->ended ? NULL : nghttp2_session_get_stream_user_data(h2->session, id);
}

static void attach(weir_h2 *h2, weir_h2_stream *stream, int32_t id)
{
    stream->h2 = h2;
    stream->id = id;
    h2->stream_count++;
}

static void forget(weir_h2_stream *stream)
{
    nghttp2_session_set_stream_user_data(stream->h2->session, stream->id, NULL);
    stream->h2->stream_count--;
    stream->h2 = NULL;
}

/* Receiving */

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    weir_h2 *h2 = context;
    if (h2->ended || frame->hd.type != NGHTTP2_HEADERS ||
        frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    int32_t id = frame->hd.stream_id;
    weir_h2_stream *stream = h2->config.handler->on_request(h2->config.context);
    if (stream == NULL) {
        submitted(h2, nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_REFUSED_STREAM));
        return 0;
    }
    attach(h2, stream, id);
    return nghttp2_session_set_stream_user_data(session, id, stream);
}

static int on_header(nghttp2_session *session WEIR_UNUSED, const nghttp2_frame *frame,
                     const uint8_t *name, size_t name_len, const uint8_t *value, size_t value_len,
                     uint8_t flags WEIR_UNUSED, void *context)
{
    weir_h2 *h2 = context;
    weir_h2_stream *stream = stream_of(h2, frame->hd.stream_id);
    if (stream != NULL)
        h2->config.handler->on_field(stream, (weir_str){(const char *)name, name_len},
                                     (weir_str){(const char *)value, value_len});
    return 0;
}

static int on_data_chunk(nghttp2_session *session, uint8_t flags WEIR_UNUSED, int32_t id,
                         const uint8_t *bytes, size_t count, void *context)
{
    weir_h2 *h2 = context;
    h2->out_of_memory |= nghttp2_session_consume_connection(session, count) != 0;
    weir_h2_stream *stream = stream_of(h2, id);
    if (stream != NULL) h2->config.handler->on_data(stream, (weir_str){(const char *)bytes, count});
    return 0;
}

static int on_frame(nghttp2_session *session WEIR_UNUSED, const nghttp2_frame *frame, void *context)
{
    weir_h2 *h2 = context;
    const weir_h2_handler *handler = h2->config.handler;
    if (frame->hd.stream_id == 0) {
        if (!h2->ended && handler->on_control != NULL)
            handler->on_control(h2->config.context, frame);
        return 0;
    }
    bool has_fields = frame->hd.type == NGHTTP2_HEADERS;
    bool ends = (has_fields || frame->hd.type == NGHTTP2_DATA) &&
                (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    weir_h2_stream *stream = has_fields || ends ? stream_of(h2, frame->hd.stream_id) : NULL;
    if (stream == NULL) return 0;

    stream->remote_ended = ends;
    if (has_fields) handler->on_fields_end(stream);
    if (ends && stream_of(h2, frame->hd.stream_id) != NULL) handler->on_remote_end(stream);
    return 0;
}

static int on_stream_close(nghttp2_session *session WEIR_UNUSED, int32_t id, uint32_t error_code,
                           void *context)
{
    weir_h2 *h2 = context;
    weir_h2_stream *stream = stream_of(h2, id);
    if (stream == NULL) return 0;
    forget(stream);
    h2->config.handler->on_stream_closed(stream, error_code);
    return 0;
}

void weir_h2_receive(weir_h2 *h2, weir_str bytes)
{
    if (h2->ended) return;
    h2->heard_ns = weir_net_now(h2->net);
    h2->ping_deadline_ns = WEIR_NEVER;
    ssize_t result = nghttp2_session_mem_recv(h2->session, (const uint8_t *)bytes.ptr, bytes.len);
    if (result < 0) end_with(h2, result);
    weir_net_defer(h2->net, &h2->task);
}

/* Sending */

/* Says how much the next DATA frame holds; write_data then queues it. */
static ssize_t measure_data(nghttp2_session *session, int32_t id, uint8_t *room WEIR_UNUSED,
                            size_t capacity, uint32_t *flags,
                            nghttp2_data_source *source WEIR_UNUSED, void *context)
{
    weir_h2 *h2 = context;
    weir_h2_stream *stream = stream_of(h2, id);
    if (stream == NULL) return NGHTTP2_ERR_DEFERRED; /* Its reset is queued. */
    if (stream->output.failed) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

    size_t size = WEIR_MIN(stream->output.bytes, capacity);
    bool last = stream->output_ends && size == stream->output.bytes;
    if (size == 0 && !last) return NGHTTP2_ERR_DEFERRED;
    *flags = NGHTTP2_DATA_FLAG_NO_COPY | (last ? NGHTTP2_DATA_FLAG_EOF : 0);
    if (last && stream->trailers.count > 0) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_nv *fields =
            weir_nghttp2_fields(h2->net->pool, stream->trailers, (weir_headers){0});
        bool queued = fields != NULL &&
                      nghttp2_submit_trailer(session, id, fields, stream->trailers.count) == 0;
        weir_free(fields);
        if (!queued) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)size;
}

static int write_data(nghttp2_session *session WEIR_UNUSED, nghttp2_frame *frame,
                      const uint8_t *header, size_t size, nghttp2_data_source *source WEIR_UNUSED,
                      void *context)
{
    weir_h2 *h2 = context;
    weir_h2_stream *stream = stream_of(h2, frame->hd.stream_id);
    weir_byte_queue *output = weir_socket_output(h2->socket);
    weir_byte_queue_copy(output, (weir_str){(const char *)header, FRAME_HEADER_BYTES});
    weir_byte_queue_share(output, &stream->output, size);
    weir_byte_queue_drop(&stream->output, size);
    return output->bytes < MAX_UNSENT_BYTES ? 0 : NGHTTP2_ERR_PAUSE;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    weir_h2 *h2 = context;
    if (frame->hd.type == NGHTTP2_GOAWAY) h2->goaway_error = frame->goaway.error_code;
    bool has_fields = frame->hd.type == NGHTTP2_HEADERS;
    bool ends = (has_fields || frame->hd.type == NGHTTP2_DATA) &&
                (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    weir_h2_stream *stream = has_fields || ends ? stream_of(h2, frame->hd.stream_id) : NULL;
    if (stream == NULL) return 0;

    stream->head_sent = true;
    stream->local_ended = ends;
    if (!ends || stream->remote_ended || !nghttp2_session_check_server_session(session)) return 0;
    /* RFC 9113, section 8.1, allows the reset, but some HTTP clients then drop the answer. */
    if (stream->resets_rest)
        submitted(h2, nghttp2_submit_rst_stream(session, 0, stream->id, NGHTTP2_NO_ERROR));
    else
        weir_h2_widen(stream, WEIR_GIB);
    return 0;
}

static void send_frames(weir_h2 *h2)
{
    while (!h2->ended && weir_socket_unsent_bytes(h2->socket) < MAX_UNSENT_BYTES) {
        const uint8_t *bytes;
        ssize_t size =
            h2->out_of_memory ? NGHTTP2_ERR_NOMEM : nghttp2_session_mem_send(h2->session, &bytes);
        if (size < 0) end_with(h2, size);
        if (size <= 0 || h2->ended) break;
        weir_socket_write(h2->socket, (weir_slice){.ptr = (const char *)bytes, .len = size});
    }
    if (!h2->ended && !nghttp2_session_want_read(h2->session) &&
        !nghttp2_session_want_write(h2->session))
        weir_socket_finish(h2->socket);
}

static void run_task(weir_task *task)
{
    weir_h2 *h2 = WEIR_CONTAINER_OF(task, weir_h2, task);
    if (!h2->closed) {
        send_frames(h2);
        return;
    }
    nghttp2_session_del(h2->session);
    weir_free(h2);
}

/* The socket and the clock */

static void on_socket_data(void *context, weir_str bytes)
{
    weir_h2_receive(context, bytes);
}

static void on_socket_flushed(void *context)
{
    weir_h2 *h2 = context;
    weir_net_defer(h2->net, &h2->task);
}

static void on_socket_end(void *context, weir_net_fault fault, const char *reason)
{
    end(context, fault, reason);
}

static void on_alarm(void *context)
{
    weir_h2 *h2 = context;
    const weir_http2_options *options = &h2->config.options;
    uint64_t now = weir_net_now(h2->net);
    if (now >= h2->ping_deadline_ns) {
        end(h2, WEIR_FAULT_BROKEN, "the peer has fallen silent, and did not answer in time");
        return;
    }
    uint64_t ping_ns = weir_time_after(h2->heard_ns, options->ping_interval_ns);
    if (now >= ping_ns) {
        bool wanted = h2->stream_count > 0 || options->ping_while_idle;
        if (wanted && h2->ping_deadline_ns == WEIR_NEVER) {
            submitted(h2, nghttp2_submit_ping(h2->session, 0, NULL));
            h2->ping_deadline_ns = weir_time_after(now, options->ping_timeout_ns);
        }
        ping_ns = weir_time_after(now, options->ping_interval_ns);
    }
    weir_alarm_ring_by(h2->alarm, WEIR_MIN(ping_ns, h2->ping_deadline_ns));
}

/* Setting up and closing */

static bool open_session(weir_h2 *h2, bool server)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    bool opened =
        nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0;
    if (opened) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_option_set_no_auto_window_update(option, 1);
        nghttp2_option_set_no_closed_streams(option, 1);
        nghttp2_mem memory = weir_nghttp2_memory(h2->net->pool);
        nghttp2_session *session;
        opened = (server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
                     &session, callbacks, h2, option, &memory) == 0;
        if (opened) h2->session = session;
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(option);
    return opened;
}

static int32_t window_size(size_t bytes)
{
    return (int32_t)WEIR_MIN(WEIR_MAX(bytes, NGHTTP2_INITIAL_WINDOW_SIZE), (size_t)INT32_MAX);
}

static bool send_settings(weir_h2 *h2, bool server)
{
    const weir_http2_options *options = &h2->config.options;
    size_t frame_bytes = WEIR_MAX(options->max_frame_bytes, MIN_FRAME_BYTES);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window_size(options->stream_window_bytes)},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, (uint32_t)WEIR_MIN(frame_bytes, MAX_FRAME_BYTES)},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, h2->config.max_header_bytes},
        {server ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH,
         server ? h2->config.max_streams : 0},
    };
    return nghttp2_submit_settings(h2->session, 0, settings, WEIR_COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(
               h2->session, 0, 0, window_size(options->connection_window_bytes)) == 0;
}

weir_h2 *weir_h2_create(weir_net *net, weir_socket *socket, const weir_h2_config *config)
{
    static const weir_socket_handler handler = {
        .on_data = on_socket_data, .on_flushed = on_socket_flushed, .on_end = on_socket_end};
    weir_h2 *h2 = weir_alloc(net->pool, sizeof *h2);
    if (h2 == NULL) return NULL;
    *h2 = (weir_h2){
        .net = net,
        .socket = socket,
        .config = *config,
        .task = {.run = run_task},
        .alarm = weir_alarm_create(net, on_alarm, h2),
        .heard_ns = weir_net_now(net),
        /* The peer's SETTINGS are the first sign of life. */
        .ping_deadline_ns = weir_net_after(net, config->options.ping_timeout_ns),
    };
    bool server = config->handler->on_request != NULL;
    if (h2->alarm == NULL || !open_session(h2, server) || !send_settings(h2, server)) {
        weir_h2_close(h2);
        return NULL;
    }
    weir_net_defer(net, &h2->task);
    weir_socket_start(socket, &handler, h2);
    weir_alarm_ring_by(h2->alarm, WEIR_MIN(h2->ping_deadline_ns,
                                           weir_net_after(net, config->options.ping_interval_ns)));
    return h2;
}

void weir_h2_close(weir_h2 *h2)
{
    WEIR_ASSERT(h2->stream_count == 0);
    h2->ended = h2->closed = true;
    weir_alarm_destroy(h2->alarm);
    weir_net_defer(h2->net, &h2->task);
}

/* The owner's calls */

static const nghttp2_data_provider from_queue = {.read_callback = measure_data};

bool weir_h2_takes_requests(const weir_h2 *h2)
{
    return !h2->ended && nghttp2_session_check_request_allowed(h2->session);
}

bool weir_h2_has_free_stream(const weir_h2 *h2)
{
    return h2->stream_count < nghttp2_session_get_remote_settings(
                                  h2->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

bool weir_h2_request(weir_h2 *h2, weir_h2_stream *stream, weir_headers first, weir_headers second)
{
    nghttp2_nv *fields = weir_nghttp2_fields(h2->net->pool, first, second);
    int32_t id = fields == NULL
                     ? NGHTTP2_ERR_NOMEM
                     : nghttp2_submit_request(h2->session, NULL, fields, first.count + second.count,
                                              &from_queue, stream);
    weir_free(fields);
    submitted(h2, id);
    if (id > 0) attach(h2, stream, id);
    return id > 0;
}

void weir_h2_respond(weir_h2_stream *stream, weir_headers first, weir_headers second)
{
    weir_h2 *h2 = stream->h2;
    bool is_all = stream->output_ends && stream->output.bytes == 0 && !stream->output.failed &&
                  stream->trailers.count == 0;
    nghttp2_nv *fields = weir_nghttp2_fields(h2->net->pool, first, second);
    submitted(h2, fields == NULL ? NGHTTP2_ERR_NOMEM
                                 : nghttp2_submit_response(h2->session, stream->id, fields,
                                                           first.count + second.count,
                                                           is_all ? NULL : &from_queue));
    weir_free(fields);
}

void weir_h2_send(weir_h2_stream *stream)
{
    weir_h2 *h2 = stream->h2;
    if (h2 != NULL) submitted(h2, nghttp2_session_resume_data(h2->session, stream->id));
}

void weir_h2_consume(weir_h2_stream *stream, size_t bytes)
{
    weir_h2 *h2 = stream->h2;
    if (h2 != NULL && !stream->remote_ended)
        submitted(h2, nghttp2_session_consume_stream(h2->session, stream->id, bytes));
}

void weir_h2_widen(weir_h2_stream *stream, size_t bytes)
{
    weir_h2 *h2 = stream->h2;
    if (h2 != NULL && !stream->remote_ended && bytes > h2->config.options.stream_window_bytes)
        submitted(h2, nghttp2_session_set_local_window_size(h2->session, 0, stream->id,
                                                            window_size(bytes)));
}

void weir_h2_detach(weir_h2_stream *stream, uint32_t error_code)
{
    weir_h2 *h2 = stream->h2;
    if (h2 == NULL) return;
    forget(stream);
    if (!h2->ended && !(stream->local_ended && stream->remote_ended))
        submitted(h2, nghttp2_submit_rst_stream(h2->session, 0, stream->id, error_code));
}

/* Keep-alive pings carry zeros. */
static const uint8_t warning_ping[8] = {'d', 'r', 'a', 'i', 'n', 'i', 'n', 'g'};

void weir_h2_warn_of_close(weir_h2 *h2)
{
    submitted(h2, nghttp2_submit_shutdown_notice(h2->session));
    /* nghttp2 would put the ping first, and its answer would then prove nothing. */
    send_frames(h2);
    if (!h2->ended) submitted(h2, nghttp2_submit_ping(h2->session, 0, warning_ping));
}

bool weir_h2_confirms_warning(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) &&
           memcmp(frame->ping.opaque_data, warning_ping, sizeof warning_ping) == 0;
}

void weir_h2_go_away(weir_h2 *h2)
{
    int32_t last = nghttp2_session_get_last_proc_stream_id(h2->session);
    submitted(h2, nghttp2_submit_goaway(h2->session, 0, last, NGHTTP2_NO_ERROR, NULL, 0));
}
