/* processor:log_sampling. Both policies are a condition on the query's sequence(), which numbers
 * the records that a core sees. For `zip` the numbers start again in each interval. */
#include "nodes/common/query_node.h"

typedef struct sampling_config {
    weir_query_config query;
    bool has_zip, has_ratio;
    uint64_t interval_ns;
    size_t max_items, emit, out_of;
} sampling_config;

typedef struct sampling_state {
    weir_query_state query;
    uint64_t interval_end_ns;
} sampling_state;

#define MAX_COUNT "1000000000000"

static const weir_option zip_options[] = {
    {"interval", WEIR_FIELD(DURATION, sampling_config, interval_ns), .required = true, .min = "1ms",
     .help = "An interval starts with the first record after the last one ended."},
    {"max_items", WEIR_FIELD(COUNT, sampling_config, max_items), .required = true, .min = "1",
     .max = MAX_COUNT, .help = "How many records each core keeps in an interval."},
    {0},
};

static const weir_option ratio_options[] = {
    {"emit", WEIR_FIELD(COUNT, sampling_config, emit), .required = true, .min = "1",
     .help = "How many records to keep."},
    {"out_of", WEIR_FIELD(COUNT, sampling_config, out_of), .required = true, .min = "1",
     .max = MAX_COUNT, .help = "Out of each run of this many."},
    {0},
};

static const weir_option policy_options[] = {
    {"zip", .kind = WEIR_OPTION_BLOCK, .table = zip_options, WEIR_PRESENT(sampling_config, has_zip),
     .help = "Keep the first records of each interval."},
    {"ratio", .kind = WEIR_OPTION_BLOCK, .table = ratio_options,
     WEIR_PRESENT(sampling_config, has_ratio), .help = "Keep a fixed share of the records."},
    {0},
};

static const weir_option options[] = {
    {"policy", .kind = WEIR_OPTION_BLOCK, .table = policy_options, .required = true,
     .help = "Either zip or ratio."},
    {0},
};

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    const sampling_config *config = component->config;
    if (config->has_zip == config->has_ratio)
        return weir_component_fail(err, component, "policy", "give exactly one of zip and ratio");
    if (config->emit > config->out_of)
        return weir_component_fail(err, component, "policy.ratio.emit",
                                   "it must be at most out_of");

    weir_writer query = weir_writer_on(reader->arena->pool);
    if (config->has_zip)
        weir_write_format(&query, "logs | where sequence() < %zu", config->max_items);
    else
        weir_write_format(&query, "logs | where sequence() %% %zu < %zu", config->out_of,
                          config->emit);
    return weir_query_node_compile_written(component, reader, &query, err);
}

static void receive(weir_node *node, weir_message message)
{
    const sampling_config *config = node->config;
    sampling_state *state = node->state;
    uint64_t now_ns = weir_node_now(node);
    if (config->has_zip && message.batch->signal == WEIR_LOGS && now_ns >= state->interval_end_ns) {
        state->interval_end_ns = weir_time_after(now_ns, config->interval_ns);
        state->query.sequence.next = 0;
    }
    weir_query_node_receive(node, message);
}

const weir_node_type weir_log_sampling_processor = {
    .urn = "urn:otel:processor:log_sampling",
    .summary = "Keeps a share of the log records, or so many in each interval.",
    .options = options,
    .metrics = weir_query_node_metrics,
    .config_size = sizeof(sampling_config),
    .state_size = sizeof(sampling_state),
    .check = check,
    .release = weir_query_node_release,
    .start = weir_query_node_start,
    .receive = receive,
    .stop = weir_query_node_stop,
};
