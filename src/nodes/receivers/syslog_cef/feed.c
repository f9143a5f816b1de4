#include "nodes/receivers/syslog_cef/feed.h"

#include "nodes/common/backoff.h"

#include <time.h>

#define MAX_BATCH_BYTES WEIR_MIB

static const weir_backoff backoff = {100 * WEIR_MILLISECOND_NS, 5 * WEIR_SECOND_NS, 2};

/* A batch that is in the pipeline, or waits to go there again. */
typedef struct flight {
    weir_syslog_feed *feed;
    weir_batch *batch;
    unsigned failures;
    weir_waiter waiter;
    weir_timer retry;
    weir_link link;
} flight;

static void count_lost(weir_node *node, uint64_t records, const char *reason)
{
    weir_counter_add(weir_node_metric(node, WEIR_SYSLOG_LOST), records);
    weir_node_log(node, WEIR_LOG_ERROR, "messages were lost: %s", reason);
}

static void land(flight *f)
{
    weir_waiter_cancel(&f->waiter);
    weir_timer_stop(&f->retry);
    weir_list_remove(&f->link);
    f->feed->in_flight--;
    weir_batch_unref(f->batch);
    weir_free(f);
}

static void send_again(weir_timer *timer);

static void wait_to_retry(flight *f, const weir_outcome *outcome)
{
    weir_node *node = f->feed->node;
    uint64_t delay_ns = weir_backoff_delay(&backoff, ++f->failures, outcome, &node->host->random);
    weir_node_after(node, &f->retry, delay_ns, send_again);
}

static void on_outcome(weir_waiter *waiter, const weir_outcome *outcome)
{
    flight *f = WEIR_CONTAINER_OF(waiter, flight, waiter);
    weir_syslog_feed *feed = f->feed;
    if (outcome->verdict == WEIR_RETRYABLE && outcome->cause != WEIR_CAUSE_SHUTDOWN) {
        wait_to_retry(f, outcome);
        return;
    }
    if (outcome->verdict != WEIR_ACK)
        count_lost(feed->node,
                   outcome->verdict == WEIR_PARTIAL ? outcome->rejected : f->batch->records,
                   outcome->reason);
    land(f);
    feed->on_settled(feed);
}

static void submit(flight *f)
{
    weir_node *node = f->feed->node;
    weir_origin origin = {.deadline_ns = WEIR_NEVER,
                          .sender = weir_node_sender(node, WEIR_STR(""))};
    if (weir_node_submit(node, weir_batch_ref(f->batch), &origin, &f->waiter)) return;
    weir_outcome outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
    wait_to_retry(f, &outcome);
}

static void send_again(weir_timer *timer)
{
    submit(WEIR_CONTAINER_OF(timer, flight, retry));
}

void weir_syslog_feed_flush(weir_syslog_feed *feed)
{
    uint32_t records = feed->decoder.records;
    weir_timer_stop(&feed->overdue);
    if (records == 0) return;

    weir_batch *batch = NULL;
    weir_status status = weir_syslog_decoder_finish(&feed->decoder, &batch, NULL);
    flight *f = status == WEIR_OK ? WEIR_NEW(feed->node->pool, flight) : NULL;
    if (f == NULL) {
        weir_batch_unref(batch);
        count_lost(feed->node, records, "out of memory");
        return;
    }
    *f = (flight){.feed = feed, .batch = batch, .waiter = {.answer = on_outcome}};
    weir_list_append(&feed->flights, &f->link);
    feed->in_flight++;
    submit(f);
}

static void on_overdue(weir_timer *timer)
{
    weir_syslog_feed_flush(WEIR_CONTAINER_OF(timer, weir_syslog_feed, overdue));
}

void weir_syslog_feed_add(weir_syslog_feed *feed, weir_syslog_frame frame, uint64_t wall_ns)
{
    weir_node *node = feed->node;
    bool parsed = weir_syslog_decode(&feed->decoder, frame, wall_ns);
    if (!parsed)
        weir_counter_add(
            weir_node_metric(node, frame.continues ? WEIR_SYSLOG_SPLIT : WEIR_SYSLOG_UNPARSED), 1);

    if (feed->decoder.records >= feed->config->max_records ||
        feed->decoder.request.len >= MAX_BATCH_BYTES)
        weir_syslog_feed_flush(feed);
    else if (!weir_timer_is_running(&feed->overdue))
        weir_node_after(node, &feed->overdue, feed->config->max_wait_ms * WEIR_MILLISECOND_NS,
                        on_overdue);
}

/* One batch may always go: the budget can be full of what paused connections have read, which only
 * sending frees. A drain takes what the kernel has already accepted, while memory allows. */
bool weir_syslog_feed_has_room(const weir_syslog_feed *feed)
{
    const weir_node *node = feed->node;
    if (feed->in_flight == 0) return true;
    return weir_pool_has_room(node->pool, 0) &&
           (node->draining ||
            (feed->in_flight < feed->config->max_in_flight && weir_node_has_room(node)));
}

bool weir_syslog_feed_is_empty(const weir_syslog_feed *feed)
{
    return feed->in_flight == 0 && feed->decoder.records == 0;
}

static int64_t local_zone(int64_t unix_seconds)
{
    struct tm local;
    return localtime_r(&(time_t){unix_seconds}, &local) != NULL ? local.tm_gmtoff : 0;
}

void weir_syslog_feed_start(weir_syslog_feed *feed, weir_node *node,
                            const weir_syslog_feed_config *config,
                            void (*on_settled)(weir_syslog_feed *feed))
{
    *feed = (weir_syslog_feed){
        .node = node,
        .config = config,
        .on_settled = on_settled,
        .decoder = weir_syslog_decoder_on(node->pool, config->naming,
                                          config->local_time ? local_zone : NULL),
    };
    weir_list_init(&feed->flights);
}

void weir_syslog_feed_stop(weir_syslog_feed *feed)
{
    uint64_t held = feed->decoder.records;
    WEIR_LIST_EACH (link, &feed->flights) {
        flight *f = WEIR_CONTAINER_OF(link, flight, link);
        held += f->batch->records;
        land(f);
    }
    if (held > 0)
        count_lost(feed->node, held, "they were not delivered before the shutdown deadline");
    weir_timer_stop(&feed->overdue);
    weir_syslog_decoder_release(&feed->decoder);
}
