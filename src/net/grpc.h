/* The vocabulary of gRPC: statuses, encodings and timeouts, and how headers carry them. */
#pragma once

#include "base/compress.h"
#include "base/writer.h"

typedef enum weir_grpc_code {
    WEIR_GRPC_OK,
    WEIR_GRPC_CANCELLED,
    WEIR_GRPC_UNKNOWN,
    WEIR_GRPC_INVALID_ARGUMENT,
    WEIR_GRPC_DEADLINE_EXCEEDED,
    WEIR_GRPC_NOT_FOUND,
    WEIR_GRPC_ALREADY_EXISTS,
    WEIR_GRPC_PERMISSION_DENIED,
    WEIR_GRPC_RESOURCE_EXHAUSTED,
    WEIR_GRPC_FAILED_PRECONDITION,
    WEIR_GRPC_ABORTED,
    WEIR_GRPC_OUT_OF_RANGE,
    WEIR_GRPC_UNIMPLEMENTED,
    WEIR_GRPC_INTERNAL,
    WEIR_GRPC_UNAVAILABLE,
    WEIR_GRPC_DATA_LOSS,
    WEIR_GRPC_UNAUTHENTICATED,
} weir_grpc_code;

/* Such as "UNAVAILABLE". A number outside the list is "UNKNOWN". */
const char *weir_grpc_code_name(weir_grpc_code code);

typedef struct weir_grpc_status {
    weir_grpc_code code;
    weir_str message;
    bool has_retry_delay; /* A google.rpc.RetryInfo, carried in grpc-status-details-bin. */
    uint64_t retry_delay_ns;
} weir_grpc_status;

/* A status as a google.rpc.Status message. What is decoded points into `bytes`. */
void weir_grpc_status_encode(const weir_grpc_status *status, weir_writer *out);
WEIR_NODISCARD bool weir_grpc_status_decode(weir_str bytes, weir_grpc_status *out);

/* Reads a grpc-encoding or content-encoding: identity, a codec's name, or zstdarrow1 to 10,
 * which are zstd at that level. An empty name is identity. `*level` is 0 if the name gives none. */
WEIR_NODISCARD bool weir_encoding_parse(weir_str name, weir_codec *codec, int *level);

enum { WEIR_GRPC_TIMEOUT_TEXT_SIZE = 10 };

/* A grpc-timeout value, such as "250m". Formatting rounds up. */
WEIR_NODISCARD bool weir_grpc_timeout_parse(weir_str text, uint64_t *timeout_ns);
weir_str weir_grpc_timeout_format(uint64_t timeout_ns, char text[WEIR_GRPC_TIMEOUT_TEXT_SIZE]);

/* Appends a message as grpc-message carries it: percent-encoded, and cut to about a kilobyte. */
void weir_grpc_message_encode(weir_str message, weir_writer *out);
