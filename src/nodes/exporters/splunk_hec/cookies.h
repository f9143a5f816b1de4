/* The cookies of one destination. A load balancer uses them to send a poll to the server that gave
 * out the id, so they are returned as they came; their attributes are not looked at. */
#pragma once

#include "net/headers.h"

enum { WEIR_MAX_COOKIE_BYTES = 4096 };

/* Zeroed, it is empty. */
typedef struct weir_cookies {
    uint64_t version; /* It changes whenever the cookies do. */
    size_t length;
    char text[WEIR_MAX_COOKIE_BYTES]; /* The value of a Cookie header. */
} weir_cookies;

/* Keeps what a response sets, if its request was sent with the current version. Of several first
 * requests that reached different servers, one thus decides. What does not fit is left out. */
void weir_cookies_update(weir_cookies *cookies, uint64_t sent_version, weir_headers response);
