/* processor:retry. It subscribes to each batch's outcome and asks for the data back, so a batch is
 * held once, by the ledger, however often it is sent. */
#include "nodes/common/backoff.h"
#include "nodes/common/dead_letter.h"

typedef struct retry_config {
    weir_backoff backoff;
    uint64_t max_elapsed_ns;
    size_t max_waiting;
    enum { STAY_RETRYABLE, MARK_PERMANENT } when_exhausted;
} retry_config;

static const weir_option options[] = {
    {"initial_interval", WEIR_FIELD(DURATION, retry_config, backoff.initial_ns),
     .default_text = "5s", .min = "1ms", .max = "24h",
     .help = "The wait after the first failure. Each wait is shortened at random by up to half."},
    {"max_interval", WEIR_FIELD(DURATION, retry_config, backoff.max_ns), .default_text = "30s",
     .min = "1ms", .max = "24h", .help = "The longest wait, unless the server asks for more."},
    {"multiplier", WEIR_FIELD(DOUBLE, retry_config, backoff.multiplier), .default_text = "1.5",
     .min = "1", .help = "How much longer each wait is than the last."},
    {"max_elapsed_time", WEIR_FIELD(DURATION, retry_config, max_elapsed_ns), .default_text = "300s",
     .min = "1ms",
     .help = "Give up on a batch after this long. Retries also end at its sender's deadline."},
    {"exhaustion_action", WEIR_FIELD(ENUM, retry_config, when_exhausted),
     .default_text = "propagate_transient",
     WEIR_CHOICES({"propagate_transient", STAY_RETRYABLE}, {"mark_permanent", MARK_PERMANENT}),
     .help = "Whether a batch that has used up max_elapsed_time fails as retryable or for good."},
    {"max_waiting", WEIR_FIELD(COUNT, retry_config, max_waiting), .default_text = "1024",
     .min = "1", .help = "Take no new batches on a core while this many are being retried."},
    {0},
};

enum { METRIC_RETRIES, METRIC_EXHAUSTED, METRIC_DEAD_LETTERS };

static const weir_metric metrics[] = {
    [METRIC_RETRIES] = {"retries", "Batches sent again."},
    [METRIC_EXHAUSTED] = {"retries_exhausted", "Batches given up on for lack of time."},
    [METRIC_DEAD_LETTERS] = {"dead_letters", "Batches sent to the dead-letter port."},
    {0},
};

typedef struct retry_state {
    weir_link waiting;
    size_t failing; /* Batches that have failed once or more, and are waiting or out again. */
} retry_state;

/* One batch, from its arrival to its last outcome. */
typedef struct delivery {
    weir_node *node;
    uint64_t give_up_ns;
    unsigned failures;
    weir_message message; /* These three, while it waits. */
    weir_timer timer;
    weir_link link;
} delivery;

static void count_failing(weir_node *node, int change)
{
    retry_state *state = node->state;
    state->failing += change;
    node->paused = state->failing >= ((const retry_config *)node->config)->max_waiting;
}

static void end(delivery *d)
{
    if (d->failures > 0) count_failing(d->node, -1);
    weir_timer_stop(&d->timer);
    weir_list_remove(&d->link);
    weir_free(d);
}

static void settled(void *context, weir_message returned, const weir_outcome *outcome);

static void attempt(delivery *d, weir_message *message)
{
    if (weir_ticket_subscribe(&message->ticket, message->batch, settled, d)) {
        weir_node_send(d->node, d->node->default_port, message);
        return;
    }
    weir_node_fail_memory(d->node, message);
    end(d);
}

static void wait_is_over(weir_timer *timer)
{
    delivery *d = WEIR_CONTAINER_OF(timer, delivery, timer);
    weir_list_remove(&d->link);
    if (weir_node_drop_if_expired(d->node, &d->message)) {
        end(d);
        return;
    }
    weir_counter_add(weir_node_metric(d->node, METRIC_RETRIES), 1);
    attempt(d, &d->message);
}

static void hold_again(weir_node *node, const weir_batch *batch)
{
    weir_node_tally(node, WEIR_CREATED, batch->signal, batch->records);
}

static void conclude(delivery *d, weir_message *message, const weir_outcome *outcome)
{
    weir_node *node = d->node;
    end(d);
    if (outcome->verdict != WEIR_PERMANENT ||
        weir_dead_letter_port(node->component) == WEIR_NO_PORT) {
        weir_message_settle(message, outcome);
        return;
    }
    hold_again(node, message->batch);
    weir_counter_add(weir_node_metric(node, METRIC_DEAD_LETTERS), 1);
    size_t port = weir_dead_letter_mark(node, &message->batch, outcome->reason);
    weir_node_send(node, port, message);
}

static void settled(void *context, weir_message returned, const weir_outcome *outcome)
{
    delivery *d = context;
    weir_node *node = d->node;
    const retry_config *config = node->config;
    if (outcome->verdict != WEIR_RETRYABLE) {
        conclude(d, &returned, outcome);
        return;
    }
    if (d->failures++ == 0) count_failing(node, 1);
    uint64_t delay_ns =
        weir_backoff_delay(&config->backoff, d->failures, outcome, &node->host->random);
    uint64_t next_ns = weir_time_after(weir_node_now(node), delay_ns);

    /* A sender that would not wait for the next attempt is better told now. */
    bool out_of_time = next_ns > d->give_up_ns;
    if (out_of_time || weir_ticket_is_expired(returned.ticket, next_ns)) {
        weir_outcome last = *outcome;
        bool really_tried = weir_node_now(node) + config->backoff.max_ns > d->give_up_ns &&
                            outcome->cause != WEIR_CAUSE_SHUTDOWN;
        if (out_of_time && really_tried && config->when_exhausted == MARK_PERMANENT)
            last.verdict = WEIR_PERMANENT;
        weir_counter_add(weir_node_metric(node, METRIC_EXHAUSTED), 1);
        conclude(d, &returned, &last);
        return;
    }
    hold_again(node, returned.batch);
    d->message = returned;
    weir_list_append(&((retry_state *)node->state)->waiting, &d->link);
    weir_node_after(node, &d->timer, delay_ns, wait_is_over);
}

static void receive(weir_node *node, weir_message message)
{
    const retry_config *config = node->config;
    delivery *d = WEIR_NEW(node->pool, delivery);
    if (d == NULL) {
        weir_node_fail_memory(node, &message);
        return;
    }
    d->node = node;
    d->give_up_ns = weir_time_after(weir_node_now(node), config->max_elapsed_ns);
    attempt(d, &message);
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    return weir_dead_letter_check(component, err);
}

static weir_status start(weir_node *node, WEIR_UNUSED weir_error *err)
{
    weir_list_init(&((retry_state *)node->state)->waiting);
    return WEIR_OK;
}

static void stop(weir_node *node)
{
    retry_state *state = node->state;
    WEIR_LIST_EACH (link, &state->waiting) {
        delivery *d = WEIR_CONTAINER_OF(link, delivery, link);
        weir_node_settle(node, &d->message, &weir_shutting_down);
        end(d);
    }
}

const weir_node_type weir_retry_processor = {
    .urn = "urn:otel:processor:retry",
    .summary = "Sends a batch again after a retryable nack, while its sender waits. What fails for "
               "good goes to the port `dead_letter`, if that is connected.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(retry_config),
    .state_size = sizeof(retry_state),
    .check = check,
    .start = start,
    .receive = receive,
    .stop = stop,
};
