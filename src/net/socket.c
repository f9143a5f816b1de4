/* The loop only says when the descriptor is ready. Reads and writes are made here, so that they
 * can use the loop's shared buffer and send slices where they lie. */
#include "net/socket_setup.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define WRITE_TIMEOUT_NS (60 * WEIR_SECOND_NS)
#define LINGER_SILENCE_NS (250 * WEIR_MILLISECOND_NS)
#define MAX_LINGER_NS (5 * WEIR_SECOND_NS)

enum {
    MAX_SLICES_PER_SEND = 256,
    MAX_ENCRYPTED_BYTES = 256 * 1024, /* How far encryption runs ahead of the kernel. */
    MAX_KEEPALIVE_SECONDS = 32767,    /* The kernel's limits. */
    MAX_KEEPALIVE_PROBES = 127,
    MAX_LAST_READS = 64,
};

typedef enum phase {
    CONNECTING,
    SHAKING_HANDS,
    OPEN,
    FINISHING, /* Sends what is left, and discards what arrives. */
    LINGERING, /* All is sent. Waits briefly for the peer to close. */
    ENDED,
} phase;

struct weir_socket {
    weir_net *net;
    int fd;
    phase phase;
    weir_address peer;
    uv_poll_t poll;
    int events; /* What `poll` watches. */
    weir_task task;
    weir_alarm *alarm;

    const weir_socket_handler *handler;
    void *context;
    void (*on_ready)(void *context);
    void (*on_closed)(void *watcher);
    void *watcher;

    weir_tls_session tls;
    weir_byte_queue output;
    weir_byte_queue unread;
    size_t read_limit;
    bool paused;
    bool input_ended, eof_reported;

    uint64_t idle_timeout_ns;
    uint64_t read_ns;           /* When bytes last came, or the wait for them began. */
    uint64_t write_deadline_ns; /* WEIR_NEVER unless the kernel's buffer is full. */
    uint64_t phase_deadline_ns; /* Of the handshake, or of lingering. */
};

static void end(weir_socket *s, weir_net_fault fault, const char *reason)
{
    if (s->phase == ENDED) return;
    if (s->phase == LINGERING) fault = WEIR_FAULT_NONE;
    s->phase = ENDED;
    uv_poll_stop(&s->poll);
    s->handler->on_end(s->context, fault, reason);
}

static weir_net_fault fault_in_phase(const weir_socket *s)
{
    return s->phase < OPEN ? WEIR_FAULT_CONNECT : WEIR_FAULT_BROKEN;
}

static void become_ready(weir_socket *s)
{
    s->phase = OPEN;
    s->phase_deadline_ns = WEIR_NEVER;
    s->on_ready(s->context);
}

/* Sends until the queue is empty or the kernel is full. Returns an errno value, or 0. */
static int send_queue(weir_socket *s, weir_byte_queue *queue)
{
    while (queue->bytes > 0) {
        struct iovec parts[MAX_SLICES_PER_SEND];
        size_t count = WEIR_MIN(queue->end - queue->first, MAX_SLICES_PER_SEND), offered = 0;
        for (size_t i = 0; i < count; i++) {
            weir_slice slice = queue->slices[queue->first + i];
            parts[i] = (struct iovec){(void *)slice.ptr, slice.len};
            offered += slice.len;
        }
        ssize_t sent =
            sendmsg(s->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
        if (sent < 0) return errno == EAGAIN || errno == EINTR ? 0 : errno;
        weir_byte_queue_drop(queue, sent);
        s->write_deadline_ns = WEIR_NEVER;
        if ((size_t)sent < offered) break;
    }
    return 0;
}

/* Reading */

static void deliver(weir_socket *s, weir_str bytes)
{
    if (s->phase != OPEN || bytes.len == 0) return;
    if (s->paused || s->unread.bytes > 0)
        weir_byte_queue_copy(&s->unread, bytes);
    else
        s->handler->on_data(s->context, bytes);
}

static void deliver_unread(weir_socket *s)
{
    weir_byte_queue unread = s->unread;
    s->unread = (weir_byte_queue){.pool = unread.pool};
    for (size_t i = unread.first; i < unread.end; i++)
        deliver(s, weir_slice_str(unread.slices[i]));
    weir_byte_queue_clear(&unread);
}

static void fail_tls(weir_socket *s, const weir_error *err)
{
    if (!s->tls.output.failed) send_queue(s, &s->tls.output); /* The alert tells the peer why. */
    end(s, WEIR_FAULT_TLS, err->message);
}

/* Ciphertext is read to the upper half of the shared buffer, and decrypted to the lower. */
static void decrypt(weir_socket *s, weir_str bytes)
{
    weir_error err;
    weir_tls_step step = WEIR_TLS_DONE;
    s->tls.input = bytes;
    if (s->phase == SHAKING_HANDS) {
        step = weir_tls_handshake(&s->tls, &err);
        if (step == WEIR_TLS_DONE) become_ready(s);
    }
    while (step == WEIR_TLS_DONE && s->phase == OPEN) {
        size_t size;
        step = weir_tls_read(&s->tls, s->net->read_buffer, WEIR_READ_BUFFER_BYTES / 2, &size, &err);
        deliver(s, (weir_str){s->net->read_buffer, size});
    }
    s->tls.input = (weir_str){0};
    if (step == WEIR_TLS_CLOSED) s->input_ended = true;
    if (step == WEIR_TLS_FAILED && s->phase != ENDED) fail_tls(s, &err);
}

/* Reads once. True if bytes came. */
static bool receive(weir_socket *s)
{
    size_t skipped = s->tls.ssl != NULL ? WEIR_READ_BUFFER_BYTES / 2 : 0;
    char *room = s->net->read_buffer + skipped;
    ssize_t size = recv(s->fd, room, WEIR_MIN(WEIR_READ_BUFFER_BYTES - skipped, s->read_limit), 0);
    if (size < 0 && errno != EAGAIN && errno != EINTR) end(s, fault_in_phase(s), strerror(errno));
    if (size == 0) s->input_ended = true;
    if (size <= 0) return false;

    s->read_ns = weir_net_now(s->net);
    if (s->tls.ssl != NULL)
        decrypt(s, (weir_str){room, size});
    else
        deliver(s, (weir_str){room, size});
    return true;
}

/* A peer that hangs up on us may have said why first, so its last words are still read. */
static void break_off(weir_socket *s, int error)
{
    for (int reads = 0; reads < MAX_LAST_READS; reads++)
        if ((s->phase != OPEN && s->phase != SHAKING_HANDS) || s->paused || !receive(s)) break;
    end(s, fault_in_phase(s), strerror(error));
}

static void report_eof(weir_socket *s)
{
    if (s->phase == SHAKING_HANDS) {
        end(s, WEIR_FAULT_CONNECT, "the peer closed the connection during the TLS handshake");
    } else if (s->phase == LINGERING || (s->phase == OPEN && s->handler->on_eof == NULL)) {
        end(s, WEIR_FAULT_NONE, "the peer closed the connection");
    } else if (s->phase == OPEN && !s->eof_reported) {
        s->eof_reported = true;
        s->handler->on_eof(s->context);
    }
}

/* Writing */

static void send_encrypted(weir_socket *s)
{
    weir_byte_queue *wire = &s->tls.output;
    bool may_write = s->phase != SHAKING_HANDS;
    do {
        weir_error err = {"TLS: the peer closed the session"};
        while (may_write && s->output.bytes > 0 && wire->bytes < MAX_ENCRYPTED_BYTES) {
            if (weir_tls_write(&s->tls, &s->output, &err) == WEIR_TLS_DONE) continue;
            fail_tls(s, &err);
            return;
        }
        int error = wire->failed ? ENOMEM : send_queue(s, wire);
        if (error != 0) {
            break_off(s, error);
            return;
        }
    } while (may_write && s->output.bytes > 0 && wire->bytes == 0);
}

static void send_output(weir_socket *s)
{
    if (s->tls.ssl != NULL) {
        send_encrypted(s);
    } else {
        int error = send_queue(s, &s->output);
        if (error != 0) break_off(s, error);
    }
    if (s->phase == ENDED) return;

    if (weir_socket_unsent_bytes(s) == 0) {
        s->write_deadline_ns = WEIR_NEVER;
        if (s->phase == OPEN && s->handler->on_flushed != NULL) s->handler->on_flushed(s->context);
    } else if (s->write_deadline_ns == WEIR_NEVER) {
        s->write_deadline_ns = weir_net_after(s->net, WRITE_TIMEOUT_NS);
        weir_alarm_ring_by(s->alarm, s->write_deadline_ns);
    }
}

static void start_lingering(weir_socket *s)
{
    if (s->tls.ssl != NULL) {
        weir_tls_shutdown(&s->tls);
        send_queue(s, &s->tls.output);
        weir_byte_queue_clear(&s->tls.output);
    }
    shutdown(s->fd, SHUT_WR);
    s->phase = LINGERING;
    s->phase_deadline_ns = weir_net_after(s->net, MAX_LINGER_NS);
    weir_socket_set_idle_timeout(s, LINGER_SILENCE_NS);
}

/* Events */

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch_events(weir_socket *s)
{
    int events = s->write_deadline_ns != WEIR_NEVER || s->phase == CONNECTING ? UV_WRITABLE : 0;
    if (!s->paused && !s->input_ended && s->phase != CONNECTING) events |= UV_READABLE;
    if (events != s->events) uv_poll_start(&s->poll, events, on_poll);
    s->events = events;
}

/* Does whatever the last events and calls have made due. */
static void catch_up(weir_task *task)
{
    weir_socket *s = WEIR_CONTAINER_OF(task, weir_socket, task);
    if (s->unread.bytes > 0 && !s->unread.failed && !s->paused) deliver_unread(s);
    if (s->output.failed || s->unread.failed) end(s, WEIR_FAULT_BROKEN, "out of memory");

    bool can_send = s->phase > CONNECTING && s->phase < LINGERING;
    bool has_output = weir_socket_unsent_bytes(s) > 0 || s->tls.output.failed;
    if (can_send && has_output && s->write_deadline_ns == WEIR_NEVER) send_output(s);
    if (s->phase == FINISHING && weir_socket_unsent_bytes(s) == 0) start_lingering(s);
    if (s->input_ended && !s->paused && s->unread.bytes == 0) report_eof(s);
    if (s->phase != ENDED) watch_events(s);
}

static void defer(weir_socket *s)
{
    if (s->phase != ENDED) weir_net_defer(s->net, &s->task);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    weir_socket *s = WEIR_CONTAINER_OF(poll, weir_socket, poll);
    int error = 0;
    if (status < 0 || s->phase == CONNECTING)
        getsockopt(s->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});

    if (status < 0 || error != 0) {
        break_off(s, error != 0 ? error : ECONNRESET);
    } else if (s->phase == CONNECTING) {
        become_ready(s);
    } else {
        if ((events & UV_READABLE) && !s->paused) receive(s);
        if ((events & UV_WRITABLE) && s->phase != ENDED && !s->output.failed) send_output(s);
    }
    /* Otherwise it is not queued here, so that it runs after the tasks that have more to write. */
    if (events != UV_READABLE || s->events != UV_READABLE || s->input_ended ||
        s->tls.output.bytes > 0 || s->tls.output.failed || s->unread.failed)
        defer(s);
}

static void on_alarm(void *context)
{
    weir_socket *s = context;
    uint64_t now = weir_net_now(s->net);
    uint64_t idle_deadline = weir_time_after(s->paused ? now : s->read_ns, s->idle_timeout_ns);
    if (now >= s->phase_deadline_ns)
        end(s, WEIR_FAULT_TLS, "TLS: the handshake timed out");
    else if (now >= s->write_deadline_ns)
        end(s, WEIR_FAULT_TIMEOUT, "the peer has stopped reading");
    else if (now >= idle_deadline)
        end(s, WEIR_FAULT_TIMEOUT, "the peer has sent nothing for too long");
    else
        weir_alarm_ring_by(s->alarm, WEIR_MIN(WEIR_MIN(s->phase_deadline_ns, s->write_deadline_ns),
                                              idle_deadline));
}

/* Setting up and closing */

static void set_option(int fd, int level, int name, uint64_t value, int max)
{
    int clamped = (int)WEIR_MIN(WEIR_MAX(value, 1), (uint64_t)max);
    setsockopt(fd, level, name, &clamped, sizeof clamped); /* A socket works without any of them. */
}

static void set_options(int fd, weir_tcp_options options)
{
    if (!options.delay) set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1, 1);
    if (options.keepalive_ns == WEIR_NEVER) return;
    WEIR_DEFAULT(options.keepalive_ns, 45 * WEIR_SECOND_NS);
    WEIR_DEFAULT(options.keepalive_interval_ns, 15 * WEIR_SECOND_NS);
    WEIR_DEFAULT(options.keepalive_probes, 5);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, options.keepalive_ns / WEIR_SECOND_NS,
               MAX_KEEPALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, options.keepalive_interval_ns / WEIR_SECOND_NS,
               MAX_KEEPALIVE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, options.keepalive_probes, MAX_KEEPALIVE_PROBES);
}

weir_socket *weir_socket_open(weir_net *net, int fd, const weir_address *peer,
                              weir_tcp_options options)
{
    weir_socket *s = weir_alloc(net->pool, sizeof *s);
    weir_alarm *alarm = s != NULL ? weir_alarm_create(net, on_alarm, s) : NULL;
    if (alarm != NULL) {
        *s = (weir_socket){
            .net = net,
            .fd = fd,
            .phase = OPEN,
            .peer = *peer,
            .task = {.run = catch_up},
            .alarm = alarm,
            .output = {.pool = net->pool},
            .unread = {.pool = net->pool},
            .read_limit = WEIR_READ_BUFFER_BYTES,
            .idle_timeout_ns = WEIR_NEVER,
            .write_deadline_ns = WEIR_NEVER,
            .phase_deadline_ns = WEIR_NEVER,
        };
    }
    if (alarm == NULL || uv_poll_init_socket(net->loop, &s->poll, fd) != 0) {
        weir_alarm_destroy(alarm);
        weir_free(s);
        close(fd);
        return NULL;
    }
    net->users++;
    set_options(fd, options);
    return s;
}

void weir_socket_start(weir_socket *s, const weir_socket_handler *handler, void *context)
{
    s->handler = handler;
    s->context = context;
    defer(s);
}

void weir_socket_await_connection(weir_socket *s, void (*on_ready)(void *context))
{
    s->phase = CONNECTING;
    s->on_ready = on_ready;
}

void weir_socket_shake_hands(weir_socket *s, weir_tls *tls, const char *host,
                             void (*on_ready)(void *context))
{
    s->phase = SHAKING_HANDS;
    s->on_ready = on_ready;
    s->phase_deadline_ns = weir_net_after(s->net, weir_tls_handshake_timeout(tls));
    weir_alarm_ring_by(s->alarm, s->phase_deadline_ns);

    struct ssl_st *ssl = weir_tls_new_connection(tls, host, weir_net_now(s->net));
    s->output.failed |= !weir_tls_session_open(&s->tls, ssl, s->net->pool) ||
                        weir_tls_handshake(&s->tls, NULL) != WEIR_TLS_WAIT;
    defer(s);
}

void weir_socket_watch(weir_socket *s, void (*on_closed)(void *watcher), void *watcher)
{
    s->on_closed = on_closed;
    s->watcher = watcher;
}

static void free_socket(uv_handle_t *poll)
{
    weir_socket *s = WEIR_CONTAINER_OF(poll, weir_socket, poll);
    weir_tls_session_close(&s->tls);
    weir_byte_queue_clear(&s->output);
    weir_byte_queue_clear(&s->unread);
    weir_net_release(s->net);
    weir_free(s);
}

void weir_socket_close(weir_socket *s)
{
    if (s == NULL) return;
    s->phase = ENDED;
    weir_list_remove(&s->task.link);
    weir_alarm_destroy(s->alarm);
    uv_close((uv_handle_t *)&s->poll, free_socket);
    close(s->fd);
    if (s->on_closed != NULL) s->on_closed(s->watcher);
}

/* The owner's calls, which only take note; catch_up acts on them. */

void weir_socket_pause(weir_socket *s, weir_str unread)
{
    if (s->phase != OPEN) return;
    s->paused = true;
    weir_byte_queue_copy(&s->unread, unread);
    defer(s);
}

void weir_socket_resume(weir_socket *s)
{
    if (!s->paused) return;
    s->paused = false;
    s->read_ns = weir_net_now(s->net);
    defer(s);
}

void weir_socket_limit_reads(weir_socket *s, size_t bytes)
{
    s->read_limit = bytes > 0 ? bytes : WEIR_READ_BUFFER_BYTES;
}

void weir_socket_set_idle_timeout(weir_socket *s, uint64_t timeout_ns)
{
    s->idle_timeout_ns = timeout_ns > 0 ? timeout_ns : WEIR_NEVER;
    s->read_ns = weir_net_now(s->net);
    weir_alarm_ring_by(s->alarm, weir_net_after(s->net, s->idle_timeout_ns));
}

weir_byte_queue *weir_socket_output(weir_socket *s)
{
    defer(s);
    return &s->output;
}

void weir_socket_write(weir_socket *s, weir_slice bytes)
{
    if (s->phase == OPEN) weir_byte_queue_add(weir_socket_output(s), bytes);
}

size_t weir_socket_unsent_bytes(const weir_socket *s)
{
    return s->output.bytes + s->tls.output.bytes;
}

bool weir_socket_has_input(const weir_socket *s)
{
    return recv(s->fd, &(char){0}, 1, MSG_PEEK) > 0;
}

void weir_socket_finish(weir_socket *s)
{
    if (s->phase != OPEN) return;
    s->phase = FINISHING;
    s->paused = false;
    s->read_limit = WEIR_READ_BUFFER_BYTES;
    s->idle_timeout_ns = WEIR_NEVER;
    defer(s);
}

const weir_address *weir_socket_peer(const weir_socket *s)
{
    return &s->peer;
}
