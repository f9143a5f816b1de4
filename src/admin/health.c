#include "admin/health.h"

#include "admin/members.h"
#include "admin/reply.h"
#include "admin/snapshot.h"
#include "engine/totals.h"

#include <time.h>

enum { STUCK_AFTER_MS = 3000 };

typedef struct called_core {
    weir_health *health;
    weir_thread *thread;
    weir_task task;
    uint64_t called_ms;
    atomic_bool silent; /* Its task has been posted, and has not run. */
    _Atomic int64_t heard_unix_ns;
    bool stuck; /* As of the last roll call. */
    weir_link link;
} called_core;

typedef struct asker {
    weir_health_question question;
    weir_http_request *request;
    weir_link link;
} asker;

static int64_t unix_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)WEIR_SECOND_NS + now.tv_nsec;
}

static called_core *find_core(const weir_health *health, unsigned cpu)
{
    WEIR_LIST_EACH (link, &health->cores) {
        called_core *core = WEIR_CONTAINER_OF(link, called_core, link);
        if (core->thread->host.cpu == cpu) return core;
    }
    return NULL;
}

/* ---- The answers ---- */

typedef struct condition {
    const char *type, *status, *reason, *message;
} condition;

/* A core that a reload added during the roll call has just started its graphs. */
static bool is_stuck(const weir_health *health, unsigned cpu)
{
    const called_core *core = find_core(health, cpu);
    return core != NULL && core->stuck;
}

static size_t count_stuck(const weir_health *health, const weir_pipeline *pipeline)
{
    size_t count = 0;
    for (size_t i = 0; i < pipeline->core_count; i++)
        count += is_stuck(health, pipeline->cpus[i]);
    return count;
}

static condition condition_of(const weir_health *health, weir_health_question question, bool stuck)
{
    const char *type = question == WEIR_HEALTH_LIVE ? "Accepted" : "Ready";
    if (stuck) return (condition){type, "False", "RuntimeError", "a core does not answer"};
    if (question == WEIR_HEALTH_LIVE) return (condition){type, "True", "ConfigValid"};
    if (health->engine->current == NULL)
        return (condition){type, "False", "Draining", "weir is draining"};
    return (condition){type, "True", "Running"};
}

static void write_condition(weir_writer *out, condition c)
{
    weir_write_byte(out, '{');
    weir_member_text(out, "type", c.type);
    weir_member_text(out, "status", c.status);
    weir_member_text(out, "reason", c.reason);
    if (c.message != NULL) weir_member_text(out, "message", c.message);
    weir_write_byte(out, '}');
}

static void write_conditions(weir_writer *out, const weir_health *health, bool stuck)
{
    weir_member_open(out, "conditions", '[');
    write_condition(out, condition_of(health, WEIR_HEALTH_LIVE, stuck));
    weir_write_byte(out, ',');
    write_condition(out, condition_of(health, WEIR_HEALTH_READY, stuck));
    weir_write_byte(out, ']');
}

static void write_core(weir_writer *out, const weir_health *health, unsigned cpu)
{
    const called_core *core = find_core(health, cpu);
    bool stuck = is_stuck(health, cpu);
    weir_json_write_comma(out);
    weir_write_format(out, "\"%u\":{\"deletePending\":false,\"phase\":%s", cpu,
                      stuck                             ? "{\"failed\":\"runtime_error\"}"
                      : health->engine->current == NULL ? "\"draining\""
                                                        : "\"running\"");
    weir_member_time(out, "lastHeartbeatTime",
                     core != NULL ? atomic_load(&core->heard_unix_ns) : unix_now_ns());
    write_conditions(out, health, stuck);
    weir_write_byte(out, '}');
}

static void write_status(weir_writer *out, const weir_health *health, const weir_blueprint *newest,
                         weir_arena *arena)
{
    weir_member_open(out, "pipelines", '{');
    for (size_t i = 0; i < newest->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &newest->pipelines[i];
        const char *key = weir_pipeline_key(pipeline, arena);
        size_t stuck = count_stuck(health, pipeline);
        out->failed |= key == NULL;
        weir_member_open(out, key, '{');
        write_conditions(out, health, stuck > 0);
        weir_member_count(out, "totalCores", pipeline->core_count);
        weir_member_count(out, "runningCores",
                          health->engine->current != NULL ? pipeline->core_count - stuck : 0);
        weir_member_count(out, "activeGeneration", newest->generation);
        weir_member_open(out, "cores", '{');
        for (size_t core = 0; core < pipeline->core_count; core++)
            write_core(out, health, pipeline->cpus[core]);
        weir_write_text(out, "}}");
    }
    weir_write_byte(out, '}');
}

static bool is_over_hard_limit(const weir_engine *engine, const weir_memory_limiter *limiter)
{
    return limiter->fail_readiness_on_hard && !limiter->observe_only &&
           limiter->hard_limit_bytes > 0 && weir_used_bytes(engine) > limiter->hard_limit_bytes;
}

/* Returns whether the probe passes. */
static bool write_probe(weir_writer *out, const weir_health *health, weir_health_question question,
                        const weir_blueprint *newest, weir_arena *arena)
{
    const char *message = NULL;
    for (size_t i = 0; i < newest->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &newest->pipelines[i];
        condition c = condition_of(health, question, count_stuck(health, pipeline) > 0);
        if (c.message == NULL) continue;
        if (message == NULL) weir_member_open(out, "failing", '[');
        message = c.message;
        weir_json_write_comma(out);
        weir_write_byte(out, '{');
        weir_member_text(out, "pipeline", weir_pipeline_key(pipeline, arena));
        weir_json_write_key(out, WEIR_STR("condition"));
        write_condition(out, c);
        weir_write_byte(out, '}');
    }
    if (message != NULL)
        weir_write_byte(out, ']');
    else if (question == WEIR_HEALTH_READY &&
             is_over_hard_limit(health->engine, &newest->config.memory_limiter))
        message = "memory is above the hard limit";

    weir_member_text(out, "probe", question == WEIR_HEALTH_LIVE ? "livez" : "readyz");
    weir_member_text(out, "status", message == NULL ? "ok" : "failed");
    if (message != NULL) weir_member_text(out, "message", message);
    return message == NULL;
}

static void answer(const weir_health *health, const asker *a)
{
    const weir_blueprint *newest = weir_engine_newest(health->engine);
    if (newest == NULL) {
        weir_reply_error(a->request, 503, WEIR_STOPPED);
        return;
    }
    weir_arena arena = weir_arena_on(health->pool);
    weir_writer out = weir_writer_on(health->pool);
    int status = 200;
    weir_write_byte(&out, '{');
    weir_member_time(&out, "generatedAt", unix_now_ns());
    if (a->question == WEIR_HEALTH_STATUS)
        write_status(&out, health, newest, &arena);
    else if (!write_probe(&out, health, a->question, newest, &arena))
        status = a->question == WEIR_HEALTH_LIVE ? 500 : 503;
    weir_write_text(&out, "}\n");
    weir_reply_written(a->request, status, WEIR_JSON_TYPE, &out);
    weir_arena_release(&arena);
}

static void forget(void *context)
{
    weir_list_remove(&((asker *)context)->link);
    weir_free(context);
}

static void answer_all(weir_health *health)
{
    uv_timer_stop(&health->overdue);
    WEIR_LIST_EACH (link, &health->askers) {
        asker *a = WEIR_CONTAINER_OF(link, asker, link);
        answer(health, a);
        forget(a);
    }
}

/* ---- The roll call ---- */

static void on_overdue(uv_timer_t *timer);

static void take_stock(weir_health *health)
{
    uint64_t now_ms = uv_now(health->overdue.loop);
    WEIR_LIST_EACH (link, &health->cores) {
        called_core *core = WEIR_CONTAINER_OF(link, called_core, link);
        uint64_t due_ms = core->called_ms + STUCK_AFTER_MS;
        bool silent = atomic_load(&core->silent);
        if (silent && now_ms < due_ms) {
            uv_timer_start(&health->overdue, on_overdue, due_ms - now_ms, 0);
            return;
        }
        if (silent && !core->stuck)
            weir_log(WEIR_LOG_ERROR, "admin", "core %u has not answered for %d s",
                     core->thread->host.cpu, STUCK_AFTER_MS / 1000);
        core->stuck = silent;
    }
    answer_all(health);
}

static void on_overdue(uv_timer_t *timer)
{
    take_stock(WEIR_CONTAINER_OF(timer, weir_health, overdue));
}

static void on_answered(uv_async_t *handle)
{
    take_stock(WEIR_CONTAINER_OF(handle, weir_health, answered));
}

/* This one runs on the core. */
static void speak_up(weir_task *task)
{
    called_core *core = WEIR_CONTAINER_OF(task, called_core, task);
    atomic_store(&core->heard_unix_ns, unix_now_ns());
    atomic_store(&core->silent, false);
    uv_async_send(&core->health->answered);
}

static bool call_roll(weir_health *health)
{
    uv_update_time(health->overdue.loop); /* A reload may have held the loop up. */
    WEIR_LIST_EACH (link, &health->engine->threads) {
        weir_thread *thread = WEIR_CONTAINER_OF(link, weir_thread, link);
        called_core *core = find_core(health, thread->host.cpu);
        if (core == NULL) {
            core = WEIR_NEW(health->pool, called_core);
            if (core == NULL) return false;
            *core = (called_core){health, thread, .task.run = speak_up};
            weir_list_append(&health->cores, &core->link);
        }
        if (atomic_exchange(&core->silent, true)) continue;
        core->called_ms = uv_now(health->overdue.loop);
        weir_core_post(&thread->core, &core->task);
    }
    return true;
}

static void on_refused(void *context, weir_http_request *request, const weir_refusal *refusal)
{
    weir_http_refuse(request, refusal);
    forget(context);
}

void weir_health_serve(weir_health *health, weir_health_question question,
                       weir_http_request *request)
{
    static const weir_request_handler handler = {weir_ignore_body, on_refused, forget};
    bool under_way = !weir_list_is_empty(&health->askers);
    asker *a = under_way || call_roll(health) ? WEIR_NEW(health->pool, asker) : NULL;
    if (a == NULL) {
        weir_reply_error(request, 503, "out of memory");
        return;
    }
    *a = (asker){question, request};
    weir_list_append(&health->askers, &a->link);
    weir_http_accept(request, &handler, a);
    uv_async_send(&health->answered); /* In case no core does. */
}

void weir_health_init(weir_health *health, uv_loop_t *loop, const weir_engine *engine,
                      weir_pool *pool)
{
    *health = (weir_health){engine, pool};
    weir_list_init(&health->cores);
    weir_list_init(&health->askers);
    uv_async_init(loop, &health->answered, on_answered);
    uv_timer_init(loop, &health->overdue);
}

void weir_health_stop(weir_health *health)
{
    answer_all(health);
}

void weir_health_finish(weir_health *health)
{
    for (weir_link *link; (link = weir_list_pop(&health->cores)) != NULL;)
        weir_free(WEIR_CONTAINER_OF(link, called_core, link));
    uv_close((uv_handle_t *)&health->answered, NULL);
    uv_close((uv_handle_t *)&health->overdue, NULL);
}
