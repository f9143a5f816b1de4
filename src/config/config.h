/* The checked description of an `otel_dataflow/v1` file. It knows the shape of every graph but no
 * node type: each node's `config` is left as YAML, for that type's option table.
 * All of it lives in the reader's arena and never changes, so any thread may read it. */
#pragma once

#include "base/log.h"
#include "config/headers.h"

enum {
    WEIR_MAX_CORE_ID = 1023,
    WEIR_MAX_PIPELINE_NODES = 1024,
    WEIR_MAX_PIPELINE_CONNECTIONS = 4096, /* Pairs of a source and a target. */
    WEIR_MAX_PORTS = 256,                 /* Of one node. */
};

#define WEIR_NO_PORT SIZE_MAX

typedef enum weir_node_kind {
    WEIR_RECEIVER,
    WEIR_PROCESSOR,
    WEIR_EXPORTER,
    WEIR_EXTENSION,
} weir_node_kind;

/* An output that is declared in `outputs` or used by a connection. */
typedef struct weir_port_config {
    const char *name;
    /* Indices into the pipeline's nodes, all greater than this node's. Each batch goes to one of
     * them. A declared port may have none. */
    WEIR_LIST_OF(size_t) targets;
} weir_port_config;

typedef struct weir_capability_config {
    const char *name;
    size_t extension; /* An index into the pipeline's extensions. */
    weir_position position;
} weir_capability_config;

/* A node or an extension. */
typedef struct weir_node_config {
    const char *id;
    const char *urn; /* In full and in lower case: "urn:otel:receiver:otlp". */
    weir_node_kind kind;
    weir_position position;      /* Of its id. */
    weir_position type_position; /* Of the value of `type`. */
    const weir_yaml *config;     /* Never NULL: a null node if it was left out. */

    WEIR_LIST_OF(weir_port_config) ports;
    /* `default_output`, else "default", else the only connected port, else WEIR_NO_PORT. */
    size_t default_port;
    WEIR_LIST_OF(weir_capability_config) capabilities;

    /* The node's own policy, else the nearest one around it. */
    weir_header_capture header_capture;         /* For receivers. */
    weir_header_propagation header_propagation; /* For exporters. */
} weir_node_config;

typedef enum weir_core_policy {
    WEIR_CORES_ALL,
    WEIR_CORES_COUNT,
    WEIR_CORES_SET,
} weir_core_policy;

typedef struct weir_core_range {
    size_t start, end; /* Inclusive, and at most WEIR_MAX_CORE_ID. */
} weir_core_range;

typedef struct weir_core_allocation {
    weir_core_policy policy;
    size_t count;                      /* For WEIR_CORES_COUNT; 0 means all. */
    WEIR_LIST_OF(weir_core_range) set; /* For WEIR_CORES_SET: not empty, and no two overlap. */
} weir_core_allocation;

typedef struct weir_pipeline_config {
    const char *group;
    const char *id;
    weir_position position;

    size_t channel_capacity; /* `channel_capacity.pdata`, in batches. */
    weir_core_allocation cores;
    bool cores_from_root; /* If so, a command-line flag replaces them. */

    /* Every node comes before its targets. There is at least one receiver and one exporter. */
    WEIR_LIST_OF(weir_node_config) nodes;
    WEIR_LIST_OF(weir_node_config) extensions;
} weir_pipeline_config;

typedef struct weir_memory_limiter {
    bool present;
    bool observe_only;
    size_t soft_limit_bytes; /* Each is 0 if it was not written. */
    size_t hard_limit_bytes;
    size_t retry_after_seconds;
    bool fail_readiness_on_hard;
} weir_memory_limiter;

typedef struct weir_engine_config {
    const char *admin_address; /* NULL if it was not written. */
    const char *admin_token;   /* Or NULL. */
    weir_strings admin_hosts;
    uint64_t drain_timeout_ns;
    weir_log_level log_level;
    bool log_json;
} weir_engine_config;

typedef struct weir_config {
    const weir_yaml *yaml; /* The whole document, for weir_option_fail. */
    weir_engine_config engine;
    weir_memory_limiter memory_limiter;
    WEIR_LIST_OF(weir_pipeline_config) pipelines; /* Of all groups, in file order; not empty. */
} weir_config;

/* Checks a document, which must outlive `*out`. Nodes that no data can reach or leave are left
 * out, with a warning. */
WEIR_NODISCARD weir_status weir_config_read(weir_option_reader *reader, const weir_yaml *root,
                                            weir_config *out, weir_error *err);

/* Whether `name` is the node's id, or its GROUP/PIPELINE/ID. Only the second is unique. */
bool weir_node_is_named(const weir_pipeline_config *pipeline, const weir_node_config *node,
                        const char *name);

/* Parses the value of --core-id-range: "0-3,5", where "0..3" and "0..=3" also mean 0-3. */
WEIR_NODISCARD weir_status weir_core_ranges_parse(const char *text, weir_arena *arena,
                                                  weir_core_allocation *out, weir_error *err);

/* "receiver", "processor", "exporter" or "extension". */
const char *weir_node_kind_name(weir_node_kind kind);
/* Turns "receiver:otlp" or a full URN into the form of weir_node_config.urn. */
WEIR_NODISCARD weir_status weir_urn_parse(const char *text, weir_arena *arena, const char **urn,
                                          weir_node_kind *kind, weir_error *err);
/* "receiver:otlp" for "urn:otel:receiver:otlp". A URN of another namespace has no short form. */
const char *weir_urn_short(const char *urn);
/* The last two parts of a full URN that is valid. */
weir_node_kind weir_urn_kind(const char *urn);
const char *weir_urn_name(const char *urn);
