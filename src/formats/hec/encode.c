/* Walks a batch's records, and cuts their events into bodies. All events go into one text, which
 * moves as it grows, so until the end a body has only its length. */
#include "formats/hec/encoder.h"

void weir_hec_end_event(weir_hec_encoder *encoder, size_t start)
{
    if (encoder->out.len - start <= encoder->config->max_event_bytes) return;
    encoder->item_too_large = true;
    encoder->out.len = start;
}

void weir_hec_reject(weir_hec_encoder *encoder, uint32_t items, const char *reason)
{
    encoder->out.len = encoder->item_start;
    encoder->item_too_large = false;
    encoder->result->rejected += items;
    encoder->result->rejection_reason = reason;
}

void weir_hec_end_items(weir_hec_encoder *encoder, uint32_t items)
{
    if (encoder->item_too_large) {
        weir_hec_reject(encoder, items, "an event is larger than max_event_size");
        return;
    }
    weir_hec_encoded *result = encoder->result;
    size_t bytes = encoder->out.len - encoder->item_start, limit = encoder->config->max_body_bytes;
    weir_hec_body *body = result->count > 0 ? &result->bodies[result->count - 1] : NULL;
    if (body == NULL || !weir_str_equal(body->token, encoder->token) ||
        (limit > 0 && body->bytes.len + bytes > limit)) {
        if (!WEIR_RESERVE(encoder->pool, result->bodies, encoder->body_capacity,
                          result->count + 1)) {
            encoder->failed = true;
            return;
        }
        body = &result->bodies[result->count++];
        *body = (weir_hec_body){.token = encoder->token};
    }
    body->bytes.len += bytes;
    body->items += items;
    encoder->item_start = encoder->out.len;
}

static bool has_failed(const weir_hec_encoder *encoder)
{
    return encoder->failed || encoder->out.failed || encoder->scratch.failed ||
           encoder->name.failed || encoder->shared_text.failed;
}

static weir_status encode_resource(weir_hec_encoder *encoder, weir_str bytes, weir_signal signal,
                                   weir_error *err)
{
    static void (*const encode_record[])(weir_hec_encoder *, weir_str) = {
        [WEIR_LOGS] = weir_hec_encode_log,
        [WEIR_TRACES] = weir_hec_encode_span,
        [WEIR_METRICS] = weir_hec_encode_metric,
    };
    weir_hec_message group;
    weir_hec_message_read(bytes, &group);
    weir_hec_enter_resource(encoder, group.at[WEIR_RESOURCE_GROUP_RESOURCE].bytes,
                            signal == WEIR_METRICS);

    weir_pb_reader scopes = weir_pb_reader_on(bytes);
    for (weir_str scope; weir_hec_next_of(&scopes, WEIR_RESOURCE_GROUP_SCOPES, &scope);) {
        weir_pb_reader records = weir_pb_reader_on(scope);
        for (weir_str record; !weir_hec_should_stop(encoder) &&
                              weir_hec_next_of(&records, WEIR_SCOPE_GROUP_RECORDS, &record);)
            encode_record[signal](encoder, record);
    }
    weir_hec_flush_series(encoder);
    if (has_failed(encoder)) return weir_fail_memory(err);
    if (weir_hec_should_stop(encoder))
        return weir_fail(err, WEIR_TOO_LARGE, "the batch takes more than %zu bytes as HEC events",
                         encoder->config->max_total_bytes);
    return WEIR_OK;
}

bool weir_hec_should_stop(const weir_hec_encoder *encoder)
{
    return has_failed(encoder) ||
           encoder->out.len + encoder->shared_text.len + encoder->waiting_bytes >
               encoder->config->max_total_bytes;
}

weir_status weir_hec_encode(weir_batch *batch, const weir_hec_encode_config *config,
                            weir_hec_encoded *out, weir_error *err)
{
    *out = (weir_hec_encoded){0};
    WEIR_TRY(weir_batch_to_otlp(batch, &out->source, err));
    weir_pool *pool = batch->pool;
    weir_hec_encoder encoder = {
        .config = config,
        .pool = pool,
        .result = out,
        .out = weir_writer_on(pool),
        .scratch = weir_writer_on(pool),
        .name = weir_writer_on(pool),
        .shared_text = weir_writer_on(pool),
        .arena = weir_arena_on(pool),
        .series_by_head = weir_map_on(pool),
    };
    weir_writer_reserve(&encoder.out, 2 * out->source.len);

    weir_status status = WEIR_OK;
    weir_pb_reader groups = weir_pb_reader_on(weir_slice_str(out->source));
    for (weir_str group;
         status == WEIR_OK && weir_hec_next_of(&groups, WEIR_REQUEST_RESOURCES, &group);)
        status = encode_resource(&encoder, group, batch->signal, err);
    if (status == WEIR_OK) status = weir_writer_finish(&encoder.out, &out->text, err);

    if (status != WEIR_OK) weir_hec_encoded_release(out);
    for (size_t i = 0, offset = 0; i < out->count; offset += out->bodies[i++].bytes.len)
        out->bodies[i].bytes.ptr = out->text.ptr + offset;
    weir_writer_release(&encoder.out);
    weir_writer_release(&encoder.scratch);
    weir_writer_release(&encoder.name);
    weir_writer_release(&encoder.shared_text);
    weir_free(encoder.shared);
    return status;
}

void weir_hec_encoded_release(weir_hec_encoded *encoded)
{
    weir_slice_release(&encoded->text);
    weir_slice_release(&encoded->source);
    weir_free(encoded->bodies);
    *encoded = (weir_hec_encoded){0};
}
