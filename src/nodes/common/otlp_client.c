#include "nodes/common/otlp_client.h"

#include "nodes/common/otel_paths.h"
#include "pdata/otlp/otlp_batch.h"

const weir_option weir_export_limit_option_table[] = {
    {"max_in_flight", WEIR_FIELD(COUNT, weir_export_limits, max_in_flight), .default_text = "16",
     .min = "1", .max = "65536", .help = "How many batches each core has awaiting an answer."},
    {"max_message_size", WEIR_FIELD(SIZE, weir_export_limits, max_message_bytes),
     .default_text = "4MiB", .min = "1KiB", .max = "1GiB",
     .help = "The destination's limit. A larger batch is split."},
    {0},
};

weir_status weir_otlp_request_of(const weir_shipment *shipment, size_t max_bytes,
                                 weir_otlp_body *out, weir_error *err)
{
    weir_batch *batch = shipment->message.batch;
    if (batch->form == WEIR_FORM_OTLP)
        out->owner = weir_batch_ref(batch);
    else
        WEIR_TRY(weir_batch_convert(batch, WEIR_FORM_OTLP, NULL, &out->owner, err));
    out->parts = weir_otlp_batch_parts(out->owner, &out->count);
    if (out->owner->bytes <= max_bytes) return WEIR_OK;
    return weir_fail(err, WEIR_TOO_LARGE, "%zu bytes, and max_message_size is %zu",
                     out->owner->bytes, max_bytes);
}

void weir_otlp_accepted(weir_shipment *shipment, weir_str response, weir_otlp_encoding encoding,
                        bool claims_otlp)
{
    if (response.len == 0) {
        weir_shipment_settle(shipment, &weir_acked);
        return;
    }
    weir_node *node = shipment->outbox->node;
    weir_arena arena = weir_arena_on(node->pool);
    weir_otlp_response partial = {0};
    weir_outcome outcome = weir_acked;
    weir_error err;
    weir_status status = weir_otlp_response_read(response, encoding, &arena, &partial, &err);
    if (status != WEIR_OK) {
        /* It may have hidden a rejection, or come from something that is no OTLP server. */
        if (claims_otlp || status == WEIR_NO_MEMORY)
            outcome =
                weir_nack(WEIR_RETRYABLE, "the destination's answer is not OTLP: %s", err.message);
    } else if (partial.rejected > 0) {
        outcome = weir_nack(WEIR_PARTIAL, "%.*s", WEIR_STR_ARGS(partial.message));
        outcome.rejected = partial.rejected;
    } else if (partial.message.len > 0) {
        weir_node_log(node, WEIR_LOG_WARN, "the destination warns: %.*s",
                      WEIR_STR_ARGS(partial.message));
    }
    weir_arena_release(&arena);
    weir_shipment_settle(shipment, &outcome);
}

static void call_done(void *context, const weir_grpc_result *result)
{
    if (result->fault == WEIR_FAULT_NONE && result->status.code == WEIR_GRPC_OK) {
        weir_otlp_accepted(context, weir_slice_str(result->response), WEIR_OTLP_PROTOBUF, true);
        return;
    }
    weir_refused refused = weir_refused_grpc_call(result);
    weir_shipment_refused(context, &refused);
}

void weir_otlp_ship_by_grpc(weir_shipment *shipment, weir_grpc_channel *channel,
                            const weir_client_settings *settings, size_t max_bytes)
{
    weir_grpc_call_config call = {
        .path = weir_otel_paths_of(shipment->message.batch->signal)->otlp_grpc,
        .timeout_ns = weir_shipment_timeout(shipment, settings->timeout_ns),
        .on_done = call_done,
        .context = shipment,
    };
    weir_arena arena = weir_arena_on(shipment->outbox->node->pool);
    weir_otlp_body request = {0};
    weir_error err;
    weir_status status =
        weir_shipment_headers(shipment, settings->client.headers, &arena, &call.headers, &err);
    if (status == WEIR_OK) status = weir_otlp_request_of(shipment, max_bytes, &request, &err);
    if (status == WEIR_OK)
        status = weir_grpc_call_unary(channel, &call, request.parts, request.count, NULL, &err);
    weir_batch_unref(request.owner);
    weir_arena_release(&arena);
    if (status != WEIR_OK) weir_shipment_fail(shipment, status, &err);
}
