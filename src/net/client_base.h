/* What the HTTP client and the gRPC channel make of their settings. */
#pragma once

#include "net/client.h"
#include "net/loop.h"

enum { WEIR_MAX_RESPONSE_HEAD_BYTES = 64 * 1024 };

#define WEIR_CALL_TIMEOUT_NS (30 * WEIR_SECOND_NS)
#define WEIR_EARLY_SUCCESS "the server claimed success before it could have read the request"

typedef struct weir_client_base {
    weir_net *net;
    weir_dialer *dialer;
    weir_arena arena;
    bool secure;
    const char *endpoint; /* Its host and port, for messages. */
    weir_str authority;
    weir_headers headers; /* With the user agent and any credentials, and without "host". */

    weir_codec codec;
    int level;
    weir_str encoding;
    size_t max_response_bytes;
    uint64_t max_connection_age_ns;
} weir_client_base;

/* On failure there is nothing to release. */
WEIR_NODISCARD weir_status weir_client_base_init(weir_client_base *base, uv_loop_t *loop,
                                                 weir_pool *pool, const weir_client_config *config,
                                                 const weir_dialer_handler *handler, void *context,
                                                 weir_error *err);
void weir_client_base_release(weir_client_base *base);

/* Checks a call's target and fields, and returns the fields followed by those of the client that
 * they do not replace. The array is in `arena`; the text is not copied. A call cannot replace
 * "host" or what describes the body. */
WEIR_NODISCARD weir_status weir_client_fields(const weir_client_base *base, weir_str target,
                                              weir_headers own, weir_arena *arena,
                                              weir_headers *out, weir_error *err);

/* When a connection that is made now stops taking calls. */
uint64_t weir_client_retirement(weir_client_base *base);
