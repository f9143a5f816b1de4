/* The settings of an HTTP client or a gRPC channel. */
#pragma once

#include "base/compress.h"
#include "net/dialer.h"
#include "net/headers.h"

enum { WEIR_MAX_RESPONSE_HEAD_BYTES = 64 * 1024 };

typedef struct weir_client_config {
    weir_endpoint_config endpoint; /* The path of its URL is not used: each call names its own. */
    /* Sent with every call, unless the call has a field of the same name. A "host" replaces the
     * URL's authority. A user and password in the URL are sent as basic authorization. */
    weir_headers headers;
    const char *user_agent; /* "weir". */

    /* Of requests: gzip, deflate, zstd or zstdarrowN, or NULL or "none". */
    const char *compression;
    int compression_level; /* The codec's own; by default a fast one. */

    size_t max_response_bytes; /* Of a body or message, once decompressed: 4 MiB. */
    /* A connection takes no new calls past this age, less up to a tenth. By default, never. */
    uint64_t max_connection_age_ns;

    size_t max_connections;   /* HTTP only: 16. Further calls wait their turn. */
    uint64_t idle_timeout_ns; /* HTTP only: how long an unused connection is kept: 60 s. */
    weir_http2_options http2; /* gRPC only. */
} weir_client_config;

/* Reads `compression` and `compression_level`. */
WEIR_NODISCARD weir_status weir_client_compression(const weir_client_config *config,
                                                   weir_codec *codec, int *level, weir_error *err);
/* Says what is wrong with the settings. It connects to nothing. */
WEIR_NODISCARD weir_status weir_client_check(const weir_client_config *config, weir_error *err);
