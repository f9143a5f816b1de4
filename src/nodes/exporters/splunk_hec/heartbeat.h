/* An event that tells Splunk that weir is alive, in the Collector's form, so that searches written
 * for that find it. It is no part of any batch: a failure is only logged, and no drain waits. */
#pragma once

#include "nodes/exporters/splunk_hec/channels.h"

enum { WEIR_HEC_TOKEN_HEADERS = 3 }; /* Authorization, and the app's name and version. */

typedef struct weir_hec_heartbeat_settings {
    uint64_t interval_ns;
    bool at_startup;

    /* The exporter sets the rest. */
    weir_str target;
    bool is_raw;
    uint64_t timeout_ns;
    weir_header headers[WEIR_HEC_TOKEN_HEADERS]; /* Authorization is first. */
    size_t header_count;
} weir_hec_heartbeat_settings;

extern const weir_option weir_hec_heartbeat_option_table[];

/* It lives inside its owner, which sets the first four members and zeroes the rest. */
typedef struct weir_hec_heartbeat {
    weir_node *node;
    const weir_hec_heartbeat_settings *settings;
    weir_http_client *client;
    weir_hec_channels *channels; /* NULL without acknowledgements. */

    weir_timer timer;
    weir_http_call *call;     /* NULL unless a post is under way. */
    weir_hec_receipt receipt; /* Its id is read only so that the server can forget it. */
} weir_hec_heartbeat;

void weir_hec_heartbeat_start(weir_hec_heartbeat *heartbeat);
/* Accepts one that was never started. */
void weir_hec_heartbeat_stop(weir_hec_heartbeat *heartbeat);
