/* exporter:otap. Each signal has a few lanes, and each lane one current stream, opened on demand.
 *
 * A batch stays with its stream until the BatchStatus with its id arrives. A stream is *retired* by
 * leaving its lane, and half-closes once its last status has arrived. It is *broken* when its
 * state can no longer be trusted or it is overdue, which nacks all that is on it. */
#include "net/hpack.h"
#include "nodes/common/otel_paths.h"
#include "nodes/common/otlp_client.h"
#include "nodes/common/repairs.h"
#include "pdata/otap/stream.h"

enum { MAX_LANES = 32 };
#define CLOSE_TIMEOUT_NS WEIR_SECOND_NS /* For a retired stream that awaits no status. */
#define ISOLATION_NS WEIR_SECOND_NS
#define FALLBACK_NS (300 * WEIR_SECOND_NS)

typedef struct otap_config {
    weir_client_settings client;
    weir_export_limits limits;
    weir_otap_encoding encoding;
    size_t lanes;
    uint64_t lifetime_ns;
    bool never_fall_back;
} otap_config;

static const weir_option arrow_options[] = {
    {"payload_compression", WEIR_FIELD(ENUM, otap_config, encoding.compression),
     .default_text = "zstd",
     WEIR_CHOICES({"zstd", WEIR_CODEC_ZSTD}, {"lz4", WEIR_CODEC_LZ4}, {"none", WEIR_CODEC_NONE}),
     .help = "How Arrow buffers are compressed."},
    {"max_stream_lifetime", WEIR_FIELD(DURATION, otap_config, lifetime_ns), .default_text = "30s",
     .min = "1ms",
     .help = "Close a stream gracefully after this long, less up to a tenth, and open another."},
    {"disable_downgrade", WEIR_FIELD(BOOL, otap_config, never_fall_back), .default_text = "false",
     .help = "Nack, instead of sending OTLP, when the server has no OTAP."},
    {"extended", WEIR_FIELD(BOOL, otap_config, encoding.is_extended), .default_text = "false",
     .help = "Send metrics' metadata, and very deep or wide values. weir and df_engine read them; "
             "the Collector does not."},
    {0},
};

static const weir_option options[] = {
    {WEIR_FIELD(SHARED, otap_config, client), .table = weir_grpc_client_option_table},
    {"max_in_flight", WEIR_FIELD(COUNT, otap_config, limits.max_in_flight),
     .alias = "stream_queue_capacity", .default_text = "64", .min = "1", .max = "65536",
     .help = "How many batches each core has awaiting a status."},
    {WEIR_FIELD(SHARED, otap_config, limits), .table = weir_export_limit_option_table},
    {"streams_per_signal", WEIR_FIELD(COUNT, otap_config, lanes), .default_text = "1", .min = "1",
     .max = "32", .help = "How many streams each core uses in turn for one signal."},
    {"arrow", .kind = WEIR_OPTION_BLOCK, .table = arrow_options,
     .help = "The streams and their encoding."},
    {0},
};

enum { METRIC_STREAMS = WEIR_REPAIR_METRIC_COUNT, METRIC_FALLBACKS, METRIC_METADATA };

static const weir_metric metrics[] = {
    WEIR_REPAIR_METRICS,
    [METRIC_STREAMS] = {"otap_streams", "Streams opened."},
    [METRIC_FALLBACKS] = {"otap_fallbacks", "Batches sent as OTLP because the server has no OTAP."},
    [METRIC_METADATA] = {"metric_metadata_omitted",
                         "Entries of metrics' metadata that were not sent."},
    {0},
};

typedef struct otap_stream otap_stream;

typedef struct otap_state {
    weir_outbox outbox;
    weir_grpc_channel *channel;
    weir_link streams;
    struct {
        otap_stream *lanes[MAX_LANES];
        size_t sent;
        uint64_t fallback_until_ns, isolate_until_ns;
    } signals[WEIR_SIGNAL_COUNT];
} otap_state;

struct otap_stream {
    weir_node *node;
    weir_signal signal;
    otap_stream **lane; /* NULL once it is retired. */
    weir_grpc_call *call;
    weir_otap_encoder *encoder;
    weir_hpack hpack;
    int64_t next_id;
    weir_link unanswered; /* Oldest first. */
    weir_timer deadline, lifetime;
    weir_link link;
};

typedef struct otap_shipment {
    weir_shipment base;
    int64_t id;
    uint64_t deadline_ns;
    weir_link link;
} otap_shipment;

static otap_shipment *shipment_at(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, otap_shipment, link);
}

/* ---- The end of a stream ---- */

/* Frees a stream, and moves what was on it to `orphans`. Ending a shipment can start the next, so
 * the stream must be out of reach first. */
static void dissolve(otap_stream *stream, weir_link *orphans)
{
    weir_list_init(orphans);
    for (weir_link *link; (link = weir_list_pop(&stream->unanswered)) != NULL;)
        weir_list_append(orphans, link);
    if (stream->lane != NULL) *stream->lane = NULL;
    if (stream->call != NULL) weir_grpc_call_cancel(stream->call);
    weir_timer_stop(&stream->deadline);
    weir_timer_stop(&stream->lifetime);
    weir_otap_encoder_destroy(stream->encoder);
    weir_hpack_release(&stream->hpack);
    weir_list_remove(&stream->link);
    weir_free(stream);
}

/* A stream's failure is retryable, since it says nothing against any one batch, unless that had the
 * stream to itself and was too large. */
static void break_stream(otap_stream *stream, weir_refused refused)
{
    refused.too_large &= stream->next_id == 1;
    weir_link orphans;
    dissolve(stream, &orphans);
    refused.outcome.verdict = WEIR_RETRYABLE;
    refused.outcome.cause = WEIR_CAUSE_UNAVAILABLE;
    for (weir_link *link; (link = weir_list_pop(&orphans)) != NULL;)
        weir_shipment_refused(&shipment_at(link)->base, &refused);
}

static void break_because(otap_stream *stream, const char *reason)
{
    break_stream(stream, (weir_refused){weir_nack(WEIR_RETRYABLE, "%s", reason)});
}

/* Sends all that was on the stream again. */
static void start_over(otap_stream *stream)
{
    weir_link orphans;
    dissolve(stream, &orphans);
    for (weir_link *link; (link = weir_list_pop(&orphans)) != NULL;)
        weir_shipment_repeat(&shipment_at(link)->base);
}

/* Size ends a whole stream, and the cause may be any batch on it, or its dictionaries. So for a
 * while each batch gets a stream of its own, and only one that is refused there is cut. */
static void isolate(const otap_stream *stream)
{
    otap_state *state = stream->node->state;
    state->signals[stream->signal].isolate_until_ns = weir_node_now(stream->node) + ISOLATION_NS;
}

static bool may_have_outgrown(const otap_stream *stream, const weir_refused *refused,
                              weir_str message)
{
    return stream->next_id > 1 &&
           (refused->too_large || weir_str_starts_with(message, WEIR_STR(WEIR_OTAP_TOO_LARGE)));
}

static void on_done(void *context, const weir_grpc_result *result)
{
    otap_stream *stream = context;
    weir_node *node = stream->node;
    stream->call = NULL;
    if (result->status.code == WEIR_GRPC_OK) {
        break_because(stream, "the destination ended the stream without answering");
        return;
    }
    weir_refused refused = weir_refused_grpc_call(result);
    if (result->status.code == WEIR_GRPC_UNIMPLEMENTED &&
        !((const otap_config *)node->config)->never_fall_back) {
        weir_node_log(node, WEIR_LOG_WARN,
                      "the destination has no OTAP for %s; sending OTLP instead",
                      weir_signal_name(stream->signal));
        ((otap_state *)node->state)->signals[stream->signal].fallback_until_ns =
            weir_node_now(node) + FALLBACK_NS;
        start_over(stream);
    } else if (may_have_outgrown(stream, &refused, result->status.message)) {
        isolate(stream);
        start_over(stream);
    } else {
        if (refused.too_large) isolate(stream);
        break_stream(stream, refused);
    }
}

static void overdue(weir_timer *timer)
{
    break_because(WEIR_CONTAINER_OF(timer, otap_stream, deadline),
                  "the destination did not answer within the timeout");
}

/* The half-close waits for the last status. A Collector that meets the end of a stream with more
 * batches in hand than it has CPUs never answers them. */
static void await_next(otap_stream *stream)
{
    if (!weir_list_is_empty(&stream->unanswered)) {
        weir_timers_start(stream->node->ledger->timers, &stream->deadline,
                          shipment_at(stream->unanswered.next)->deadline_ns, overdue);
    } else if (stream->lane == NULL) {
        weir_grpc_call_end(stream->call);
        weir_node_after(stream->node, &stream->deadline, CLOSE_TIMEOUT_NS, overdue);
    } else {
        weir_timer_stop(&stream->deadline);
    }
}

static void retire(void *context)
{
    otap_stream *stream = context;
    if (stream->lane == NULL) return;
    *stream->lane = NULL;
    stream->lane = NULL;
    await_next(stream);
}

static void lifetime_over(weir_timer *timer)
{
    retire(WEIR_CONTAINER_OF(timer, otap_stream, lifetime));
}

/* ---- Statuses ---- */

static otap_shipment *take_unanswered(otap_stream *stream, int64_t id)
{
    WEIR_LIST_EACH (link, &stream->unanswered) {
        if (shipment_at(link)->id != id) continue;
        weir_list_remove(link);
        return shipment_at(link);
    }
    return NULL;
}

/* After any other code, a server might decode the next batches against the wrong dictionaries. */
static bool shows_batch_was_read(uint32_t code)
{
    return code == WEIR_GRPC_UNAVAILABLE || code == WEIR_GRPC_INVALID_ARGUMENT ||
           code == WEIR_GRPC_DEADLINE_EXCEEDED || code == WEIR_GRPC_CANCELLED;
}

static void on_status(void *context, weir_slice *message)
{
    otap_stream *stream = context;
    weir_otap_status status;
    otap_shipment *shipment = NULL;
    if (weir_otap_status_read(weir_slice_str(*message), &status, NULL) == WEIR_OK)
        shipment = take_unanswered(stream, status.batch_id);
    if (shipment == NULL) {
        break_because(stream, "the destination sent a status that answers no batch");
        return;
    }
    await_next(stream);
    if (stream->node->draining && weir_list_is_empty(&stream->unanswered)) retire(stream);
    if (status.code == WEIR_GRPC_OK) {
        weir_shipment_settle(&shipment->base, &weir_acked);
        return;
    }
    weir_refused refused = weir_refused_by_grpc(&(weir_grpc_status){status.code, status.message});
    bool repeats = may_have_outgrown(stream, &refused, status.message);
    if (repeats || refused.too_large) isolate(stream);
    if (!shows_batch_was_read(status.code)) break_stream(stream, refused);
    if (repeats)
        weir_shipment_repeat(&shipment->base);
    else
        weir_shipment_refused(&shipment->base, &refused);
}

/* ---- Sending ---- */

static weir_status open_stream(weir_node *node, weir_signal signal, otap_stream **lane,
                               weir_error *err)
{
    const otap_config *config = node->config;
    otap_state *state = node->state;
    otap_stream *stream = WEIR_NEW(node->pool, otap_stream);
    if (stream == NULL) return weir_fail_memory(err);
    *stream = (otap_stream){node, signal, lane, .hpack.pool = node->pool};
    weir_list_init(&stream->unanswered);
    weir_list_append(&state->streams, &stream->link);

    weir_grpc_call_config call = {
        .path = weir_otel_paths_of(signal)->otap,
        .on_done = on_done,
        .on_message = on_status,
        .on_drain = retire,
        .context = stream,
    };
    stream->encoder = weir_otap_encoder_create(node->pool, &node->host->codecs, config->encoding);
    weir_status status = stream->encoder != NULL
                             ? weir_grpc_call_stream(state->channel, &call, &stream->call, err)
                             : weir_fail_memory(err);
    if (status != WEIR_OK) {
        dissolve(stream, &(weir_link){0});
        return status;
    }
    uint64_t jitter_ns = weir_random_below(&node->host->random, config->lifetime_ns / 10);
    weir_node_after(node, &stream->lifetime, config->lifetime_ns - jitter_ns, lifetime_over);
    weir_counter_add(weir_node_metric(node, METRIC_STREAMS), 1);
    *lane = stream;
    return WEIR_OK;
}

/* A batch's own headers: those that it carries, and how long its sender will wait. */
static weir_status write_headers(otap_stream *stream, const weir_shipment *shipment,
                                 weir_writer *block, weir_error *err)
{
    const weir_client_settings *settings = &((const otap_config *)stream->node->config)->client;
    char text[WEIR_GRPC_TIMEOUT_TEXT_SIZE];
    weir_header timeout = {
        WEIR_STR("grpc-timeout"),
        weir_grpc_timeout_format(weir_shipment_timeout(shipment, settings->timeout_ns), text),
    };
    weir_arena arena = weir_arena_on(stream->node->pool);
    weir_headers carried;
    weir_status status =
        weir_shipment_headers(shipment, settings->client.headers, &arena, &carried, err);
    if (status == WEIR_OK)
        status = weir_hpack_encode(&stream->hpack, (weir_headers){&timeout, 1}, block, err);
    if (status == WEIR_OK) status = weir_hpack_encode(&stream->hpack, carried, block, err);
    weir_arena_release(&arena);
    return status;
}

static weir_status put_on_stream(otap_stream *stream, otap_shipment *shipment, weir_error *err)
{
    weir_node *node = stream->node;
    weir_writer block = weir_writer_on(node->pool);
    weir_otap_losses losses = {0};
    weir_slice message = {0};
    weir_status status = write_headers(stream, &shipment->base, &block, err);
    if (status == WEIR_OK)
        status = weir_otap_encode(stream->encoder, shipment->base.message.batch, stream->next_id,
                                  weir_writer_str(&block), &losses, &message, err);
    bool is_encoded = status == WEIR_OK;
    if (status == WEIR_OK) status = weir_grpc_call_send(stream->call, &message, 1, err);

    if (status == WEIR_OK) {
        shipment->id = stream->next_id++;
        shipment->deadline_ns =
            weir_node_now(node) + ((const otap_config *)node->config)->client.timeout_ns;
        weir_list_append(&stream->unanswered, &shipment->link);
        await_next(stream);
        weir_counter_add(weir_node_metric(node, METRIC_METADATA), losses.metric_metadata);
        weir_count_repairs(node, &losses.repairs);
    } else if (is_encoded) {
        retire(stream); /* The peer will never see what our dictionaries now assume. */
    }
    weir_slice_release(&message);
    weir_writer_release(&block);
    return status;
}

static void ship(weir_shipment *shipment)
{
    weir_node *node = shipment->outbox->node;
    const otap_config *config = node->config;
    otap_state *state = node->state;
    weir_signal signal = shipment->message.batch->signal;
    if (weir_node_now(node) < state->signals[signal].fallback_until_ns) {
        weir_counter_add(weir_node_metric(node, METRIC_FALLBACKS), 1);
        weir_otlp_ship_by_grpc(shipment, state->channel, &config->client,
                               config->limits.max_message_bytes);
        return;
    }
    otap_stream **lane =
        &state->signals[signal].lanes[state->signals[signal].sent++ % config->lanes];
    bool is_alone = weir_node_now(node) < state->signals[signal].isolate_until_ns;
    if (is_alone && *lane != NULL) retire(*lane);
    weir_error err;
    weir_status status = *lane == NULL ? open_stream(node, signal, lane, &err) : WEIR_OK;
    if (status == WEIR_OK) status = put_on_stream(*lane, (otap_shipment *)shipment, &err);
    if (is_alone && *lane != NULL) retire(*lane);
    if (status != WEIR_OK) weir_shipment_fail(shipment, status, &err);
}

/* ---- The node ---- */

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    otap_config *config = component->config;
    config->encoding.max_message_bytes = config->limits.max_message_bytes;
    return weir_client_settings_check(&config->client, component->spec->config, "grpc_endpoint",
                                      reader->arena, err);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const otap_config *config = node->config;
    otap_state *state = node->state;
    state->outbox = (weir_outbox){node, config->limits.max_in_flight, sizeof(otap_shipment), ship};
    weir_outbox_init(&state->outbox);
    weir_list_init(&state->streams);
    return weir_grpc_channel_create(node->host->loop, node->pool, &config->client.client,
                                    &state->channel, err);
}

static void receive(weir_node *node, weir_message message)
{
    weir_outbox_push(&((otap_state *)node->state)->outbox, &message);
}

static void drain(weir_node *node)
{
    WEIR_LIST_EACH (link, &((otap_state *)node->state)->streams)
        retire(WEIR_CONTAINER_OF(link, otap_stream, link));
}

static bool busy(const weir_node *node)
{
    WEIR_LIST_EACH (link, &((otap_state *)node->state)->streams) {
        if (WEIR_CONTAINER_OF(link, otap_stream, link)->lane == NULL) return true;
    }
    return false;
}

static void stop(weir_node *node)
{
    otap_state *state = node->state;
    WEIR_LIST_EACH (link, &state->streams)
        dissolve(WEIR_CONTAINER_OF(link, otap_stream, link), &(weir_link){0});
    weir_grpc_channel_close(state->channel);
    weir_outbox_abort(&state->outbox);
}

const weir_node_type weir_otap_exporter = {
    .urn = "urn:otel:exporter:otap",
    .summary = "Sends OTAP streams, or OTLP over gRPC to a server that has no OTAP.",
    .options = options,
    .metrics = metrics,
    .config_size = sizeof(otap_config),
    .state_size = sizeof(otap_state),
    .check = check,
    .start = start,
    .receive = receive,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};
