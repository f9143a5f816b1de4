/* exporter:splunk_hec. A batch becomes one or more bodies, which are posted in turn. With
 * acknowledgements it then waits, without its text or its place among the requests in flight,
 * until the id of each has read true. */
#include "nodes/common/outbox.h"
#include "nodes/exporters/splunk_hec/config.h"

enum { MAX_QUOTED_BYTES = 200, OWN_HEADERS = WEIR_HEC_TOKEN_HEADERS + WEIR_HEC_CHANNEL_HEADERS };

typedef weir_hec_exporter_config exporter_config;

typedef struct exporter_state {
    weir_outbox outbox;
    weir_http_client *client;
    weir_hec_channels channels;
    weir_hec_heartbeat heartbeat;
    size_t waiting; /* Deliveries that have only ids left to wait for. */
} exporter_state;

typedef struct receipt {
    weir_hec_receipt base;
    struct delivery *delivery;
} receipt;

typedef struct delivery {
    weir_shipment shipment;
    weir_arena arena;
    weir_hec_encoded encoded;
    size_t posted;        /* The bodies that were taken or rejected. */
    weir_http_call *call; /* NULL unless a post is under way. */
    uint64_t rejected;
    weir_outcome rejection; /* Why some of them were. */

    receipt *receipts; /* For each body, with acknowledgements. */
    size_t receipt_count, unconfirmed;
    bool is_waiting;
    weir_timer deadline;
} delivery;

static weir_node *node_of(const delivery *d)
{
    return d->shipment.outbox->node;
}

/* A delivery that waits for its ids gives its place to another, within a limit. */
static void count_waiting(weir_node *node, int change)
{
    const exporter_config *config = node->config;
    exporter_state *state = node->state;
    state->waiting += change;
    state->outbox.max_in_flight =
        config->max_in_flight + WEIR_MIN(state->waiting, config->max_waiting);
}

/* ---- Ending ---- */

static weir_shipment *release(delivery *d)
{
    if (d->call != NULL) weir_http_call_cancel(d->call);
    for (size_t i = 0; i < d->receipt_count; i++)
        weir_hec_receipt_cancel(&d->receipts[i].base);
    if (d->is_waiting) count_waiting(node_of(d), -1);
    weir_timer_stop(&d->deadline);
    weir_hec_encoded_release(&d->encoded);
    weir_arena_release(&d->arena);
    return &d->shipment;
}

static void nack(delivery *d, const char *reason)
{
    weir_outcome outcome = weir_nack(WEIR_RETRYABLE, "%s", reason);
    weir_shipment_settle(release(d), &outcome);
}

static void complete(delivery *d)
{
    weir_outcome outcome = d->rejected > 0 ? d->rejection : weir_acked;
    if (d->rejected > 0 && d->rejected < d->shipment.message.batch->items) {
        outcome.verdict = WEIR_PARTIAL;
        outcome.rejected = d->rejected;
    }
    weir_shipment_settle(release(d), &outcome);
}

static void receipt_settled(weir_hec_receipt *settled, const char *failure)
{
    delivery *d = WEIR_CONTAINER_OF(settled, receipt, base)->delivery;
    if (failure != NULL)
        nack(d, failure);
    else if (--d->unconfirmed == 0 && d->is_waiting)
        complete(d);
}

static void waited_too_long(weir_timer *timer)
{
    nack(WEIR_CONTAINER_OF(timer, delivery, deadline),
         "the destination took the events, but did not acknowledge them in time");
}

static void all_posted(delivery *d)
{
    if (d->unconfirmed == 0) {
        complete(d);
        return;
    }
    weir_node *node = node_of(d);
    uint64_t timeout_ns = ((const exporter_config *)node->config)->ack_timeout_ns;
    weir_node_after(node, &d->deadline, weir_shipment_timeout(&d->shipment, timeout_ns),
                    waited_too_long);
    weir_hec_encoded_release(&d->encoded);
    d->is_waiting = true;
    count_waiting(node, 1);
    weir_outbox_resume(d->shipment.outbox);
}

/* ---- Posting ---- */

/* HEC says 400 for faults of the configuration too, and so does a web server that expected TLS.
 * Those must not cost any data. The Collector blames data with a bare JSON string. */
static bool blames_data(const delivery *d, weir_str body, const weir_hec_reply *reply)
{
    if (reply == NULL) return weir_str_starts_with(body, WEIR_STR("\""));
    switch (reply->code) {
    case WEIR_HEC_NO_DATA:
    case WEIR_HEC_INVALID_FORMAT:
    case WEIR_HEC_EVENT_REQUIRED:
    case WEIR_HEC_EVENT_BLANK:
    case WEIR_HEC_INVALID_FIELDS: return true;
    case WEIR_HEC_INCORRECT_INDEX: return d->encoded.chose_index;
    default: return false;
    }
}

static weir_refused refusal_of(const delivery *d, const weir_http_result *result,
                               const weir_hec_reply *reply)
{
    weir_str body = weir_str_head(weir_slice_str(result->body), MAX_QUOTED_BYTES);
    weir_refused refused = weir_refused_http_call(result, body, weir_node_wall_time(node_of(d)));
    bool is_ours = result->status == 400 && !refused.too_large && !blames_data(d, body, reply);
    if (is_ours || result->status != 400) {
        refused.outcome.verdict = WEIR_RETRYABLE;
        refused.outcome.cause = WEIR_CAUSE_UNAVAILABLE;
    }
    refused.misconfigured |= is_ours;
    return refused;
}

/* A web page, or a health check's reply, means that the endpoint is not where events go. */
static bool was_taken(const weir_http_result *result, const weir_hec_reply *reply)
{
    if (result->fault != WEIR_FAULT_NONE || result->status / 100 != 2) return false;
    if (reply != NULL)
        return reply->code == WEIR_HEC_SUCCESS || reply->code == WEIR_HEC_QUEUE_NEARLY_FULL ||
               reply->code == WEIR_HEC_ACKS_NEARLY_FULL;
    weir_str type = weir_media_type(weir_headers_get(result->headers, "content-type"));
    return !weir_str_equal_nocase(type, WEIR_STR("text/html"));
}

/* A body can hold only part of a point, which a later body counts. It must not pass for an ack. */
static void reject_body(delivery *d, const weir_outcome *why)
{
    d->rejected += WEIR_MAX(d->encoded.bodies[d->posted].items, 1);
    d->rejection = *why;
}

static void post_next(delivery *d);

static void answered(void *context, const weir_http_result *result)
{
    delivery *d = context;
    d->call = NULL;
    weir_hec_reply parsed;
    const weir_hec_reply *reply =
        weir_hec_read_reply(weir_slice_str(result->body), &parsed) ? &parsed : NULL;
    bool has_id = d->receipts != NULL &&
                  weir_hec_receipt_answered(&d->receipts[d->posted].base, result, reply);

    if (!was_taken(result, reply)) {
        weir_refused refused = refusal_of(d, result, reply);
        if (refused.outcome.verdict != WEIR_PERMANENT || refused.too_large) {
            weir_shipment_refused(release(d), &refused);
            return;
        }
        reject_body(d, &refused.outcome);
    } else if (d->receipts != NULL && !has_id) {
        weir_refused refused = {weir_nack(WEIR_RETRYABLE,
                                          "the destination gave no ack id; turn on indexer "
                                          "acknowledgement there, or acknowledgements off here"),
                                .misconfigured = true};
        weir_shipment_refused(release(d), &refused);
        return;
    }
    d->unconfirmed += has_id;
    d->posted++;
    post_next(d);
}

static weir_status gather_headers(delivery *d, weir_str token, weir_headers *out, weir_error *err)
{
    const exporter_config *config = node_of(d)->config;
    exporter_state *state = node_of(d)->state;
    weir_headers captured;
    WEIR_TRY(weir_shipment_headers(&d->shipment, config->http.client.headers, &d->arena, &captured,
                                   err));
    weir_header *headers = WEIR_ARENA_ARRAY(&d->arena, weir_header, OWN_HEADERS + captured.count);
    size_t count =
        headers != NULL ? weir_hec_write_token_headers(config, token, &d->arena, headers) : 0;
    if (count == 0) return weir_fail_memory(err);
    if (d->receipts != NULL &&
        !weir_hec_receipt_open(&state->channels, &d->receipts[d->posted].base, headers[0].value,
                               headers, &count))
        return weir_fail_memory(err);

    weir_headers own = {headers, count};
    for (size_t i = 0; i < captured.count; i++) {
        bool is_taken = false;
        for (size_t k = 0; k < own.count; k++)
            is_taken |= weir_str_equal(own.items[k].name, captured.items[i].name);
        if (!is_taken) headers[count++] = captured.items[i];
    }
    *out = (weir_headers){headers, count};
    return WEIR_OK;
}

/* A token from the data may be any bytes, and a bad one must not cost the batch's other events. */
static void skip_bad_tokens(delivery *d)
{
    for (; d->posted < d->encoded.count; d->posted++) {
        weir_header header = {WEIR_STR("authorization"), d->encoded.bodies[d->posted].token};
        if (weir_header_check(header, NULL) == WEIR_OK) return;
        weir_outcome why =
            weir_nack(WEIR_PERMANENT, "no header can carry this " WEIR_HEC_TOKEN_ATTRIBUTE);
        reject_body(d, &why);
    }
}

static void post_next(delivery *d)
{
    skip_bad_tokens(d);
    if (d->posted == d->encoded.count) {
        all_posted(d);
        return;
    }
    const exporter_config *config = node_of(d)->config;
    exporter_state *state = node_of(d)->state;
    const weir_hec_body *body = &d->encoded.bodies[d->posted];
    weir_slice bytes = {d->encoded.text.buf, body->bytes.ptr, body->bytes.len};
    weir_http_call_config call = {
        .target = config->target,
        .content_type = "application/json",
        .body = &bytes,
        .body_count = 1,
        .timeout_ns = weir_shipment_timeout(&d->shipment, config->http.timeout_ns),
        .on_done = answered,
        .context = d,
    };
    weir_error err;
    weir_status status = gather_headers(d, body->token, &call.headers, &err);
    if (status == WEIR_OK) status = weir_http_client_call(state->client, &call, &d->call, &err);
    if (status != WEIR_OK) weir_shipment_fail(release(d), status, &err);
}

static weir_status prepare(delivery *d, weir_error *err)
{
    const exporter_config *config = node_of(d)->config;
    weir_batch *batch = d->shipment.message.batch;
    if (config->encoding.raw && batch->signal != WEIR_LOGS)
        return weir_fail(err, WEIR_UNAVAILABLE, "export_raw is only for logs");
    weir_hec_encode_config encoding = config->encoding;
    encoding.max_body_bytes = config->max_body_bytes[batch->signal];
    WEIR_TRY(weir_hec_encode(batch, &encoding, &d->encoded, err));
    d->rejected = d->encoded.rejected;
    if (d->rejected > 0)
        d->rejection = weir_nack(WEIR_PERMANENT, "%s", d->encoded.rejection_reason);
    if (!config->acks_enabled) return WEIR_OK;

    d->receipts = WEIR_ARENA_ARRAY(&d->arena, receipt, d->encoded.count);
    if (d->receipts == NULL) return weir_fail_memory(err);
    for (; d->receipt_count < d->encoded.count; d->receipt_count++)
        d->receipts[d->receipt_count] = (receipt){.base.settled = receipt_settled, .delivery = d};
    return WEIR_OK;
}

static void ship(weir_shipment *shipment)
{
    delivery *d = WEIR_CONTAINER_OF(shipment, delivery, shipment);
    d->arena = weir_arena_on(node_of(d)->pool);
    weir_error err;
    weir_status status = prepare(d, &err);
    if (status == WEIR_OK)
        post_next(d);
    else
        weir_shipment_fail(release(d), status, &err);
}

/* ---- The node ---- */

/* Profilers send their samples as logs of one scope, and Splunk wants them at another endpoint. */
static weir_status take_enabled_logs(const exporter_config *config, weir_batch *batch,
                                     weir_arena *arena, weir_batch **out, weir_error *err)
{
    weir_vector scopes;
    weir_rows records;
    weir_path path = {WEIR_LEVEL_SCOPE, WEIR_FIELD_NAME};
    WEIR_TRY(weir_batch_project(batch, &path, 1, arena, &scopes, err));
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_RECORD, arena, &records, err));
    uint8_t *mask = WEIR_ARENA_ARRAY(arena, uint8_t, records.count);
    if (mask == NULL) return weir_fail_memory(err);
    for (uint32_t i = 0; i < records.count; i++) {
        weir_str scope = weir_value_str(weir_vector_row(&scopes, records.parents[i]));
        mask[i] = weir_str_is(scope, WEIR_HEC_PROFILING_SCOPE) ? config->profiling_data_enabled
                                                               : config->log_data_enabled;
    }
    return weir_batch_take(batch, WEIR_LEVEL_RECORD, mask, out, err);
}

static void receive(weir_node *node, weir_message message)
{
    const exporter_config *config = node->config;
    weir_outbox *outbox = &((exporter_state *)node->state)->outbox;
    if (message.batch->signal != WEIR_LOGS ||
        (config->log_data_enabled && config->profiling_data_enabled)) {
        weir_outbox_push(outbox, &message);
        return;
    }
    weir_arena arena = weir_arena_on(node->pool);
    weir_batch *enabled;
    weir_message part;
    weir_error err;
    weir_status status = take_enabled_logs(config, message.batch, &arena, &enabled, &err);
    weir_arena_release(&arena);
    if (status != WEIR_OK)
        weir_node_fail(node, &message, status, &err);
    else if (weir_node_divide(node, &message, &enabled, 1, &part))
        weir_outbox_push(outbox, &part);
}

static weir_status start(weir_node *node, weir_error *err)
{
    const exporter_config *config = node->config;
    exporter_state *state = node->state;
    state->outbox = (weir_outbox){node, config->max_in_flight, sizeof(delivery), ship};
    weir_outbox_init(&state->outbox);
    weir_status status = weir_http_client_create(node->host->loop, node->pool, &config->http.client,
                                                 &state->client, err);
    weir_hec_channels_init(&state->channels, node, state->client, &config->polling);
    state->heartbeat = (weir_hec_heartbeat){node, &config->heartbeat, state->client,
                                            config->acks_enabled ? &state->channels : NULL};
    if (status == WEIR_OK && node->core == 0) weir_hec_heartbeat_start(&state->heartbeat);
    return status;
}

static void stop(weir_node *node)
{
    exporter_state *state = node->state;
    WEIR_LIST_EACH (link, &state->outbox.shipments)
        release(WEIR_CONTAINER_OF(link, delivery, shipment.link));
    weir_hec_heartbeat_stop(&state->heartbeat);
    weir_hec_channels_finish(&state->channels);
    weir_http_client_close(state->client);
    weir_outbox_abort(&state->outbox);
}

const weir_node_type weir_splunk_hec_exporter = {
    .urn = "urn:otel:exporter:splunk_hec",
    .summary = "Sends logs, metrics and spans to Splunk's HTTP Event Collector.",
    .options = weir_hec_exporter_options,
    .config_size = sizeof(exporter_config),
    .state_size = sizeof(exporter_state),
    .check = weir_hec_exporter_check,
    .start = start,
    .receive = receive,
    .stop = stop,
};
