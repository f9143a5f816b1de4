/* Reads a server's side of one gRPC call: the head, the messages and the trailers. It takes fields
 * and bytes, and knows no connection. */
#pragma once

#include "net/grpc.h"
#include "net/grpc_framing.h"

typedef struct weir_grpc_reply {
    weir_codecs *codecs;
    weir_grpc_deframer deframer;
    weir_writer message;

    int http_status;
    bool is_grpc; /* By its content type. */
    bool head_read;
    weir_codec codec;

    bool has_status;
    weir_grpc_status status; /* Without its message, which is in `text`. */
    weir_writer text;
} weir_grpc_reply;

weir_grpc_reply weir_grpc_reply_on(weir_pool *pool, weir_codecs *codecs, size_t max_message_bytes);
void weir_grpc_reply_release(weir_grpc_reply *reply);

void weir_grpc_reply_field(weir_grpc_reply *reply, weir_str name, weir_str value);
/* After each block of fields. It fails if the block shows that this is no gRPC reply. */
WEIR_NODISCARD weir_status weir_grpc_reply_fields_end(weir_grpc_reply *reply, bool ends_stream,
                                                      weir_error *err);
/* Takes bytes up to the end of a message. `out->buf` is NULL if they ran out first. */
WEIR_NODISCARD weir_status weir_grpc_reply_read(weir_grpc_reply *reply, weir_str *input,
                                                weir_slice *out, weir_error *err);
/* After the stream's last frame: the server's status, which points into the reply. */
WEIR_NODISCARD weir_status weir_grpc_reply_end(weir_grpc_reply *reply, weir_grpc_status *out,
                                               weir_error *err);
