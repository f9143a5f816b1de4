/* The settings and outcomes that servers and clients have in common.
 *
 * These rules hold for every object in this folder:
 * - It belongs to the thread of its loop. It copies its settings, in which zero means the default.
 * - No function calls back before it returns, and a callback may call any function.
 * - What is passed to a callback is borrowed until it returns, except a pointer to a slice, from
 *   which the callback may move the slice.
 * - Slices that are sent are borrowed: a reference is kept, or a copy if one has no buffer.
 * - After its close function returns, an object makes no more callbacks. It frees itself over the
 *   loop's next turns, so run the loop until it has no more work before finishing the pool. */
#pragma once

#include "base/macros.h"

typedef struct weir_tcp_options {
    bool delay;                     /* Turns Nagle's algorithm on. */
    uint64_t keepalive_ns;          /* Silence before the first probe: 45 s. */
    uint64_t keepalive_interval_ns; /* 15 s. */
    uint32_t keepalive_probes;      /* 5. */
} weir_tcp_options;

typedef struct weir_http2_options {
    size_t stream_window_bytes;     /* 2 MiB. A server offers less when its budget is tight. */
    size_t connection_window_bytes; /* 16 MiB. */
    size_t max_frame_bytes;         /* The largest that the peer may send: 1 MiB. */
    uint64_t ping_interval_ns;      /* Silence before a ping: 30 s. */
    uint64_t ping_timeout_ns;       /* 10 s. */
    bool ping_while_idle;           /* Also when no stream is open. */
} weir_http2_options;

/* Why a client has no answer from the server. None of these says that the data is at fault. */
typedef enum weir_net_fault {
    WEIR_FAULT_NONE,     /* The server answered. */
    WEIR_FAULT_CONNECT,  /* No connection was made, or the server declined to start the call. */
    WEIR_FAULT_TLS,      /* One side did not accept the other's certificate or protocol. */
    WEIR_FAULT_BROKEN,   /* The connection or stream ended. The request may have been handled. */
    WEIR_FAULT_TIMEOUT,  /* The request may have been handled. */
    WEIR_FAULT_PROTOCOL, /* The answer was malformed, too large, or not of this protocol. */
} weir_net_fault;
