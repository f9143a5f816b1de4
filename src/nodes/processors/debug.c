/* processor:debug. It passes every batch on, and shows the records that its filters and sampling
 * choose. What it prints has a ticket of its own, so a failed write costs no sender anything, while
 * a slow one holds the pipeline back and a drain waits for it. */
#include "base/kernels.h"
#include "nodes/common/conditions.h"
#include "nodes/common/file_sink.h"
#include "pdata/record_file.h"
#include "pdata/text.h"

typedef struct debug_filter {
    int field;
    weir_attribute_matches matches;
    enum { INCLUDE, EXCLUDE } mode;
} debug_filter;

typedef struct debug_sampling {
    enum { NO_SAMPLING, ZAP_SAMPLING } type;
    size_t initial, thereafter, interval_s;
} debug_sampling;

typedef struct debug_config {
    enum { BASIC, NORMAL, DETAILED } verbosity;
    enum { BY_BATCH, BY_RECORD } mode;
    uint32_t signals;
    const weir_yaml *output;
    WEIR_LIST_OF(debug_filter) filters;
    debug_sampling sampling;

    weir_opl_plan *condition;
    const char *path; /* NULL for standard output. */
    size_t ports[WEIR_MAX_PORTS], port_count;
} debug_config;

static const weir_option predicate_options[] = {
    {"field", WEIR_FIELD(ENUM, debug_filter, field), .default_text = "attribute",
     WEIR_CHOICES({"attribute", 0}), .help = "What to test."},
    {"value", WEIR_FIELD(BLOCKS, debug_filter, matches), .table = weir_attribute_match_options,
     .required = true,
     .help = "The record has one of these attributes. For a metric, one of its points does."},
    {0},
};

static const weir_option filter_options[] = {
    {"predicate", .kind = WEIR_OPTION_BLOCK, .table = predicate_options, .required = true,
     .help = "The test."},
    {"mode", WEIR_FIELD(ENUM, debug_filter, mode), .required = true,
     WEIR_CHOICES({"include", INCLUDE}, {"exclude", EXCLUDE}),
     .help = "Show only the records that pass the test, or only those that fail it."},
    {0},
};

static const weir_option sampling_options[] = {
    {"type", WEIR_FIELD(ENUM, debug_sampling, type), .default_text = "no_sampling",
     WEIR_CHOICES({"no_sampling", NO_SAMPLING}, {"zap_sampling", ZAP_SAMPLING}),
     .help = "Show everything, or go by the other keys."},
    {"sampling_initial", WEIR_FIELD(COUNT, debug_sampling, initial), .default_text = "2",
     .help = "Show this many at the start of each interval."},
    {"sampling_thereafter", WEIR_FIELD(COUNT, debug_sampling, thereafter), .default_text = "0",
     .help = "Then show one in this many; 0 shows none."},
    {"sampling_interval", WEIR_FIELD(COUNT, debug_sampling, interval_s), .default_text = "1",
     .min = "1", .max = "86400", .help = "The interval, in seconds."},
    {0},
};

static const weir_option options[] = {
    {"verbosity", WEIR_FIELD(ENUM, debug_config, verbosity), .default_text = "normal",
     WEIR_CHOICES({"basic", BASIC}, {"normal", NORMAL}, {"detailed", DETAILED}),
     .help = "After a line of counts for each batch: nothing, a summary of each record, or every "
             "field as OTLP JSON."},
    {"mode", WEIR_FIELD(ENUM, debug_config, mode), .default_text = "batch",
     WEIR_CHOICES({"batch", BY_BATCH}, {"signal", BY_RECORD}),
     .help = "With signal, sampling counts records instead of batches, and each summary is a line "
             "of JSON that has its own resource."},
    {"signals", WEIR_FIELD(FLAGS, debug_config, signals), .default_text = "logs,spans,metrics",
     WEIR_CHOICES({"logs", WEIR_LOGS}, {"spans", WEIR_TRACES}, {"metrics", WEIR_METRICS}),
     .help = "Which signals to show."},
    {"output", WEIR_FIELD(YAML, debug_config, output),
     .help = "A file to append to, or a list of ports that get the records instead. By default, "
             "standard output."},
    {"filters", WEIR_FIELD(BLOCKS, debug_config, filters), .table = filter_options,
     .help = "A record is shown only if all of these let it through."},
    {"sampling", WEIR_FIELD(BLOCK, debug_config, sampling), .table = sampling_options,
     .help = "Limits what each core shows."},
    {0},
};

typedef struct debug_file {
    weir_output_file file;
    char *path;
} debug_file;

typedef struct debug_state {
    weir_file_sink sink;
    weir_opl_state *opl;
    uint64_t interval_end_ns, seen;
} debug_state;

static bool sampled(weir_node *node)
{
    const debug_sampling *sampling = &((const debug_config *)node->config)->sampling;
    debug_state *state = node->state;
    if (sampling->type == NO_SAMPLING) return true;
    uint64_t now_ns = weir_node_now(node);
    if (now_ns >= state->interval_end_ns) {
        state->interval_end_ns = now_ns + sampling->interval_s * WEIR_SECOND_NS;
        state->seen = 0;
    }
    if (++state->seen <= sampling->initial) return true;
    return sampling->thereafter > 0 &&
           (state->seen - sampling->initial) % sampling->thereafter == 0;
}

/* The records to show, or NULL if there are none. */
static weir_status choose(weir_node *node, weir_batch *batch, weir_arena *arena, weir_batch **out,
                          weir_error *err)
{
    const debug_config *config = node->config;
    *out = NULL;
    if ((config->signals >> batch->signal & 1) == 0) return WEIR_OK;
    weir_opl_selection passed;
    WEIR_TRY(weir_opl_select(((debug_state *)node->state)->opl, batch, arena, &passed, err));
    if (passed.chosen == 0 || (config->mode == BY_BATCH && !sampled(node))) return WEIR_OK;

    uint8_t *mask = weir_arena_alloc(arena, passed.rows, 1);
    if (mask == NULL) return weir_fail_memory(err);
    for (uint32_t i = 0; i < passed.rows; i++)
        mask[i] = passed.mask[i] && (config->mode == BY_BATCH || sampled(node));
    if (weir_kernels->mask_count(mask, passed.rows) == 0) return WEIR_OK;
    return weir_batch_take(batch, WEIR_LEVEL_RECORD, mask, out, err);
}

static weir_status format(const weir_node *node, weir_batch *batch, weir_writer *out,
                          weir_error *err)
{
    const debug_config *config = node->config;
    weir_write_format(out, "%s: %s records=%u", node->component->name,
                      weir_signal_name(batch->signal), batch->records);
    if (batch->signal == WEIR_METRICS) weir_write_format(out, " points=%u", batch->items);
    weir_write_byte(out, '\n');
    if (config->verbosity == BASIC) return out->failed ? weir_fail_memory(err) : WEIR_OK;
    if (config->verbosity == DETAILED)
        return weir_record_file_append(out, WEIR_RECORDS_JSON, batch, NULL, err);
    return weir_batch_write_text(
        batch, config->mode == BY_BATCH ? WEIR_TEXT_PRETTY : WEIR_TEXT_JSON, out, err);
}

static void print(weir_node *node, weir_batch *shown)
{
    weir_origin nobody = {.deadline_ns = WEIR_NEVER};
    weir_ticket *ticket = weir_ticket_open(node->ledger, &nobody, shown->items, NULL);
    if (ticket == NULL) return;
    weir_node_tally(node, WEIR_CREATED, shown->signal, shown->records);
    weir_file_sink_push(&((debug_state *)node->state)->sink,
                        &(weir_message){weir_batch_ref(shown), ticket});
}

static void receive(weir_node *node, weir_message message)
{
    const debug_config *config = node->config;
    weir_arena arena = weir_arena_on(node->pool);
    weir_batch *shown;
    weir_error err;
    weir_status status = choose(node, message.batch, &arena, &shown, &err);
    weir_arena_release(&arena);

    if (status != WEIR_OK) {
        weir_node_fail(node, &message, status, &err);
    } else if (shown != NULL && config->port_count > 0) {
        weir_output outputs[WEIR_MAX_PORTS] = {{node->default_port, weir_batch_ref(message.batch)}};
        for (size_t i = 0; i < config->port_count; i++)
            outputs[i + 1] = (weir_output){config->ports[i], weir_batch_ref(shown)};
        weir_node_split(node, &message, outputs, config->port_count + 1,
                        config->sampling.type == NO_SAMPLING);
    } else {
        if (shown != NULL) print(node, shown);
        weir_node_send(node, node->default_port, &message);
    }
    weir_batch_unref(shown);
}

static weir_status check_output(weir_component *component, weir_error *err)
{
    debug_config *config = component->config;
    const weir_yaml *output = config->output;
    if (output != NULL && output->kind == WEIR_YAML_SCALAR) config->path = output->text;
    component->share_key = config->path != NULL ? config->path : "";
    if (output == NULL || config->path != NULL) return WEIR_OK;

    for (const weir_yaml *item = output->first; item != NULL; item = item->next) {
        size_t port;
        if (output->kind != WEIR_YAML_LIST || item->kind != WEIR_YAML_SCALAR)
            return weir_component_fail(err, component, "output", "give a path or a list of ports");
        WEIR_TRY(weir_component_need_port(component, "output", item->text, &port, err));
        bool taken = port == component->spec->default_port;
        for (size_t i = 0; i < config->port_count; i++)
            taken |= config->ports[i] == port;
        if (taken)
            return weir_yaml_fail(err, item, "the port '%s' gets the records already", item->text);
        config->ports[config->port_count++] = port;
    }
    return WEIR_OK;
}

static void write_condition(weir_writer *text, const debug_config *config)
{
    weir_write_text(text, "true");
    for (size_t i = 0; i < config->filters.count; i++) {
        const debug_filter *filter = &config->filters.items[i];
        weir_write_format(text, " and %s((is Metric and any(data_points, ",
                          filter->mode == EXCLUDE ? "not" : "");
        weir_write_attribute_matches(text, "attributes", filter->matches, "or", false);
        weir_write_text(text, ")) or (not(is Metric) and ");
        weir_write_attribute_matches(text, "attributes", filter->matches, "or", false);
        weir_write_text(text, "))");
    }
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    debug_config *config = component->config;
    WEIR_TRY(weir_component_need_default_port(component, err));
    WEIR_TRY(check_output(component, err));

    weir_writer text = weir_writer_on(reader->arena->pool);
    write_condition(&text, config);
    weir_opl_subject subject = {WEIR_OPL_ALL_SIGNALS, .condition = true};
    weir_status status =
        text.failed ? weir_fail_memory(err)
                    : weir_opl_compile_expression(weir_writer_str(&text), subject, text.pool,
                                                  &config->condition, NULL, err);
    weir_writer_release(&text);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_fail_within_position(err, status, component->spec->position);
}

static void release(void *config)
{
    weir_opl_plan_destroy(((debug_config *)config)->condition);
}

static weir_status share(void *shared, weir_pool *pool, const weir_component *component,
                         weir_error *err)
{
    const char *path = ((const debug_config *)component->config)->path;
    debug_file *output = shared;
    if (path != NULL) {
        output->path = weir_alloc(pool, strlen(path) + 1);
        if (output->path == NULL) return weir_fail_memory(err);
        memcpy(output->path, path, strlen(path) + 1);
    }
    weir_output_file_init(&output->file, output->path);
    return WEIR_OK;
}

static void unshare_file(void *shared)
{
    debug_file *output = shared;
    if (output->path != NULL) weir_output_file_close(&output->file);
    weir_free(output->path);
}

static weir_status start(weir_node *node, weir_error *err)
{
    static const weir_output_options appending = {WEIR_OUTPUT_APPEND};
    const debug_config *config = node->config;
    debug_state *state = node->state;
    weir_output_file *file = &((debug_file *)node->shared)->file;
    state->sink = (weir_file_sink){node, file, &appending, .format = format};
    weir_file_sink_init(&state->sink);
    WEIR_TRY(weir_output_file_open(file, &appending, err));
    return weir_opl_state_create(config->condition, NULL, node->pool, &state->opl, err);
}

static void stop(weir_node *node)
{
    weir_opl_state_destroy(((debug_state *)node->state)->opl);
}

const weir_node_type weir_debug_processor = {
    .urn = "urn:otel:processor:debug",
    .summary = "Shows the records that pass through it.",
    .options = options,
    .config_size = sizeof(debug_config),
    .shared_size = sizeof(debug_file),
    .state_size = sizeof(debug_state),
    .check = check,
    .release = release,
    .share = share,
    .unshare = unshare_file,
    .start = start,
    .receive = receive,
    .stop = stop,
};
