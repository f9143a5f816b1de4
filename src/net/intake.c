#include "net/intake.h"

#define RECHECK_NS (5 * WEIR_MILLISECOND_NS) /* The pool tells no one when it has room again. */
#define STALL_NS (500 * WEIR_MILLISECOND_NS) /* Without headway, while memory is short. */

enum {
    BACKLOG_DIVISOR = 8,         /* The share of the budget for backlogs and windows. */
    MIN_BACKLOG_BYTES = 1 << 18, /* However small the budget. */
    WINDOWS_PER_CONNECTION = 4,  /* How many streams of a connection are expected to be held. */
    RESERVE_DIVISOR = 8,         /* This share is left even by decompression, for later steps. */
    SESSION_BYTES = 32768,       /* About what nghttp2 keeps for an idle connection. */
    MIN_SESSIONS = 16,
    HEADWAY_DIVISOR = 32,
    MIN_HEADWAY_BYTES = 1024,
    FIRST_BODY_BYTES = 16000, /* For a body of unknown size. */
};

struct weir_gate {
    weir_net *net;
    size_t users;
    weir_link waiting;   /* For room: the first of each line, and messages that must grow. */
    weir_link receiving; /* For the sender. */
    size_t backlog_bytes;
    size_t windows;
    weir_alarm *alarm;
    weir_task task;
};

static size_t backlog_allowance(const weir_gate *gate)
{
    size_t budget = gate->net->pool->budget_bytes;
    return budget > 0 ? WEIR_MAX(budget / BACKLOG_DIVISOR, MIN_BACKLOG_BYTES) : SIZE_MAX;
}

/* Refusals */

static void refuse_as(weir_intake *in, weir_refusal refusal)
{
    weir_intake_stop(in);
    in->handler->on_refused(in, &refusal);
}

/* Returns false, as a step does when it can go no further. */
static bool refuse(weir_intake *in, weir_status status, const char *message)
{
    weir_refusal refusal = {status, 503, WEIR_GRPC_UNAVAILABLE, message};
    if (status == WEIR_INVALID)
        refusal = (weir_refusal){status, 400, WEIR_GRPC_INVALID_ARGUMENT, message};
    if (status == WEIR_TOO_LARGE)
        refusal = (weir_refusal){status, 413, WEIR_GRPC_RESOURCE_EXHAUSTED, message};
    refuse_as(in, refusal);
    return false;
}

static bool refuse_as_full(weir_intake *in)
{
    return refuse(in, WEIR_FULL, "there is no room for this request now; try again later");
}

static bool refuse_body_size(weir_intake *in)
{
    weir_error err;
    weir_fail(&err, WEIR_TOO_LARGE, "the body is larger than the limit of %zu bytes",
              in->limits->max_message_bytes);
    return refuse(in, WEIR_TOO_LARGE, err.message);
}

/* Waiting */

static void join(weir_intake *in, weir_link *list)
{
    weir_list_remove(&in->link);
    weir_list_append(list, &in->link);
}

/* NULL if the line is empty. */
static weir_intake *first_in(weir_link *line)
{
    return weir_list_is_empty(line) ? NULL : WEIR_CONTAINER_OF(line->next, weir_intake, place);
}

static bool waits_behind_another(const weir_intake *in)
{
    return weir_link_is_listed(&in->place) && first_in(in->line) != in;
}

static bool wait_for_room(weir_intake *in)
{
    weir_gate *gate = in->gate;
    uint64_t now = weir_net_now(gate->net);
    if (in->wait_deadline_ns == WEIR_NEVER)
        in->wait_deadline_ns = weir_time_after(now, in->limits->admission_wait_ns);
    if (now >= in->wait_deadline_ns) return refuse_as_full(in);
    if (waits_behind_another(in)) return false; /* Those ahead have earlier deadlines. */
    join(in, &gate->waiting);
    weir_alarm_ring_by(gate->alarm, now + RECHECK_NS);
    return false;
}

static void leave_line(weir_intake *in)
{
    if (!weir_link_is_listed(&in->place)) return;
    bool was_first = first_in(in->line) == in;
    weir_list_remove(&in->place);
    if (!was_first || weir_list_is_empty(in->line)) return;
    join(first_in(in->line), &in->gate->waiting);
    weir_gate_wake(in->gate);
}

static void stop_waiting(weir_intake *in)
{
    leave_line(in);
    weir_list_remove(&in->link);
    in->wait_deadline_ns = WEIR_NEVER;
}

static bool wait_for_sender(weir_intake *in)
{
    weir_gate *gate = in->gate;
    size_t step = WEIR_MAX(in->reserved_bytes / HEADWAY_DIVISOR, MIN_HEADWAY_BYTES);
    if (weir_link_is_listed(&in->link) && in->message.len - in->headway_len < step) return false;
    in->headway_ns = weir_net_now(gate->net);
    in->headway_len = in->message.len;
    join(in, &gate->receiving);
    weir_alarm_ring_by(gate->alarm, weir_time_after(in->headway_ns, in->limits->body_timeout_ns));
    return false;
}

/* The steps. Each takes what it can from `*input`, and returns true if another may follow. `last`
 * says that nothing comes after `*input`. */

static bool start(weir_intake *in)
{
    int level;
    if (!weir_encoding_parse(in->encoding, &in->codec, &level) ||
        (in->codec != WEIR_CODEC_NONE && (in->limits->refused_codecs & 1U << in->codec))) {
        /* gRPC prescribes UNIMPLEMENTED, but a stream's client takes that for a missing method. */
        weir_grpc_code code =
            in->mode == WEIR_INTAKE_STREAM ? WEIR_GRPC_INVALID_ARGUMENT : WEIR_GRPC_UNIMPLEMENTED;
        weir_error err;
        weir_fail(&err, WEIR_INVALID, "the encoding '%.*s' is not accepted here",
                  WEIR_STR_ARGS(weir_str_head(in->encoding, 64)));
        refuse_as(in, (weir_refusal){WEIR_INVALID, 415, code, err.message});
        return false;
    }
    in->deframer = (weir_grpc_deframer){.max_bytes = in->limits->max_message_bytes,
                                        .has_encoding = in->codec != WEIR_CODEC_NONE};
    in->phase = WEIR_INTAKE_READING;
    if (in->mode != WEIR_INTAKE_BODY || in->body_bytes == 0) return true;

    bool known = in->body_bytes != WEIR_UNKNOWN_SIZE;
    if (known && in->body_bytes > in->limits->max_message_bytes) return refuse_body_size(in);
    in->reserved_bytes =
        known ? in->body_bytes : WEIR_MIN(FIRST_BODY_BYTES, in->limits->max_message_bytes);
    in->phase = WEIR_INTAKE_ADMITTING;
    return true;
}

/* Whether a message that is already admitted may take `bytes` more. It may use half of the pool's
 * headroom, and anything at all if it is nearly alone. */
static bool has_headroom(void *context, size_t bytes)
{
    weir_intake *in = context;
    in->reserved_bytes = bytes;
    const weir_pool *pool = in->gate->net->pool;
    size_t budget = pool->budget_bytes, reserve = budget / RESERVE_DIVISOR;
    return budget == 0 || pool->used_bytes + bytes <= budget - reserve ||
           pool->used_bytes <= reserve + 2 * in->message.capacity;
}

static bool lacks_memory(const weir_intake *in)
{
    return in->message.buf != NULL || !weir_pool_has_room(in->gate->net->pool, in->reserved_bytes);
}

static bool can_begin(weir_intake *in)
{
    return !lacks_memory(in) && in->handler->has_room(in, in->reserved_bytes);
}

/* Whether a new message may have its buffer; if not, it is in the line. A newcomer passes the line
 * only into room that the first could not use. */
static bool take_turn(weir_intake *in)
{
    if (weir_link_is_listed(&in->place)) return !waits_behind_another(in) && can_begin(in);
    weir_intake *first = first_in(in->line);
    if (can_begin(in) && (first == NULL || !can_begin(first))) return true;
    weir_list_append(in->line, &in->place);
    return false;
}

static bool admit(weir_intake *in)
{
    size_t bytes = in->reserved_bytes;
    if (!(in->message.buf != NULL ? has_headroom(in, bytes) : take_turn(in)))
        return wait_for_room(in);
    stop_waiting(in);
    if (weir_writer_reserve(&in->message, bytes - in->message.len) == NULL)
        return refuse(in, WEIR_NO_MEMORY, "out of memory");
    in->phase = WEIR_INTAKE_READING;
    in->handler->on_admitted(in, bytes);
    return true;
}

static bool enter(weir_intake *in, weir_intake_phase phase)
{
    stop_waiting(in);
    in->phase = phase;
    return true;
}

static bool read_body(weir_intake *in, weir_str *input, bool last)
{
    size_t needed = in->message.len + input->len, limit = in->limits->max_message_bytes;
    if (needed > limit) return refuse_body_size(in);
    if (needed > in->reserved_bytes) {
        in->reserved_bytes = WEIR_MIN(WEIR_MAX(needed, 2 * in->message.capacity), limit);
        return enter(in, WEIR_INTAKE_ADMITTING);
    }
    weir_write_str(&in->message, *input);
    *input = (weir_str){0};
    return last ? enter(in, WEIR_INTAKE_DELIVERING) : wait_for_sender(in);
}

static bool read_frames(weir_intake *in, weir_str *input, bool last)
{
    bool between = in->deframer.prefix_len == 0, stream = in->mode == WEIR_INTAKE_STREAM;
    if (between && in->paused) return false;

    weir_error err;
    weir_deframed event;
    weir_status status = weir_grpc_deframe(&in->deframer, input, &in->message, &event, &err);
    if (status == WEIR_OK && event == WEIR_DEFRAMED_NOTHING && last)
        status = weir_grpc_deframer_end(&in->deframer, &in->message, &err);
    if (status != WEIR_OK) return refuse(in, status, err.message);

    if (event == WEIR_DEFRAMED_LENGTH) {
        in->reserved_bytes = in->deframer.size;
        return enter(in, WEIR_INTAKE_ADMITTING);
    }
    if (event == WEIR_DEFRAMED_MESSAGE)
        return enter(in, stream ? WEIR_INTAKE_DELIVERING : WEIR_INTAKE_AWAITING_END);
    if (!last) return stream && in->deframer.prefix_len == 0 ? false : wait_for_sender(in);
    if (!stream) return refuse(in, WEIR_INVALID, "the gRPC request holds no message");
    weir_intake_stop(in);
    in->handler->on_end(in);
    return false;
}

static bool await_end(weir_intake *in, const weir_str *input, bool last)
{
    if (input->len > 0)
        return refuse(in, WEIR_INVALID, "malformed gRPC framing: bytes follow the call's message");
    return last ? enter(in, WEIR_INTAKE_DELIVERING) : wait_for_sender(in);
}

static bool deliver(weir_intake *in)
{
    if (in->paused) {
        stop_waiting(in);
        return false;
    }
    weir_net *net = in->gate->net;
    weir_error err;
    weir_slice message;
    bool compressed =
        in->mode == WEIR_INTAKE_BODY ? in->codec != WEIR_CODEC_NONE : in->deframer.compressed;
    weir_decompress_limits limits = {in->limits->max_message_bytes, has_headroom, in};
    /* What a failed attempt had asked for is asked first, so that waiting repeats no work. */
    if (in->wait_deadline_ns != WEIR_NEVER && !has_headroom(in, in->reserved_bytes))
        return wait_for_room(in);
    weir_status status =
        compressed && in->message.len > 0
            ? weir_decompress(&net->codecs, in->codec, weir_writer_str(&in->message), limits,
                              net->pool, &message, &err)
            : weir_writer_finish(&in->message, &message, &err);
    if (status == WEIR_FULL) return wait_for_room(in);
    if (status != WEIR_OK) return refuse(in, status, err.message);

    weir_writer_release(&in->message);
    if (in->mode == WEIR_INTAKE_STREAM)
        enter(in, WEIR_INTAKE_READING);
    else
        weir_intake_stop(in);
    in->handler->on_message(in, &message);
    weir_slice_release(&message);
    return true;
}

static bool step(weir_intake *in, weir_str *input, bool last)
{
    switch (in->phase) {
    case WEIR_INTAKE_STARTING: return start(in);
    case WEIR_INTAKE_ADMITTING: return admit(in);
    case WEIR_INTAKE_READING:
        return (in->mode == WEIR_INTAKE_BODY ? read_body : read_frames)(in, input, last);
    case WEIR_INTAKE_AWAITING_END: return await_end(in, input, last);
    case WEIR_INTAKE_DELIVERING: return deliver(in);
    default: return false;
    }
}

/* Returns how many bytes it took. */
static size_t advance(weir_intake *in, weir_str input, bool last)
{
    weir_str rest = input;
    while (step(in, &rest, last)) {
    }
    if (in->phase == WEIR_INTAKE_OFF) return input.len;
    if (rest.len < input.len) in->handler->on_consumed(in, input.len - rest.len);
    return input.len - rest.len;
}

void weir_intake_pump(weir_intake *in)
{
    while (in->backlog.bytes > 0) {
        weir_str front = weir_byte_queue_front(&in->backlog);
        size_t taken = advance(in, front, false);
        if (in->phase == WEIR_INTAKE_OFF) return;
        weir_byte_queue_drop(&in->backlog, taken);
        in->gate->backlog_bytes -= taken;
        if (taken < front.len) return;
    }
    advance(in, (weir_str){0}, in->input_ended);
}

void weir_intake_feed(weir_intake *in, weir_str bytes)
{
    if (in->backlog.bytes == 0) bytes = weir_str_skip(bytes, advance(in, bytes, false));
    if (bytes.len == 0) return;

    weir_gate *gate = in->gate;
    if (gate->backlog_bytes + bytes.len > backlog_allowance(gate)) {
        refuse_as_full(in);
        return;
    }
    weir_byte_queue_copy(&in->backlog, bytes);
    if (in->backlog.failed)
        refuse(in, WEIR_NO_MEMORY, "out of memory");
    else
        gate->backlog_bytes += bytes.len;
}

void weir_intake_end(weir_intake *in)
{
    in->input_ended = true;
    weir_intake_pump(in);
}

void weir_intake_fail(weir_intake *in, const char *message)
{
    if (in->phase != WEIR_INTAKE_OFF) refuse(in, WEIR_INVALID, message);
}

void weir_intake_start(weir_intake *in)
{
    in->message = weir_writer_on(in->gate->net->pool);
    in->backlog = (weir_byte_queue){.pool = in->gate->net->pool};
    enter(in, WEIR_INTAKE_STARTING);
}

void weir_intake_stop(weir_intake *in)
{
    if (in->phase == WEIR_INTAKE_OFF) return;
    enter(in, WEIR_INTAKE_OFF);
    in->gate->backlog_bytes -= in->backlog.bytes;
    weir_byte_queue_clear(&in->backlog);
    weir_writer_release(&in->message);
}

/* The gate */

static void retry_waiting(weir_gate *gate)
{
    weir_link waiting;
    weir_list_take(&waiting, &gate->waiting);
    for (weir_link *link; (link = weir_list_pop(&waiting)) != NULL;)
        weir_intake_pump(WEIR_CONTAINER_OF(link, weir_intake, link));
}

/* Taking a buffer from a slow sender does nothing for those who wait for the owner. */
static bool any_lacks_memory(weir_gate *gate)
{
    WEIR_LIST_EACH (link, &gate->waiting) {
        if (lacks_memory(WEIR_CONTAINER_OF(link, weir_intake, link))) return true;
    }
    return false;
}

static void evict_slow_senders(weir_gate *gate)
{
    uint64_t now = weir_net_now(gate->net);
    bool others_wait = any_lacks_memory(gate);
    weir_link receiving;
    weir_list_take(&receiving, &gate->receiving);
    for (weir_link *link; (link = weir_list_pop(&receiving)) != NULL;) {
        weir_intake *in = WEIR_CONTAINER_OF(link, weir_intake, link);
        uint64_t deadline = weir_time_after(in->headway_ns, in->limits->body_timeout_ns);
        bool in_the_way =
            others_wait && in->message.buf != NULL && now - in->headway_ns >= STALL_NS;
        if (now >= deadline || in_the_way) {
            refuse_as(in,
                      (weir_refusal){WEIR_UNAVAILABLE, in_the_way ? 503 : 408,
                                     WEIR_GRPC_UNAVAILABLE, "the request is arriving too slowly"});
        } else {
            join(in, &gate->receiving);
            weir_alarm_ring_by(gate->alarm, deadline);
        }
    }
}

static void on_alarm(void *context)
{
    evict_slow_senders(context);
    retry_waiting(context);
}

static void run_task(weir_task *task)
{
    weir_gate *gate = WEIR_CONTAINER_OF(task, weir_gate, task);
    if (gate->users > 0)
        retry_waiting(gate);
    else
        weir_free(gate);
}

weir_gate *weir_gate_acquire(weir_net *net)
{
    if (net->gate == NULL) {
        weir_gate *gate = WEIR_NEW(net->pool, weir_gate);
        weir_alarm *alarm = gate != NULL ? weir_alarm_create(net, on_alarm, gate) : NULL;
        if (alarm == NULL) {
            weir_free(gate);
            return NULL;
        }
        *gate = (weir_gate){.net = net, .alarm = alarm, .task = {.run = run_task}};
        weir_list_init(&gate->waiting);
        weir_list_init(&gate->receiving);
        net->gate = gate;
    }
    net->gate->users++;
    return net->gate;
}

void weir_gate_release(weir_gate *gate)
{
    if (gate == NULL || --gate->users > 0) return;
    gate->net->gate = NULL;
    weir_alarm_destroy(gate->alarm);
    weir_net_defer(gate->net, &gate->task);
}

void weir_gate_wake(weir_gate *gate)
{
    if (!weir_list_is_empty(&gate->waiting)) weir_net_defer(gate->net, &gate->task);
}

size_t weir_gate_lend_window(weir_gate *gate, size_t wanted_bytes)
{
    gate->windows++;
    size_t budget = gate->net->pool->budget_bytes;
    if (budget > 0 && gate->windows > WEIR_MAX(budget / 2 / SESSION_BYTES, MIN_SESSIONS)) return 0;
    return WEIR_MIN(wanted_bytes,
                    backlog_allowance(gate) / (gate->windows * WINDOWS_PER_CONNECTION));
}

void weir_gate_return_window(weir_gate *gate)
{
    gate->windows--;
}
