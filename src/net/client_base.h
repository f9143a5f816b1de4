/* What the HTTP client and the gRPC channel have in common: their settings, a dialer, and the calls
 * with their deadlines.
 *
 * A callback to the owner may cancel calls or close the client. Clients, calls and connections are
 * therefore freed by a later task, and lists are walked by taking them whole. */
#pragma once

#include "net/client.h"
#include "net/loop.h"

#define WEIR_CALL_TIMEOUT_NS (30 * WEIR_SECOND_NS)
#define WEIR_EARLY_SUCCESS "the server claimed success before it could have read the request"

typedef struct weir_client_handler {
    weir_dialer_handler dialer; /* Its context is the client. */
    /* Starts the calls that wait, and closes what is no longer needed. */
    void (*review)(void *client);
} weir_client_handler;

/* A client's first member. */
typedef struct weir_client_base {
    const weir_client_handler *handler;
    weir_net *net;
    weir_dialer *dialer;
    weir_arena arena;
    bool secure;
    const char *endpoint; /* Its host and port, for messages. */
    weir_str authority;
    weir_headers headers; /* With the user agent and any credentials, and without "host". */

    weir_codec codec;
    int level;
    weir_str encoding;
    size_t max_response_bytes;
    uint64_t max_connection_age_ns;

    weir_link calls;   /* All that are not done. */
    weir_link waiting; /* Those with no connection, oldest first. */
    weir_link connections;
    weir_alarm *alarm; /* It has the client reviewed, and runs the tasks of overdue calls. */
    weir_task task;
    bool closed;
} weir_client_base;

/* A call's first member. */
typedef struct weir_call_base {
    weir_link link;  /* In the client's calls. */
    weir_link place; /* Among the waiting, or in a list of its connection's. */
    uint64_t deadline_ns;
    weir_task task; /* Frees the call if it is done, and fails it if it is overdue. */
    bool done;
} weir_call_base;

/* Makes a client of `size` bytes, zeroed past its base. On failure `*out` is NULL. */
WEIR_NODISCARD weir_status weir_client_create(uv_loop_t *loop, weir_pool *pool,
                                              const weir_client_config *config,
                                              const weir_client_handler *handler, size_t size,
                                              void **out, weir_error *err);
/* End its calls and close its connections first. */
void weir_client_close(weir_client_base *base);

/* Has the handler's `review` called during this turn. */
static inline void weir_client_review(weir_client_base *base)
{
    weir_net_defer(base->net, &base->task);
}

/* Puts a new call among the waiting. */
void weir_client_add_call(weir_client_base *base, weir_call_base *call);
/* Marks a call done, added or not, and has it freed. */
void weir_client_end_call(weir_client_base *base, weir_call_base *call);

/* The fault for an answer that could not be read. */
static inline weir_net_fault weir_fault_of(weir_status status)
{
    return status == WEIR_NO_MEMORY ? WEIR_FAULT_BROKEN : WEIR_FAULT_PROTOCOL;
}

/* Checks a call's target and fields, and returns the fields followed by those of the client that
 * they do not replace. The array is in `arena`; the text is not copied. A call cannot replace
 * "host" or what describes the body. */
WEIR_NODISCARD weir_status weir_client_fields(const weir_client_base *base, weir_str target,
                                              weir_headers own, weir_arena *arena,
                                              weir_headers *out, weir_error *err);

/* When a connection that is made now stops taking calls. */
uint64_t weir_client_retirement(weir_client_base *base);
