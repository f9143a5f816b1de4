#include "admin/snapshot.h"

#include "engine/totals.h"

size_t weir_used_bytes(const weir_engine *engine)
{
    size_t bytes = 0;
    WEIR_LIST_EACH (link, &engine->threads)
        bytes += weir_counter_read(&WEIR_CONTAINER_OF(link, weir_thread, link)->used_bytes);
    return bytes;
}

const char *weir_pipeline_key(const weir_pipeline *pipeline, weir_arena *arena)
{
    return weir_arena_format(arena, "%s:%s", pipeline->spec->group, pipeline->spec->id);
}

bool weir_snapshot_take(const weir_engine *engine, weir_arena *arena, weir_snapshot *out)
{
    const weir_blueprint *blueprint = weir_engine_newest(engine);
    const weir_pipeline *first = blueprint->pipelines,
                        *end = first + blueprint->config.pipelines.count;
    size_t count = 0;
    for (const weir_pipeline *pipeline = first; pipeline < end; pipeline++)
        count += pipeline->component_count;

    *out = (weir_snapshot){engine, blueprint, WEIR_ARENA_ARRAY(arena, weir_node_totals, count),
                           .used_bytes = weir_used_bytes(engine)};
    if (out->nodes == NULL) return false;
    if (uv_resident_set_memory(&out->resident_bytes) != 0) out->resident_bytes = 0;

    for (const weir_pipeline *pipeline = first; pipeline < end; pipeline++) {
        const char *key = weir_pipeline_key(pipeline, arena);
        for (size_t i = 0; i < pipeline->component_count; i++) {
            const weir_component *component = &pipeline->components[i];
            const weir_node_stats *stats = weir_engine_totals(engine, component, arena);
            if (key == NULL || stats == NULL) return false;
            out->nodes[out->node_count++] = (weir_node_totals){component, key, stats};
        }
    }
    return true;
}
