#include "cli/rehearsal.h"

#include "engine/load.h"
#include "engine/shares.h"
#include "nodes/registry.h"

/* ---- Stand-ins ---- */

static void pass_on(weir_node *node, weir_message message)
{
    if (node->component->spec->kind == WEIR_EXPORTER)
        weir_node_settle(node, &message, &weir_acked);
    else
        weir_node_send(node, node->default_port, &message);
}

static bool touches_the_world(const weir_node_type *type)
{
    if (strcmp(type->urn, "urn:otel:exporter:error") == 0) return false;
    return weir_urn_kind(type->urn) != WEIR_PROCESSOR ||
           strcmp(type->urn, "urn:otel:processor:durable_buffer") == 0 ||
           strcmp(type->urn, "urn:otel:processor:debug") == 0;
}

/* A stand-in has its type's keys, but none of its checks, which may read certificates. */
static weir_status make_registry(weir_arena *arena, weir_registry *out, weir_error *err)
{
    weir_registry real = weir_builtin_nodes();
    const weir_node_type **types = WEIR_ARENA_ARRAY(arena, const weir_node_type *, real.count);
    weir_node_type *stand_ins = WEIR_ARENA_ARRAY(arena, weir_node_type, real.count);
    if (types == NULL || stand_ins == NULL) return weir_fail_memory(err);
    for (size_t i = 0; i < real.count; i++) {
        const weir_node_type *type = real.types[i];
        stand_ins[i] = (weir_node_type){.urn = type->urn,
                                        .options = type->options,
                                        .config_size = type->config_size,
                                        .offers = type->offers,
                                        .receive = pass_on};
        types[i] = touches_the_world(type) ? &stand_ins[i] : type;
    }
    *out = (weir_registry){types, real.count};
    return WEIR_OK;
}

/* ---- The host ---- */

static weir_rehearsal *rehearsal_of(weir_host *host)
{
    return WEIR_CONTAINER_OF(host, weir_rehearsal, host);
}

static uint64_t now_ns(weir_host *host)
{
    return rehearsal_of(host)->now_ns;
}

static uint64_t wall_ns(weir_host *host)
{
    return rehearsal_of(host)->start_unix_ns + now_ns(host);
}

static void wake(WEIR_UNUSED weir_host *host)
{
}

static void unlisten(WEIR_UNUSED weir_host *host, WEIR_UNUSED const weir_node *owner)
{
}

static void run_job(weir_timer *timer)
{
    weir_job *job = WEIR_CONTAINER_OF(timer, weir_job, host_room);
    job->work(job);
    weir_job_finished(job);
}

static void offload(weir_host *host, weir_job *job)
{
    weir_timer *timer = memset(job->host_room, 0, sizeof *timer);
    weir_timers_start(&rehearsal_of(host)->core.timers, timer, now_ns(host), run_job);
}

weir_status weir_rehearsal_load(weir_rehearsal *r, const char *source, weir_error *err)
{
    r->types = weir_arena_on(&r->pool);
    r->host = (weir_host){.pool = &r->pool,
                          .now_ns = now_ns,
                          .wall_ns = wall_ns,
                          .wake = wake,
                          .offload = offload,
                          .unlisten = unlisten};
    weir_core_init(&r->core, &r->host);
    weir_tap_attach(&r->host, &r->tap);

    static const weir_cpus one_cpu = {{0}, 1, 1};
    weir_blueprint_options options = {.cpus = &one_cpu,
                                      .cores = &(weir_core_allocation){WEIR_CORES_ALL}};
    WEIR_TRY(make_registry(&r->types, &options.registry, err));
    return weir_load_blueprint(source, &options, &r->blueprint, err);
}

/* ---- Running ---- */

typedef struct sender {
    weir_waiter waiter;
    weir_outcome *outcome;
} sender;

static void answer(weir_waiter *waiter, const weir_outcome *outcome)
{
    weir_outcome_add(WEIR_CONTAINER_OF(waiter, sender, waiter)->outcome, outcome);
}

static weir_node *node_of(weir_rehearsal *r, const weir_component *component)
{
    weir_graph *graph = WEIR_CONTAINER_OF(r->core.graphs.next, weir_graph, link);
    while (graph->pipeline != component->pipeline)
        graph = WEIR_CONTAINER_OF(graph->link.next, weir_graph, link);
    return weir_node_of(graph->nodes, component);
}

static void run_until_idle(weir_rehearsal *r)
{
    while (weir_core_turn(&r->core))
        continue;
}

static void shut_down(weir_rehearsal *r)
{
    weir_core_drain(&r->core, r->blueprint, r->blueprint->config.engine.drain_timeout_ns);
    for (run_until_idle(r); !weir_list_is_empty(&r->core.graphs); run_until_idle(r)) {
        r->now_ns = weir_timers_next(&r->core.timers);
        WEIR_ASSERT(r->now_ns != WEIR_NEVER); /* A graph that drains has a deadline. */
    }
}

weir_status weir_rehearsal_run(weir_rehearsal *r, const weir_component *receiver,
                               weir_batch *const batches[WEIR_SIGNAL_COUNT], weir_outcome *outcome,
                               weir_error *err)
{
    r->now_ns = 0;
    r->host.random = (weir_random){0};
    *outcome = weir_acked;
    weir_link shares;
    weir_list_init(&shares);
    weir_status status = weir_shares_acquire(&shares, r->blueprint, err);
    if (status == WEIR_OK) status = weir_core_start(&r->core, r->blueprint, err);

    sender senders[WEIR_SIGNAL_COUNT];
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT && status == WEIR_OK; signal++) {
        if (batches[signal] == NULL) continue;
        senders[signal] = (sender){{answer}, outcome};
        if (!weir_node_submit(node_of(r, receiver), weir_batch_ref(batches[signal]),
                              &(weir_origin){WEIR_NEVER}, &senders[signal].waiter))
            status = weir_fail_memory(err);
        run_until_idle(r);
    }
    shut_down(r);
    weir_shares_release(r->blueprint);
    return status;
}

void weir_rehearsal_finish(weir_rehearsal *r)
{
    weir_blueprint_destroy(r->blueprint);
    weir_codecs_release(&r->host.codecs);
    weir_arena_release(&r->types);
    weir_pool_finish(&r->pool);
}
