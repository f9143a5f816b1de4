#include "engine/totals.h"

const weir_blueprint *weir_engine_newest(const weir_engine *engine)
{
    if (engine->current != NULL || weir_list_is_empty(&engine->retiring)) return engine->current;
    return WEIR_CONTAINER_OF(engine->retiring.prev, weir_blueprint, link);
}

static const weir_component *counterpart(const weir_blueprint *blueprint,
                                         const weir_component *component)
{
    const weir_pipeline_config *wanted = component->pipeline->spec;
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        if (strcmp(pipeline->spec->group, wanted->group) != 0 ||
            strcmp(pipeline->spec->id, wanted->id) != 0)
            continue;
        for (size_t j = 0; j < pipeline->component_count; j++) {
            const weir_component *other = &pipeline->components[j];
            if (other->type == component->type && strcmp(other->spec->id, component->spec->id) == 0)
                return other;
        }
    }
    return NULL;
}

static void add(weir_counter *sums, const weir_counter *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        weir_counter_add(&sums[i], weir_counter_read(&parts[i]));
}

static void add_flow(weir_flow *sum, const weir_flow *part)
{
    add(&sum->acks, &part->acks, 1);
    add(&sum->partials, &part->partials, 1);
    add(sum->nacks, part->nacks, WEIR_CAUSE_COUNT);
    add(sum->latency, part->latency, WEIR_LATENCY_BUCKETS);
    add(&sum->latency_sum_ns, &part->latency_sum_ns, 1);
    add(&sum->batches, &part->batches, 1);
    add(&sum->records, &part->records, 1);
    add(&sum->bytes, &part->bytes, 1);
}

/* The heir's port with the name of one of `source`, or WEIR_NO_PORT. */
static size_t port_of_heir(const weir_component *heir, const weir_component *source, size_t port)
{
    if (source == heir) return port;
    for (size_t i = 0; i < heir->spec->ports.count; i++) {
        if (strcmp(heir->spec->ports.items[i].name, source->spec->ports.items[port].name) == 0)
            return i;
    }
    return WEIR_NO_PORT;
}

/* `sum` has the ports of `heir`, and `part` those of `source`. An older generation's gauges are
 * left out, since they may describe the same shared state. */
static void add_stats(weir_node_stats *sum, const weir_component *heir, const weir_node_stats *part,
                      const weir_component *source)
{
    for (size_t i = 0; i < source->spec->ports.count; i++) {
        size_t port = port_of_heir(heir, source, i);
        for (weir_signal signal = 0; port != WEIR_NO_PORT && signal < WEIR_SIGNAL_COUNT; signal++)
            add_flow(&sum->flows[port][signal], &part->flows[i][signal]);
    }
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        add(sum->tally[signal], part->tally[signal], WEIR_TALLY_COUNT);
    if (source == heir) add(&sum->queued, &part->queued, 1);

    const weir_metric *metrics = source->type->metrics;
    for (size_t i = 0; metrics != NULL && metrics[i].name != NULL; i++) {
        if (source == heir || !metrics[i].is_gauge) add(&sum->metrics[i], &part->metrics[i], 1);
    }
}

static void add_component(weir_node_stats *sum, const weir_component *heir,
                          const weir_component *source)
{
    if (source == NULL) return;
    add_stats(sum, heir, source->inherited, source);
    for (size_t core = 0; core < source->pipeline->core_count; core++)
        add_stats(sum, heir, source->stats[core], source);
}

const weir_node_stats *weir_engine_totals(const weir_engine *engine,
                                          const weir_component *component, weir_arena *arena)
{
    weir_node_stats *sum = weir_node_stats_create(component, arena);
    if (sum == NULL) return NULL;
    add_component(sum, component, component);
    WEIR_LIST_EACH (link, &engine->retiring) {
        const weir_blueprint *older = WEIR_CONTAINER_OF(link, weir_blueprint, link);
        if (older != component->pipeline->blueprint)
            add_component(sum, component, counterpart(older, component));
    }
    return sum;
}

void weir_engine_inherit(weir_engine *engine, const weir_blueprint *drained)
{
    const weir_blueprint *newest = weir_engine_newest(engine);
    for (size_t i = 0; newest != NULL && i < newest->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &newest->pipelines[i];
        for (size_t j = 0; j < pipeline->component_count; j++) {
            const weir_component *heir = &pipeline->components[j];
            add_component(heir->inherited, heir, counterpart(drained, heir));
        }
    }
}
