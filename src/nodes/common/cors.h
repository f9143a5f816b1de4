/* Cross-origin requests (https://fetch.spec.whatwg.org/#http-cors-protocol), for senders that run
 * in a browser. */
#pragma once

#include "config/option.h"
#include "net/http_server.h"

typedef struct weir_cors {
    weir_strings origins, headers;
    size_t max_age_seconds;
} weir_cors;

extern const weir_option weir_cors_option_table[]; /* Fills a weir_cors. */

/* Lets an allowed origin read whatever answer the request gets. A preflight is answered here, and
 * true is returned. */
bool weir_cors_intercept(const weir_cors *cors, weir_http_request *request);
