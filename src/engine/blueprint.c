#include "engine/blueprint.h"

#include <stdlib.h>

const weir_node_type *weir_registry_find(weir_registry registry, const char *urn)
{
    for (size_t i = 0; i < registry.count; i++) {
        if (strcmp(registry.types[i]->urn, urn) == 0) return registry.types[i];
    }
    return NULL;
}

static weir_status fail_unknown_type(weir_blueprint *blueprint, weir_registry registry,
                                     const weir_node_config *spec, weir_error *err)
{
    const char *typed = weir_urn_short(spec->urn), *kind = weir_node_kind_name(spec->kind);
    weir_suggestion nearest = {.typed = weir_str_of(strrchr(typed, ':'))};
    const char *suggested = NULL;
    weir_writer known = weir_writer_on(&blueprint->pool);
    for (size_t i = 0; i < registry.count; i++) {
        const char *name = weir_urn_short(registry.types[i]->urn), *id = strrchr(name, ':');
        if (!weir_str_ends_with((weir_str){name, id - name}, weir_str_of(kind))) continue;
        weir_write_format(&known, "%s%s", known.len > 0 ? ", " : "", name);
        weir_suggestion_offer(&nearest, id);
        if (nearest.best == id) suggested = name;
    }
    if (suggested != NULL)
        weir_fail_at(err, spec->type_position, "unknown type '%s'; did you mean '%s'?", typed,
                     suggested);
    else
        weir_fail_at(err, spec->type_position, "unknown type '%s'; choose from: %.*s", typed,
                     WEIR_STR_ARGS(weir_writer_str(&known)));
    weir_writer_release(&known);
    return WEIR_INVALID;
}

/* One core's counters are one block, with cache lines of its own: its neighbours in the arena are
 * other cores' counters, and settings that all cores read. */
weir_node_stats *weir_node_stats_create(const weir_component *component, weir_arena *arena)
{
    size_t ports = component->spec->ports.count, metrics = 0;
    for (const weir_metric *m = component->type->metrics; m != NULL && m->name != NULL; m++)
        metrics++;

    weir_node_stats *stats;
    size_t size = sizeof *stats + ports * sizeof *stats->flows + metrics * sizeof *stats->metrics;
    size += -size % WEIR_CORE_APART_BYTES;
    char *room = weir_arena_zeroed(arena, 1, size + WEIR_CORE_APART_BYTES);
    if (room == NULL) return NULL;
    stats = (void *)(room + -(uintptr_t)room % WEIR_CORE_APART_BYTES);
    stats->flows = (void *)(stats + 1);
    stats->metrics = (void *)(stats->flows + ports);
    return stats;
}

/* Equal only for equal settings. A placeholder counts as what it holds, so the text may have
 * secrets. */
static void write_settings(weir_writer *key, const weir_yaml *node)
{
    weir_str name = weir_str_of(node->key), text = weir_str_of(node->text);
    weir_write_format(key, "%d %d %zu %zu %zu:", (int)node->kind, node->quoted, node->count,
                      name.len, text.len);
    weir_write_str(key, name);
    weir_write_str(key, text);
    for (const weir_yaml *item = node->first; item != NULL; item = item->next)
        write_settings(key, item);
}

static const char *default_share_key(weir_blueprint *blueprint, const weir_component *component)
{
    const weir_pipeline_config *pipeline = component->pipeline->spec;
    weir_writer key = weir_writer_on(&blueprint->pool);
    weir_write_format(&key, "%s/%s/%s\n", pipeline->group, pipeline->id, component->spec->id);
    write_settings(&key, component->spec->config);
    const char *copy =
        key.failed ? NULL : weir_arena_copy(&blueprint->arena, weir_writer_str(&key));
    weir_writer_release(&key);
    return copy;
}

static weir_status parse_component(weir_blueprint *blueprint, weir_pipeline *pipeline,
                                   const weir_node_config *spec,
                                   const weir_blueprint_options *options, weir_error *err)
{
    weir_arena *arena = &blueprint->arena;
    const weir_node_type *type = weir_registry_find(options->registry, spec->urn);
    if (type == NULL) return fail_unknown_type(blueprint, options->registry, spec, err);
    if (type->is_absent)
        return weir_fail_at(err, spec->type_position, "%s: %s", weir_urn_short(spec->urn),
                            type->summary);

    weir_component *component = &pipeline->components[pipeline->component_count];
    *component = (weir_component){
        .type = type,
        .spec = spec,
        .pipeline = pipeline,
        .name = blueprint->config.pipelines.count == 1
                    ? spec->id
                    : weir_arena_format(arena, "%s/%s/%s", pipeline->spec->group,
                                        pipeline->spec->id, spec->id),
        .generation = options->generation,
        .disk = options->disk,
        .config = weir_arena_zeroed(arena, 1, type->config_size),
        .stats = WEIR_ARENA_ARRAY(arena, weir_node_stats *, pipeline->core_count),
    };
    component->share_key = type->share != NULL ? default_share_key(blueprint, component) : "";
    if (component->name == NULL || component->config == NULL || component->stats == NULL ||
        component->share_key == NULL)
        return weir_fail_memory(err);
    pipeline->component_count++;

    for (size_t core = 0; core < pipeline->core_count; core++) {
        component->stats[core] = weir_node_stats_create(component, arena);
        if (component->stats[core] == NULL) return weir_fail_memory(err);
    }
    component->inherited = weir_node_stats_create(component, arena);
    if (component->inherited == NULL) return weir_fail_memory(err);
    return weir_options_parse(&blueprint->reader, type->options, spec->config, component->config,
                              err);
}

static weir_status bind_pipeline(weir_blueprint *blueprint, weir_pipeline *pipeline,
                                 const weir_blueprint_options *options, weir_error *err)
{
    const weir_pipeline_config *spec = pipeline->spec;
    size_t nodes = spec->nodes.count, count = nodes + spec->extensions.count;
    pipeline->components = WEIR_ARENA_ARRAY(&blueprint->arena, weir_component, count);
    if (pipeline->components == NULL) return weir_fail_memory(err);

    for (size_t i = 0; i < count; i++) {
        const weir_node_config *node =
            i < nodes ? &spec->nodes.items[i] : &spec->extensions.items[i - nodes];
        WEIR_TRY(parse_component(blueprint, pipeline, node, options, err));
    }
    for (size_t i = 0; i < count; i++) {
        weir_component *component =
            &pipeline->components[(nodes + i) % count]; /* Extensions first. */
        if (component->spec->kind == WEIR_RECEIVER)
            WEIR_TRY(weir_component_need_default_port(component, err));
        if (component->type->check != NULL)
            WEIR_TRY(component->type->check(component, &blueprint->reader, err));
    }
    return WEIR_OK;
}

weir_blueprint *weir_blueprint_create(void)
{
    weir_blueprint *blueprint = calloc(1, sizeof *blueprint);
    if (blueprint == NULL) return NULL;
    blueprint->arena = weir_arena_on(&blueprint->pool);
    blueprint->reader.arena = &blueprint->arena;
    weir_resend_table_init(&blueprint->resends);
    return blueprint;
}

weir_status weir_blueprint_bind(weir_blueprint *blueprint, const weir_yaml *document,
                                const weir_blueprint_options *options, weir_error *err)
{
    weir_config *config = &blueprint->config;
    blueprint->generation = options->generation;
    WEIR_TRY(weir_config_read(&blueprint->reader, document, config, err));
    blueprint->pipelines =
        weir_arena_zeroed(&blueprint->arena, config->pipelines.count, sizeof(weir_pipeline));
    if (blueprint->pipelines == NULL) return weir_fail_memory(err);

    size_t next_cpu = 0;
    for (size_t i = 0; i < config->pipelines.count; i++) {
        weir_pipeline *pipeline = &blueprint->pipelines[i];
        const weir_pipeline_config *spec = &config->pipelines.items[i];
        pipeline->spec = spec;
        pipeline->blueprint = blueprint;

        bool overridden = options->cores != NULL && spec->cores_from_root;
        WEIR_TRY(weir_cpus_assign(options->cpus, overridden ? options->cores : &spec->cores,
                                  &next_cpu, pipeline, &blueprint->reader, err));
        WEIR_TRY(bind_pipeline(blueprint, pipeline, options, err));
    }
    return WEIR_OK;
}

void weir_blueprint_destroy(weir_blueprint *blueprint)
{
    if (blueprint == NULL) return;
    for (size_t i = 0; blueprint->pipelines != NULL && i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = 0; j < pipeline->component_count; j++) {
            const weir_component *component = &pipeline->components[j];
            WEIR_ASSERT(component->shared == NULL);
            if (component->type->release != NULL) component->type->release(component->config);
        }
    }
    weir_resend_table_finish(&blueprint->resends);
    weir_arena_release(&blueprint->arena);
    weir_pool_finish(&blueprint->pool);
    free(blueprint);
}
