#include "engine/core.h"

void weir_core_init(weir_core *core, weir_host *host)
{
    *core = (weir_core){.host = host, .mailbox_lock = PTHREAD_MUTEX_INITIALIZER};
    weir_list_init(&core->graphs);
    weir_list_init(&core->mailbox);
}

void weir_core_post(weir_core *core, weir_task *task)
{
    pthread_mutex_lock(&core->mailbox_lock);
    weir_list_append(&core->mailbox, &task->link);
    atomic_store(&core->has_mail, true);
    core->host->wake(core->host); /* Under the lock, since the task may be the core's last. */
    pthread_mutex_unlock(&core->mailbox_lock);
}

static bool read_mail(weir_core *core)
{
    bool any = false;
    while (atomic_load(&core->has_mail)) {
        pthread_mutex_lock(&core->mailbox_lock);
        weir_task *task = WEIR_CONTAINER_OF(weir_list_pop(&core->mailbox), weir_task, link);
        atomic_store(&core->has_mail, !weir_list_is_empty(&core->mailbox));
        pthread_mutex_unlock(&core->mailbox_lock);
        task->run(task);
        any = true;
    }
    return any;
}

weir_status weir_core_start(weir_core *core, weir_blueprint *blueprint, weir_error *err)
{
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t index = 0; index < pipeline->core_count; index++) {
            if (pipeline->cpus[index] != core->host->cpu) continue;
            weir_graph *graph = weir_graph_create(pipeline, index, core->host, &core->timers);
            if (graph == NULL) return weir_fail_memory(err);
            weir_list_append(&core->graphs, &graph->link);
            atomic_fetch_add(&blueprint->graphs, 1);
            WEIR_TRY(weir_graph_start(graph, err));
        }
    }
    return WEIR_OK;
}

void weir_core_drain(weir_core *core, const weir_blueprint *blueprint, uint64_t timeout_ns)
{
    WEIR_LIST_EACH (link, &core->graphs) {
        weir_graph *graph = WEIR_CONTAINER_OF(link, weir_graph, link);
        if (graph->pipeline->blueprint == blueprint) weir_graph_drain(graph, timeout_ns);
    }
}

static void retire(weir_core *core, weir_graph *graph)
{
    weir_blueprint *blueprint = graph->pipeline->blueprint;
    weir_list_remove(&graph->link);
    weir_graph_destroy(graph);
    if (atomic_fetch_sub(&blueprint->graphs, 1) == 1 && core->on_retired != NULL)
        core->on_retired(core->context);
}

bool weir_core_turn(weir_core *core)
{
    bool worked = read_mail(core);
    worked |= weir_timers_run(&core->timers, core->host->now_ns(core->host));
    WEIR_LIST_EACH (link, &core->graphs) {
        weir_graph *graph = WEIR_CONTAINER_OF(link, weir_graph, link);
        worked |= weir_graph_run(graph);
        if (graph->phase == WEIR_GRAPH_FINISHED) retire(core, graph);
    }
    return worked;
}
