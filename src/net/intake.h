/* Turns the bytes of one request into whole, decompressed messages, within the byte budget.
 *
 * A message is given its buffer as soon as its length is known and there is room. Until then it
 * waits: its protocol stops the sender, and what was already on its way is kept in a backlog. All
 * the backlogs of a loop share an eighth of the budget, which is also what HTTP/2 windows are cut
 * from, so no number of senders can pass it. While anything waits for memory, a sender that sits
 * on a buffer without filling it loses it.
 *
 * A server's waiting messages form a line, of which only the first asks for room. So they are let
 * in oldest first, and the cost of each does not depend on how many wait. */
#pragma once

#include "net/grpc_framing.h"
#include "net/http_server.h"
#include "net/loop.h"

/* The intakes of one loop that wait for room or for their sender. */
typedef struct weir_gate weir_gate;

WEIR_NODISCARD weir_gate *weir_gate_acquire(weir_net *net);
/* Accepts NULL. */
void weir_gate_release(weir_gate *gate);
/* Has the waiting intakes ask again, during this turn. */
void weir_gate_wake(weir_gate *gate);
/* Counts an HTTP/2 connection in, and out. The first returns the stream window that it may offer,
 * or 0 if the connections' own state would leave the budget no room for any message. */
size_t weir_gate_lend_window(weir_gate *gate, size_t wanted_bytes);
void weir_gate_return_window(weir_gate *gate);

typedef struct weir_intake weir_intake;

typedef struct weir_intake_handler {
    bool (*has_room)(weir_intake *intake, size_t bytes);
    /* There is now a buffer for `bytes`. */
    void (*on_admitted)(weir_intake *intake, size_t bytes);
    /* So many of the bytes that were fed are no longer held. */
    void (*on_consumed)(weir_intake *intake, size_t bytes);
    void (*on_message)(weir_intake *intake, weir_slice *message);
    void (*on_end)(weir_intake *intake); /* Of a stream. */
    void (*on_refused)(weir_intake *intake, const weir_refusal *refusal);
} weir_intake_handler;

typedef enum weir_intake_mode {
    WEIR_INTAKE_BODY,
    WEIR_INTAKE_UNARY,
    WEIR_INTAKE_STREAM,
} weir_intake_mode;

typedef enum weir_intake_phase {
    WEIR_INTAKE_OFF, /* Not started, or over. Bytes are discarded. */
    WEIR_INTAKE_STARTING,
    WEIR_INTAKE_ADMITTING,
    WEIR_INTAKE_READING,
    WEIR_INTAKE_AWAITING_END, /* A unary call has its message, and must have no more. */
    WEIR_INTAKE_DELIVERING,
} weir_intake_phase;

#define WEIR_UNKNOWN_SIZE SIZE_MAX

/* Its owner sets the first group in a zeroed one. Its memory must outlast any of its callbacks. */
struct weir_intake {
    weir_gate *gate;
    weir_link *line; /* A list that the intakes of one server share. */
    const weir_http_server_config *limits;
    const weir_intake_handler *handler;
    weir_intake_mode mode;
    weir_str encoding;
    size_t body_bytes; /* Or WEIR_UNKNOWN_SIZE. */
    bool paused;       /* After clearing it, call weir_intake_pump. */

    weir_intake_phase phase;
    weir_codec codec;
    weir_grpc_deframer deframer;
    weir_writer message;
    size_t reserved_bytes; /* What `message` has been, or waits to be, given room for. */
    weir_byte_queue backlog;
    bool input_ended;

    weir_link link;  /* In one of the gate's lists. */
    weir_link place; /* In the line. */
    uint64_t wait_deadline_ns;
    uint64_t headway_ns; /* When the message last grew by a fair part of its size, */
    size_t headway_len;  /* and to what length. */
};

/* Neither calls back. After starting, call weir_intake_pump. */
void weir_intake_start(weir_intake *intake);
void weir_intake_stop(weir_intake *intake);

void weir_intake_feed(weir_intake *intake, weir_str bytes);
void weir_intake_end(weir_intake *intake);
/* Goes on with what it holds, as far as it can. */
void weir_intake_pump(weir_intake *intake);
/* Refuses a request that its protocol found to be malformed. */
void weir_intake_fail(weir_intake *intake, const char *message);

/* True while it wants no more bytes. */
static inline bool weir_intake_is_stalled(const weir_intake *intake)
{
    return intake->phase == WEIR_INTAKE_ADMITTING || intake->backlog.bytes > 0;
}
