/* exporter:kafka. Each core has a producer. A shipment is one Kafka message, whose bytes librdkafka
 * borrows until its delivery report settles the ticket.
 *
 * To cut a batch by partition we must know how many the topic has, and the library tells that
 * without blocking only to a partitioner. So a shipment says what count it was cut for, and the
 * partitioner turns it back, unsent, if that is not the count. The first one for a topic always
 * comes back, and so do those on their way when partitions are added. */
#include "nodes/common/kafka/client.h"
#include "nodes/common/outbox.h"
#include "nodes/common/repairs.h"
#include "nodes/exporters/kafka/config.h"
#include "pdata/otap/stream.h"
#include "pdata/otlp/json.h"

enum {
    MAX_TOPICS = 1024,         /* Of one core. The library never forgets one. */
    FRAMING_BYTES = 128,       /* Of a record batch around one message. */
    HEADER_FRAMING_BYTES = 10, /* The lengths of a header's name and value. */
};

enum { METRIC_MESSAGES = WEIR_REPAIR_METRIC_COUNT, METRIC_BYTES, METRIC_OVERSIZE };

static const weir_metric metrics[] = {
    WEIR_REPAIR_METRICS,
    [METRIC_MESSAGES] = {"kafka_messages_written", "Messages that Kafka confirmed."},
    [METRIC_BYTES] = {"kafka_bytes_written", "Their size, before Kafka's compression."},
    [METRIC_OVERSIZE] = {"kafka_oversize", "Batches that were too large for one message."},
    {0},
};

typedef struct topic {
    weir_link link;
    uint32_t partition_count; /* 1 until a shipment learns better. */
    char name[];
} topic;

typedef struct producer {
    weir_outbox outbox;
    rd_kafka_t *client; /* NULL after a fatal error, until the next shipment. */
    rd_kafka_queue_t *reports;
    weir_otap_encoder *encoder;
    weir_partitioner partitioners[WEIR_SIGNAL_COUNT];
    weir_link topics;
    size_t topic_count;
} producer;

typedef struct kafka_shipment {
    weir_shipment base;
    topic *topic;
    weir_slice payload;
    uint32_t partition, cut_for;
    uint32_t true_count; /* Set by the partitioner, if it is not `cut_for`. */
} kafka_shipment;

/* ---- The client ---- */

/* The library calls this from any thread, while the core leaves the shipment alone. */
static int32_t choose_partition(const rd_kafka_topic_t *handle, const void *key, size_t key_bytes,
                                int32_t count, void *topic_context, void *context)
{
    kafka_shipment *shipment = context;
    if (shipment->cut_for != 0 && shipment->cut_for != (uint32_t)count) {
        shipment->true_count = (uint32_t)count;
        return count; /* There is no such partition. */
    }
    if (shipment->partition != WEIR_ANY_PARTITION) return (int32_t)shipment->partition;
    return weir_rd.msg_partitioner_random(handle, key, key_bytes, count, topic_context, context);
}

static weir_status open_client(weir_node *node, weir_error *err)
{
    producer *p = node->state;
    const weir_producer_config *config = node->config;
    rd_kafka_conf_t *properties = weir_rd.conf_dup(config->kafka.properties);
    weir_rd.conf_set_events(properties, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    weir_rd.topic_conf_set_partitioner_cb(weir_rd.conf_get_default_topic_conf(properties),
                                          choose_partition);
    WEIR_TRY(weir_kafka_client_create(node, RD_KAFKA_PRODUCER, properties, &p->client, err));
    p->reports = weir_kafka_queue_watch(weir_rd.queue_get_main(p->client), node);
    return WEIR_OK;
}

/* Ends the client's shipments with `outcome`, once its threads can no longer read them. Any that
 * start meanwhile have a new client. */
static void close_client(producer *p, const weir_outcome *outcome)
{
    if (p->client == NULL) return;
    weir_rd.purge(p->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                 RD_KAFKA_PURGE_F_NON_BLOCKING);
    weir_kafka_queue_close(p->reports);
    weir_kafka_client_destroy(p->client);
    p->client = NULL;
    for (size_t left = p->outbox.in_flight; left > 0; left--) {
        kafka_shipment *oldest =
            WEIR_CONTAINER_OF(p->outbox.shipments.next, kafka_shipment, base.link);
        weir_slice_release(&oldest->payload);
        weir_shipment_settle(&oldest->base, outcome);
    }
}

/* ---- Reports ---- */

/* A broker judges the size of messages that travel together as one, so its refusal says nothing
 * against any of them until it is alone. */
static void send_fewer_at_once(weir_node *node, size_t together)
{
    weir_outbox *outbox = &((producer *)node->state)->outbox;
    if (outbox->max_in_flight <= together / 2) return;
    outbox->max_in_flight = together / 2;
    weir_node_log(node, WEIR_LOG_ERROR,
                  "slowing down, since the topic takes less than max_message_bytes; lower that "
                  "to the topic's max.message.bytes");
}

/* `together` is how many messages share this result. Only size can be the data's fault. */
static void conclude(kafka_shipment *shipment, rd_kafka_resp_err_t code, size_t together)
{
    weir_node *node = shipment->base.outbox->node;
    size_t bytes = shipment->payload.len;
    weir_slice_release(&shipment->payload);
    bool too_large = code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                     code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;

    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        weir_counter_add(weir_node_metric(node, METRIC_MESSAGES), 1);
        weir_counter_add(weir_node_metric(node, METRIC_BYTES), bytes);
        weir_shipment_settle(&shipment->base, &weir_acked);
    } else if (shipment->true_count != 0) {
        shipment->topic->partition_count = shipment->true_count;
        weir_shipment_repeat(&shipment->base);
    } else if (too_large && together > 1) {
        send_fewer_at_once(node, together);
        weir_shipment_repeat(&shipment->base);
    } else {
        weir_counter_add(weir_node_metric(node, METRIC_OVERSIZE), too_large);
        weir_refused refused = {
            weir_nack(WEIR_RETRYABLE, "topic %s: %s", shipment->topic->name, weir_rd.err2str(code)),
            .too_large = too_large,
            .misconfigured = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
                             code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
        };
        weir_shipment_refused(&shipment->base, &refused);
    }
}

static void wake(weir_node *node)
{
    producer *p = node->state;
    rd_kafka_event_t *event;
    while (p->client != NULL && (event = weir_rd.queue_poll(p->reports, 0)) != NULL) {
        bool fatal = false;
        if (weir_rd.event_type(event) == RD_KAFKA_EVENT_DR) {
            size_t together = weir_rd.event_message_count(event);
            for (const rd_kafka_message_t *m; (m = weir_rd.event_message_next(event)) != NULL;)
                conclude(m->_private, m->err, together);
        } else if (weir_rd.event_type(event) == RD_KAFKA_EVENT_ERROR) {
            fatal = weir_kafka_report(node, event);
        }
        weir_rd.event_destroy(event);
        if (!fatal) continue;
        weir_outcome outcome = weir_nack(WEIR_RETRYABLE, "the Kafka producer failed");
        close_client(p, &outcome);
    }
}

/* ---- Sending ---- */

/* Replaces `*name` if the batch has the header that names a topic. */
static weir_status read_topic_header(const weir_kafka_route *route, const weir_captured *headers,
                                     weir_str *name, weir_error *err)
{
    for (size_t i = 0; route->topic_header != NULL && headers != NULL && i < headers->count; i++) {
        if (!weir_str_equal_nocase(headers->items[i].name, weir_str_of(route->topic_header)))
            continue;
        *name = headers->items[i].value;
        if (weir_kafka_topic_check(*name, err) != WEIR_OK)
            return weir_fail_within(err, WEIR_INVALID, "the header %s", route->topic_header);
        bool allowed = route->allowed.rules == NULL;
        if (!allowed) WEIR_TRY(weir_topic_set_has(&route->allowed, *name, &allowed, err));
        if (allowed) break;
        return weir_fail(err, WEIR_INVALID, "the header %s names a topic that is not allowed",
                         route->topic_header);
    }
    return WEIR_OK;
}

static weir_status find_topic(weir_node *node, kafka_shipment *shipment, weir_error *err)
{
    producer *p = node->state;
    weir_signal signal = shipment->base.message.batch->signal;
    const weir_kafka_route *route = &((const weir_producer_config *)node->config)->routes[signal];
    if (route->topic == NULL)
        return weir_fail(err, WEIR_UNAVAILABLE, "set %s.topic", weir_signal_name(signal));
    weir_str name = weir_str_of(route->topic);
    const weir_captured *headers = weir_ticket_origin(shipment->base.message.ticket)->headers;
    WEIR_TRY(read_topic_header(route, headers, &name, err));

    WEIR_LIST_EACH (link, &p->topics) {
        shipment->topic = WEIR_CONTAINER_OF(link, topic, link);
        if (weir_str_is(name, shipment->topic->name)) return WEIR_OK;
    }
    if (p->topic_count >= MAX_TOPICS && name.ptr != route->topic)
        return weir_fail(err, WEIR_FULL, "headers have named %d topics already", MAX_TOPICS);
    shipment->topic = weir_alloc_zeroed(node->pool, 1, sizeof(topic) + name.len + 1);
    if (shipment->topic == NULL) return weir_fail_memory(err);
    shipment->topic->partition_count = 1;
    memcpy(shipment->topic->name, name.ptr, name.len);
    weir_list_append(&p->topics, &shipment->topic->link);
    p->topic_count++;
    return WEIR_OK;
}

static weir_status encode(weir_node *node, weir_batch *batch, weir_kafka_encoding encoding,
                          weir_repairs *repairs, weir_slice *out, weir_error *err)
{
    if (encoding == WEIR_KAFKA_OTLP) return weir_batch_to_otlp(batch, out, err);
    if (encoding == WEIR_KAFKA_OTAP) {
        weir_otap_losses losses = {0};
        weir_otap_encoder *encoder = ((producer *)node->state)->encoder;
        weir_status status = weir_otap_encode(encoder, batch, 0, (weir_str){0}, &losses, out, err);
        *repairs = losses.repairs;
        return status;
    }
    weir_writer json = weir_writer_on(node->pool);
    weir_status status = weir_batch_write_json(batch, &json, repairs, err);
    if (status == WEIR_OK) return weir_writer_finish(&json, out, err);
    weir_writer_release(&json);
    return status;
}

static size_t header_bytes(weir_header header)
{
    return HEADER_FRAMING_BYTES + header.name.len + header.value.len;
}

static void add_header(rd_kafka_headers_t *list, weir_header header)
{
    weir_rd.header_add(list, header.name.ptr, (ssize_t)header.name.len, header.value.ptr,
                       (ssize_t)header.value.len);
}

/* Gives the library the encoded shipment. After WEIR_OK it has ended, or will with its report. */
static weir_status produce(weir_node *node, kafka_shipment *shipment, weir_header format,
                           weir_arena *arena, weir_error *err)
{
    weir_headers headers;
    WEIR_TRY(
        weir_shipment_headers(&shipment->base, (weir_headers){&format, 1}, arena, &headers, err));
    weir_slice payload = shipment->payload;
    size_t bytes = FRAMING_BYTES + payload.len + header_bytes(format);
    for (size_t i = 0; i < headers.count; i++)
        bytes += header_bytes(headers.items[i]);
    size_t max_bytes = ((const weir_producer_config *)node->config)->max_message_bytes;
    if (bytes > max_bytes)
        return weir_fail(err, WEIR_TOO_LARGE, "%zu bytes, and max_message_bytes is %zu", bytes,
                         max_bytes);

    /* A list of our own: librdkafka 2.0 frees one of its own twice if the message is refused. */
    rd_kafka_headers_t *list = weir_rd.headers_new(1 + headers.count);
    add_header(list, format);
    for (size_t i = 0; i < headers.count; i++)
        add_header(list, headers.items[i]);
    const rd_kafka_vu_t fields[] = {
        {RD_KAFKA_VTYPE_TOPIC, .u.cstr = shipment->topic->name},
        {RD_KAFKA_VTYPE_VALUE, .u.mem = {(void *)payload.ptr, payload.len}},
        {RD_KAFKA_VTYPE_HEADERS, .u.headers = list},
        {RD_KAFKA_VTYPE_OPAQUE, .u.ptr = shipment},
    };
    rd_kafka_error_t *error =
        weir_rd.produceva(((producer *)node->state)->client, fields, WEIR_COUNT_OF(fields));
    if (error != NULL) {
        weir_rd.headers_destroy(list);
        conclude(shipment, weir_rd.error_code(error), 1);
        weir_rd.error_destroy(error);
    }
    return WEIR_OK;
}

static weir_status try_to_ship(weir_node *node, kafka_shipment *shipment, weir_arena *arena,
                               weir_error *err)
{
    producer *p = node->state;
    const weir_producer_config *config = node->config;
    weir_batch *batch = shipment->base.message.batch;
    if (p->client == NULL) WEIR_TRY(open_client(node, err));
    WEIR_TRY(find_topic(node, shipment, err));

    weir_partitioner partitioner = p->partitioners[batch->signal];
    weir_placement placement;
    WEIR_TRY(weir_partitioner_place(partitioner, shipment->base.message,
                                    shipment->topic->partition_count, arena, &placement, err));
    if (placement.piece_count > 0) {
        weir_shipment_divide(&shipment->base, placement.pieces, placement.piece_count);
        return WEIR_OK;
    }
    shipment->partition = placement.partition;
    if (placement.partition != WEIR_ANY_PARTITION)
        shipment->cut_for = shipment->topic->partition_count;

    weir_kafka_encoding encoding = config->routes[batch->signal].encoding;
    weir_header format =
        weir_header_of(config->kafka.format_header, weir_kafka_format_names[encoding]);
    weir_repairs repairs = {0};
    WEIR_TRY(encode(node, batch, encoding, &repairs, &shipment->payload, err));
    WEIR_TRY(produce(node, shipment, format, arena, err));
    weir_count_repairs(node, &repairs);
    return WEIR_OK;
}

static void ship(weir_shipment *base)
{
    kafka_shipment *shipment = WEIR_CONTAINER_OF(base, kafka_shipment, base);
    weir_node *node = base->outbox->node;
    weir_arena arena = weir_arena_on(node->pool);
    weir_error err;
    weir_status status = try_to_ship(node, shipment, &arena, &err);
    weir_arena_release(&arena);
    if (status == WEIR_OK) return;
    weir_counter_add(weir_node_metric(node, METRIC_OVERSIZE), status == WEIR_TOO_LARGE);
    weir_slice_release(&shipment->payload);
    weir_shipment_fail(base, status, &err);
}

/* ---- The node ---- */

static weir_status start(weir_node *node, weir_error *err)
{
    producer *p = node->state;
    const weir_producer_config *config = node->config;
    p->outbox = (weir_outbox){node, config->max_in_flight, sizeof(kafka_shipment), ship};
    weir_outbox_init(&p->outbox);
    weir_list_init(&p->topics);

    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        const weir_kafka_route *route = &config->routes[signal];
        p->partitioners[signal].by = route->partition_by;
        if (route->key == NULL) continue;
        WEIR_TRY(
            weir_opl_state_create(route->key, NULL, node->pool, &p->partitioners[signal].key, err));
    }
    weir_otap_encoding otap = {WEIR_CODEC_ZSTD, .is_extended = true, .is_self_contained = true};
    p->encoder = weir_otap_encoder_create(node->pool, &node->host->codecs, otap);
    return p->encoder != NULL ? open_client(node, err) : weir_fail_memory(err);
}

static void receive(weir_node *node, weir_message message)
{
    weir_outbox_push(&((producer *)node->state)->outbox, &message);
}

static void stop(weir_node *node)
{
    producer *p = node->state;
    weir_node_abort_queue(node, &p->outbox.backlog);
    close_client(p, &weir_shutting_down);
    for (weir_link *link; (link = weir_list_pop(&p->topics)) != NULL;)
        weir_free(WEIR_CONTAINER_OF(link, topic, link));
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        weir_opl_state_destroy(p->partitioners[signal].key);
    weir_otap_encoder_destroy(p->encoder);
}

const weir_node_type weir_kafka_exporter = {
    .urn = "urn:otel:exporter:kafka",
    .summary = "Writes batches to Kafka as OTLP or OTAP, and acks each when the brokers have.",
    .options = weir_producer_options,
    .metrics = metrics,
    .config_size = sizeof(weir_producer_config),
    .state_size = sizeof(producer),
    .check = weir_producer_check,
    .release = weir_producer_release,
    .start = start,
    .receive = receive,
    .wake = wake,
    .stop = stop,
};
