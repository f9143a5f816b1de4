/* exporter:perf. Every core counts, and the first one logs the rates of all. */
#include "engine/node.h"

typedef struct perf_config {
    size_t frequency_ms;
    double smoothing_factor;
} perf_config;

#define USAGE(name) {name, WEIR_IGNORED("this exporter reports only throughput")}

static const weir_option options[] = {
    {"frequency", WEIR_FIELD(COUNT, perf_config, frequency_ms), .default_text = "1000", .min = "1",
     .max = "86400000", .help = "Milliseconds between reports. An idle interval has none."},
    {"smoothing_factor", WEIR_FIELD(DOUBLE, perf_config, smoothing_factor), .default_text = "0.3",
     .min = "0", .max = "1", .help = "The weight of the latest interval in the moving average."},
    USAGE("self_usage"),
    USAGE("cpu_usage"),
    USAGE("mem_usage"),
    USAGE("disk_usage"),
    USAGE("io_usage"),
    {0},
};

enum { METRIC_ITEMS, METRIC_BATCHES, METRIC_BYTES, COUNTED, METRIC_RATE = COUNTED };

static const weir_metric metrics[] = {
    [METRIC_ITEMS] = {"perf_items", "Log records, spans and data points."},
    [METRIC_BATCHES] = {"perf_batches", "Batches."},
    [METRIC_BYTES] = {"perf_bytes", "The size of the batches, uncompressed."},
    [METRIC_RATE] = {"perf_items_per_second", "The moving average of the rate.", .is_gauge = true},
    {0},
};

typedef struct perf_state {
    weir_node *node;
    weir_timer timer;
    uint64_t reported_ns, reported[COUNTED];
    double average;
} perf_state;

static void report(weir_timer *timer);

static void schedule(perf_state *state)
{
    const perf_config *config = state->node->config;
    state->reported_ns = weir_node_now(state->node);
    weir_node_after(state->node, &state->timer, config->frequency_ms * WEIR_MILLISECOND_NS, report);
}

static void report(weir_timer *timer)
{
    perf_state *state = WEIR_CONTAINER_OF(timer, perf_state, timer);
    weir_node *node = state->node;
    const weir_component *component = node->component;
    double seconds = (double)(weir_node_now(node) - state->reported_ns) / (double)WEIR_SECOND_NS;
    bool is_first = state->reported[METRIC_ITEMS] == 0;
    double rates[COUNTED];
    for (size_t i = 0; i < COUNTED; i++) {
        uint64_t total = 0;
        for (size_t core = 0; core < component->pipeline->core_count; core++)
            total += weir_counter_read(&component->stats[core]->metrics[i]);
        rates[i] = (double)(total - state->reported[i]) / seconds;
        state->reported[i] = total;
    }

    double weight = is_first ? 1 : ((const perf_config *)node->config)->smoothing_factor;
    state->average += weight * (rates[METRIC_ITEMS] - state->average);
    weir_counter_set(weir_node_metric(node, METRIC_RATE), (uint64_t)(state->average + 0.5));
    if (rates[METRIC_BATCHES] > 0)
        weir_log_always(WEIR_LOG_INFO,
                        "%s: %.0f items/s (average %.0f), %.1f batches/s, %.2f MiB/s",
                        component->name, rates[METRIC_ITEMS], state->average, rates[METRIC_BATCHES],
                        rates[METRIC_BYTES] / (double)WEIR_MIB);
    schedule(state);
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    perf_state *state = node->state;
    state->node = node;
    if (node->core == 0) schedule(state);
    return WEIR_OK;
}

static void receive(weir_node *node, weir_message message)
{
    weir_counter_add(weir_node_metric(node, METRIC_ITEMS), message.batch->items);
    weir_counter_add(weir_node_metric(node, METRIC_BATCHES), 1);
    weir_counter_add(weir_node_metric(node, METRIC_BYTES), message.batch->bytes);
    weir_node_settle(node, &message, &weir_acked);
}

static void stop(weir_node *node)
{
    weir_timer_stop(&((perf_state *)node->state)->timer);
}

const weir_node_type weir_perf_exporter = {
    .urn = "urn:otel:exporter:perf",
    .summary = "Acks everything, keeps nothing, and logs how fast it came.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(perf_config),
    .state_size = sizeof(perf_state),
    .start = start,
    .receive = receive,
    .stop = stop,
};
