/* What the head of a HEC request says: its route, token, channel and defaults. */
#pragma once

#include "formats/hec/decode.h"
#include "nodes/common/acks.h"
#include "nodes/receivers/splunk_hec/config.h"

typedef enum weir_hec_route {
    WEIR_HEC_ROUTE_NONE,
    WEIR_HEC_ROUTE_EVENTS,
    WEIR_HEC_ROUTE_RAW,
    WEIR_HEC_ROUTE_ACK,
    WEIR_HEC_ROUTE_HEALTH,
} weir_hec_route;

weir_hec_route weir_hec_route_of(const weir_hec_receiver_config *config, weir_str path);

typedef struct weir_hec_head {
    weir_str token;
    bool has_channel; /* Only where there is an ack extension. */
    weir_ack_partition partition;
    weir_hec_decode_config decoding;
} weir_hec_head;

/* Reads the head of a POST. What `*out` points to is in the request, the arena and the config.
 * Anything but success is the code to answer with, and `err` then says why. */
weir_hec_code weir_hec_read_head(const weir_hec_receiver_config *config,
                                 const weir_http_request *request, weir_hec_route route,
                                 weir_arena *arena, weir_hec_head *out, weir_error *err);
