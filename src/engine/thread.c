#include "engine/thread.h"

#include "base/hash.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static weir_thread *thread_of(weir_host *host)
{
    return WEIR_CONTAINER_OF(host, weir_thread, host);
}

/* ---- The host ---- */

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * WEIR_SECOND_NS + time.tv_nsec;
}

static uint64_t now_ns(WEIR_UNUSED weir_host *host)
{
    return read_clock(CLOCK_MONOTONIC);
}

static uint64_t wall_ns(WEIR_UNUSED weir_host *host)
{
    return read_clock(CLOCK_REALTIME);
}

static void wake(weir_host *host)
{
    uv_async_send(&thread_of(host)->doorbell);
}

static void offload(weir_host *host, weir_job *job)
{
    weir_workers_run(&thread_of(host)->workers, job);
}

static weir_status claim_listener(weir_host *host, const weir_node *owner,
                                  const struct sockaddr *address, int type, int *fd,
                                  weir_error *err)
{
    return weir_listeners_claim(thread_of(host)->listeners, owner, address, type, fd, err);
}

static void release_listeners(weir_host *host, const weir_node *owner)
{
    weir_listeners_release(thread_of(host)->listeners, owner);
}

/* ---- The loop ---- */

static void ring_alarm(uv_timer_t *alarm)
{
    WEIR_CONTAINER_OF(alarm, weir_thread, alarm)->alarm_due_ns = WEIR_NEVER;
}

/* Nearly every timer is a deadline that is stopped in time, so the alarm is only ever brought
 * forward, and otherwise left to ring for nothing. */
static void set_alarm(weir_thread *thread, uint64_t due_ns)
{
    if (due_ns >= thread->alarm_due_ns) return;
    thread->alarm_due_ns = due_ns;
    uint64_t now = now_ns(&thread->host);
    uv_update_time(&thread->loop);
    uv_timer_start(&thread->alarm, ring_alarm,
                   due_ns > now ? (due_ns - now) / WEIR_MILLISECOND_NS + 1 : 0, 0);
}

/* Work done here may have queued writes after the network's own last chance to flush them, so the
 * loop then goes round once more before it sleeps. */
static void turn_before_poll(uv_prepare_t *handle)
{
    weir_thread *thread = WEIR_CONTAINER_OF(handle, weir_thread, before_poll);
    bool worked = weir_core_turn(&thread->core);
    if (uv_is_closing((uv_handle_t *)handle)) return;
    set_alarm(thread, worked ? 0 : weir_timers_next(&thread->core.timers));
    weir_counter_set(&thread->used_bytes, thread->pool.used_bytes);
}

static void turn_after_poll(uv_check_t *handle)
{
    weir_core_turn(&WEIR_CONTAINER_OF(handle, weir_thread, after_poll)->core);
}

static void close_handles(weir_thread *thread)
{
    uv_close((uv_handle_t *)&thread->doorbell, NULL);
    uv_close((uv_handle_t *)&thread->before_poll, NULL);
    uv_close((uv_handle_t *)&thread->after_poll, NULL);
    uv_close((uv_handle_t *)&thread->alarm, NULL);
}

static void quit(weir_task *task)
{
    weir_thread *thread = WEIR_CONTAINER_OF(task, weir_thread, quit);
    WEIR_ASSERT(weir_list_is_empty(&thread->core.graphs));
    close_handles(thread);
}

static void *run(void *argument)
{
    weir_thread *thread = argument;
    char name[16];
    snprintf(name, sizeof name, "weir-core-%u", thread->host.cpu);
    pthread_setname_np(pthread_self(), name);
    uv_run(&thread->loop, UV_RUN_DEFAULT);
    return NULL;
}

static void destroy(weir_thread *thread)
{
    weir_workers_finish(&thread->workers);
    int busy = uv_loop_close(&thread->loop);
    WEIR_ASSERT(!busy);
    weir_codecs_release(&thread->host.codecs);
    weir_pool_finish(&thread->pool);
    free(thread);
}

/* Signals are the host program's business, and a write to a closed socket must only fail. */
static int spawn_without_signals(weir_thread *thread)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread->id, NULL, run, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -failure;
}

weir_status weir_thread_start(unsigned cpu, weir_listeners *listeners, weir_thread **out,
                              weir_error *err)
{
    weir_thread *thread = aligned_alloc(_Alignof(weir_thread), sizeof *thread);
    if (thread == NULL) return weir_fail_memory(err);
    *thread = (weir_thread){.listeners = listeners, .alarm_due_ns = WEIR_NEVER, .quit.run = quit};
    thread->host = (weir_host){
        .pool = &thread->pool,
        .loop = &thread->loop,
        .cpu = cpu,
        .now_ns = now_ns,
        .wall_ns = wall_ns,
        .wake = wake,
        .offload = offload,
        .listen = claim_listener,
        .unlisten = release_listeners,
    };
    weir_entropy(&thread->host.random, sizeof thread->host.random);
    weir_core_init(&thread->core, &thread->host);
    weir_workers_init(&thread->workers, &thread->core);

    int failure = uv_loop_init(&thread->loop);
    if (failure != 0) {
        free(thread);
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot start core %u: %s", cpu,
                         uv_strerror(failure));
    }
    uv_async_init(&thread->loop, &thread->doorbell, NULL); /* It reuses the loop's descriptor. */
    uv_timer_init(&thread->loop, &thread->alarm);
    uv_prepare_init(&thread->loop, &thread->before_poll);
    uv_prepare_start(&thread->before_poll, turn_before_poll);
    uv_check_init(&thread->loop, &thread->after_poll);
    uv_check_start(&thread->after_poll, turn_after_poll);

    failure = spawn_without_signals(thread);
    if (failure != 0) {
        close_handles(thread);
        uv_run(&thread->loop, UV_RUN_DEFAULT);
        destroy(thread);
        return weir_fail(err, WEIR_UNAVAILABLE, "cannot start core %u: %s", cpu,
                         uv_strerror(failure));
    }
    *out = thread;
    return WEIR_OK;
}

void weir_thread_join(weir_thread *thread)
{
    weir_core_post(&thread->core, &thread->quit);
    pthread_join(thread->id, NULL);
    destroy(thread);
}

typedef struct waited_call {
    weir_task task;
    weir_thread *thread;
    void (*call)(weir_thread *thread, void *context);
    void *context;
    uv_sem_t returned;
} waited_call;

static void run_call(weir_task *task)
{
    waited_call *waited = WEIR_CONTAINER_OF(task, waited_call, task);
    waited->call(waited->thread, waited->context);
    uv_sem_post(&waited->returned);
}

void weir_thread_call(weir_thread *thread, void (*call)(weir_thread *thread, void *context),
                      void *context)
{
    waited_call waited = {{run_call}, thread, call, context};
    uv_sem_init(&waited.returned, 0);
    weir_core_post(&thread->core, &waited.task);
    uv_sem_wait(&waited.returned);
    uv_sem_destroy(&waited.returned);
}
