/* A request waits on its sender's stack, in the queue of one core's node. That core copies it to a
 * batch, and later posts the outcome. So the queues are bounded by the number of threads. */
#include "api/feed.h"

#include "engine/blueprint.h"

#include <uv.h>

typedef struct inlet {
    weir_node *node;
    weir_link link;  /* In the feed's list until the node drains. */
    weir_link queue; /* Under the feed's lock. */
} inlet;

typedef struct delivery {
    const libweir_request *request;
    uint32_t timeout_ms;
    weir_link link;
    libweir_outcome outcome;
    uv_sem_t answered;
} delivery;

static weir_feed *feed_of(const weir_node *node)
{
    return WEIR_CONTAINER_OF(node->component->type, weir_feed, type);
}

static void answer(void *context, const libweir_outcome *outcome)
{
    delivery *d = context;
    d->outcome = *outcome;
    uv_sem_post(&d->answered);
}

static void refuse(delivery *d, weir_status status, const weir_error *err)
{
    weir_outcome refusal = weir_nack_of(status, err);
    libweir_outcome told = weir_public_outcome(&refusal);
    answer(d, &told);
}

/* ---- On a core ---- */

static weir_status submit(weir_node *node, delivery *d, weir_error *err)
{
    weir_batch *batch;
    WEIR_TRY(weir_node_admit(node, d->request->size, err));
    WEIR_TRY(weir_batch_from_request(node->pool, d->request, &batch, err));
    weir_status status = weir_node_submit_for(node, batch, d->timeout_ms, answer, d, err);
    weir_batch_unref(batch);
    return status;
}

static delivery *next_delivery(weir_node *node)
{
    pthread_mutex_lock(&feed_of(node)->lock);
    weir_link *link = weir_list_pop(&((inlet *)node->state)->queue);
    pthread_mutex_unlock(&feed_of(node)->lock);
    return link != NULL ? WEIR_CONTAINER_OF(link, delivery, link) : NULL;
}

static void take_queue(weir_node *node)
{
    for (delivery *d; (d = next_delivery(node)) != NULL;) {
        weir_error err;
        weir_status status = submit(node, d, &err);
        if (status != WEIR_OK) refuse(d, status, &err);
    }
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    weir_feed *feed = feed_of(node);
    inlet *in = node->state;
    in->node = node;
    weir_list_init(&in->queue);
    pthread_mutex_lock(&feed->lock);
    weir_list_append(&feed->inlets, &in->link);
    pthread_mutex_unlock(&feed->lock);
    return WEIR_OK;
}

/* Every node that started is drained before it stops. What is queued still goes through. */
static void drain(weir_node *node)
{
    pthread_mutex_lock(&feed_of(node)->lock);
    weir_list_remove(&((inlet *)node->state)->link);
    pthread_mutex_unlock(&feed_of(node)->lock);
    take_queue(node);
}

void weir_feed_init(weir_feed *feed)
{
    *feed = (weir_feed){
        .type = {.urn = "urn:otel:receiver:embedded",
                 .state_size = sizeof(inlet),
                 .start = start,
                 .wake = take_queue,
                 .drain = drain},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    weir_list_init(&feed->inlets);
}

/* ---- On a sender's thread ---- */

static bool is_named(const weir_component *component, const char *name)
{
    return weir_node_is_named(component->pipeline->spec, component->spec, name);
}

/* Whether another receiver of this type, in the same configuration, also goes by `name`. */
static bool is_ambiguous(const weir_component *found, const char *name)
{
    const weir_blueprint *blueprint = found->pipeline->blueprint;
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = 0; j < pipeline->component_count; j++) {
            const weir_component *other = &pipeline->components[j];
            if (other != found && other->type == found->type && is_named(other, name)) return true;
        }
    }
    return false;
}

/* The cores take turns. The lock is held. A failure is the program's and not the data's, so the
 * request may be sent again. */
static weir_status enqueue(weir_feed *feed, const char *receiver, delivery *d, weir_error *err)
{
    WEIR_LIST_EACH (link, &feed->inlets) {
        inlet *in = WEIR_CONTAINER_OF(link, inlet, link);
        if (!is_named(in->node->component, receiver)) continue;
        if (is_ambiguous(in->node->component, receiver))
            return weir_fail(err, WEIR_UNAVAILABLE,
                             "several receivers are named '%s'; give GROUP/PIPELINE/ID", receiver);
        weir_list_remove(link);
        weir_list_append(&feed->inlets, link);
        weir_list_append(&in->queue, &d->link);
        weir_node_wake(in->node);
        return WEIR_OK;
    }
    return weir_fail(err, WEIR_UNAVAILABLE, "no receiver:embedded named '%s' is running", receiver);
}

libweir_outcome weir_feed_send(weir_feed *feed, const char *receiver,
                               const libweir_request *request, uint32_t timeout_ms)
{
    delivery d = {request, timeout_ms};
    weir_error err;
    uv_sem_init(&d.answered, 0);
    pthread_mutex_lock(&feed->lock);
    weir_status status = enqueue(feed, receiver, &d, &err);
    pthread_mutex_unlock(&feed->lock);
    if (status != WEIR_OK) refuse(&d, status, &err);
    uv_sem_wait(&d.answered);
    uv_sem_destroy(&d.answered);
    return d.outcome;
}
