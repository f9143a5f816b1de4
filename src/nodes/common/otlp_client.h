/* Sends shipments as OTLP requests, for the OTLP exporters and for OTAP's fallback. */
#pragma once

#include "nodes/common/net_options.h"
#include "nodes/common/outbox.h"
#include "pdata/otlp/response.h"

typedef struct weir_export_limits {
    size_t max_in_flight;
    size_t max_message_bytes;
} weir_export_limits;

extern const weir_option weir_export_limit_option_table[];

typedef struct weir_otlp_body {
    weir_batch *owner; /* Of the parts. */
    const weir_slice *parts;
    size_t count;
} weir_otlp_body;

/* The shipment's batch as a request, or WEIR_TOO_LARGE. `out->owner` starts as NULL, and the
 * caller drops it, on failure too. */
WEIR_NODISCARD weir_status weir_otlp_request_of(const weir_shipment *shipment, size_t max_bytes,
                                                weir_otlp_body *out, weir_error *err);

/* Ends a shipment that the destination accepted, wholly or in part as `response` says. One that
 * cannot be read is a failure if it `claims_otlp`, and otherwise says nothing. */
void weir_otlp_accepted(weir_shipment *shipment, weir_str response, weir_otlp_encoding encoding,
                        bool claims_otlp);

/* Makes a unary call, and ends the shipment when it is done. */
void weir_otlp_ship_by_grpc(weir_shipment *shipment, weir_grpc_channel *channel,
                            const weir_client_settings *settings, size_t max_bytes);
