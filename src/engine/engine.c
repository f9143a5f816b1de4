#include "engine/engine.h"

#include "engine/cgroup.h"
#include "engine/shares.h"
#include "engine/totals.h"

#include <sched.h>

#define DEFAULT_BUDGET_PER_CORE (256 * WEIR_MIB)

/* Of a memory limit, a fifth is left for what no pool sees: code, stacks, libraries and caches. */
static size_t budget_within(size_t limit_bytes)
{
    return limit_bytes / 5 * 4;
}

static size_t choose_budget(const weir_memory_limiter *limiter, size_t cores)
{
    if (limiter->observe_only) return 0;
    if (limiter->soft_limit_bytes > 0) return limiter->soft_limit_bytes;
    if (limiter->hard_limit_bytes > 0) return budget_within(limiter->hard_limit_bytes);

    size_t allowed = budget_within(weir_cgroup_limits_of("").memory_bytes);
    size_t usual = cores * DEFAULT_BUDGET_PER_CORE;
    return allowed > 0 && (limiter->present || allowed < usual) ? allowed : usual;
}

void weir_engine_init(weir_engine *engine, void (*on_retired)(void *context), void *context)
{
    *engine = (weir_engine){.on_retired = on_retired, .context = context};
    weir_list_init(&engine->retiring);
    weir_list_init(&engine->threads);
    weir_list_init(&engine->shares);
    weir_listeners_init(&engine->listeners);
}

static weir_status need_thread(weir_engine *engine, unsigned cpu, weir_error *err)
{
    WEIR_LIST_EACH (link, &engine->threads) {
        if (WEIR_CONTAINER_OF(link, weir_thread, link)->host.cpu == cpu) return WEIR_OK;
    }
    weir_thread *thread;
    WEIR_TRY(weir_thread_start(cpu, &engine->listeners, &thread, err));
    weir_list_append(&engine->threads, &thread->link);
    return WEIR_OK;
}

typedef enum cpu_use { UNUSED, FLOATING, PINNED } cpu_use;

static cpu_use use_of(const weir_blueprint *blueprint, unsigned cpu)
{
    cpu_use use = UNUSED;
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t core = 0; core < pipeline->core_count; core++) {
            if (pipeline->cpus[core] != cpu) continue;
            if (pipeline->pinned) return PINNED;
            use = FLOATING;
        }
    }
    return use;
}

/* A thread that is no longer pinned may run wherever the engine's owner may. */
static void pin(weir_thread *thread, bool pinned)
{
    if (pinned == thread->pinned) return;
    thread->pinned = pinned;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(thread->host.cpu, &cpus);
    if ((!pinned && sched_getaffinity(0, sizeof cpus, &cpus) != 0) ||
        pthread_setaffinity_np(thread->id, sizeof cpus, &cpus) != 0)
        weir_log(WEIR_LOG_WARN, NULL, "cannot %s the thread of CPU %u", pinned ? "pin" : "unpin",
                 thread->host.cpu);
}

typedef struct order {
    weir_engine *engine;
    weir_blueprint *blueprint;
    uint64_t timeout_ns;
    weir_status status;
    weir_error *err;
} order;

/* One core at a time, and none after a failure. */
static weir_status order_all(order *o, void (*call)(weir_thread *thread, void *context))
{
    WEIR_LIST_EACH (link, &o->engine->threads) {
        if (o->status == WEIR_OK)
            weir_thread_call(WEIR_CONTAINER_OF(link, weir_thread, link), call, o);
    }
    return o->status;
}

static void start_on(weir_thread *thread, void *context)
{
    order *o = context;
    thread->core.on_retired = o->engine->on_retired;
    thread->core.context = o->engine->context;
    o->status = weir_core_start(&thread->core, o->blueprint, o->err);
    if (o->status != WEIR_OK) weir_core_drain(&thread->core, o->blueprint, 0);
}

static void drain_on(weir_thread *thread, void *context)
{
    const order *o = context;
    weir_core_drain(&thread->core, o->blueprint, o->timeout_ns);
}

static void set_budget_on(weir_thread *thread, void *context)
{
    const weir_engine *engine = ((order *)context)->engine;
    thread->pool.budget_bytes = engine->budget_bytes / engine->core_count;
}

/* Gives the threads the CPUs and the memory that the blueprint asks for. */
static void allot(weir_engine *engine, const weir_blueprint *blueprint)
{
    engine->core_count = 0;
    WEIR_LIST_EACH (link, &engine->threads) {
        weir_thread *thread = WEIR_CONTAINER_OF(link, weir_thread, link);
        cpu_use use = use_of(blueprint, thread->host.cpu);
        engine->core_count += use != UNUSED;
        pin(thread, use == PINNED);
    }
    engine->budget_bytes = choose_budget(&blueprint->config.memory_limiter, engine->core_count);
    if (engine->core_count > 0) order_all(&(order){engine}, set_budget_on);
}

static void retire(weir_engine *engine, weir_blueprint *blueprint, uint64_t timeout_ns)
{
    order_all(&(order){engine, blueprint, timeout_ns}, drain_on);
    weir_list_append(&engine->retiring, &blueprint->link);
    engine->on_retired(engine->context); /* It may have had no graph to announce its end. */
}

static void retire_current(weir_engine *engine)
{
    weir_blueprint *running = engine->current;
    engine->current = NULL;
    if (running != NULL) retire(engine, running, running->config.engine.drain_timeout_ns);
}

static weir_status start(weir_engine *engine, weir_blueprint *blueprint, weir_error *err)
{
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t core = 0; core < pipeline->core_count; core++)
            WEIR_TRY(need_thread(engine, pipeline->cpus[core], err));
    }
    WEIR_TRY(weir_shares_acquire(&engine->shares, blueprint, err));
    allot(engine, blueprint);
    return order_all(&(order){engine, blueprint, .err = err}, start_on);
}

weir_status weir_engine_apply(weir_engine *engine, weir_blueprint *blueprint, weir_error *err)
{
    weir_status status = start(engine, blueprint, err);
    if (status != WEIR_OK) {
        retire(engine, blueprint, 0);
        if (engine->current != NULL) allot(engine, engine->current);
        return status;
    }
    retire_current(engine);
    engine->current = blueprint;
    return WEIR_OK;
}

void weir_engine_drain(weir_engine *engine)
{
    if (engine->current == NULL) return;
    uint64_t timeout_ns = engine->current->config.engine.drain_timeout_ns;
    WEIR_LIST_EACH (link, &engine->retiring)
        order_all(&(order){engine, WEIR_CONTAINER_OF(link, weir_blueprint, link), timeout_ns},
                  drain_on);
    retire_current(engine);
}

bool weir_engine_reap(weir_engine *engine)
{
    WEIR_LIST_EACH (link, &engine->retiring) {
        weir_blueprint *blueprint = WEIR_CONTAINER_OF(link, weir_blueprint, link);
        if (atomic_load(&blueprint->graphs) > 0) continue;
        weir_list_remove(link);
        weir_engine_inherit(engine, blueprint);
        weir_shares_release(blueprint);
        weir_blueprint_destroy(blueprint);
    }
    return engine->current == NULL && weir_list_is_empty(&engine->retiring);
}

void weir_engine_finish(weir_engine *engine)
{
    for (weir_link *link; (link = weir_list_pop(&engine->threads)) != NULL;)
        weir_thread_join(WEIR_CONTAINER_OF(link, weir_thread, link));
    weir_listeners_finish(&engine->listeners);
}
