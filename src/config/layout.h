/* The blocks of a file as they are written, before policies are inherited and ids are resolved,
 * and the tables that fill them. Private to this folder. */
#pragma once

#include "config/cores.h"

#define WEIR_CONFIG_VERSION "otel_dataflow/v1"

typedef struct weir_policies_block {
    bool has_channel_capacity, has_cores, has_headers;
    size_t channel_capacity;
    weir_core_block cores;
    weir_header_capture capture;
    weir_header_propagation propagation;
    weir_memory_limiter memory_limiter;
    enum { WEIR_LIMITER_ENFORCE, WEIR_LIMITER_OBSERVE } memory_limiter_mode;
} weir_policies_block;

typedef struct weir_node_block {
    const char *type;
    const char *description;
    const weir_yaml *config;
    weir_strings outputs;
    const char *default_output;
    weir_string_map capabilities;
    bool has_capture, has_propagation;
    weir_header_capture capture;
    weir_header_propagation propagation;
} weir_node_block;

typedef struct weir_connection_block {
    const weir_yaml *from, *to;
    enum { WEIR_DISPATCH_ONE_OF, WEIR_DISPATCH_BROADCAST } dispatch;
} weir_connection_block;

typedef struct weir_pipeline_block {
    int type;
    weir_policies_block policies;
    const weir_yaml *nodes, *extensions;
    WEIR_LIST_OF(weir_connection_block) connections;
} weir_pipeline_block;

typedef struct weir_group_block {
    weir_policies_block policies;
    const weir_yaml *pipelines;
} weir_group_block;

typedef struct weir_root_block {
    int version;
    weir_policies_block policies;
    weir_engine_config engine;
    const char *log_filter;
    enum { WEIR_LOG_FORMAT_PLAIN, WEIR_LOG_FORMAT_JSON } log_format;
    const weir_yaml *custom, *groups;
} weir_root_block;

extern const weir_option weir_root_options[];
extern const weir_option weir_group_options[];
extern const weir_option weir_pipeline_options[];
extern const weir_option weir_node_options[];
extern const weir_option weir_extension_options[];
