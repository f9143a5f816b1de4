#include "cli/replay.h"

#include "nodes/common/backoff.h"
#include "pdata/generate.h"

#define PIPE_POLL_NS (10 * WEIR_MILLISECOND_NS)

static const weir_backoff backoff = {100 * WEIR_MILLISECOND_NS, 2 * WEIR_SECOND_NS, 2};

/* Sends one request after another. */
typedef struct sender {
    weir_node *node;
    weir_batch *batch;
    uint64_t deadline_ns;
    unsigned failures;
    weir_waiter waiter;
    weir_timer timer;
} sender;

typedef struct replay_state {
    sender *senders;
    size_t active;
    weir_record_reader *reader;
    size_t passes_begun;
    weir_generator generator;
} replay_state;

static weir_replay *replay_of(const weir_node *node)
{
    return *(weir_replay *const *)node->config;
}

/* Leaves `*out` NULL at the end. WEIR_FULL if a pipe has nothing yet: waiting for it here would
 * hold up the requests that were already read. */
static weir_status next_request(weir_node *node, weir_batch **out, weir_error *err)
{
    const weir_replay *replay = replay_of(node);
    replay_state *state = node->state;
    if (replay->generates) {
        if (weir_counter_read(&replay->sent) == replay->requests) return WEIR_OK;
        return weir_generate(&state->generator, node->pool, replay->signal, (uint32_t)replay->items,
                             weir_node_wall_time(node), out, err);
    }
    while (state->reader != NULL || state->passes_begun < replay->passes) {
        if (state->reader == NULL) {
            state->passes_begun++;
            WEIR_TRY(weir_record_reader_open(node->pool, replay->path, replay->file, &state->reader,
                                             err));
        }
        if (!weir_record_reader_is_ready(state->reader)) return WEIR_FULL;
        WEIR_TRY(weir_record_reader_next(state->reader, out, err));
        if (*out != NULL) break;
        weir_record_reader_close(state->reader);
        state->reader = NULL;
    }
    return WEIR_OK;
}

static void answered(weir_waiter *waiter, const weir_outcome *outcome);

static void attempt(weir_timer *timer)
{
    sender *s = WEIR_CONTAINER_OF(timer, sender, timer);
    if (weir_node_submit(s->node, weir_batch_ref(s->batch), &(weir_origin){s->deadline_ns},
                         &s->waiter))
        return;
    weir_outcome outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
    answered(&s->waiter, &outcome);
}

static void send_next(weir_timer *timer)
{
    sender *s = WEIR_CONTAINER_OF(timer, sender, timer);
    weir_replay *replay = replay_of(s->node);
    if (replay->status == WEIR_OK) replay->status = next_request(s->node, &s->batch, &replay->err);
    if (replay->status == WEIR_FULL) {
        replay->status = WEIR_OK;
        weir_node_after(s->node, timer, PIPE_POLL_NS, send_next);
        return;
    }
    if (s->batch == NULL) {
        if (--((replay_state *)s->node->state)->active > 0) return;
        atomic_store(&replay->finished, true);
        replay->on_finished(replay->context);
        return;
    }
    weir_counter_add(&replay->sent, 1);
    weir_counter_add(&replay->sent_records, s->batch->records);
    s->deadline_ns = weir_time_after(weir_node_now(s->node), replay->timeout_ns);
    s->failures = 0;
    attempt(timer);
}

static void answered(weir_waiter *waiter, const weir_outcome *outcome)
{
    sender *s = WEIR_CONTAINER_OF(waiter, sender, waiter);
    weir_replay *replay = replay_of(s->node);
    if (outcome->verdict == WEIR_RETRYABLE && replay->retries) {
        uint64_t delay_ns =
            weir_backoff_delay(&backoff, ++s->failures, outcome, &s->node->host->random);
        if (weir_time_after(weir_node_now(s->node), delay_ns) < s->deadline_ns) {
            weir_counter_add(&replay->retried, 1);
            weir_node_after(s->node, &s->timer, delay_ns, attempt);
            return;
        }
    }
    bool acked = outcome->verdict == WEIR_ACK;
    weir_counter_add(acked ? &replay->acked : &replay->nacked, 1);
    weir_counter_add(&replay->acked_records, acked ? s->batch->records : 0);
    weir_batch_unref(s->batch);
    s->batch = NULL;
    weir_node_after(s->node, &s->timer, 0, send_next);
}

/* Senders begin on separate turns of the loop. Making a thousand requests in one would keep the
 * first from even connecting before its deadline. */
static void begin(weir_timer *timer)
{
    sender *s = WEIR_CONTAINER_OF(timer, sender, timer);
    const replay_state *state = s->node->state;
    if (s + 1 < state->senders + replay_of(s->node)->in_flight)
        weir_node_after(s->node, &s[1].timer, 0, begin);
    send_next(timer);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const weir_replay *replay = replay_of(node);
    replay_state *state = node->state;
    state->senders = weir_alloc_zeroed(node->pool, replay->in_flight, sizeof(sender));
    if (state->senders == NULL) return weir_fail_memory(err);
    state->generator = weir_generator_on(replay->seed);
    state->active = replay->in_flight;
    for (sender *s = state->senders; s < state->senders + replay->in_flight; s++)
        *s = (sender){.node = node, .waiter.answer = answered};
    weir_node_after(node, &state->senders[0].timer, 0, begin);
    return WEIR_OK;
}

/* The command drains the pipeline only once every sender has finished. */
static void stop(weir_node *node)
{
    replay_state *state = node->state;
    weir_record_reader_close(state->reader);
    weir_free(state->senders);
}

const weir_node_type weir_replay_receiver = {
    .urn = "urn:otel:receiver:replay",
    .config_size = sizeof(weir_replay *),
    .state_size = sizeof(replay_state),
    .start = start,
    .stop = stop,
};
