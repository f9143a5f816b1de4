/* The Export response, with which an OTLP server reports full or partial success. */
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

/* Appends the response, and repairs a message that is not UTF-8. */
void weir_otlp_response_write(weir_writer *writer, weir_otlp_encoding encoding, weir_signal signal,
                              const weir_otlp_response *response);

/* An empty body is full success. The message points into `body`, or into the arena, which only
 * JSON uses. It is the peer's text, and may hold any bytes. */
WEIR_NODISCARD weir_status weir_otlp_response_read(weir_str body, weir_otlp_encoding encoding,
                                                   weir_arena *arena, weir_otlp_response *out,
                                                   weir_error *err);
