/* The framing of gRPC messages: a byte that says "compressed", a 32-bit length, then the message.
 * It takes and gives bytes, and knows no socket. */
#pragma once

#include "base/writer.h"
#include "net/byte_queue.h"

enum { WEIR_GRPC_PREFIX_BYTES = 5 };

/* Queues one message, whose parts total less than 4 GiB. */
void weir_grpc_frame(weir_byte_queue *out, bool compressed, const weir_slice *parts,
                     size_t part_count);

/* Start with {.max_bytes = limit, .has_encoding = whether the headers name one}. */
typedef struct weir_grpc_deframer {
    size_t max_bytes;
    bool has_encoding;

    /* Of the current message, from its WEIR_DEFRAMED_LENGTH until the next prefix. */
    size_t size;
    bool compressed;

    uint8_t prefix[WEIR_GRPC_PREFIX_BYTES];
    uint8_t prefix_len; /* 0 between messages. */
} weir_grpc_deframer;

typedef enum weir_deframed {
    WEIR_DEFRAMED_NOTHING, /* The input is used up. */
    WEIR_DEFRAMED_LENGTH,  /* The size is known, and nothing has been allocated for it yet. */
    WEIR_DEFRAMED_MESSAGE, /* The writer holds it. Empty the writer before going on. */
} weir_deframed;

/* Takes bytes from `*input` up to the next event, and gathers the message in `message`. After a
 * failure the stream is of no more use. */
WEIR_NODISCARD weir_status weir_grpc_deframe(weir_grpc_deframer *deframer, weir_str *input,
                                             weir_writer *message, weir_deframed *event,
                                             weir_error *err);
/* At the end of the stream: fails if that cuts a message short. */
WEIR_NODISCARD weir_status weir_grpc_deframer_end(const weir_grpc_deframer *deframer,
                                                  const weir_writer *message, weir_error *err);
