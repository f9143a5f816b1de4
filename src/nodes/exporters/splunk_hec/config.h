/* The settings of exporter:splunk_hec. */
#pragma once

#include "formats/hec/encode.h"
#include "nodes/common/hec_options.h"
#include "nodes/common/net_options.h"
#include "nodes/exporters/splunk_hec/heartbeat.h"

#define WEIR_HEC_PROFILING_SCOPE "otel.profiling"

typedef struct weir_hec_exporter_config {
    weir_client_settings http;
    const char *token;
    const char *app_name, *app_version;
    bool disable_compression, log_data_enabled, profiling_data_enabled;
    size_t max_in_flight;

    const char *defaults[WEIR_HEC_METADATA_COUNT];
    weir_hec_names names;
    const char *severity_text, *severity_number;
    size_t max_body_bytes[WEIR_SIGNAL_COUNT];
    weir_hec_encode_config encoding; /* Completed by the check, except for the size of a body. */

    bool acks_enabled;
    weir_hec_poll_settings polling;
    uint64_t ack_timeout_ns;
    size_t max_waiting;
    weir_hec_heartbeat_settings heartbeat;

    weir_str target; /* Set by the check. */
} weir_hec_exporter_config;

extern const weir_option weir_hec_exporter_options[];

weir_status weir_hec_exporter_check(weir_component *component, weir_option_reader *reader,
                                    weir_error *err);

/* Writes up to WEIR_HEC_TOKEN_HEADERS, of which Authorization is first, and returns how many, or 0
 * if memory ran out. An empty `token` stands for the configured one. */
size_t weir_hec_write_token_headers(const weir_hec_exporter_config *config, weir_str token,
                                    weir_arena *arena, weir_header *headers);
