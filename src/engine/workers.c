#include "engine/workers.h"

#include <stdlib.h>

typedef struct worker {
    weir_link link;
    pthread_t id;
} worker;

_Static_assert(sizeof(weir_task) <= sizeof((weir_job){0}.host_room), "a job holds its task");

static weir_job *job_of(weir_task *task)
{
    return WEIR_CONTAINER_OF(task, weir_job, host_room);
}

static void finish_job(weir_task *task)
{
    weir_job_finished(job_of(task));
}

/* Waits for a job's task. NULL at the end. */
static weir_task *take(weir_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    weir_link *link;
    while ((link = weir_list_pop(&workers->waiting)) == NULL && !workers->ending)
        pthread_cond_wait(&workers->changed, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    return link != NULL ? WEIR_CONTAINER_OF(link, weir_task, link) : NULL;
}

static void *work(void *argument)
{
    weir_workers *workers = argument;
    pthread_setname_np(pthread_self(), "weir-worker");
    for (weir_task *task; (task = take(workers)) != NULL;) {
        job_of(task)->work(job_of(task));
        workers->spare++; /* First, so that a job which follows from this one starts no thread. */
        weir_core_post(workers->core, task);
    }
    return NULL;
}

static bool add_worker(weir_workers *workers)
{
    worker *added = calloc(1, sizeof *added);
    if (added == NULL || pthread_create(&added->id, NULL, work, workers) != 0) {
        free(added);
        return false;
    }
    weir_list_append(&workers->threads, &added->link);
    workers->spare++;
    return true;
}

void weir_workers_init(weir_workers *workers, weir_core *core)
{
    *workers = (weir_workers){
        .core = core,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    weir_list_init(&workers->threads);
    weir_list_init(&workers->waiting);
}

/* If the system refuses a thread, the job waits its turn, or with no worker at all is done here. */
void weir_workers_run(weir_workers *workers, weir_job *job)
{
    weir_task *task = (weir_task *)job->host_room;
    *task = (weir_task){finish_job};
    if (workers->spare <= 0 && !add_worker(workers) && weir_list_is_empty(&workers->threads)) {
        job->work(job);
        weir_core_post(workers->core, task);
        return;
    }
    workers->spare--;
    pthread_mutex_lock(&workers->lock);
    weir_list_append(&workers->waiting, &task->link);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->changed);
}

void weir_workers_finish(weir_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->ending = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->changed);
    for (weir_link *link; (link = weir_list_pop(&workers->threads)) != NULL;) {
        worker *each = WEIR_CONTAINER_OF(link, worker, link);
        pthread_join(each->id, NULL);
        free(each);
    }
}
