/* The server's side of HTTP/1.1 (RFC 9112). One exchange runs at a time: the parser stops at the
 * end of a request until it is answered, which keeps pipelined answers in order. */
#include "net/http1.h"
#include "net/server_parts.h"

#include <llhttp.h>

/* A client that closes its sending side may have left, or may be waiting for its answer. */
#define HALF_CLOSED_GRACE_NS WEIR_SECOND_NS
/* How long a draining connection must have been quiet before it is closed: a request that is
 * already on its way is better served than cut off. */
#define DRAIN_GRACE_NS (100 * WEIR_MILLISECOND_NS)

enum {
    HEAD_READ_BYTES = 16384, /* These bound what a request that must wait has already cost. */
    CHUNKED_READ_BYTES = 65536,
    MAX_DISCARDED_BYTES = 1 << 20, /* To keep a connection whose request was answered early. */
    MAX_UNSENT_BYTES = 1 << 18,    /* Past this, the next request waits for the client to read. */
};

typedef struct state {
    weir_connection *connection;
    llhttp_t parser;
    weir_http1_field field;

    weir_exchange *exchange; /* From its first byte until it is both read and answered. */
    uint64_t begun_ns;
    size_t head_bytes;
    size_t unread_bytes; /* Of its body, or WEIR_UNKNOWN_SIZE. */
    bool is_read, is_answered;
    bool awaits_continue;
    bool keep_alive;
    bool is_http10;

    bool stopped; /* No more is parsed. */
    uint64_t eof_ns;
} state;

static state *state_of(const weir_exchange *x)
{
    return x->connection->state;
}

static bool is_blocked(const state *s)
{
    if (s->exchange == NULL)
        return weir_socket_unsent_bytes(s->connection->socket) > MAX_UNSENT_BYTES;
    return s->is_read || weir_intake_is_stalled(&s->exchange->intake);
}

static void finish(state *s)
{
    s->stopped = true;
    weir_socket_finish(s->connection->socket);
}

/* Moves on once the exchange is over. It calls no owner, who has answered by then. */
static void settle(state *s)
{
    weir_connection *c = s->connection;
    weir_socket_resume(c->socket);
    if (!s->is_answered || (!s->is_read && s->keep_alive && !s->stopped)) return;
    weir_exchange_detach(s->exchange);
    s->exchange = NULL;
    if (!s->keep_alive || s->stopped) finish(s);
}

/* Parsing. A callback that returns -1 makes llhttp_execute fail. */

static int on_message_begin(llhttp_t *parser)
{
    state *s = parser->data;
    weir_connection *c = s->connection;
    s->begun_ns = weir_net_now(c->server->net);
    s->head_bytes = 0;
    s->is_read = s->is_answered = s->awaits_continue = s->keep_alive = false;
    s->exchange = weir_exchange_create(c);
    return s->exchange != NULL ? 0 : -1;
}

static int on_head_text(llhttp_t *parser, const char *text, size_t length)
{
    state *s = parser->data;
    weir_exchange *x = s->exchange;
    s->head_bytes += length;
    if (s->head_bytes > x->fields.max_bytes) {
        x->head_status = WEIR_TOO_LARGE;
        return -1;
    }
    weir_write(&s->field.text, text, length);
    if (s->field.text.failed) x->head_status = WEIR_NO_MEMORY;
    return s->field.text.failed ? -1 : 0;
}

static int on_url_complete(llhttp_t *parser)
{
    state *s = parser->data;
    weir_str target = weir_writer_str(&s->field.text);
    /* In the absolute form, the path starts at the third slash. */
    if (target.len > 0 && target.ptr[0] != '/' && target.ptr[0] != '*') {
        for (int slashes = 0; slashes < 3; slashes++)
            weir_str_cut(&target, '/');
        target = target.len > 0 ? (weir_str){target.ptr - 1, target.len + 1} : WEIR_STR("/");
    }
    weir_exchange_set_target(s->exchange, target);
    s->field.text.len = 0;
    return 0;
}

static int on_name_complete(llhttp_t *parser)
{
    state *s = parser->data;
    s->field.name_len = s->field.text.len;
    return 0;
}

static int on_value_complete(llhttp_t *parser)
{
    state *s = parser->data;
    weir_header field = weir_http1_field_take(&s->field);
    if (!s->exchange->dispatched) weir_exchange_add_field(s->exchange, field.name, field.value);
    return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
    state *s = parser->data;
    weir_connection *c = s->connection;
    weir_exchange *x = s->exchange;
    parser->upgrade = 0; /* An offer to switch protocols is declined by ignoring it. */
    s->is_http10 = parser->http_major == 0 || (parser->http_major == 1 && parser->http_minor == 0);
    s->keep_alive = llhttp_should_keep_alive(parser);
    s->unread_bytes = parser->flags & F_TRANSFER_ENCODING
                          ? WEIR_UNKNOWN_SIZE
                          : WEIR_MIN(parser->content_length, WEIR_UNKNOWN_SIZE - 1);
    s->awaits_continue = !s->is_http10 && s->unread_bytes > 0 &&
                         weir_str_equal_nocase(weir_headers_get(x->fields.headers, "expect"),
                                               WEIR_STR("100-continue"));
    x->request.method = weir_str_of(llhttp_method_name(parser->method));
    weir_exchange_dispatch(x, s->unread_bytes);
    return c->closed || s->stopped ? -1 : 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    state *s = parser->data;
    if (s->unread_bytes != WEIR_UNKNOWN_SIZE) s->unread_bytes -= length;
    weir_intake_feed(&s->exchange->intake, (weir_str){bytes, length});
    return s->connection->closed || s->stopped ? -1 : 0;
}

static int on_message_complete(llhttp_t *parser)
{
    state *s = parser->data;
    weir_writer_release(&s->field.text);
    s->is_read = true;
    if (s->is_answered)
        settle(s);
    else
        weir_intake_end(&s->exchange->intake);
    return HPE_PAUSED;
}

/* Nothing more can be read. A request that is under way gets `message` with a 400. */
static void stop_reading(state *s, const char *message)
{
    weir_exchange *x = s->exchange;
    s->stopped = true;
    if (x == NULL || s->is_answered) {
        if (x != NULL) settle(s);
        finish(s);
    } else if (x->dispatched) {
        weir_intake_fail(&x->intake, message);
    } else {
        weir_exchange_reject(x, message);
    }
}

static void receive(weir_connection *c, weir_str bytes)
{
    state *s = c->state;
    while (bytes.len > 0 && !s->stopped && !is_blocked(s)) {
        llhttp_errno_t result = llhttp_execute(&s->parser, bytes.ptr, bytes.len);
        if (c->closed) return;
        size_t parsed = bytes.len;
        if (result == HPE_PAUSED) {
            parsed = llhttp_get_error_pos(&s->parser) - bytes.ptr;
            llhttp_resume(&s->parser);
        } else if (result != HPE_OK && !s->stopped) {
            weir_error err;
            weir_fail(&err, WEIR_INVALID, "malformed HTTP request: %s",
                      llhttp_get_error_reason(&s->parser));
            stop_reading(s, err.message);
        }
        if (c->closed) return;
        bytes = weir_str_skip(bytes, parsed);
    }
    if (s->stopped) return;

    bool in_body = s->exchange != NULL && s->exchange->dispatched && !s->is_read;
    size_t body_bytes = s->unread_bytes != WEIR_UNKNOWN_SIZE ? s->unread_bytes : CHUNKED_READ_BYTES;
    weir_socket_limit_reads(c->socket, in_body ? body_bytes : HEAD_READ_BYTES);
    /* While only an answer is awaited the socket is still read, to learn if the client leaves. */
    if (bytes.len > 0 || (in_body && is_blocked(s))) weir_socket_pause(c->socket, bytes);
    if (s->exchange != NULL && !s->exchange->owned)
        weir_connection_check_by(c,
                                 weir_time_after(s->begun_ns, c->server->config.header_timeout_ns));
}

/* The socket and the clock */

static void on_data(void *context, weir_str bytes)
{
    receive(context, bytes);
}

static void on_eof(void *context)
{
    weir_connection *c = context;
    state *s = c->state;
    s->eof_ns = weir_net_now(c->server->net);
    weir_connection_check_by(c, s->eof_ns + HALF_CLOSED_GRACE_NS);
    if (s->exchange != NULL && s->is_read)
        s->stopped = true;
    else if (!s->stopped)
        stop_reading(s, "truncated HTTP request: the connection ends in the middle of it");
}

static void on_flushed(void *context)
{
    weir_connection *c = context;
    if (!is_blocked(c->state)) weir_socket_resume(c->socket);
}

static void on_end(void *context, weir_net_fault fault WEIR_UNUSED, const char *reason WEIR_UNUSED)
{
    weir_connection_close(context);
}

static uint64_t check_time(weir_connection *c, uint64_t now_ns)
{
    state *s = c->state;
    const weir_http_server_config *config = &c->server->config;
    if (s->exchange == NULL && s->stopped) return WEIR_NEVER; /* The socket is finishing. */

    uint64_t deadline_ns;
    if (c->answers_owed > 0)
        deadline_ns = weir_time_after(s->eof_ns, HALF_CLOSED_GRACE_NS);
    else if (s->exchange != NULL)
        deadline_ns =
            weir_time_after(WEIR_MAX(s->begun_ns, c->quiet_since_ns), config->header_timeout_ns);
    else
        deadline_ns = weir_time_after(c->quiet_since_ns,
                                      c->draining ? DRAIN_GRACE_NS : config->idle_timeout_ns);
    if (now_ns < deadline_ns) return deadline_ns;
    if (s->exchange == NULL && !is_blocked(s) && weir_socket_has_input(c->socket)) return now_ns;

    if (s->exchange == NULL && weir_socket_unsent_bytes(c->socket) > 0)
        finish(s);
    else
        weir_connection_close(c);
    return WEIR_NEVER;
}

static bool open_connection(weir_connection *c)
{
    static const weir_socket_handler handler = {on_data, on_eof, on_flushed, on_end};
    static const llhttp_settings_t settings = {
        .on_message_begin = on_message_begin,
        .on_url = on_head_text,
        .on_url_complete = on_url_complete,
        .on_header_field = on_head_text,
        .on_header_field_complete = on_name_complete,
        .on_header_value = on_head_text,
        .on_header_value_complete = on_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    weir_pool *pool = c->server->net->pool;
    state *s = c->state = weir_alloc(pool, sizeof *s);
    if (s == NULL) return false;
    *s = (state){.connection = c, .field = {weir_writer_on(pool)}, .eof_ns = WEIR_NEVER};
    llhttp_init(&s->parser, HTTP_REQUEST, &settings);
    s->parser.data = s;
    weir_socket_start(c->socket, &handler, c);
    return true;
}

/* The next answer says "connection: close", and check_time closes a connection that stays quiet. */
static void drain(weir_connection *c)
{
    weir_connection_check_by(c, 0);
}

static void close_connection(weir_connection *c)
{
    weir_writer_release(&((state *)c->state)->field.text);
}

/* The exchange */

static void on_admitted(weir_exchange *x, size_t bytes WEIR_UNUSED)
{
    state *s = state_of(x);
    if (s->awaits_continue && !x->head_sent)
        weir_http1_write(weir_socket_output(x->connection->socket),
                         "HTTP/1.1 100 Continue\r\n\r\n");
    s->awaits_continue = false;
    weir_socket_resume(x->connection->socket);
}

static void on_consumed(weir_exchange *x, size_t bytes WEIR_UNUSED)
{
    weir_socket_resume(x->connection->socket);
}

static const char *reason_phrase(int status)
{
    switch (status) {
    case 200: return " OK";
    case 400: return " Bad Request";
    case 401: return " Unauthorized";
    case 403: return " Forbidden";
    case 404: return " Not Found";
    case 405: return " Method Not Allowed";
    case 408: return " Request Timeout";
    case 413: return " Content Too Large";
    case 415: return " Unsupported Media Type";
    case 429: return " Too Many Requests";
    case 431: return " Request Header Fields Too Large";
    case 503: return " Service Unavailable";
    default: return " "; /* The phrase is optional. */
    }
}

static void end_answer(state *s)
{
    weir_connection *c = s->connection;
    s->is_answered = true;
    if (!s->is_read)
        weir_connection_check_by(
            c, weir_net_after(c->server->net, c->server->config.header_timeout_ns));
    settle(s);
}

static void send_head(weir_exchange *x, const weir_http_response *response, bool whole)
{
    weir_connection *c = x->connection;
    state *s = c->state;
    bool rest_is_awkward =
        !s->is_read &&
        (s->awaits_continue || s->unread_bytes > MAX_DISCARDED_BYTES || response->status == 408);
    if (c->draining || s->stopped || rest_is_awkward || (!whole && s->is_http10))
        s->keep_alive = false;

    weir_byte_queue *out = weir_socket_output(c->socket);
    bool has_body = weir_http_status_has_body(response->status);
    weir_http1_write(out, "HTTP/1.1 ");
    weir_http1_write_number(out, response->status, 10);
    weir_http1_write(out, reason_phrase(response->status));
    weir_http1_write_fields(out, response->headers);
    if (!s->keep_alive) weir_http1_write(out, "\r\nconnection: close");
    if (s->keep_alive && s->is_http10) weir_http1_write(out, "\r\nconnection: keep-alive");
    if (!whole && !s->is_http10) weir_http1_write(out, "\r\ntransfer-encoding: chunked");
    if (whole && has_body) {
        weir_http1_write(out, "\r\ncontent-length: ");
        weir_http1_write_number(out, response->body.len, 10);
    }
    weir_http1_write(out, "\r\n\r\n");
    if (!whole) return;
    if (has_body && !weir_str_is(x->request.method, "HEAD"))
        weir_byte_queue_add(out, response->body);
    end_answer(s);
}

static void send_piece(weir_exchange *x, weir_slice piece)
{
    bool chunked = !state_of(x)->is_http10;
    weir_byte_queue *out = weir_socket_output(x->connection->socket);
    if (chunked) weir_http1_write_number(out, piece.len, 16);
    if (chunked) weir_http1_write(out, "\r\n");
    weir_byte_queue_add(out, piece);
    if (chunked) weir_http1_write(out, "\r\n");
}

static void send_end(weir_exchange *x)
{
    state *s = state_of(x);
    if (!s->is_http10 && !weir_str_is(x->request.method, "HEAD"))
        weir_http1_write(weir_socket_output(x->connection->socket), "0\r\n\r\n");
    end_answer(s);
}

static size_t unsent_bytes(const weir_exchange *x)
{
    return weir_socket_unsent_bytes(x->connection->socket);
}

static void abort_exchange(weir_exchange *x)
{
    weir_connection_close(x->connection);
}

const weir_protocol weir_server_http1 = {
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
    .abort = abort_exchange,
};
