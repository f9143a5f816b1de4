#include "nodes/common/query_node.h"

enum { METRIC_FAULTS };

const weir_metric weir_query_node_metrics[] = {
    [METRIC_FAULTS] = {"query_faults", "Times that a stage met a fault in a record, such as a "
                                       "value of the wrong type, and used null instead."},
    {0},
};

weir_status weir_query_node_compile(weir_component *component, weir_option_reader *reader,
                                    const weir_query_source *source, weir_error *err)
{
    const weir_node_config *spec = component->spec;
    weir_query_config *config = component->config;
    const char *names[WEIR_MAX_PORTS];
    size_t *ports = WEIR_ARENA_ARRAY(reader->arena, size_t, spec->ports.count);
    if (ports == NULL) return weir_fail_memory(err);
    config->ports = ports;

    weir_opl_options options = {source->language, names,
                                .keys_ignore_case = source->keys_ignore_case,
                                .written_by_host = source->written_by_host};
    for (size_t i = 0; i < spec->ports.count; i++) {
        const weir_port_config *port = &spec->ports.items[i];
        if (port->targets.count == 0) continue;
        if (i == spec->default_port && config->refusal == NULL) options.default_port = port->name;
        ports[options.port_count] = i;
        names[options.port_count++] = port->name;
    }

    weir_opl_place place;
    weir_opl_plan_destroy(config->plan);
    weir_status status =
        weir_opl_compile(source->text, &options, reader->arena->pool, &config->plan, &place, err);
    if (status == WEIR_INVALID)
        return weir_fail_within_position(
            err, status,
            source->yaml != NULL ? weir_yaml_locate(source->yaml, place.line, place.column)
                                 : spec->position);
    WEIR_TRY(status);
    if (source->yaml != NULL && source->yaml->folded && weir_opl_has_line_comment(config->plan))
        WEIR_TRY(weir_option_warn(reader, err, NULL, source->yaml->position,
                                  "YAML joins the lines of this query, so a // comment may hide "
                                  "the stages after it; write the query as a | block"));
    if (config->refusal != NULL || !weir_opl_uses_port(config->plan, WEIR_OPL_DEFAULT_PORT))
        return WEIR_OK;
    return weir_component_need_default_port(component, err);
}

weir_status weir_query_node_compile_written(weir_component *component, weir_option_reader *reader,
                                            weir_writer *query, weir_error *err)
{
    weir_query_source source = {weir_writer_str(query), .written_by_host = true};
    weir_status status = query->failed ? weir_fail_memory(err)
                                       : weir_query_node_compile(component, reader, &source, err);
    weir_writer_release(query);
    return status;
}

void weir_query_node_release(void *config)
{
    weir_opl_plan_destroy(((weir_query_config *)config)->plan);
}

static weir_status route(void *context, const weir_opl_output *outputs, size_t count,
                         WEIR_UNUSED weir_error *err)
{
    const weir_query_state *state = context;
    weir_node *node = state->node;
    const weir_query_config *config = node->config;
    weir_output sent[WEIR_MAX_PORTS + 1];
    for (size_t i = 0; i < count; i++) {
        uint32_t port = outputs[i].port;
        sent[i] = (weir_output){
            port == WEIR_OPL_DEFAULT_PORT ? node->default_port : config->ports[port],
            weir_batch_ref(outputs[i].batch),
        };
    }
    weir_outcome refusal;
    if (config->refusal != NULL && count > 0 && outputs[0].port == WEIR_OPL_DEFAULT_PORT) {
        refusal = *config->refusal;
        if (count > 1 && refusal.verdict == WEIR_PERMANENT) {
            refusal.verdict = WEIR_PARTIAL;
            refusal.rejected = outputs[0].batch->items;
        }
        sent[0].port = WEIR_NO_PORT;
        sent[0].refusal = &refusal;
    }
    weir_node_split(node, state->message, sent, count, weir_opl_is_deterministic(config->plan));
    return WEIR_OK;
}

static uint64_t wall_time(void *node)
{
    return weir_node_wall_time(node);
}

static uint64_t next_random(void *random)
{
    return weir_random_next(random);
}

weir_status weir_query_node_start(weir_node *node, weir_error *err)
{
    const weir_query_config *config = node->config;
    weir_query_state *state = node->state;
    state->node = node;
    weir_opl_extensions extensions = {
        .router = {route, state},
        .clock = {wall_time, node},
        .randomness = {next_random, &node->host->random},
        .sequence = &state->sequence,
    };
    return weir_opl_state_create(config->plan, &extensions, node->pool, &state->opl, err);
}

void weir_query_node_receive(weir_node *node, weir_message message)
{
    weir_query_state *state = node->state;
    uint64_t faults = weir_opl_state_totals(state->opl).faults;
    weir_error err;
    state->message = &message;
    weir_status status = weir_opl_run(state->opl, message.batch, &err);
    state->message = NULL;
    if (status != WEIR_OK) weir_node_fail(node, &message, status, &err);

    bool first = faults == 0;
    faults = weir_opl_state_totals(state->opl).faults - faults;
    weir_counter_add(weir_node_metric(node, METRIC_FAULTS), faults);
    if (first && faults > 0)
        weir_node_log(node, WEIR_LOG_WARN,
                      "the query met a fault in a record and used null; query_faults counts them, "
                      "and `weir query --explain` shows the stage");
}

void weir_query_node_stop(weir_node *node)
{
    weir_opl_state_destroy(((weir_query_state *)node->state)->opl);
}
