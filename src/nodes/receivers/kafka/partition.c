#include "nodes/receivers/kafka/partition.h"

#include "nodes/common/backoff.h"
#include "nodes/common/dead_letter.h"
#include "nodes/receivers/kafka/decode.h"

#include <inttypes.h>

typedef struct weir_flight {
    weir_kafka_partition *partition;
    weir_link link;
    weir_offset offset;
    rd_kafka_event_t *event; /* These two, until it has a batch. */
    const rd_kafka_message_t *message;
    weir_batch *batch;
    weir_captured *headers;
    size_t port;
    unsigned failures;
    weir_waiter waiter;
    weir_timer retry;
} weir_flight;

static const weir_consumer_config *config_of(const weir_kafka_partition *partition)
{
    return partition->intake->node->config;
}

static void count(const weir_kafka_partition *partition, size_t metric, uint64_t amount)
{
    weir_counter_add(weir_node_metric(partition->intake->node, metric), amount);
}

static void count_in_flight(weir_kafka_intake *intake, int change)
{
    intake->in_flight += change;
    weir_counter_set(weir_node_metric(intake->node, WEIR_CONSUMER_IN_FLIGHT), intake->in_flight);
}

/* ---- What librdkafka is told ---- */

/* The library drops what it has read ahead, and resumes after the last message that was taken. */
static void set_paused(weir_kafka_partition *partition, bool paused)
{
    weir_kafka_intake *intake = partition->intake;
    if (partition->paused == paused) return;
    partition->paused = paused;
    (paused ? weir_rd.pause_partitions : weir_rd.resume_partitions)(intake->client,
                                                                    partition->handle);
    if (partition->signal == WEIR_SIGNAL_COUNT) return;
    intake->paused += paused ? 1 : -1;
    weir_counter_set(weir_node_metric(intake->node, WEIR_CONSUMER_PAUSED), intake->paused);
}

static void store_position(weir_kafka_partition *partition)
{
    int64_t position = weir_offsets_position(&partition->offsets);
    if (position == partition->stored) return;
    partition->handle->elems[0].offset = position;
    if (weir_rd.offsets_store(partition->intake->client, partition->handle) == 0)
        partition->stored = position;
}

/* ---- The end of a message ---- */

/* Frees it, settled or not. */
static void drop(weir_flight *flight)
{
    weir_kafka_partition *partition = flight->partition;
    weir_offsets_abandon(&partition->offsets, &flight->offset);
    weir_waiter_cancel(&flight->waiter);
    weir_timer_stop(&flight->retry);
    weir_list_remove(&flight->link);
    if (flight->failures > 0 && --partition->failing == 0) partition->failures = 0;
    if (flight->event != NULL) weir_rd.event_destroy(flight->event);
    weir_batch_unref(flight->batch);
    weir_captured_unref(flight->headers);
    weir_free(flight);
    count_in_flight(partition->intake, -1);
    partition->intake->on_room(partition->intake);
}

static void settle(weir_flight *flight)
{
    weir_kafka_partition *partition = flight->partition;
    weir_offset_settle(&flight->offset);
    drop(flight);
    store_position(partition);
    if (partition->failing == 0 && !partition->leaving) set_paused(partition, false);
}

static void skip(weir_flight *flight, const char *reason)
{
    const weir_kafka_partition *partition = flight->partition;
    const rd_kafka_topic_partition_t *name = partition->handle->elems;
    weir_node_log(partition->intake->node, WEIR_LOG_ERROR,
                  "skipped offset %" PRId64 " of %s [%" PRId32 "]: %s", flight->offset.value,
                  name->topic, name->partition, reason);
    count(partition, WEIR_CONSUMER_SKIPPED, 1);
    settle(flight);
}

/* ---- Sending ---- */

static void attempt(weir_flight *flight);

static void wait_is_over(weir_timer *timer)
{
    weir_flight *flight = WEIR_CONTAINER_OF(timer, weir_flight, retry);
    count(flight->partition, WEIR_CONSUMER_RETRIES, 1);
    attempt(flight);
}

static void retry_later(weir_flight *flight, const weir_outcome *outcome)
{
    weir_kafka_partition *partition = flight->partition;
    weir_node *node = partition->intake->node;
    const weir_consumer_config *config = node->config;
    if (partition->leaving) {
        drop(flight);
        return;
    }
    if (flight->failures++ == 0) partition->failing++;
    if (++partition->failures == config->pause_after) {
        const rd_kafka_topic_partition_t *name = partition->handle->elems;
        weir_node_log(node, WEIR_LOG_WARN, "paused %s [%" PRId32 "]: %s", name->topic,
                      name->partition, outcome->reason);
        set_paused(partition, true);
    }
    weir_backoff backoff = {config->initial_backoff_ms * WEIR_MILLISECOND_NS,
                            config->max_backoff_ms * WEIR_MILLISECOND_NS, 2};
    uint64_t delay_ns =
        weir_backoff_delay(&backoff, flight->failures, outcome, &node->host->random);
    weir_node_after(node, &flight->retry, delay_ns, wait_is_over);
}

static void make_dead_letter(weir_flight *flight, const char *reason)
{
    flight->port = weir_dead_letter_mark(flight->partition->intake->node, &flight->batch, reason);
    count(flight->partition, WEIR_CONSUMER_DEAD_LETTERS, 1);
}

static void answered(weir_waiter *waiter, const weir_outcome *outcome)
{
    weir_flight *flight = WEIR_CONTAINER_OF(waiter, weir_flight, waiter);
    weir_kafka_partition *partition = flight->partition;
    size_t dead_port = weir_dead_letter_port(partition->intake->node->component);
    bool is_final =
        outcome->verdict == WEIR_PERMANENT || (config_of(partition)->nack_mode == WEIR_NACK_SKIP &&
                                               !partition->leaving && flight->port != dead_port);

    if (outcome->verdict <= WEIR_PARTIAL) {
        if (outcome->verdict == WEIR_PARTIAL)
            count(partition, WEIR_CONSUMER_REJECTED, outcome->rejected);
        settle(flight);
    } else if (!is_final) {
        retry_later(flight, outcome);
    } else if (dead_port == WEIR_NO_PORT || flight->port == dead_port) {
        skip(flight, outcome->reason);
    } else {
        make_dead_letter(flight, outcome->reason);
        attempt(flight);
    }
}

/* Gives the flight its batch: the message's records, or a dead letter of its bytes. */
static weir_status unpack(weir_flight *flight, weir_error *err)
{
    weir_node *node = flight->partition->intake->node;
    if (flight->headers == NULL)
        WEIR_TRY(weir_kafka_capture(node, flight->message, &flight->headers, err));
    weir_status status =
        weir_kafka_decode(node, flight->message, flight->partition->signal, &flight->batch, err);
    if (status != WEIR_OK) {
        if (weir_status_is_transient(status) ||
            weir_dead_letter_port(node->component) == WEIR_NO_PORT)
            return status;
        WEIR_TRY(weir_kafka_wrap(node, flight->message, &flight->batch, err));
        make_dead_letter(flight, err->message);
    }
    weir_rd.event_destroy(flight->event);
    flight->event = NULL;
    return WEIR_OK;
}

static weir_status submit(weir_flight *flight, weir_error *err)
{
    weir_node *node = flight->partition->intake->node;
    const rd_kafka_topic_partition_t *name = flight->partition->handle->elems;
    /* Each message is its own sender, so that no router takes an equal one for its retry. */
    uint64_t sender = weir_node_sender(node, weir_str_of(name->topic)) +
                      2 * ((uint64_t)name->partition << 48 ^ (uint64_t)flight->offset.value);
    uint64_t timeout_ns = config_of(flight->partition)->timeout_ms * WEIR_MILLISECOND_NS;
    weir_origin origin = {weir_node_now(node) + timeout_ns, flight->headers, sender};
    return weir_node_submit_to(node, flight->port, weir_batch_ref(flight->batch), &origin,
                               &flight->waiter)
               ? WEIR_OK
               : weir_fail_memory(err);
}

static void attempt(weir_flight *flight)
{
    weir_error err;
    weir_status status = flight->batch != NULL ? WEIR_OK : unpack(flight, &err);
    if (status == WEIR_OK) status = submit(flight, &err);
    if (status == WEIR_OK) return;
    weir_outcome outcome = weir_nack_of(status, &err);
    if (outcome.verdict == WEIR_RETRYABLE)
        retry_later(flight, &outcome);
    else
        skip(flight, outcome.reason);
}

/* ---- The partition ---- */

bool weir_kafka_intake_prepare(weir_kafka_intake *intake)
{
    if (intake->spare == NULL) intake->spare = WEIR_NEW(intake->node->pool, weir_flight);
    return intake->spare != NULL;
}

void weir_kafka_intake_release(weir_kafka_intake *intake)
{
    weir_free(intake->spare);
    intake->spare = NULL;
}

weir_kafka_partition *weir_kafka_partition_create(weir_kafka_intake *intake, const char *topic,
                                                  int32_t number)
{
    weir_signal signal;
    if (weir_consumer_signal(intake->node->config, topic, &signal, NULL) != WEIR_OK) return NULL;
    weir_kafka_partition *partition = WEIR_NEW(intake->node->pool, weir_kafka_partition);
    if (partition == NULL) return NULL;
    *partition = (weir_kafka_partition){.intake = intake,
                                        .handle = weir_rd.topic_partition_list_new(1),
                                        .signal = signal,
                                        .stored = WEIR_NO_OFFSET};
    weir_rd.topic_partition_list_add(partition->handle, topic, number);
    weir_list_init(&partition->flights);
    weir_offsets_init(&partition->offsets);
    return partition;
}

void weir_kafka_partition_destroy(weir_kafka_partition *partition)
{
    WEIR_LIST_EACH (link, &partition->flights)
        drop(WEIR_CONTAINER_OF(link, weir_flight, link));
    set_paused(partition, false); /* The library would remember it beyond this assignment. */
    weir_list_remove(&partition->link);
    weir_rd.topic_partition_list_destroy(partition->handle);
    weir_free(partition);
}

bool weir_kafka_partition_is(const weir_kafka_partition *partition, const char *topic,
                             int32_t number)
{
    const rd_kafka_topic_partition_t *name = partition->handle->elems;
    return name->partition == number && strcmp(name->topic, topic) == 0;
}

void weir_kafka_partition_take(weir_kafka_partition *partition, rd_kafka_event_t *event,
                               const rd_kafka_message_t *message)
{
    weir_kafka_intake *intake = partition->intake;
    const weir_consumer_config *config = intake->node->config;
    if (partition->signal == WEIR_SIGNAL_COUNT) set_paused(partition, true);
    if (partition->leaving || partition->signal == WEIR_SIGNAL_COUNT) {
        weir_rd.event_destroy(event);
        return;
    }
    bool is_first = partition->offsets.next == WEIR_NO_OFFSET;
    weir_flight *flight = intake->spare;
    intake->spare = NULL;
    *flight = (weir_flight){.partition = partition,
                            .event = event,
                            .message = message,
                            .port = intake->node->default_port,
                            .waiter = {.answer = answered}};
    weir_list_append(&partition->flights, &flight->link);
    weir_offsets_read(&partition->offsets, &flight->offset, message->offset);
    count_in_flight(intake, 1);
    count(partition, WEIR_CONSUMER_MESSAGES, 1);
    count(partition, WEIR_CONSUMER_BYTES, message->len);

    if (config->commit_mode == WEIR_COMMIT_READ) weir_offset_settle(&flight->offset);
    /* Without an offset, the next owner would start from a later "latest", past this message. */
    if (config->commit_mode == WEIR_COMMIT_READ ||
        (is_first && config->offset_reset == WEIR_RESET_LATEST))
        store_position(partition);
    attempt(flight);
}

void weir_kafka_partition_reach(weir_kafka_partition *partition, int64_t end)
{
    /* In these two cases messages were thrown away, not taken. */
    if (partition->leaving || partition->signal == WEIR_SIGNAL_COUNT) return;
    /* Only "latest" could pass over what is yet to be written to an empty partition. */
    if (end == 0 && config_of(partition)->offset_reset != WEIR_RESET_LATEST) return;
    if (weir_offsets_reach(&partition->offsets, end)) store_position(partition);
}

void weir_kafka_partition_leave(weir_kafka_partition *partition)
{
    partition->leaving = true;
    WEIR_LIST_EACH (link, &partition->flights) {
        weir_flight *flight = WEIR_CONTAINER_OF(link, weir_flight, link);
        if (weir_timer_is_running(&flight->retry)) drop(flight);
    }
}
