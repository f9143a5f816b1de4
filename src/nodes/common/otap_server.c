/* An OTAP stream: BatchArrowRecords in, and a BatchStatus for each as its outcome arrives.
 *
 * A status is only ever OK, UNAVAILABLE or INVALID_ARGUMENT, since the Collector's exporter takes
 * any other code as permanent. A stream that must end reads no more, answers what it has read, and
 * then gives its reason; senders resend the rest on another. */
#include "nodes/common/otel_endpoint.h"

#include "net/grpc_server.h"
#include "net/hpack.h"
#include "nodes/common/verdicts.h"
#include "pdata/otap/stream.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a sender has to close its stream, once it is told that the connection is closing. */
#define DRAIN_GRACE_NS (500 * WEIR_MILLISECOND_NS)

typedef struct otap_stream {
    weir_endpoint_call base;
    weir_otap_decoder *decoder;
    weir_hpack hpack;
    weir_link pending;
    size_t pending_count;
    uint64_t messages;
    bool paused;

    weir_timer idle, grace;
    bool ending;
    weir_grpc_code end_code;
    char end_reason[WEIR_REASON_SIZE];
    uint64_t end_delay_ns;
} otap_stream;

typedef struct pending_batch {
    otap_stream *stream;
    int64_t id;
    weir_waiter waiter;
    weir_link link;
} pending_batch;

static weir_pool *pool_of(const otap_stream *stream)
{
    return stream->base.endpoint->server.node->pool;
}

static void forget(pending_batch *pending)
{
    pending->stream->pending_count--;
    pending->stream->base.endpoint->waiting--;
    weir_waiter_cancel(&pending->waiter);
    weir_list_remove(&pending->link);
    weir_free(pending);
}

static void destroy(weir_endpoint_call *base)
{
    otap_stream *stream = (otap_stream *)base;
    WEIR_LIST_EACH (link, &stream->pending)
        forget(WEIR_CONTAINER_OF(link, pending_batch, link));
    weir_timer_stop(&stream->idle);
    weir_timer_stop(&stream->grace);
    weir_otap_decoder_destroy(stream->decoder);
    weir_hpack_release(&stream->hpack);
    weir_list_remove(&base->link);
    weir_free(stream);
}

static void begin_ending(otap_stream *stream, weir_grpc_code code, const char *reason)
{
    if (stream->ending) return;
    stream->ending = true;
    stream->end_code = code;
    snprintf(stream->end_reason, sizeof stream->end_reason, "%.*s", WEIR_REASON_SIZE - 1, reason);
}

static void idle_too_long(weir_timer *timer);

/* Every event ends here, and the stream may be gone afterwards. */
static void proceed(otap_stream *stream)
{
    weir_http_request *request = stream->base.request;
    if (stream->ending && stream->pending_count == 0) {
        weir_grpc_status status = {stream->end_code, weir_str_of(stream->end_reason),
                                   stream->end_delay_ns > 0, stream->end_delay_ns};
        weir_grpc_finish(request, &status);
        destroy(&stream->base);
        return;
    }
    bool pause = stream->ending ||
                 stream->pending_count >= stream->base.endpoint->settings->max_waiting_per_stream;
    if (pause != stream->paused) (pause ? weir_grpc_pause : weir_grpc_resume)(request);
    stream->paused = pause;

    const weir_otel_endpoint *endpoint = stream->base.endpoint;
    if (stream->pending_count > 0)
        weir_timer_stop(&stream->idle);
    else
        weir_node_after(endpoint->server.node, &stream->idle,
                        endpoint->settings->server.http.idle_timeout_ns, idle_too_long);
}

/* An open stream keeps its connection from counting as idle, so it needs a limit of its own. */
static void idle_too_long(weir_timer *timer)
{
    otap_stream *stream = WEIR_CONTAINER_OF(timer, otap_stream, idle);
    begin_ending(stream, WEIR_GRPC_UNAVAILABLE, "the stream was idle; open another");
    proceed(stream);
}

static void send_status(otap_stream *stream, int64_t batch_id, const weir_outcome *outcome)
{
    char partial[WEIR_REASON_SIZE + 64];
    weir_otap_status status = {batch_id, WEIR_GRPC_INVALID_ARGUMENT, weir_str_of(outcome->reason)};
    if (outcome->verdict == WEIR_ACK) status.code = WEIR_GRPC_OK;
    if (outcome->verdict == WEIR_RETRYABLE) status.code = WEIR_GRPC_UNAVAILABLE;
    if (outcome->verdict == WEIR_PARTIAL) { /* OTAP has no partial success. */
        snprintf(partial, sizeof partial,
                 "%" PRIu64 " items were rejected, and the rest delivered: %s", outcome->rejected,
                 outcome->reason);
        status.message = weir_str_of(partial);
    }
    weir_writer writer = weir_writer_on(pool_of(stream));
    weir_otap_status_write(&status, &writer);
    weir_slice message;
    weir_error err;
    if (weir_writer_finish(&writer, &message, &err) == WEIR_OK)
        weir_grpc_respond(stream->base.request, message);
    else
        begin_ending(stream, WEIR_GRPC_UNAVAILABLE, err.message);
    weir_slice_release(&message);
}

static void on_outcome(weir_waiter *waiter, const weir_outcome *outcome)
{
    pending_batch *pending = WEIR_CONTAINER_OF(waiter, pending_batch, waiter);
    otap_stream *stream = pending->stream;
    send_status(stream, pending->id, outcome);
    forget(pending);
    proceed(stream);
}

static void submit(otap_stream *stream, const weir_otap_received *received, weir_headers headers)
{
    weir_outcome outcome;
    pending_batch *pending = WEIR_NEW(pool_of(stream), pending_batch);
    if (pending == NULL) {
        weir_batch_unref(received->batch);
        outcome = weir_nack_for(WEIR_CAUSE_FULL, "out of memory");
    } else {
        *pending = (pending_batch){stream, received->batch_id, .waiter.answer = on_outcome};
        if (weir_endpoint_submit(&stream->base, received->batch, headers, &pending->waiter,
                                 &outcome)) {
            weir_list_append(&stream->pending, &pending->link);
            stream->pending_count++;
            return;
        }
        weir_free(pending);
    }
    send_status(stream, received->batch_id, &outcome);
}

static void refuse(otap_stream *stream, const weir_otap_received *received, weir_status status,
                   const weir_error *err)
{
    weir_endpoint_note_refusal(stream->base.endpoint, status, err->message);
    weir_outcome outcome = status == WEIR_TOO_LARGE
                               ? weir_nack(WEIR_PERMANENT, WEIR_OTAP_TOO_LARGE "%s", err->message)
                               : weir_nack_of(status, err);
    /* What has grown too large may be the stream's dictionaries: the batch is at fault only if it
     * fails as the first of a stream. */
    if (status == WEIR_TOO_LARGE && received->is_stream_broken && stream->messages > 1)
        outcome.verdict = WEIR_RETRYABLE;

    if (received->has_id) send_status(stream, received->batch_id, &outcome);
    if (received->is_stream_broken || !received->has_id) {
        bool permanent = outcome.verdict == WEIR_PERMANENT;
        begin_ending(stream, permanent ? WEIR_GRPC_INVALID_ARGUMENT : WEIR_GRPC_UNAVAILABLE,
                     outcome.reason);
    }
}

static void on_message(void *context, WEIR_UNUSED weir_http_request *request, weir_slice *message)
{
    otap_stream *stream = context;
    weir_otap_received received;
    weir_error err;
    weir_status status = weir_otap_decode(stream->decoder, *message, &received, &err);
    stream->messages++;

    /* The header table must follow the sender's, so even a refused batch's block is read. */
    weir_arena arena = weir_arena_on(pool_of(stream));
    weir_headers headers = {0};
    if (received.headers.len > 0 && !received.is_stream_broken) {
        weir_status read =
            weir_hpack_decode(&stream->hpack, received.headers, &arena, &headers, &err);
        received.is_stream_broken = read != WEIR_OK;
        if (read != WEIR_OK) status = read;
    }
    if (status == WEIR_OK) {
        submit(stream, &received, headers);
    } else {
        weir_batch_unref(received.batch);
        refuse(stream, &received, status, &err);
    }
    weir_arena_release(&arena);
    proceed(stream);
}

static void on_refused(void *context, WEIR_UNUSED weir_http_request *request,
                       const weir_refusal *refusal)
{
    otap_stream *stream = context;
    weir_endpoint_note_refusal(stream->base.endpoint, refusal->status, refusal->message);
    stream->end_delay_ns = weir_refusal_delay_ns(stream->base.endpoint->server.node, refusal);
    begin_ending(stream, refusal->grpc_code, refusal->message);
    proceed(stream);
}

static void on_gone(void *context)
{
    destroy(context);
}

static void on_end(void *context, WEIR_UNUSED weir_http_request *request)
{
    begin_ending(context, WEIR_GRPC_OK, "");
    proceed(context);
}

static void grace_over(weir_timer *timer)
{
    otap_stream *stream = WEIR_CONTAINER_OF(timer, otap_stream, grace);
    begin_ending(stream, WEIR_GRPC_UNAVAILABLE, "the connection is closing; open another stream");
    proceed(stream);
}

static void on_drain(void *context, WEIR_UNUSED weir_http_request *request)
{
    otap_stream *stream = context;
    weir_node_after(stream->base.endpoint->server.node, &stream->grace, DRAIN_GRACE_NS, grace_over);
}

void weir_otap_serve(weir_otel_endpoint *endpoint, weir_http_request *request, weir_signal signal)
{
    static const weir_request_handler handler = {on_message, on_refused, on_gone, on_end, on_drain};
    const weir_endpoint_settings *settings = endpoint->settings;
    weir_node *node = endpoint->server.node;
    weir_otap_limits limits = {
        .max_batch_bytes = settings->server.http.max_message_bytes,
        .max_dictionary_bytes = settings->max_dictionary_bytes,
        .max_depth = (uint32_t)settings->max_depth,
    };
    otap_stream *stream = WEIR_NEW(node->pool, otap_stream);
    if (stream != NULL)
        stream->decoder = weir_otap_decoder_create(node->pool, &node->host->codecs, signal, limits);
    if (stream == NULL || stream->decoder == NULL) {
        weir_free(stream);
        weir_grpc_finish(request,
                         &(weir_grpc_status){WEIR_GRPC_UNAVAILABLE, WEIR_STR("out of memory")});
        return;
    }
    stream->base = (weir_endpoint_call){endpoint, request, signal, destroy};
    stream->hpack.pool = node->pool;
    weir_list_init(&stream->pending);
    weir_list_append(&endpoint->calls, &stream->base.link);
    weir_grpc_accept_stream(request, &handler, stream);
    proceed(stream);
}
