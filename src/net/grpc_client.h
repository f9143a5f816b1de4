/* A gRPC channel: unary calls and bidirectional streams over one HTTP/2 connection, made on demand
 * and replaced when it ends or ages. Calls wait for an attempt to connect, and fail at once while
 * the dialer backs off. A unary call that the server declined to start (GOAWAY, REFUSED_STREAM) is
 * sent again, and so is a stream whose head had not yet left. The rules in options.h apply. */
#pragma once

#include "net/client.h"
#include "net/grpc.h"

typedef struct weir_grpc_channel weir_grpc_channel;
typedef struct weir_grpc_call weir_grpc_call;

typedef struct weir_grpc_result {
    /* WEIR_FAULT_NONE only if `status` is the server's own. Otherwise its message says what
     * happened, and its code is never OK: it is DEADLINE_EXCEEDED for a timeout, gRPC's mapping
     * for an HTTP status of 401, 403 or 404, and else UNAVAILABLE. */
    weir_net_fault fault;
    weir_grpc_status status;
    int http_status;     /* 0 if none came. */
    weir_slice response; /* Of a unary call that succeeded. */
} weir_grpc_result;

typedef struct weir_grpc_call_config {
    const char *path; /* "/package.Service/Method". */
    weir_headers headers;
    /* For the whole call, and sent as grpc-timeout: 30 s if it is unary, and never for a stream. */
    uint64_t timeout_ns;

    /* Called exactly once and last, unless the call is cancelled or the channel closed first. */
    void (*on_done)(void *context, const weir_grpc_result *result);
    /* For streams: each message from the server, decompressed. */
    void (*on_message)(void *context, weir_slice *message);
    /* Optional, for streams: the connection is being retired. End this stream and open another. */
    void (*on_drain)(void *context);
    void *context;
} weir_grpc_call_config;

WEIR_NODISCARD weir_status weir_grpc_channel_create(uv_loop_t *loop, weir_pool *pool,
                                                    const weir_client_config *config,
                                                    weir_grpc_channel **out, weir_error *err);
/* Cancels every call. Accepts NULL. */
void weir_grpc_channel_close(weir_grpc_channel *channel);

/* Both fail, with no callback, only for a bad header or path, or for lack of memory. A call is
 * valid until on_done begins. A message is given as its parts, in order. `out` may be NULL. */
WEIR_NODISCARD weir_status weir_grpc_call_unary(weir_grpc_channel *channel,
                                                const weir_grpc_call_config *config,
                                                const weir_slice *parts, size_t part_count,
                                                weir_grpc_call **out, weir_error *err);
WEIR_NODISCARD weir_status weir_grpc_call_stream(weir_grpc_channel *channel,
                                                 const weir_grpc_call_config *config,
                                                 weir_grpc_call **out, weir_error *err);

/* Queues a message on a stream, open yet or not. The owner bounds how much it queues. On failure
 * nothing was queued. */
WEIR_NODISCARD weir_status weir_grpc_call_send(weir_grpc_call *call, const weir_slice *parts,
                                               size_t part_count, weir_error *err);
/* Tells the server that no more messages follow. Its own still arrive, and then on_done. */
void weir_grpc_call_end(weir_grpc_call *call);
void weir_grpc_call_cancel(weir_grpc_call *call);
