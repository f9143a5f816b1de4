#include "config/layout.h"

/* Policies. */

static weir_status check_memory_limiter(const void *member, weir_error *err)
{
    const weir_memory_limiter *limiter = &((const weir_policies_block *)member)->memory_limiter;
    if (limiter->hard_limit_bytes > 0 && limiter->soft_limit_bytes > limiter->hard_limit_bytes)
        return weir_fail(err, WEIR_INVALID, "soft_limit is above hard_limit");
    return WEIR_OK;
}

#define COUNTED "weir counts its own allocations instead of sampling the process"

static const weir_option memory_limiter_options[] = {
    {"mode", WEIR_FIELD(ENUM, weir_policies_block, memory_limiter_mode), .required = true,
     WEIR_CHOICES({"enforce", WEIR_LIMITER_ENFORCE}, {"observe_only", WEIR_LIMITER_OBSERVE}),
     .help = "Whether the limits set the byte budget."},
    {"soft_limit", WEIR_FIELD(SIZE, weir_policies_block, memory_limiter.soft_limit_bytes),
     .min = "1MiB",
     .help = "Admit no new request above this. By default it comes from the cgroup."},
    {"hard_limit", WEIR_FIELD(SIZE, weir_policies_block, memory_limiter.hard_limit_bytes),
     .min = "1MiB", .help = "What the process should stay within, admitted work included."},
    {"retry_after_secs", WEIR_FIELD(COUNT, weir_policies_block, memory_limiter.retry_after_seconds),
     .default_text = "1", .min = "1", .max = "3600",
     .help = "How long a refused sender is told to wait."},
    {"fail_readiness_on_hard",
     WEIR_FIELD(BOOL, weir_policies_block, memory_limiter.fail_readiness_on_hard),
     .default_text = "true", .help = "Fail the readiness probe while above the hard limit."},
    {"source", WEIR_IGNORED(COUNTED)},
    {"check_interval", WEIR_IGNORED(COUNTED)},
    {"hysteresis", WEIR_IGNORED("each request is admitted if it fits")},
    {"purge_on_hard", WEIR_IGNORED("weir does not use jemalloc")},
    {"purge_min_interval", WEIR_IGNORED("weir does not use jemalloc")},
    {0},
};

static const weir_option resource_options[] = {
    {"core_allocation", WEIR_FIELD(BLOCK, weir_policies_block, cores), .table = weir_core_options,
     WEIR_PRESENT(weir_policies_block, has_cores), .check = weir_core_block_check,
     .help = "The cores that each run a copy of the pipeline."},
    {"memory_limiter", WEIR_REFUSED("it covers the process, so put it in the top-level policies")},
    {"rate_limiters", WEIR_REFUSED("weir limits senders by memory, not by rate")},
    {0},
};

static const weir_option channel_options[] = {
    {"pdata", WEIR_FIELD(COUNT, weir_policies_block, channel_capacity), .default_text = "128",
     .min = "1", .max = "1000000", .help = "The most batches that wait in front of a node."},
    {"control", WEIR_IGNORED("acks and timers pass through no queue")},
    {0},
};

static const weir_option header_options[] = {
    {"header_capture", WEIR_FIELD(BLOCK, weir_policies_block, capture),
     .table = weir_header_capture_options, .help = "The request headers that receivers keep."},
    {"header_propagation", WEIR_FIELD(BLOCK, weir_policies_block, propagation),
     .table = weir_header_propagation_options, .help = "The kept headers that exporters send on."},
    {0},
};

static const weir_option policy_options[] = {
    {"channel_capacity", WEIR_OPTION_BLOCK, .table = channel_options,
     WEIR_PRESENT(weir_policies_block, has_channel_capacity), .help = "Queue sizes."},
    {"resources", WEIR_OPTION_BLOCK, .table = resource_options, .help = "Cores."},
    {"transport_headers", WEIR_OPTION_BLOCK, .table = header_options,
     WEIR_PRESENT(weir_policies_block, has_headers),
     .help = "Request headers that travel with the data."},
    {"telemetry", WEIR_IGNORED("weir's metrics are always on")},
    {"health", WEIR_IGNORED("the rules of the probes are fixed")},
    {"runtime_recovery", WEIR_IGNORED("data never stops a pipeline, so none is restarted")},
    {"authorized_identity", WEIR_REFUSED("weir does not read claims from tokens")},
    {"context", WEIR_REFUSED("only captured headers travel with the data; see transport_headers")},
    {0},
};

static const weir_option root_resource_options[] = {
    {"memory_limiter", WEIR_OPTION_BLOCK, .table = memory_limiter_options,
     WEIR_PRESENT(weir_policies_block, memory_limiter.present), .check = check_memory_limiter,
     .help = "The memory that the process may use."},
    {.kind = WEIR_OPTION_SHARED, .table = resource_options},
    {0},
};

static const weir_option root_policy_options[] = {
    {"resources", WEIR_OPTION_BLOCK, .table = root_resource_options, .help = "Memory and cores."},
    {.kind = WEIR_OPTION_SHARED, .table = policy_options},
    {0},
};

/* Graphs. */

const weir_option weir_extension_options[] = {
    {"type", WEIR_FIELD(STRING, weir_node_block, type), .required = true,
     .help = "KIND:NAME, such as `receiver:otlp`, or a full URN."},
    {"config", WEIR_FIELD(YAML, weir_node_block, config), .help = "The keys of that type."},
    {"description", WEIR_FIELD(STRING, weir_node_block, description),
     .help = "A note for whoever reads the file."},
    {0},
};

const weir_option weir_node_options[] = {
    {.kind = WEIR_OPTION_SHARED, .table = weir_extension_options},
    {"outputs", WEIR_FIELD(STRINGS, weir_node_block, outputs),
     .help = "The node's ports. If they are listed, connections may use no others."},
    {"default_output", WEIR_FIELD(STRING, weir_node_block, default_output),
     .help = "The port for data that is not routed by name."},
    {"capabilities", WEIR_FIELD(STRING_MAP, weir_node_block, capabilities),
     .help = "For each capability, the id of the extension that provides it."},
    {"header_capture", WEIR_FIELD(BLOCK, weir_node_block, capture),
     .table = weir_header_capture_options, WEIR_PRESENT(weir_node_block, has_capture),
     .help = "On a receiver, replaces the policy of the same name."},
    {"header_propagation", WEIR_FIELD(BLOCK, weir_node_block, propagation),
     .table = weir_header_propagation_options, WEIR_PRESENT(weir_node_block, has_propagation),
     .help = "On an exporter, replaces the policy of the same name."},
    {"entity", WEIR_IGNORED("metrics name a node by its id")},
    {"policies", WEIR_IGNORED("every node's metrics are always on")},
    {"rate_limiters", WEIR_REFUSED("weir limits senders by memory, not by rate")},
    {0},
};

static const weir_option dispatch_options[] = {
    {"dispatch", WEIR_FIELD(ENUM, weir_connection_block, dispatch), .default_text = "one_of",
     WEIR_CHOICES({"one_of", WEIR_DISPATCH_ONE_OF}, {"broadcast", WEIR_DISPATCH_BROADCAST}),
     .help = "Each batch goes to one target. `broadcast` is allowed only with a single target."},
    {0},
};

static const weir_option connection_options[] = {
    {"from", WEIR_FIELD(YAML, weir_connection_block, from), .required = true,
     .help = "A node's id, `id[\"port\"]`, or a list of these."},
    {"to", WEIR_FIELD(YAML, weir_connection_block, to), .required = true,
     .help = "A node's id, or a list of ids that share the batches."},
    {"policies", WEIR_OPTION_BLOCK, .table = dispatch_options, .help = "How targets are chosen."},
    {0},
};

const weir_option weir_pipeline_options[] = {
    {"type", WEIR_FIELD(ENUM, weir_pipeline_block, type), .default_text = "otap",
     WEIR_CHOICES({"otap", 0}, {"otlp", 0}), .help = "Either way, a pipeline carries both forms."},
    {"policies", WEIR_FIELD(BLOCK, weir_pipeline_block, policies), .table = policy_options,
     .help = "Policies for this pipeline."},
    {"nodes", WEIR_FIELD(YAML, weir_pipeline_block, nodes), .table = weir_node_options,
     .required = true, .help = "Receivers, processors and exporters, by id."},
    {"extensions", WEIR_FIELD(YAML, weir_pipeline_block, extensions),
     .table = weir_extension_options, .help = "Services that nodes use, by id."},
    {"connections", WEIR_FIELD(BLOCKS, weir_pipeline_block, connections),
     .table = connection_options, .required = true, .help = "The edges of the graph."},
    {0},
};

#define NO_TOPICS "pipelines cannot be linked; join their nodes in one pipeline"

const weir_option weir_group_options[] = {
    {"policies", WEIR_FIELD(BLOCK, weir_group_block, policies), .table = policy_options,
     .help = "Policies for this group's pipelines."},
    {"pipelines", WEIR_FIELD(YAML, weir_group_block, pipelines), .table = weir_pipeline_options,
     .help = "Pipelines, by id."},
    {"topics", WEIR_REFUSED(NO_TOPICS)},
    {0},
};

/* The engine and the root. */

#define ON_ADMIN_PORT "weir's own metrics are read from the admin port"

static const weir_option admin_options[] = {
    {"bind_address", WEIR_FIELD(STRING, weir_root_block, engine.admin_address),
     .help = "The IP address and port for probes, metrics and the live page, or `off`. By default "
             "it is 127.0.0.1:8080, if that is free."},
    {"token", WEIR_FIELD(SECRET, weir_root_block, engine.admin_token),
     .help = "The bearer token for every route but the probes and metrics."},
    {"allowed_hosts", WEIR_FIELD(STRINGS, weir_root_block, engine.admin_hosts),
     .help = "More names by which those routes may be reached, such as a proxy's."},
    {0},
};

static const weir_option log_options[] = {
    {"level", WEIR_FIELD(STRING, weir_root_block, log_filter), .default_text = "info",
     .help = "`debug`, `info`, `warn` or `error`."},
    {"format", WEIR_FIELD(ENUM, weir_root_block, log_format), .default_text = "plain",
     WEIR_CHOICES({"plain", WEIR_LOG_FORMAT_PLAIN}, {"json", WEIR_LOG_FORMAT_JSON}),
     .help = "How each line is written."},
    {"providers", WEIR_IGNORED("weir logs to standard error")},
    {"tap", WEIR_IGNORED("weir logs to standard error")},
    {0},
};

static const weir_option telemetry_options[] = {
    {"logs", WEIR_OPTION_BLOCK, .table = log_options, .help = "weir's own log."},
    {"reporting_interval", WEIR_IGNORED(ON_ADMIN_PORT)},
    {"reporting_channel_size", WEIR_IGNORED(ON_ADMIN_PORT)},
    {"resource", WEIR_IGNORED(ON_ADMIN_PORT)},
    {"detectors", WEIR_IGNORED(ON_ADMIN_PORT)},
    {0},
};

static const weir_option engine_options[] = {
    {"http_admin", WEIR_OPTION_BLOCK, .table = admin_options, .help = "The admin port."},
    {"drain_timeout", WEIR_FIELD(DURATION, weir_root_block, engine.drain_timeout_ns),
     .default_text = "25s", .max = "24h",
     .help = "How long a shutdown or reload waits for data in flight, before it nacks the rest."},
    {"telemetry", WEIR_OPTION_BLOCK, .table = telemetry_options, .help = "What weir reports."},
    {"custom", WEIR_FIELD(YAML, weir_root_block, custom),
     .help = "Anything. It is not read, so it can hold YAML anchors."},
    {"observability", WEIR_IGNORED(ON_ADMIN_PORT)},
    {"observed_state", WEIR_IGNORED("status is read from the running pipelines")},
    {"controller", WEIR_IGNORED("weir has no controller extensions")},
    {"state_dir", WEIR_IGNORED("a node that keeps state has a path of its own")},
    {"topics", WEIR_IGNORED("weir has no topics")},
    {0},
};

const weir_option weir_root_options[] = {
    {"version", WEIR_FIELD(ENUM, weir_root_block, version), .required = true,
     WEIR_CHOICES({WEIR_CONFIG_VERSION, 1}), .help = "The format of this file."},
    {"engine", WEIR_OPTION_BLOCK, .table = engine_options, .help = "Settings of the process."},
    {"policies", WEIR_FIELD(BLOCK, weir_root_block, policies), .table = root_policy_options,
     .help = "Policies for every pipeline."},
    {"groups", WEIR_FIELD(YAML, weir_root_block, groups), .table = weir_group_options,
     .required = true, .help = "Groups of pipelines, by id."},
    {"topics", WEIR_REFUSED(NO_TOPICS)},
    {0},
};
