/* The settings of receiver:splunk_hec. */
#pragma once

#include "nodes/common/hec_options.h"
#include "nodes/common/server.h"

typedef struct weir_hec_receiver_config {
    weir_server_settings server;
    const char *raw_path, *health_path, *ack_path;
    enum { WEIR_HEC_SPLIT_LINES, WEIR_HEC_SPLIT_NONE } splitting;
    weir_hec_names names;
    size_t max_depth;

    weir_strings tokens; /* With none, any sender is let in. */
    const char *token_scheme;
    bool allow_query_token, token_passthrough;

    uint64_t timeout_ns, ack_timeout_ns;
    const char *ack_extension_id, *ack_extension_alias;
    const weir_component *ack_extension; /* Or NULL. */
} weir_hec_receiver_config;

extern const weir_option weir_hec_receiver_options[];

weir_status weir_hec_receiver_check(weir_component *component, weir_option_reader *reader,
                                    weir_error *err);
