/* A plan: what to summarise, over which windows, and what to send. It is the part of the node's
 * settings that a controller may replace while the node runs. */
#pragma once

#include "config/option.h"
#include "pdata/fields.h"
#include "sketch/panes.h"

#define WEIR_MAX_WINDOW_NS (WEIR_SECOND_NS * 3600 * 24)
#define WEIR_MAX_WINDOW_FOR_DEFAULT_ACK_NS (3 * WEIR_SECOND_NS)

typedef struct weir_matcher {
    const char *name; /* Empty for the metric's name. */
    const char *value;
    enum { WEIR_MATCH_EQUAL, WEIR_MATCH_NOT_EQUAL } op;
} weir_matcher;

typedef struct weir_plan {
    /* As written. */
    weir_sketch_type type;
    struct {
        double relative_accuracy, k, seed, precision, width, depth;
    } params;
    uint64_t window_size_ns;
    struct {
        const weir_yaml *size, *slide, *allowed_lateness;
    } window;
    enum { WEIR_TUMBLING, WEIR_SLIDING, WEIR_BY_ARRIVAL } mode;
    enum { WEIR_OVERFLOW_NEW, WEIR_OVERFLOW_OLDEST } on_overflow;
    const char *output_metric_name, *metric_name, *default_key;
    WEIR_LIST_OF(weir_matcher) matchers;
    weir_strings aggregate_by;
    weir_doubles quantiles;
    size_t agg_id, top_k, delta_threshold, temporality;
    weir_sketch_encoding encoding;
    bool has_top_k, transmit_sketch, delta_transmission, histogram;
    bool omit_resource_attrs, global_aggregation, emit_window_stats;

    /* Completed by weir_plan_check. */
    weir_pane_config panes;
    uint64_t lateness_ns;
    const char *name;
    const weir_str *kept; /* The names of aggregate_by. Set by weir_plan_detach. */
    bool one_metric;      /* The matchers admit only one, so its name need not be reported. */
} weir_plan;

extern const weir_option weir_plan_option_table[];

/* What the rest of the node's settings, which no controller can change, demand of a plan. */
typedef struct weir_plan_limits {
    weir_signal signal;
    bool has_value, has_item;
    bool ack_was_chosen;
    uint64_t max_clock_skew_ns;
    size_t max_memory_bytes;
} weir_plan_limits;

/* `block` is the YAML that the plan came from. */
WEIR_NODISCARD weir_status weir_plan_check(weir_plan *plan, const weir_plan_limits *limits,
                                           const weir_yaml *block, weir_error *err);

/* Makes a checked plan's copy point only into `arena`. False if memory ran out. */
WEIR_NODISCARD bool weir_plan_detach(weir_plan *plan, weir_arena *arena);

/* A controller's answer. */
typedef struct weir_plan_update {
    uint64_t version;
    bool has_plan;
    weir_plan plan;
} weir_plan_update;

/* Reads {"version": N, "configs": [...]}, takes the config with `agg_id` or else the first, and
 * checks it. Keys that it lacks come from `settings`, the node's own YAML. */
WEIR_NODISCARD weir_status weir_plan_read_update(weir_str json, const weir_yaml *settings,
                                                 uint64_t agg_id, const weir_plan_limits *limits,
                                                 weir_arena *arena, weir_plan_update *out,
                                                 weir_error *err);
