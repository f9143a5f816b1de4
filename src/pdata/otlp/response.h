/* What an OTLP server answers: an Export response, or on failure a google.rpc.Status, which is the
 * body of an HTTP error and the content of gRPC's grpc-status-details-bin trailer. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"
#include "pdata/fields.h"

typedef enum weir_otlp_encoding { WEIR_OTLP_PROTOBUF, WEIR_OTLP_JSON } weir_otlp_encoding;

/* Zeroed, it is full success. A message with nothing rejected is a warning. */
typedef struct weir_otlp_response {
    uint64_t rejected; /* Log records, spans or data points. */
    weir_str message;
} weir_otlp_response;

typedef struct weir_rpc_status {
    int32_t code; /* A gRPC status code. */
    weir_str message;
    bool has_retry_info;
    uint64_t retry_delay_ns;
} weir_rpc_status;

/* Both append, and repair a message that is not UTF-8. */
void weir_otlp_response_write(weir_writer *writer, weir_otlp_encoding encoding, weir_signal signal,
                              const weir_otlp_response *response);
void weir_rpc_status_write(weir_writer *writer, weir_otlp_encoding encoding,
                           const weir_rpc_status *status);

/* In both, an empty body reads as zeroed. The message points into `body`, or into the arena, which
 * only JSON uses. It is the peer's text, and may hold any bytes. */
WEIR_NODISCARD weir_status weir_otlp_response_read(weir_str body, weir_otlp_encoding encoding,
                                                   weir_arena *arena, weir_otlp_response *out,
                                                   weir_error *err);
WEIR_NODISCARD weir_status weir_rpc_status_read(weir_str body, weir_otlp_encoding encoding,
                                                weir_arena *arena, weir_rpc_status *out,
                                                weir_error *err);
