#include "net/grpc_reply.h"

#include "base/encoding.h"
#include "net/url.h"

weir_grpc_reply weir_grpc_reply_on(weir_pool *pool, weir_codecs *codecs, size_t max_message_bytes)
{
    return (weir_grpc_reply){
        .codecs = codecs,
        .deframer = {.max_bytes = max_message_bytes},
        .message = weir_writer_on(pool),
        .text = weir_writer_on(pool),
    };
}

void weir_grpc_reply_release(weir_grpc_reply *reply)
{
    weir_writer_release(&reply->message);
    weir_writer_release(&reply->text);
}

static void read_details(weir_grpc_reply *reply, weir_str text)
{
    char *bytes = weir_alloc(reply->text.pool, text.len);
    reply->text.failed |= bytes == NULL;
    size_t size;
    weir_grpc_status details;
    if (bytes != NULL && weir_base64_decode(text, bytes, &size) &&
        weir_grpc_status_decode((weir_str){bytes, size}, &details)) {
        reply->status.has_retry_delay = details.has_retry_delay;
        reply->status.retry_delay_ns = details.retry_delay_ns;
    }
    weir_free(bytes);
}

void weir_grpc_reply_field(weir_grpc_reply *reply, weir_str name, weir_str value)
{
    uint64_t number;
    int level;
    if (weir_str_is(name, "grpc-status")) {
        bool known = weir_str_to_u64(value, &number) && number <= WEIR_GRPC_UNAUTHENTICATED;
        /* Of several, a failure wins. */
        if (reply->status.code == WEIR_GRPC_OK)
            reply->status.code = known ? (weir_grpc_code)number : WEIR_GRPC_UNKNOWN;
        reply->has_status = true;
    } else if (weir_str_is(name, "grpc-message")) {
        reply->text.len = 0;
        weir_url_decode(&reply->text, value, false);
    } else if (weir_str_is(name, "grpc-status-details-bin")) {
        read_details(reply, value);
    } else if (reply->head_read) {
        return;
    } else if (weir_str_is(name, ":status") && weir_str_to_u64(value, &number)) {
        reply->http_status = (int)WEIR_MIN(number, 999);
    } else if (weir_str_is(name, "content-type")) {
        reply->is_grpc = weir_str_starts_with(value, WEIR_STR("application/grpc"));
    } else if (weir_str_is(name, "grpc-encoding")) {
        reply->deframer.has_encoding =
            weir_encoding_parse(value, &reply->codec, &level) && reply->codec != WEIR_CODEC_NONE;
    }
}

weir_status weir_grpc_reply_fields_end(weir_grpc_reply *reply, bool ends_stream, weir_error *err)
{
    if (!ends_stream) { /* Only trailers can give the status. */
        reply->has_status = false;
        reply->status = (weir_grpc_status){0};
    }
    if (reply->head_read || reply->http_status / 100 == 1) return WEIR_OK;
    reply->head_read = true;
    /* A proxy may send a gRPC failure under another HTTP status. */
    if (reply->has_status && reply->status.code != WEIR_GRPC_OK) return WEIR_OK;
    if (reply->http_status != 200)
        return weir_fail(err, WEIR_INVALID, "the server answered with HTTP status %d, not gRPC",
                         reply->http_status);
    if (!reply->is_grpc)
        return weir_fail(err, WEIR_INVALID, "the server's content type is not application/grpc");
    return WEIR_OK;
}

weir_status weir_grpc_reply_read(weir_grpc_reply *reply, weir_str *input, weir_slice *out,
                                 weir_error *err)
{
    *out = (weir_slice){0};
    weir_deframed event;
    do
        WEIR_TRY(weir_grpc_deframe(&reply->deframer, input, &reply->message, &event, err));
    while (event == WEIR_DEFRAMED_LENGTH);
    if (event == WEIR_DEFRAMED_NOTHING) return WEIR_OK;
    if (!reply->deframer.compressed || reply->message.len == 0)
        return weir_writer_finish(&reply->message, out, err);

    weir_status status = weir_decompress(
        reply->codecs, reply->codec, weir_writer_str(&reply->message),
        (weir_decompress_limits){reply->deframer.max_bytes}, reply->message.pool, out, err);
    weir_writer_release(&reply->message);
    return status;
}

weir_status weir_grpc_reply_end(weir_grpc_reply *reply, weir_grpc_status *out, weir_error *err)
{
    if (!reply->has_status)
        return weir_fail(err, WEIR_INVALID, "the server ended the call without a grpc-status");
    if (reply->text.failed) return weir_fail_memory(err);
    *out = reply->status;
    out->message = weir_writer_str(&reply->text);
    if (out->code != WEIR_GRPC_OK) return WEIR_OK;
    return weir_grpc_deframer_end(&reply->deframer, &reply->message, err);
}
