#include "net/loop.h"

#include <stdlib.h>

enum { MAX_TASKS_PER_TURN = 16384 }; /* Tasks that keep queueing others must not stop the loop. */

static _Thread_local weir_net *contexts;

weir_net *weir_net_acquire(uv_loop_t *loop, weir_pool *pool)
{
    weir_net *net = contexts;
    while (net != NULL && (net->loop != loop || net->pool != pool))
        net = net->next;
    if (net == NULL) {
        net = weir_alloc(pool, sizeof *net);
        char *read_buffer = net != NULL ? malloc(WEIR_READ_BUFFER_BYTES) : NULL;
        if (read_buffer == NULL) {
            weir_free(net);
            return NULL;
        }
        *net = (weir_net){.loop = loop,
                          .pool = pool,
                          .random = {uv_hrtime()},
                          .next = contexts,
                          .read_buffer = read_buffer};
        weir_list_init(&net->tasks);
        uv_idle_init(loop, &net->runner);
        contexts = net;
    }
    net->users++;
    return net;
}

static void free_context(uv_handle_t *runner)
{
    weir_net *net = WEIR_CONTAINER_OF(runner, weir_net, runner);
    free(net->read_buffer);
    weir_free(net);
}

static void close_context(weir_net *net)
{
    weir_net **at = &contexts;
    while (*at != net)
        at = &(*at)->next;
    *at = net->next;
    weir_codecs_release(&net->codecs);
    uv_close((uv_handle_t *)&net->runner, free_context);
}

static void run_tasks(uv_idle_t *runner)
{
    weir_net *net = WEIR_CONTAINER_OF(runner, weir_net, runner);
    for (size_t count = 0; !weir_list_is_empty(&net->tasks); count++) {
        if (count == MAX_TASKS_PER_TURN) return;
        weir_task *task = WEIR_CONTAINER_OF(weir_list_pop(&net->tasks), weir_task, link);
        task->run(task);
    }
    uv_idle_stop(runner);
    if (net->users == 0) close_context(net);
}

void weir_net_release(weir_net *net)
{
    if (--net->users == 0) uv_idle_start(&net->runner, run_tasks);
}

void weir_net_defer(weir_net *net, weir_task *task)
{
    if (weir_link_is_listed(&task->link)) return;
    weir_list_append(&net->tasks, &task->link);
    uv_idle_start(&net->runner, run_tasks);
}

struct weir_alarm {
    uv_timer_t timer;
    uint64_t due_ns;
    void (*ring)(void *context);
    void *context;
};

weir_alarm *weir_alarm_create(weir_net *net, void (*ring)(void *), void *context)
{
    weir_alarm *alarm = weir_alloc(net->pool, sizeof *alarm);
    if (alarm == NULL) return NULL;
    *alarm = (weir_alarm){.due_ns = WEIR_NEVER, .ring = ring, .context = context};
    uv_timer_init(net->loop, &alarm->timer);
    return alarm;
}

static void free_alarm(uv_handle_t *timer)
{
    weir_free(WEIR_CONTAINER_OF(timer, weir_alarm, timer));
}

void weir_alarm_destroy(weir_alarm *alarm)
{
    if (alarm != NULL) uv_close((uv_handle_t *)&alarm->timer, free_alarm);
}

static void on_timer(uv_timer_t *timer)
{
    weir_alarm *alarm = WEIR_CONTAINER_OF(timer, weir_alarm, timer);
    alarm->due_ns = WEIR_NEVER;
    alarm->ring(alarm->context);
}

void weir_alarm_ring_by(weir_alarm *alarm, uint64_t time_ns)
{
    if (time_ns >= alarm->due_ns) return;
    alarm->due_ns = time_ns;
    uint64_t now_ms = uv_now(alarm->timer.loop);
    uint64_t due_ms = time_ns / WEIR_MILLISECOND_NS + (time_ns % WEIR_MILLISECOND_NS != 0);
    uv_timer_start(&alarm->timer, on_timer, due_ms > now_ms ? due_ms - now_ms : 1, 0);
}
