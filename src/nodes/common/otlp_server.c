/* OTLP's Export call, over gRPC and over HTTP in protobuf or JSON. */
#include "nodes/common/otel_endpoint.h"

#include "base/json_writer.h"
#include "net/grpc_server.h"
#include "pdata/otlp/json.h"
#include "pdata/otlp/response.h"

#include <inttypes.h>
#include <stdio.h>

#define PROTOBUF_TYPE "application/x-protobuf"
#define JSON_TYPE "application/json"

typedef struct export_call {
    weir_endpoint_call base;
    weir_otlp_encoding encoding;
    weir_waiter waiter;
} export_call;

void weir_otlp_refuse(weir_pool *pool, weir_http_request *request, int http_status,
                      const weir_grpc_status *status)
{
    if (request->is_grpc) {
        weir_grpc_finish(request, status);
        return;
    }
    bool as_protobuf = weir_content_type_is(request->headers, PROTOBUF_TYPE);
    weir_writer body = weir_writer_on(pool);
    if (as_protobuf) {
        weir_grpc_status_encode(status, &body);
    } else {
        weir_write_format(&body, "{\"code\":%d,\"message\":", (int)status->code);
        weir_json_write_string(&body, status->message);
        weir_write_byte(&body, '}');
    }
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRIu64,
             (status->retry_delay_ns - 1) / WEIR_SECOND_NS + 1);
    weir_header extra = {0};
    if (status->has_retry_delay)
        extra = (weir_header){WEIR_STR("retry-after"), weir_str_of(seconds)};
    if (http_status == 401) extra = (weir_header){WEIR_STR("www-authenticate"), WEIR_STR("Bearer")};
    if (http_status == 405) extra = (weir_header){WEIR_STR("allow"), WEIR_STR("POST")};

    weir_http_response response = {
        .status = http_status,
        .content_type = as_protobuf ? PROTOBUF_TYPE : JSON_TYPE,
        .headers = {&extra, extra.name.len > 0},
    };
    if (weir_writer_finish(&body, &response.body, NULL) != WEIR_OK) response.content_type = NULL;
    weir_http_respond(request, &response);
    weir_slice_release(&response.body);
}

static void destroy(weir_endpoint_call *base)
{
    export_call *call = (export_call *)base;
    base->endpoint->waiting -= call->waiter.ticket != NULL;
    weir_waiter_cancel(&call->waiter);
    weir_list_remove(&base->link);
    weir_free(call);
}

static void fail(export_call *call, int http_status, weir_grpc_code code, const char *message,
                 uint64_t retry_after_ns)
{
    weir_grpc_status status = {code, weir_str_of(message), retry_after_ns > 0, retry_after_ns};
    weir_otlp_refuse(call->base.endpoint->server.node->pool, call->base.request, http_status,
                     &status);
    destroy(&call->base);
}

static void succeed(export_call *call, const weir_outcome *outcome)
{
    weir_http_request *request = call->base.request;
    weir_otlp_response partial = {0};
    if (outcome->verdict == WEIR_PARTIAL)
        partial = (weir_otlp_response){outcome->rejected, weir_str_of(outcome->reason)};

    weir_writer writer = weir_writer_on(call->base.endpoint->server.node->pool);
    weir_otlp_response_write(&writer, call->encoding, call->base.signal, &partial);
    weir_slice body;
    weir_error err;
    if (weir_writer_finish(&writer, &body, &err) != WEIR_OK) {
        fail(call, 503, WEIR_GRPC_UNAVAILABLE, err.message, 0);
        return;
    }
    if (request->is_grpc) {
        weir_grpc_respond(request, body);
        weir_grpc_finish(request, &(weir_grpc_status){WEIR_GRPC_OK});
    } else {
        const char *type = call->encoding == WEIR_OTLP_JSON ? JSON_TYPE : PROTOBUF_TYPE;
        weir_http_respond(request, &(weir_http_response){200, type, .body = body});
    }
    weir_slice_release(&body);
    destroy(&call->base);
}

static void answer(export_call *call, const weir_outcome *outcome)
{
    if (outcome->verdict == WEIR_RETRYABLE)
        fail(call, 503, WEIR_GRPC_UNAVAILABLE, outcome->reason, outcome->retry_after_ns);
    else if (outcome->verdict == WEIR_PERMANENT)
        fail(call, 400, WEIR_GRPC_INVALID_ARGUMENT, outcome->reason, 0);
    else
        succeed(call, outcome);
}

static void on_outcome(weir_waiter *waiter, const weir_outcome *outcome)
{
    export_call *call = WEIR_CONTAINER_OF(waiter, export_call, waiter);
    call->base.endpoint->waiting--;
    answer(call, outcome);
}

static void on_message(void *context, WEIR_UNUSED weir_http_request *request, weir_slice *message)
{
    export_call *call = context;
    const weir_otel_endpoint *endpoint = call->base.endpoint;
    weir_pool *pool = endpoint->server.node->pool;
    uint32_t max_depth = (uint32_t)endpoint->settings->max_depth;
    weir_batch *batch;
    weir_error err;
    weir_status status =
        call->encoding == WEIR_OTLP_JSON
            ? weir_batch_from_json(pool, call->base.signal, weir_slice_str(*message), max_depth,
                                   &batch, &err)
            : weir_batch_from_otlp(pool, call->base.signal, *message, max_depth, &batch, &err);
    weir_outcome outcome;
    if (status != WEIR_OK) {
        weir_endpoint_note_refusal(endpoint, status, err.message);
        outcome = weir_nack_of(status, &err);
    } else if (weir_endpoint_submit(&call->base, batch, (weir_headers){0}, &call->waiter,
                                    &outcome)) {
        return;
    }
    answer(call, &outcome);
}

static void on_refused(void *context, WEIR_UNUSED weir_http_request *request,
                       const weir_refusal *refusal)
{
    export_call *call = context;
    weir_endpoint_note_refusal(call->base.endpoint, refusal->status, refusal->message);
    fail(call, refusal->http_status, refusal->grpc_code, refusal->message,
         weir_refusal_delay_ns(call->base.endpoint->server.node, refusal));
}

static void on_gone(void *context)
{
    destroy(context);
}

void weir_otlp_serve(weir_otel_endpoint *endpoint, weir_http_request *request, weir_signal signal)
{
    static const weir_request_handler handler = {on_message, on_refused, on_gone};
    weir_pool *pool = endpoint->server.node->pool;
    export_call *call = WEIR_NEW(pool, export_call);
    if (call == NULL) {
        weir_otlp_refuse(pool, request, 503,
                         &(weir_grpc_status){WEIR_GRPC_UNAVAILABLE, WEIR_STR("out of memory")});
        return;
    }
    call->base = (weir_endpoint_call){endpoint, request, signal, destroy};
    call->encoding = !request->is_grpc && weir_content_type_is(request->headers, JSON_TYPE)
                         ? WEIR_OTLP_JSON
                         : WEIR_OTLP_PROTOBUF;
    call->waiter.answer = on_outcome;
    weir_list_append(&endpoint->calls, &call->base.link);

    if (request->is_grpc)
        weir_grpc_accept_unary(request, &handler, call);
    else if (!weir_str_is(request->method, "POST"))
        fail(call, 405, WEIR_GRPC_UNIMPLEMENTED, "the method must be POST", 0);
    else if (call->encoding != WEIR_OTLP_JSON &&
             !weir_content_type_is(request->headers, PROTOBUF_TYPE))
        fail(call, 415, WEIR_GRPC_INVALID_ARGUMENT,
             "the content type must be " PROTOBUF_TYPE " or " JSON_TYPE, 0);
    else
        weir_http_accept(request, &handler, call);
}
