/* processor:asap_sketches: its settings, counters and life. parts.h says how it works. */
#include "nodes/processors/asap_sketches/parts.h"

#define SUMMARY_PORT "sketches"
#define SKEW_WHEN_EMITTED_NS (5 * WEIR_SECOND_NS)
#define SKEW_WHEN_ABSORBED_NS (60 * WEIR_SECOND_NS)

static const weir_option controller_options[] = {
    {"poll_interval", WEIR_FIELD(DURATION, weir_asap_config, poll_interval_ns),
     .default_text = "5s", .min = "10ms", .max = "24h", .help = "How often to ask for a plan."},
    {"ack_path", WEIR_FIELD(STRING, weir_asap_config, ack_target),
     .help = "Where on the controller to POST the version in effect. By default, the URL's path."},
    {"timeout", WEIR_FIELD(DURATION, weir_asap_config, controller.timeout_ns),
     .default_text = "10s", .min = "1ms", .max = "24h", .help = "For each call."},
    {WEIR_FIELD(SHARED, weir_asap_config, controller), .table = weir_client_option_table},
    {0},
};

static const weir_option options[] = {
    {WEIR_FIELD(SHARED, weir_asap_config, plan), .table = weir_plan_option_table},
    {"ack", WEIR_FIELD(ENUM, weir_asap_config, ack),
     WEIR_PRESENT(weir_asap_config, limits.ack_was_chosen),
     WEIR_CHOICES({"emitted", WEIR_ACK_EMITTED}, {"absorbed", WEIR_ACK_ABSORBED}),
     .help = "Answer a sender when the windows that it fed are delivered, or at once. The default "
             "is emitted, and only windows of up to 3s have a default."},
    {"signal", WEIR_FIELD(ENUM, weir_asap_config, limits.signal), .default_text = "metrics",
     WEIR_CHOICES({"metrics", WEIR_METRICS}, {"logs", WEIR_LOGS}, {"traces", WEIR_TRACES}),
     .help = "What to summarise. Other signals pass through."},
    {"where", WEIR_FIELD(STRING, weir_asap_config, where),
     .help = "An OPL condition that a point or record must meet, besides the matchers."},
    {"value", WEIR_FIELD(STRING, weir_asap_config, value),
     .help = "An OPL expression for the number to summarise, or for a counting sketch the weight. "
             "By default, a point's value and a weight of 1."},
    {"item", WEIR_FIELD(STRING, weir_asap_config, item),
     .help = "An OPL expression for what hll and the counting sketches count."},
    {"group_by", WEIR_FIELD(STRING_MAP, weir_asap_config, group_by),
     .help = "Labels that tell series apart, each with an OPL expression."},
    {"keep_input", WEIR_FIELD(BOOL, weir_asap_config, keep_input), .default_text = "false",
     .help = "Also pass on what is summarised."},
    {"cumulative_to_delta", WEIR_FIELD(BOOL, weir_asap_config, cumulative_to_delta),
     .default_text = "true",
     .help = "Summarise the increases of a cumulative sum, not its running total."},
    {"max_clock_skew", WEIR_FIELD(DURATION, weir_asap_config, limits.max_clock_skew_ns),
     WEIR_PRESENT(weir_asap_config, has_clock_skew), .max = "24h",
     .help = "Reject what is stamped further ahead of the clock than this: by default 5s, or 1m "
             "with ack: absorbed."},
    {"max_memory", WEIR_FIELD(SIZE, weir_asap_config, limits.max_memory_bytes),
     .default_text = "512MiB", .min = "1MiB",
     .help = "For open windows on each core, and as much again for what is merged. From three "
             "quarters of it on, new series overflow."},
    {"max_backlog", WEIR_FIELD(SIZE, weir_asap_config, max_backlog_bytes), .default_text = "256MiB",
     .min = "1", .help = "Take no input while closed windows of more than this are undelivered."},
    {"controller_url", WEIR_FIELD(STRING, weir_asap_config, controller.url),
     .help = "Poll this URL for plans."},
    {"agent_id", WEIR_FIELD(STRING, weir_asap_config, agent_id),
     .help = "Sent to the controller in the header x-agent-id."},
    {"controller", .kind = WEIR_OPTION_BLOCK, .table = controller_options,
     .help = "How to call the controller."},
    {0},
};

static const weir_metric metrics[] = {
    [WEIR_ASAP_OBSERVATIONS] = {"input_observations", "Points and records added to sketches."},
    [WEIR_ASAP_ENVELOPES] = {"input_envelopes", "Envelopes merged."},
    [WEIR_ASAP_OUTPUT_SERIES] = {"output_series", "Series written, as envelopes or estimates."},
    [WEIR_ASAP_ACTIVE_SERIES] = {"active_series", "Series in open windows.", .is_gauge = true},
    [WEIR_ASAP_JOINED_LATE] = {"joined_late", "Inputs that joined a later window than their own."},
    [WEIR_ASAP_DROPPED_LATE] = {"dropped_late", "Inputs that came after the allowed lateness."},
    [WEIR_ASAP_OVERFLOWED] = {"overflowed", "Inputs that went into an overflow series."},
    [WEIR_ASAP_EVICTED] = {"evicted_series", "Series moved into an overflow series."},
    [WEIR_ASAP_DROPPED_OVERFLOW] = {"dropped_overflow",
                                    "Inputs rejected since not even an overflow series had room."},
    [WEIR_ASAP_BAD_VALUES] = {"rejected_values", "Inputs that were NaN, infinite or a bad weight."},
    [WEIR_ASAP_BAD_TIMES] = {"rejected_future", "Inputs stamped too far ahead of the clock."},
    [WEIR_ASAP_BAD_ENVELOPES] = {"rejected_envelopes", "Envelopes that could not be merged."},
    [WEIR_ASAP_NO_MEMORY] = {"rejected_no_memory", "Inputs for which memory ran out."},
    [WEIR_ASAP_REPEATS] = {"repeated_requests", "Requests of envelopes that had come before."},
    [WEIR_ASAP_BASELINES] = {"cumulative_baselines", "First points of running cumulative sums."},
    [WEIR_ASAP_STALE] = {"cumulative_stale", "Cumulative points no newer than one already seen."},
    [WEIR_ASAP_UNWRITABLE] =
        {"not_in_frames",
         "Zeros and negative numbers sent beside DDSketch frames, where only weir reads them."},
    [WEIR_ASAP_WINDOWS] = {"windows", "Windows closed."},
    [WEIR_ASAP_RETRIES] = {"window_retries", "Requests of windows that were sent again."},
    [WEIR_ASAP_REJECTED] = {"window_rejections", "Requests of windows that were refused for good."},
    [WEIR_ASAP_PLAN_VERSION] = {"plan_version", "The controller's plan that is in effect.",
                                .is_gauge = true},
    [WEIR_ASAP_CONTROLLER_ERRORS] = {"controller_errors", "Failed calls and bad plans."},
    {0},
};

/* `scalar` is where the expression was written, or NULL if it was not. */
static weir_status compile(weir_asap_config *config, size_t index, const weir_yaml *scalar,
                           weir_pool *pool, weir_error *err)
{
    if (scalar == NULL || scalar->kind != WEIR_YAML_SCALAR) return WEIR_OK;
    weir_opl_subject subject = {1U << config->limits.signal, config->limits.signal == WEIR_METRICS,
                                index == WEIR_EXPRESSION_WHERE};
    weir_opl_place place;
    weir_status status = weir_opl_compile_expression(weir_str_of(scalar->text), subject, pool,
                                                     &config->expressions[index], &place, err);
    if (status != WEIR_INVALID) return status;
    return weir_fail_within_position(err, status,
                                     weir_yaml_locate(scalar, place.line, place.column));
}

static weir_status compile_expressions(weir_component *component, weir_pool *pool, weir_error *err)
{
    static const char *const keys[WEIR_FIRST_GROUPING] = {"where", "value", "item"};
    weir_asap_config *config = component->config;
    const weir_yaml *block = component->spec->config;
    for (size_t i = 0; i < WEIR_FIRST_GROUPING; i++)
        WEIR_TRY(compile(config, i, weir_yaml_get(block, keys[i]), pool, err));
    if (config->group_by.count > WEIR_MAX_GROUPINGS)
        return weir_component_fail(err, component, "group_by", "it may have at most %d labels",
                                   WEIR_MAX_GROUPINGS);
    for (size_t i = 0; i < config->group_by.count; i++) {
        const char *label = config->group_by.items[i].key;
        WEIR_TRY(compile(config, WEIR_FIRST_GROUPING + i,
                         weir_yaml_get(weir_yaml_get(block, "group_by"), label), pool, err));
        if (config->expressions[WEIR_FIRST_GROUPING + i] == NULL)
            return weir_component_fail(err, component, "group_by", "%s needs an expression", label);
    }
    return WEIR_OK;
}

static weir_status warn_of_long_waits(const weir_component *component, weir_option_reader *reader,
                                      weir_error *err)
{
    const weir_asap_config *config = component->config;
    const weir_plan *plan = &config->plan;
    if (config->limits.ack_was_chosen ||
        plan->panes.size_ns + plan->lateness_ns <= WEIR_MAX_WINDOW_FOR_DEFAULT_ACK_NS)
        return WEIR_OK;
    return weir_option_warn(reader, err, NULL, plan->window.allowed_lateness->position,
                            "senders wait for the window and its allowed_lateness, and one that "
                            "times out and resends is counted twice; choose `ack: emitted` or "
                            "`ack: absorbed`");
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    weir_asap_config *config = component->config;
    config->limits.has_value = config->value != NULL;
    config->limits.has_item = config->item != NULL;
    /* A sender that waits for its windows would wait for an early point's too. */
    if (!config->has_clock_skew)
        config->limits.max_clock_skew_ns =
            config->ack == WEIR_ACK_EMITTED ? SKEW_WHEN_EMITTED_NS : SKEW_WHEN_ABSORBED_NS;
    WEIR_TRY(weir_plan_check(&config->plan, &config->limits, component->spec->config, err));
    WEIR_TRY(warn_of_long_waits(component, reader, err));
    WEIR_TRY(compile_expressions(component, reader->arena->pool, err));
    WEIR_TRY(weir_controller_check(component, reader->arena, err));
    config->summary_port = weir_component_port(component, WEIR_STR(SUMMARY_PORT));
    return weir_component_need_default_port(component, err);
}

static void release(void *memory)
{
    weir_asap_config *config = memory;
    for (size_t i = 0; i < WEIR_MAX_EXPRESSIONS; i++)
        weir_opl_plan_destroy(config->expressions[i]);
}

static uint64_t wall_time(void *node)
{
    return weir_node_wall_time(node);
}

static uint64_t next_random(void *node)
{
    return weir_random_next(&((weir_node *)node)->host->random);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const weir_asap_config *config = node->config;
    weir_asap_state *state = node->state;
    state->node = node;
    weir_list_init(&state->waits);
    weir_opl_extensions world = {.clock = {wall_time, node}, .randomness = {next_random, node}};
    for (size_t i = 0; i < WEIR_MAX_EXPRESSIONS; i++)
        if (config->expressions[i] != NULL)
            WEIR_TRY(weir_opl_state_create(config->expressions[i], &world, node->pool,
                                           &state->expressions[i], err));
    WEIR_TRY(weir_asap_join(node, err));
    return weir_controller_start(node, err);
}

static void stop(weir_node *node)
{
    weir_asap_state *state = node->state;
    weir_controller_stop(node);
    weir_waits_abort(node);
    weir_asap_leave(node);
    for (size_t i = 0; i < WEIR_MAX_EXPRESSIONS; i++)
        weir_opl_state_destroy(state->expressions[i]);
}

const weir_node_type weir_asap_sketches_processor = {
    .urn = "urn:asap:processor:asap_sketches",
    .summary = "Summarises points, spans or logs over windows: quantiles, distinct counts or the "
               "most frequent items. Summaries go to the port `sketches`, if that is connected.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(weir_asap_config),
    .shared_size = sizeof(weir_asap_shared),
    .state_size = sizeof(weir_asap_state),
    .check = check,
    .release = release,
    .share = weir_asap_share,
    .unshare = weir_asap_unshare,
    .start = start,
    .receive = weir_asap_receive,
    .wake = weir_asap_turn,
    .drain = weir_asap_drain,
    .busy = weir_asap_busy,
    .stop = stop,
};
