/* An HTTP/1.1 client for one origin, with a pool of kept-alive connections made on demand. Calls
 * wait for an attempt to connect, and fail at once while the dialer backs off. A call that finds
 * its pooled connection already closed is sent again on another. Redirects are not followed.
 * The rules in options.h apply. */
#pragma once

#include "net/client.h"

typedef struct weir_http_client weir_http_client;
typedef struct weir_http_call weir_http_call;

enum { WEIR_HTTP_MAX_SENDS = 3 }; /* Of a call that keeps meeting connections that have closed. */

typedef struct weir_http_result {
    weir_net_fault fault;
    const char *reason; /* With a fault: what happened, and with which endpoint. */
    /* Without one: */
    int status;
    weir_headers headers;
    weir_slice body; /* Decompressed. */
    /* Either way: how many times the server may have got the request. */
    int sends;
} weir_http_result;

typedef struct weir_http_call_config {
    const char *method;       /* "POST". Any but HEAD, whose answers are framed otherwise. */
    weir_str target;          /* The path and any query: "/". */
    const char *content_type; /* Or NULL. */
    weir_headers headers;
    const weir_slice *body; /* Its parts, in order. */
    size_t body_count;
    uint64_t timeout_ns; /* For the whole call: 30 s. */

    /* Called exactly once, unless the call is cancelled or the client closed first. */
    void (*on_done)(void *context, const weir_http_result *result);
    /* Optional, for an answer with no end in sight: is given the body of a 200 as it comes, and not
     * decompressed, in place of on_done. The first piece may be empty. */
    void (*on_piece)(void *context, weir_str piece);
    void *context;
} weir_http_call_config;

WEIR_NODISCARD weir_status weir_http_client_create(uv_loop_t *loop, weir_pool *pool,
                                                   const weir_client_config *config,
                                                   weir_http_client **out, weir_error *err);
/* Cancels every call. Accepts NULL. */
void weir_http_client_close(weir_http_client *client);

/* It fails, with no callback, only for a bad header or target, or for lack of memory. `out` may be
 * NULL; the call is valid until on_done begins. */
WEIR_NODISCARD weir_status weir_http_client_call(weir_http_client *client,
                                                 const weir_http_call_config *config,
                                                 weir_http_call **out, weir_error *err);
void weir_http_call_cancel(weir_http_call *call);
