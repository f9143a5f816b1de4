/* receiver:kafka. Each core is one member of the consumer group.
 *
 * The member has two queues. Rebalances and errors are taken from `control` as soon as they come.
 * Messages are taken from `data` only while the pipeline has room, and otherwise wait there, which
 * in the end stops the library's fetching. So backpressure never makes a member look dead.
 *
 * A rebalance that takes partitions away is not answered until their messages have settled or
 * `revoke_timeout_ms` has passed. The library then commits them before anyone else gets them. */
#include "nodes/common/kafka/client.h"
#include "nodes/receivers/kafka/lag.h"
#include "nodes/receivers/kafka/partition.h"

enum { MESSAGES_PER_TURN = 256 };
#define BYTES_PER_TURN WEIR_MIB
#define NO_MEMORY_DELAY_NS (10 * WEIR_MILLISECOND_NS)
#define CLOSE_TIMEOUT_NS (5 * WEIR_SECOND_NS) /* For the last commit, and leaving the group. */
#define REOPEN_DELAY_NS (5 * WEIR_SECOND_NS)

static const weir_metric metrics[] = {
    [WEIR_CONSUMER_MESSAGES] = {"kafka_messages_read", "Messages read."},
    [WEIR_CONSUMER_BYTES] = {"kafka_bytes_read", "Their size, without Kafka's compression."},
    [WEIR_CONSUMER_LAG] = {"kafka_lag",
                           "Messages past the committed offsets of assigned partitions.",
                           .is_gauge = true},
    [WEIR_CONSUMER_PARTITIONS] = {"kafka_partitions", "Partitions assigned.", .is_gauge = true},
    [WEIR_CONSUMER_PAUSED] = {"kafka_partitions_paused", "Partitions paused by failures.",
                              .is_gauge = true},
    [WEIR_CONSUMER_IN_FLIGHT] = {"kafka_in_flight", "Messages read and not yet settled.",
                                 .is_gauge = true},
    [WEIR_CONSUMER_RETRIES] = {"retries", "Batches sent again."},
    [WEIR_CONSUMER_DEAD_LETTERS] = {"dead_letters", "Batches sent to the dead-letter port."},
    [WEIR_CONSUMER_SKIPPED] = {"kafka_messages_skipped",
                               "Messages that were undecodable or refused for good, and are lost."},
    [WEIR_CONSUMER_REJECTED] = {"kafka_items_rejected",
                                "Items that a destination rejected while it took the rest."},
    [WEIR_CONSUMER_REBALANCES] = {"kafka_rebalances", "Changes to the assigned partitions."},
    [WEIR_CONSUMER_COMMIT_FAILURES] = {"kafka_commit_failures", "Commits that failed."},
    {0},
};

typedef rd_kafka_topic_partition_list_t partition_list;

typedef struct member {
    weir_kafka_intake intake; /* Its client is NULL while the member is ABSENT. */
    enum {
        ABSENT,
        READING,
        LEAVING, /* It waits for what is in flight. */
        CLOSING, /* It waits for the library to commit and leave the group. */
    } phase;
    rd_kafka_queue_t *control, *data;
    weir_lag_watch lag;
    weir_link partitions;
    size_t partition_count;
    rd_kafka_event_t *revocation; /* A rebalance that has yet to be answered. */
    bool has_joined;              /* It has had an assignment, if only an empty one. */
    bool closed_while_joining;
    weir_timer turn;
    weir_timer deadline; /* Of the current wait, which is over when this is not running. */
} member;

static void take_turn(weir_timer *timer);

/* Work is done from a timer, so that the loop runs between turns however much there is. */
static void turn_after(member *m, uint64_t delay_ns)
{
    weir_node_after(m->intake.node, &m->turn, delay_ns, take_turn);
}

static void deadline_passed(weir_timer *timer)
{
    turn_after(WEIR_CONTAINER_OF(timer, member, deadline), 0);
}

static void wait_at_most(member *m, uint64_t timeout_ns)
{
    weir_node_after(m->intake.node, &m->deadline, timeout_ns, deadline_passed);
}

/* ---- Partitions ---- */

static weir_kafka_partition *partition_at(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_kafka_partition, link);
}

/* Messages come in runs from one partition, so the one that is found goes to the front. */
static weir_kafka_partition *find_partition(member *m, const char *topic, int32_t number)
{
    WEIR_LIST_EACH (link, &m->partitions) {
        if (!weir_kafka_partition_is(partition_at(link), topic, number)) continue;
        weir_list_remove(link);
        weir_list_append(m->partitions.next, link);
        return partition_at(link);
    }
    return NULL;
}

static void count_partitions(member *m, int change)
{
    m->partition_count += change;
    weir_counter_set(weir_node_metric(m->intake.node, WEIR_CONSUMER_PARTITIONS),
                     m->partition_count);
}

static void forget_leaving_partitions(member *m)
{
    WEIR_LIST_EACH (link, &m->partitions) {
        if (!partition_at(link)->leaving) continue;
        weir_kafka_partition_destroy(partition_at(link));
        count_partitions(m, -1);
    }
}

static bool must_wait_for_flights(member *m)
{
    WEIR_LIST_EACH (link, &m->partitions) {
        const weir_kafka_partition *partition = partition_at(link);
        if (partition->leaving && !weir_list_is_empty(&partition->flights))
            return weir_timer_is_running(&m->deadline);
    }
    return false;
}

static void wait_for_flights(member *m)
{
    weir_node *node = m->intake.node;
    const weir_consumer_config *config = node->config;
    wait_at_most(m, config->revoke_timeout_ms * WEIR_MILLISECOND_NS);
    if (must_wait_for_flights(m))
        weir_node_log(node, WEIR_LOG_INFO, "core %zu is waiting for messages in flight, to %s",
                      node->core, m->phase == READING ? "give up partitions" : "leave the group");
}

/* The member leaves the group, and unless the node is draining joins it again later. */
static void leave(member *m)
{
    if (m->phase != READING) return;
    m->phase = LEAVING;
    WEIR_LIST_EACH (link, &m->partitions)
        weir_kafka_partition_leave(partition_at(link));
    weir_lag_watch_cancel(&m->lag);
    wait_for_flights(m);
    turn_after(m, 0);
}

/* ---- Rebalancing ---- */

static bool is_cooperative(const member *m)
{
    return weir_str_is(weir_str_of(weir_rd.rebalance_protocol(m->intake.client)), "COOPERATIVE");
}

static void answer_rebalance(member *m, const partition_list *list, bool assigning)
{
    weir_node *node = m->intake.node;
    rd_kafka_t *client = m->intake.client;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    if (is_cooperative(m)) {
        rd_kafka_error_t *error =
            (assigning ? weir_rd.incremental_assign : weir_rd.incremental_unassign)(client, list);
        code = weir_rd.error_code(error);
        weir_rd.error_destroy(error);
    } else {
        code = weir_rd.assign(client, assigning ? list : NULL);
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        weir_node_log(node, WEIR_LOG_ERROR, "a rebalance failed: %s", weir_rd.err2str(code));
        leave(m);
    } else if (list->cnt > 0) {
        weir_counter_add(weir_node_metric(node, WEIR_CONSUMER_REBALANCES), 1);
        weir_node_log(node, WEIR_LOG_INFO, "core %zu %s %d partitions, and has %zu", node->core,
                      assigning ? "gained" : "gave up", list->cnt, m->partition_count);
    }
}

static void assign(member *m, const partition_list *list)
{
    m->has_joined = true;
    for (int i = 0; i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *name = &list->elems[i];
        rd_kafka_queue_t *fetched =
            weir_rd.queue_get_partition(m->intake.client, name->topic, name->partition);
        if (fetched != NULL) {
            weir_rd.queue_forward(fetched, m->data);
            weir_rd.queue_destroy(fetched);
        }
        if (m->phase != READING || find_partition(m, name->topic, name->partition) != NULL)
            continue;
        weir_kafka_partition *partition =
            fetched != NULL ? weir_kafka_partition_create(&m->intake, name->topic, name->partition)
                            : NULL;
        if (partition == NULL) {
            weir_node_log(m->intake.node, WEIR_LOG_ERROR, "out of memory for a partition");
            leave(m);
            continue;
        }
        weir_list_append(&m->partitions, &partition->link);
        count_partitions(m, 1);
    }
    answer_rebalance(m, list, true);
}

/* Takes `event`. Partitions that were lost have another owner already, so nothing is gained by
 * waiting for them. */
static void begin_revocation(member *m, rd_kafka_event_t *event)
{
    const partition_list *list = weir_rd.event_topic_partition_list(event);
    m->revocation = event;
    for (int i = 0; i < list->cnt; i++) {
        weir_kafka_partition *partition =
            find_partition(m, list->elems[i].topic, list->elems[i].partition);
        if (partition != NULL) weir_kafka_partition_leave(partition);
    }
    if (m->phase != READING) return;
    if (weir_rd.assignment_lost(m->intake.client))
        weir_timer_stop(&m->deadline);
    else
        wait_for_flights(m);
}

static void end_revocation(member *m)
{
    rd_kafka_event_t *event = m->revocation;
    m->revocation = NULL;
    forget_leaving_partitions(m);
    answer_rebalance(m, weir_rd.event_topic_partition_list(event), false);
    weir_rd.event_destroy(event);
}

/* ---- Events ---- */

static void note_commit(member *m, rd_kafka_resp_err_t code)
{
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__NO_OFFSET) return;
    weir_counter_add(weir_node_metric(m->intake.node, WEIR_CONSUMER_COMMIT_FAILURES), 1);
    weir_node_log(m->intake.node, WEIR_LOG_WARN, "a commit failed: %s", weir_rd.err2str(code));
}

/* The event comes by the same queue as the partition's messages, and after them. */
static void note_end(member *m, rd_kafka_event_t *event)
{
    rd_kafka_topic_partition_t *end = weir_rd.event_topic_partition(event);
    if (end == NULL) return;
    weir_kafka_partition *partition = find_partition(m, end->topic, end->partition);
    if (partition != NULL) weir_kafka_partition_reach(partition, end->offset);
    weir_rd.topic_partition_destroy(end);
}

/* Takes any event but a message. */
static void handle(member *m, rd_kafka_event_t *event)
{
    switch (weir_rd.event_type(event)) {
    case RD_KAFKA_EVENT_REBALANCE:
        if (weir_rd.event_error(event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
            begin_revocation(m, event);
            return;
        }
        assign(m, weir_rd.event_topic_partition_list(event));
        break;
    case RD_KAFKA_EVENT_OFFSET_COMMIT: note_commit(m, weir_rd.event_error(event)); break;
    case RD_KAFKA_EVENT_ERROR:
        if (weir_rd.event_error(event) == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            note_end(m, event);
        else if (weir_kafka_report(m->intake.node, event))
            leave(m);
        break;
    case RD_KAFKA_EVENT_FETCH: /* It came by the wrong queue. No later one may be committed. */
        leave(m);
        break;
    default: break;
    }
    weir_rd.event_destroy(event);
}

/* Each poll also tells the library that we are alive, and the lag watch sees to it that there is
 * one within max.poll.interval.ms. */
static void serve_control(member *m)
{
    while (m->revocation == NULL || !must_wait_for_flights(m)) {
        if (m->revocation != NULL) end_revocation(m);
        rd_kafka_event_t *event = weir_rd.queue_poll(m->control, 0);
        if (event == NULL) return;
        handle(m, event);
    }
}

/* Takes the event, and returns the size of its message. */
static size_t take_message(member *m, rd_kafka_event_t *event)
{
    const rd_kafka_message_t *message = weir_rd.event_message_next(event);
    size_t bytes = message->len;
    weir_kafka_partition *partition =
        find_partition(m, weir_rd.topic_name(message->rkt), message->partition);
    if (partition != NULL)
        weir_kafka_partition_take(partition, event, message);
    else
        weir_rd.event_destroy(event);
    return bytes;
}

static void read_messages(member *m)
{
    weir_node *node = m->intake.node;
    const weir_consumer_config *config = node->config;
    for (size_t count = 0, bytes = 0; count < MESSAGES_PER_TURN && bytes < BYTES_PER_TURN;
         count++) {
        if (m->phase != READING || m->intake.in_flight >= config->max_in_flight) return;
        node->awaits_room = !weir_node_can_admit(node);
        if (node->awaits_room) return;
        if (!weir_kafka_intake_prepare(&m->intake)) {
            turn_after(m, NO_MEMORY_DELAY_NS);
            return;
        }
        rd_kafka_event_t *event = weir_rd.queue_poll(m->data, 0);
        if (event == NULL) return;
        if (weir_rd.event_type(event) == RD_KAFKA_EVENT_FETCH)
            bytes += take_message(m, event);
        else
            handle(m, event);
    }
    turn_after(m, 0);
}

/* ---- Joining and leaving ---- */

static weir_status set_instance_id(const weir_node *node, rd_kafka_conf_t *properties,
                                   weir_error *err)
{
    const char *id = ((const weir_consumer_config *)node->config)->instance_id;
    if (id == NULL) return WEIR_OK;
    weir_arena arena = weir_arena_on(node->pool);
    if (node->component->pipeline->core_count > 1)
        id = weir_arena_format(&arena, "%s-%zu", id, node->core);
    bool set = id != NULL &&
               weir_rd.conf_set(properties, "group.instance.id", id, NULL, 0) == RD_KAFKA_CONF_OK;
    weir_arena_release(&arena);
    return set ? WEIR_OK : weir_fail_memory(err);
}

static weir_status subscribe(member *m, weir_error *err)
{
    const weir_consumer_config *config = m->intake.node->config;
    partition_list *topics = weir_rd.topic_partition_list_new(0);
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_strings names = config->sources[signal].topics;
        for (size_t i = 0; i < names.count; i++) {
            if (weir_rd.topic_partition_list_find(topics, names.items[i], RD_KAFKA_PARTITION_UA) ==
                NULL)
                weir_rd.topic_partition_list_add(topics, names.items[i], RD_KAFKA_PARTITION_UA);
        }
    }
    rd_kafka_resp_err_t code = weir_rd.subscribe(m->intake.client, topics);
    weir_rd.topic_partition_list_destroy(topics);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "cannot subscribe to these topics: %s",
                     weir_rd.err2str(code));
}

static weir_status join(member *m, weir_error *err)
{
    weir_node *node = m->intake.node;
    const weir_consumer_config *config = node->config;
    rd_kafka_conf_t *properties = weir_rd.conf_dup(config->kafka.properties);
    weir_rd.conf_set_events(properties, RD_KAFKA_EVENT_REBALANCE | RD_KAFKA_EVENT_OFFSET_COMMIT |
                                            RD_KAFKA_EVENT_ERROR);
    if (set_instance_id(node, properties, err) != WEIR_OK) {
        weir_rd.conf_destroy(properties);
        return WEIR_NO_MEMORY;
    }
    WEIR_TRY(weir_kafka_client_create(node, RD_KAFKA_CONSUMER, properties, &m->intake.client, err));
    rd_kafka_t *client = m->intake.client;
    m->phase = READING;
    m->has_joined = m->closed_while_joining = false;
    weir_rd.poll_set_consumer(client);
    m->control = weir_kafka_queue_watch(weir_rd.queue_get_consumer(client), node);
    m->data = weir_kafka_queue_watch(weir_rd.queue_new(client), node);
    WEIR_TRY(subscribe(m, err));
    return weir_lag_watch_start(&m->lag, node, client, err);
}

/* An older librdkafka aborts the process if it is destroyed after the group has chosen the
 * cooperative assignor, and before its first assignment. */
static bool is_half_joined(const member *m)
{
    enum { FIRST_SAFE_VERSION = 0x02030000 };
    return !m->has_joined && weir_rd.version() < FIRST_SAFE_VERSION && is_cooperative(m);
}

static void close_client(member *m)
{
    forget_leaving_partitions(m);
    m->phase = CLOSING;
    m->closed_while_joining = is_half_joined(m);
    rd_kafka_error_t *error = weir_rd.consumer_close_queue(m->intake.client, m->control);
    wait_at_most(m, error == NULL ? CLOSE_TIMEOUT_NS : 0);
    weir_rd.error_destroy(error);
}

/* Ends the client without waiting for any broker. */
static void destroy_client(member *m)
{
    if (m->phase == ABSENT) return;
    leave(m);
    weir_lag_watch_stop(&m->lag);
    if (m->revocation != NULL) end_revocation(m);
    forget_leaving_partitions(m);
    if (m->phase != CLOSING && is_half_joined(m)) close_client(m);
    weir_kafka_queue_close(m->data);
    weir_kafka_queue_close(m->control);
    if (m->closed_while_joining && !m->has_joined)
        weir_kafka_client_park(m->intake.client);
    else
        weir_kafka_client_abandon(m->intake.client);
    m->intake.client = NULL;
    m->phase = ABSENT;
    wait_at_most(m, REOPEN_DELAY_NS);
}

static void rejoin(member *m)
{
    weir_error err;
    if (join(m, &err) == WEIR_OK) return;
    weir_node_log(m->intake.node, WEIR_LOG_ERROR, "cannot join the group: %s", err.message);
    destroy_client(m);
    wait_at_most(m, REOPEN_DELAY_NS);
}

static void take_turn(weir_timer *timer)
{
    member *m = WEIR_CONTAINER_OF(timer, member, turn);
    weir_node *node = m->intake.node;
    if (m->phase != ABSENT) serve_control(m);
    switch (m->phase) {
    case ABSENT:
        if (!node->draining && !weir_timer_is_running(&m->deadline)) rejoin(m);
        break;
    case READING: read_messages(m); break;
    case LEAVING:
        if (!must_wait_for_flights(m) && weir_lag_watch_cancel(&m->lag)) close_client(m);
        break;
    case CLOSING:
        if (weir_rd.consumer_closed(m->intake.client) || !weir_timer_is_running(&m->deadline))
            destroy_client(m);
        break;
    }
    weir_counter_set(weir_node_metric(node, WEIR_CONSUMER_LAG), atomic_load(&m->lag.messages));
}

/* ---- The node ---- */

static void on_room(weir_kafka_intake *intake)
{
    turn_after(WEIR_CONTAINER_OF(intake, member, intake), 0);
}

static weir_status start(weir_node *node, weir_error *err)
{
    member *m = node->state;
    m->intake = (weir_kafka_intake){.node = node, .on_room = on_room};
    weir_list_init(&m->partitions);
    return join(m, err);
}

static void wake(weir_node *node)
{
    turn_after(node->state, 0);
}

static void drain(weir_node *node)
{
    leave(node->state);
}

static bool busy(const weir_node *node)
{
    return ((const member *)node->state)->phase != ABSENT;
}

static void stop(weir_node *node)
{
    member *m = node->state;
    destroy_client(m);
    weir_kafka_intake_release(&m->intake);
    weir_timer_stop(&m->turn);
    weir_timer_stop(&m->deadline);
}

const weir_node_type weir_kafka_receiver = {
    .urn = "urn:otel:receiver:kafka",
    .summary = "Reads Kafka topics in a consumer group, and commits only what was delivered. What "
               "cannot be goes to the port `dead_letter`, if that is connected.",
    .options = weir_consumer_options,
    .metrics = metrics,
    .config_size = sizeof(weir_consumer_config),
    .state_size = sizeof(member),
    .check = weir_consumer_check,
    .release = weir_consumer_release,
    .start = start,
    .wake = wake,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};
