/* A port that takes OTLP, over gRPC or HTTP, and perhaps OTAP: what the `otlp` and `otap` receivers
 * are made of. otel_endpoint.c routes and admits; otlp_server.c and otap_server.c speak. */
#pragma once

#include "nodes/common/server.h"

typedef struct weir_endpoint_settings {
    weir_server_settings server;
    bool wait_for_result;
    uint64_t timeout_ns;
    size_t max_waiting;
    size_t max_depth;
    uint32_t signals;
    weir_strings bearer_tokens;
    const char *token_scheme;
    const char *http_paths[WEIR_SIGNAL_COUNT];
    uint32_t grpc_codecs; /* These two are accepted. */
    bool http_compression;

    bool serves_grpc, serves_http, serves_otap; /* The receiver sets these. */
    size_t max_waiting_per_stream;              /* For OTAP. */
    size_t max_dictionary_bytes;
} weir_endpoint_settings;

/* Both fill a weir_endpoint_settings. */
extern const weir_option weir_grpc_endpoint_option_table[];
extern const weir_option weir_http_endpoint_option_table[];

/* `block` is the YAML that the settings came from. */
WEIR_NODISCARD weir_status weir_endpoint_settings_check(weir_endpoint_settings *settings,
                                                        const weir_yaml *block, weir_error *err);

enum { WEIR_METRIC_BAD_REQUESTS, WEIR_METRIC_BUSY_REQUESTS, WEIR_METRIC_UNAUTHORIZED_REQUESTS };
extern const weir_metric weir_endpoint_metrics[];

/* It lives in the receiver's state. Its `server` is what the receiver drains. */
typedef struct weir_otel_endpoint {
    weir_server server;
    const weir_endpoint_settings *settings;
    weir_link calls; /* Accepted and not yet over. */
    size_t waiting;  /* Batches whose senders await an outcome. */
} weir_otel_endpoint;

WEIR_NODISCARD weir_status weir_endpoint_start(weir_otel_endpoint *endpoint, weir_node *node,
                                               const weir_endpoint_settings *settings,
                                               weir_error *err);
/* Accepts an endpoint that was never started. */
void weir_endpoint_stop(weir_otel_endpoint *endpoint);

/* ---- Between the three files ---- */

/* A request or a stream. Each protocol's record of one begins with this. */
typedef struct weir_endpoint_call {
    weir_otel_endpoint *endpoint;
    weir_http_request *request;
    weir_signal signal;
    void (*destroy)(struct weir_endpoint_call *call);
    weir_link link;
} weir_endpoint_call;

/* Takes a batch into the pipeline. True if `waiter` will be answered; otherwise `*outcome` is the
 * answer. `headers` are the batch's own, beside the request's. Whoever is answered, or cancels the
 * waiter, takes one from the endpoint's `waiting`. */
bool weir_endpoint_submit(const weir_endpoint_call *call, weir_batch *batch, weir_headers headers,
                          weir_waiter *waiter, weir_outcome *outcome);
/* Counts and logs a message that was turned away before it became a batch. */
void weir_endpoint_note_refusal(const weir_otel_endpoint *endpoint, weir_status status,
                                const char *reason);

void weir_otlp_serve(weir_otel_endpoint *endpoint, weir_http_request *request, weir_signal signal);
void weir_otap_serve(weir_otel_endpoint *endpoint, weir_http_request *request, weir_signal signal);
/* Answers any request with an error: a gRPC status, or `http_status` and a google.rpc.Status. */
void weir_otlp_refuse(weir_pool *pool, weir_http_request *request, int http_status,
                      const weir_grpc_status *status);
