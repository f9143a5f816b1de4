/* What a destination's refusal means. Only a refusal of the data itself is permanent: one of our
 * credentials, our address or our TLS is retryable, so that no mistake in them discards data. */
#pragma once

#include "engine/outcome.h"
#include "net/grpc_client.h"
#include "net/http_client.h"

/* How weir's own OTAP receiver opens a status for a batch whose halves might pass. */
#define WEIR_OTAP_TOO_LARGE "the batch is too large: "

typedef struct weir_refused {
    weir_outcome outcome;
    bool too_large;     /* Smaller messages may pass. */
    bool misconfigured; /* It will not mend by itself. */
} weir_refused;

/* For any status but OK. */
weir_refused weir_refused_by_grpc(const weir_grpc_status *status);
/* For a call that failed, with the server's status or without. */
weir_refused weir_refused_grpc_call(const weir_grpc_result *result);
/* For a fault, or a status that is no success. `message` is the cause as the body gives it. */
weir_refused weir_refused_http_call(const weir_http_result *result, weir_str message,
                                    uint64_t wall_ns);
