#include "net/grpc_server.h"

#include "base/encoding.h"
#include "net/server_parts.h"

static const weir_header head_fields[] = {
    {WEIR_STR_INIT(":status"), WEIR_STR_INIT("200")},
    {WEIR_STR_INIT("content-type"), WEIR_STR_INIT("application/grpc")},
};
static const weir_headers head = {head_fields, WEIR_COUNT_OF(head_fields)};

void weir_grpc_accept_unary(weir_http_request *request, const weir_request_handler *handler,
                            void *context)
{
    WEIR_ASSERT(request->is_grpc);
    weir_exchange_accept(weir_exchange_of(request), WEIR_INTAKE_UNARY, handler, context);
}

static void send_head(weir_exchange *x)
{
    if (!x->head_sent) weir_h2_respond(&x->stream, head, x->added.headers);
    x->head_sent = true;
}

void weir_grpc_accept_stream(weir_http_request *request, const weir_request_handler *handler,
                             void *context)
{
    WEIR_ASSERT(request->is_grpc);
    weir_exchange *x = weir_exchange_of(request);
    weir_exchange_accept(x, WEIR_INTAKE_STREAM, handler, context);
    send_head(x); /* Some clients wait for it before they send. */
}

void weir_grpc_pause(weir_http_request *request)
{
    weir_exchange_of(request)->intake.paused = true;
}

void weir_grpc_resume(weir_http_request *request)
{
    weir_exchange *x = weir_exchange_of(request);
    if (x->intake.paused) weir_net_defer(x->net, &x->task);
    x->intake.paused = false;
}

void weir_grpc_respond(weir_http_request *request, weir_slice message)
{
    weir_exchange *x = weir_exchange_of(request);
    if (!weir_exchange_may_send(x)) return;
    weir_grpc_frame(&x->stream.output, false, &message, 1);
    if (x->head_sent) weir_h2_send(&x->stream);
    send_head(x);
    weir_gate_wake(x->intake.gate);
}

/* Returns `text`, moved to the arena and perhaps encoded. Its `ptr` is NULL if memory ran out. */
static weir_str keep(weir_arena *arena, weir_writer *text, bool as_base64)
{
    weir_str plain = weir_writer_str(text);
    size_t size = as_base64 ? weir_base64_size(plain.len) : plain.len;
    char *copy = text->failed ? NULL : weir_arena_alloc(arena, size, 1);
    if (copy != NULL && as_base64) weir_base64_encode(plain, copy);
    if (copy != NULL && !as_base64) memcpy(copy, plain.ptr, size);
    weir_writer_release(text);
    return (weir_str){copy, size};
}

static void write_accepted_encodings(const weir_exchange *x, weir_writer *text)
{
    weir_write_text(text, "identity");
    for (weir_codec codec = WEIR_CODEC_GZIP; codec < WEIR_CODEC_COUNT; codec++) {
        if ((x->intake.limits->refused_codecs & 1U << codec) == 0)
            weir_write_format(text, ",%s", weir_codec_name(codec));
    }
}

/* Empty if memory ran out. */
static weir_headers trailers_for(weir_exchange *x, const weir_grpc_status *status)
{
    weir_arena *arena = &x->arena;
    static const weir_header success = {WEIR_STR_INIT("grpc-status"), WEIR_STR_INIT("0")};
    if (status->code == WEIR_GRPC_OK) return (weir_headers){&success, 1};

    weir_header *fields = WEIR_ARENA_ARRAY(arena, weir_header, 4);
    if (fields == NULL) return (weir_headers){0};
    size_t count = 0;
    weir_writer text = weir_writer_on(arena->pool);
    weir_write_format(&text, "%d", status->code);
    fields[count++] = (weir_header){success.name, keep(arena, &text, false)};
    weir_grpc_message_encode(status->message, &text);
    fields[count++] = (weir_header){WEIR_STR("grpc-message"), keep(arena, &text, false)};
    if (status->code == WEIR_GRPC_UNIMPLEMENTED) { /* It may have been the compression. */
        write_accepted_encodings(x, &text);
        fields[count++] =
            (weir_header){WEIR_STR("grpc-accept-encoding"), keep(arena, &text, false)};
    }
    if (status->has_retry_delay) {
        weir_grpc_status details = *status;
        details.message = weir_str_head(details.message, WEIR_ERROR_SIZE);
        weir_grpc_status_encode(&details, &text);
        fields[count++] =
            (weir_header){WEIR_STR("grpc-status-details-bin"), keep(arena, &text, true)};
    }
    for (size_t i = 0; i < count; i++)
        if (fields[i].value.ptr == NULL) return (weir_headers){0};
    return (weir_headers){fields, count};
}

void weir_grpc_finish(weir_http_request *request, const weir_grpc_status *status)
{
    WEIR_ASSERT(request->is_grpc);
    weir_exchange *x = weir_exchange_of(request);
    weir_headers trailers = trailers_for(x, status);
    weir_exchange_disown(x);
    if (trailers.count == 0) weir_exchange_doom(x);
    /* In the "Trailers-Only" form they are part of the head. */
    for (size_t i = 0; !x->head_sent && i < trailers.count; i++) {
        weir_header field = trailers.items[i];
        if (weir_header_list_add(&x->added, field.name, field.value) != WEIR_OK)
            weir_exchange_doom(x);
    }
    if (x->doomed) return;

    x->stream.output_ends = x->stream.resets_rest = true;
    if (x->head_sent) {
        x->stream.trailers = trailers;
        weir_h2_send(&x->stream);
    } else {
        send_head(x);
    }
}
