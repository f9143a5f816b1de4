#include "unit/net/loopback.h"

#include "base/bytes.h"
#include "net/server_parts.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE_NS (60 * WEIR_SECOND_NS)

loopback lo;
static uv_timer_t ticker; /* The loop does not watch raw peers, so it must not wait for long. */
static uint64_t deadline_ns;

static void tick(uv_timer_t *timer WEIR_UNUSED)
{
}

int loopback_open(void **state WEIR_UNUSED)
{
    lo = (loopback){0};
    uv_loop_init(&lo.loop);
    uv_timer_init(&lo.loop, &ticker);
    uv_timer_start(&ticker, tick, 1, 1);
    deadline_ns = uv_hrtime() + PATIENCE_NS;
    return weir_address_parse(WEIR_STR("127.0.0.1:0"), &lo.address, NULL);
}

int loopback_close(void **state WEIR_UNUSED)
{
    weir_grpc_channel_close(lo.channel);
    weir_http_client_close(lo.client);
    loopback_stop_server();
    uv_close((uv_handle_t *)&ticker, NULL);
    uv_run(&lo.loop, UV_RUN_DEFAULT);
    weir_pool_finish(&lo.pool);
    weir_pool_finish(&lo.client_pool);
    return uv_loop_close(&lo.loop);
}

void loopback_turn(void)
{
    if (uv_hrtime() > deadline_ns) fail_msg("what the test waits for has not happened");
    uv_run(&lo.loop, UV_RUN_ONCE);
}

/* The server */

static void answer(weir_http_request *request, weir_slice message)
{
    if (request->is_grpc) {
        weir_grpc_respond(request, message);
        weir_grpc_finish(request, &(weir_grpc_status){WEIR_GRPC_OK});
    } else {
        weir_http_respond(request, &(weir_http_response){200, "text/plain", .body = message});
    }
}

void loopback_answer_held(size_t index)
{
    held_request *held = &lo.held[index];
    if (held->request != NULL) answer(held->request, held->message);
    held->request = NULL;
    weir_slice_release(&held->message);
}

static void on_message(void *context, weir_http_request *request, weir_slice *message)
{
    lo.messages++;
    if (context != NULL) {
        *(held_request *)context =
            (held_request){request, weir_slice_move(message), lo.messages - 1};
    } else if (request->is_grpc && weir_str_is(request->path, "/stream")) {
        weir_grpc_respond(request, *message);
        if (lo.pause_streams) weir_grpc_pause(request);
    } else if (request->is_grpc && weir_str_is(request->path, "/fail")) {
        weir_grpc_finish(request, &(weir_grpc_status){WEIR_GRPC_UNAVAILABLE,
                                                      WEIR_STR(" 100% caf\xc3\xa9\r\n"), true,
                                                      1500 * WEIR_MILLISECOND_NS});
    } else if (weir_str_is(request->path, "/pieces")) {
        weir_http_begin_response(request, &(weir_http_response){200, .body = *message});
        weir_http_write(request, (weir_slice){.ptr = "!", .len = 1});
        weir_http_end_response(request);
    } else {
        answer(request, *message);
    }
}

static void on_refused(void *context WEIR_UNUSED, weir_http_request *request,
                       const weir_refusal *refusal)
{
    lo.refusals++;
    weir_http_refuse(request, refusal);
}

static void on_gone(void *context)
{
    lo.gone++;
    if (context != NULL) ((held_request *)context)->request = NULL;
}

static void on_end(void *context WEIR_UNUSED, weir_http_request *request)
{
    weir_grpc_finish(request, &(weir_grpc_status){WEIR_GRPC_OK});
}

static void on_drain(void *context WEIR_UNUSED, weir_http_request *request WEIR_UNUSED)
{
    lo.drain_notices++;
}

static void on_request(void *context WEIR_UNUSED, weir_http_request *request)
{
    static const weir_request_handler handler = {on_message, on_refused, on_gone, on_end, on_drain};
    lo.requests++;
    lo.last_timeout_ns = request->timeout_ns;
    weir_str tenant = weir_headers_get(request->headers, "x-tenant");
    snprintf(lo.last_tenant, sizeof lo.last_tenant, "%.*s", WEIR_STR_ARGS(tenant));
    weir_header echo = {WEIR_STR("x-echo"), weir_headers_get(request->headers, "x-echo")};
    if (echo.value.ptr != NULL) weir_http_add_header(request, echo);
    bool holds = weir_str_is(request->path, "/hold") && lo.held_count < MAX_HELD;
    held_request *held = holds ? &lo.held[lo.held_count++] : NULL;

    if (weir_str_is(request->path, "/deny"))
        weir_http_refuse(request,
                         &(weir_refusal){WEIR_INVALID, 401, WEIR_GRPC_UNAUTHENTICATED, "denied"});
    else if (!request->is_grpc)
        weir_http_accept(request, &handler, held);
    else if (weir_str_is(request->path, "/stream"))
        weir_grpc_accept_stream(lo.stream = request, &handler, NULL);
    else
        weir_grpc_accept_unary(request, &handler, held);
}

static bool has_room(void *context WEIR_UNUSED, const weir_http_request *request WEIR_UNUSED,
                     size_t bytes WEIR_UNUSED)
{
    lo.room_questions++;
    return !lo.is_full;
}

static void on_drained(void *context WEIR_UNUSED)
{
    lo.drained = true;
}

int loopback_listen(void)
{
    int fd;
    char text[WEIR_ADDRESS_TEXT_SIZE];
    assert_ok(weir_address_listen(&lo.address, &fd, &lo.err), lo.err);
    snprintf(lo.url, sizeof lo.url, "%s", weir_address_format(&lo.address, text));
    return fd;
}

weir_status loopback_try_serve(weir_http_server_config config)
{
    config.on_request = on_request;
    config.has_room = has_room;
    config.on_drained = on_drained;
    return weir_http_server_create(&lo.loop, &lo.pool, loopback_listen(), &config, &lo.server,
                                   &lo.err);
}

void loopback_serve(weir_http_server_config config)
{
    assert_ok(loopback_try_serve(config), lo.err);
}

void loopback_stop_server(void)
{
    weir_http_server_close(lo.server);
    lo.server = NULL;
    for (size_t i = 0; i < lo.held_count; i++) {
        lo.held[i].request = NULL;
        loopback_answer_held(i);
    }
}

size_t loopback_connection_count(void)
{
    size_t count = 0;
    WEIR_LIST_EACH (link, &lo.server->connections)
        count++;
    return count;
}

/* The clients */

weir_status loopback_try_connect(weir_client_config config)
{
    weir_grpc_channel_close(lo.channel);
    weir_http_client_close(lo.client);
    lo.client = NULL;
    if (config.endpoint.url == NULL) config.endpoint.url = lo.url;
    if (config.endpoint.proxy.no_proxy == NULL) config.endpoint.proxy.no_proxy = "*";
    WEIR_TRY(weir_grpc_channel_create(&lo.loop, &lo.client_pool, &config, &lo.channel, &lo.err));
    return weir_http_client_create(&lo.loop, &lo.client_pool, &config, &lo.client, &lo.err);
}

void loopback_connect(weir_client_config config)
{
    assert_ok(loopback_try_connect(config), lo.err);
}

static char sample_byte(size_t at)
{
    return (char)('a' + (at + at / 251 + at / 65521) % 26);
}

weir_slice loopback_sample(size_t size)
{
    weir_buf *buf = weir_buf_create(&lo.client_pool, size);
    if (buf == NULL) return (weir_slice){0};
    /* Its start is made once: a test that makes hundreds keeps the loop waiting meanwhile. */
    static char start[256 * 1024];
    static size_t made;
    size_t copied = WEIR_MIN(size, sizeof start);
    for (; made < copied; made++)
        start[made] = sample_byte(made);
    memcpy(buf->data, start, copied);
    for (size_t i = copied; i < size; i++)
        buf->data[i] = sample_byte(i);
    return (weir_slice){buf, buf->data, size};
}

static void note_response(outcome *out, weir_slice response)
{
    out->size += response.len;
    out->is_sample = true;
    for (size_t i = 0; i < response.len; i++)
        out->is_sample &= response.ptr[i] == sample_byte(i);
}

static void on_grpc_done(void *context, const weir_grpc_result *result)
{
    outcome *out = context;
    out->done++;
    out->fault = result->fault;
    out->code = result->status.code;
    out->retry_delay_ns = result->status.retry_delay_ns;
    snprintf(out->text, sizeof out->text, "%.*s", WEIR_STR_ARGS(result->status.message));
    if (result->response.buf != NULL) note_response(out, result->response);
}

static void on_grpc_message(void *context, weir_slice *message)
{
    ((outcome *)context)->messages++;
    note_response(context, *message);
}

static void on_grpc_drain(void *context)
{
    ((outcome *)context)->told_to_drain = true;
}

static void on_http_done(void *context, const weir_http_result *result)
{
    outcome *out = context;
    out->done++;
    out->fault = result->fault;
    out->code = result->status;
    weir_str text = result->fault != WEIR_FAULT_NONE ? weir_str_of(result->reason)
                                                     : weir_slice_str(result->body);
    snprintf(out->text, sizeof out->text, "%.*s", WEIR_STR_ARGS(weir_str_head(text, 512)));
    note_response(out, result->body);
}

weir_grpc_call_config grpc_config(const char *path, outcome *out)
{
    *out = (outcome){0};
    return (weir_grpc_call_config){.path = path,
                                   .on_done = on_grpc_done,
                                   .on_message = on_grpc_message,
                                   .on_drain = on_grpc_drain,
                                   .context = out};
}

weir_http_call_config http_config(const char *path, outcome *out)
{
    *out = (outcome){0};
    return (weir_http_call_config){
        .target = weir_str_of(path), .on_done = on_http_done, .context = out};
}

/* In two parts, as a caller that splices would send it. */
static void split_sample(size_t size, weir_slice parts[2])
{
    parts[0] = parts[1] = loopback_sample(size);
    parts[0].len /= 3;
    weir_str rest = weir_str_skip(weir_slice_str(parts[1]), parts[0].len);
    parts[1] = (weir_slice){parts[0].buf, rest.ptr, rest.len};
}

weir_grpc_call *start_grpc(const char *path, size_t size, outcome *out)
{
    weir_slice parts[2];
    split_sample(size, parts);
    weir_grpc_call_config config = grpc_config(path, out);
    weir_grpc_call *call;
    if (weir_grpc_call_unary(lo.channel, &config, parts, 2, &call, &lo.err) != WEIR_OK)
        *out = (outcome){.done = 1, .fault = WEIR_FAULT_CONNECT, .code = WEIR_GRPC_UNAVAILABLE};
    weir_slice_release(parts);
    return call;
}

weir_http_call *start_http(const char *path, size_t size, outcome *out)
{
    weir_slice parts[2];
    split_sample(size, parts);
    weir_http_call_config config = http_config(path, out);
    config.body = parts;
    config.body_count = 2;
    weir_http_call *call;
    if (weir_http_client_call(lo.client, &config, &call, &lo.err) != WEIR_OK)
        *out = (outcome){.done = 1, .fault = WEIR_FAULT_CONNECT};
    weir_slice_release(parts);
    return call;
}

outcome call_grpc(const char *path, size_t size)
{
    outcome out;
    start_grpc(path, size, &out);
    RUN_UNTIL(out.done);
    return out;
}

outcome call_http(const char *path, size_t size)
{
    outcome out;
    start_http(path, size, &out);
    RUN_UNTIL(out.done);
    return out;
}

void send_sample(weir_grpc_call *call, size_t size)
{
    weir_slice parts[2];
    split_sample(size, parts);
    assert_ok(weir_grpc_call_send(call, parts, 2, &lo.err), lo.err);
    weir_slice_release(parts);
}

/* Raw peers */

static void send_at_once(raw_peer *peer)
{
    assert_int_equal(setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), 0);
}

void raw_connect(raw_peer *peer)
{
    *peer = (raw_peer){.fd = socket(lo.address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    assert_int_equal(connect(peer->fd, &lo.address.any, weir_address_size(&lo.address)), 0);
    send_at_once(peer);
}

void raw_accept(raw_peer *peer, int listener)
{
    *peer = (raw_peer){0};
    RUN_UNTIL((peer->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0);
    send_at_once(peer);
}

void raw_send(raw_peer *peer, weir_str bytes)
{
    while (bytes.len > 0) {
        ssize_t sent = send(peer->fd, bytes.ptr, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN) return;
        bytes = weir_str_skip(bytes, WEIR_MAX(sent, 0));
        if (bytes.len > 0) loopback_turn();
    }
}

void raw_poll(raw_peer *peer)
{
    size_t room = sizeof peer->received - 1 - peer->len;
    assert_true(room > 0);
    ssize_t size = recv(peer->fd, peer->received + peer->len, room, MSG_DONTWAIT);
    peer->closed |= size == 0 || (size < 0 && errno != EAGAIN);
    peer->len += WEIR_MAX(size, 0);
    peer->received[peer->len] = '\0';
}

static void wait_for_more(raw_peer *peer)
{
    if (peer->closed) fail_msg("the connection closed after \"%s\"", peer->received);
    loopback_turn();
    raw_poll(peer);
}

static void drop_received(raw_peer *peer, size_t count)
{
    peer->len -= count;
    memmove(peer->received, peer->received + count, peer->len + 1);
}

void raw_expect(raw_peer *peer, weir_str bytes)
{
    const char *found;
    while ((found = memmem(peer->received, peer->len, bytes.ptr, bytes.len)) == NULL)
        wait_for_more(peer);
    drop_received(peer, found - peer->received + bytes.len);
}

void raw_expect_close(raw_peer *peer)
{
    while (!peer->closed)
        wait_for_more(peer);
    raw_close(peer);
}

void raw_close(raw_peer *peer)
{
    close(peer->fd);
}

void raw_send_frame(raw_peer *peer, int type, int flags, uint32_t stream, weir_str payload)
{
    char header[9] = {[4] = (char)flags};
    weir_store_be32(header, (uint32_t)payload.len << 8 | type);
    weir_store_be32(header + 5, stream);
    send(peer->fd, header, sizeof header, MSG_NOSIGNAL | (payload.len > 0 ? MSG_MORE : 0));
    raw_send(peer, payload);
}

void raw_send_fields(raw_peer *peer, int flags, uint32_t stream, const char *lines)
{
    enum { END_HEADERS = 4 };
    char block[1024];
    size_t len = 0;
    for (weir_str rest = weir_str_of(lines); rest.len > 0;) {
        weir_str value = weir_str_cut(&rest, '\n'), name = weir_str_cut(&value, ' ');
        name.len--;
        len += snprintf(block + len, sizeof block - len, "%c%c%.*s%c%.*s", 0, (int)name.len,
                        WEIR_STR_ARGS(name), (int)value.len, WEIR_STR_ARGS(value));
    }
    raw_send_frame(peer, H2_HEADERS, flags | END_HEADERS, stream, (weir_str){block, len});
}

void raw_start_grpc(raw_peer *peer, const char *path, const char *more_lines)
{
    char lines[512];
    snprintf(lines, sizeof lines,
             ":method: POST\n:scheme: http\n:authority: test\n:path: %s\n"
             "content-type: application/grpc+proto\n%s",
             path, more_lines);
    raw_connect(peer);
    SEND(peer, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    raw_send_frame(peer, H2_SETTINGS, 0, 0, WEIR_STR(""));
    raw_send_fields(peer, 0, 1, lines);
}

weir_str raw_expect_frame(raw_peer *peer, int type, int flags, uint32_t *stream)
{
    static char frame[sizeof peer->received];
    for (;;) {
        size_t size;
        while (peer->len < 9 || peer->len < (size = 9 + (weir_load_be32(peer->received) >> 8)))
            wait_for_more(peer);
        memcpy(frame, peer->received, size);
        drop_received(peer, size);
        if (stream != NULL) *stream = weir_load_be32(frame + 5);
        if (frame[3] == type && (frame[4] & flags) == flags) return (weir_str){frame + 9, size - 9};
    }
}
