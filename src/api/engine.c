/* The engine in the public API. Each call that retires a configuration waits for it to drain, so
 * the program needs no loop of its own. */
#include "engine/engine.h"

#include "api/feed.h"
#include "engine/load.h"
#include "nodes/registry.h"

#include <stdlib.h>

struct libweir_engine {
    weir_pool pool;
    weir_arena arena; /* Holds the registry. */
    weir_feed feed;
    weir_cpus cpus;
    weir_core_allocation cores;
    weir_blueprint_options options;
    weir_engine engine;
    uv_sem_t retired;
};

static void announce_retirement(void *context)
{
    uv_sem_post(&((libweir_engine *)context)->retired);
}

static void await_retirement(libweir_engine *e)
{
    while (!weir_engine_reap(&e->engine) && !weir_list_is_empty(&e->engine.retiring))
        uv_sem_wait(&e->retired);
}

static weir_status register_types(libweir_engine *e, const libweir_engine_options *options,
                                  weir_error *err)
{
    weir_registry *registry = &e->options.registry, builtin = weir_builtin_nodes();
    const weir_node_type **types = WEIR_ARENA_ARRAY(&e->arena, const weir_node_type *,
                                                    builtin.count + 1 + options->type_count);
    if (types == NULL) return weir_fail_memory(err);
    memcpy(types, builtin.types, builtin.count * sizeof *types);
    types[builtin.count] = &e->feed.type;
    *registry = (weir_registry){types, builtin.count + 1};

    for (size_t i = 0; i < options->type_count; i++) {
        const weir_node_type *type;
        WEIR_TRY(weir_custom_type_create(&options->types[i], &e->arena, &type, err));
        if (weir_registry_find(*registry, type->urn) != NULL)
            return weir_fail(err, WEIR_INVALID, "there is already a type %s", type->urn);
        types[registry->count++] = type;
    }
    return WEIR_OK;
}

static weir_status apply(libweir_engine *e, const char *config, weir_error *err)
{
    weir_blueprint *blueprint;
    WEIR_TRY(weir_load_blueprint(config, &e->options, &blueprint, err));
    e->options.generation++;
    weir_status status = weir_engine_apply(&e->engine, blueprint, err);
    if (status == WEIR_OK)
        weir_log_configure(blueprint->config.engine.log_level, blueprint->config.engine.log_json);
    await_retirement(e);
    return status;
}

libweir_status libweir_engine_start(const char *config, const libweir_engine_options *options,
                                    libweir_engine **out, libweir_error *err)
{
    static const libweir_engine_options defaults;
    if (options == NULL) options = &defaults;
    *out = NULL;
    libweir_engine *e = calloc(1, sizeof *e);
    if (e == NULL) return weir_public(weir_fail_memory(weir_error_of(err)));

    e->arena = weir_arena_on(&e->pool);
    e->cores = (weir_core_allocation){.policy = WEIR_CORES_COUNT, .count = options->cores};
    e->options = (weir_blueprint_options){
        .cpus = &e->cpus,
        .cores = options->cores > 0 ? &e->cores : NULL,
        .disk = weir_system_disk(),
    };
    weir_cpus_detect(&e->cpus);
    weir_feed_init(&e->feed);
    uv_sem_init(&e->retired, 0);
    weir_engine_init(&e->engine, announce_retirement, e);

    weir_status status = register_types(e, options, weir_error_of(err));
    if (status == WEIR_OK) status = apply(e, config, weir_error_of(err));
    if (status == WEIR_OK)
        *out = e;
    else
        libweir_engine_destroy(e);
    return weir_public(status);
}

libweir_status libweir_engine_reload(libweir_engine *engine, const char *config, libweir_error *err)
{
    return weir_public(apply(engine, config, weir_error_of(err)));
}

libweir_outcome libweir_engine_send(libweir_engine *engine, const char *receiver,
                                    const libweir_request *request, uint32_t timeout_ms)
{
    return weir_feed_send(&engine->feed, receiver, request, timeout_ms);
}

void libweir_engine_stop(libweir_engine *engine)
{
    weir_engine_drain(&engine->engine);
    await_retirement(engine);
    weir_log_flush();
}

void libweir_engine_destroy(libweir_engine *engine)
{
    if (engine == NULL) return;
    libweir_engine_stop(engine);
    weir_engine_finish(&engine->engine);
    uv_sem_destroy(&engine->retired);
    weir_arena_release(&engine->arena);
    weir_pool_finish(&engine->pool);
    free(engine);
}
