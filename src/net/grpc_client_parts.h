/* The parts of the gRPC client. A call (grpc_call.c) waits in the queue of its channel
 * (grpc_channel.c) until the current connection has a stream for it. A connection that is retired
 * keeps its calls to their end, beside the one that replaces it. */
#pragma once

#include "net/client_base.h"
#include "net/grpc_client.h"
#include "net/grpc_reply.h"
#include "net/http2.h"

typedef struct weir_grpc_connection {
    weir_grpc_channel *channel;
    weir_link link;
    weir_socket *socket;
    weir_h2 *h2;
    weir_link calls;
    uint64_t retirement_ns;
    bool proven; /* The server has sent its SETTINGS. */
    bool retired, gone_away, closed;
    weir_task task;
} weir_grpc_connection;

struct weir_grpc_channel {
    weir_client_base base;
    weir_http2_options options;
    weir_grpc_connection *current; /* The one that is not retired, if any. */
};

struct weir_grpc_call {
    weir_call_base base;
    weir_grpc_channel *channel;
    weir_grpc_call_config config; /* Its path and fields are kept in the arena. */
    weir_arena arena;
    bool unary;
    weir_byte_queue request; /* A unary call's message, kept in case it is declined. */
    int starts;

    weir_grpc_connection *connection;
    weir_h2_stream stream;
    weir_grpc_reply reply;
    weir_slice response;
};

static inline weir_grpc_call *weir_grpc_call_at(weir_link *place)
{
    return WEIR_CONTAINER_OF(place, weir_grpc_call, base.place);
}

/* Gives streams to as many waiting calls as it can, or dials. It makes no callback. */
void weir_grpc_channel_start_waiting(weir_grpc_channel *channel);

/* Sends a waiting call's head. False if memory ran out, which also ends the connection. */
WEIR_NODISCARD bool weir_grpc_call_start(weir_grpc_call *call, weir_grpc_connection *connection);
/* Ends a call that has no answer, and tells its owner `message` as it is. */
void weir_grpc_call_fail(weir_grpc_call *call, weir_net_fault fault, const char *message);
/* Its connection has ended. If the server cannot have seen the call, it may wait for another. */
void weir_grpc_call_break(weir_grpc_call *call, weir_net_fault fault, const char *reason);

/* The callbacks of a call's stream. */
void weir_grpc_call_on_field(weir_h2_stream *stream, weir_str name, weir_str value);
void weir_grpc_call_on_fields_end(weir_h2_stream *stream);
void weir_grpc_call_on_data(weir_h2_stream *stream, weir_str bytes);
void weir_grpc_call_on_remote_end(weir_h2_stream *stream);
void weir_grpc_call_on_stream_closed(weir_h2_stream *stream, uint32_t error_code);
