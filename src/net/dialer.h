/* Makes connections to one endpoint, one at a time. Each attempt resolves the name afresh, tries
 * every address, passes through a proxy if one applies, and completes the TLS handshake. After a
 * failure it backs off, from 100 ms up to 2 s. The rules in options.h apply. */
#pragma once

#include "net/endpoint.h"
#include "net/socket.h"

#include <uv.h>

typedef struct weir_dialer weir_dialer;

typedef struct weir_dialer_handler {
    const char *protocol; /* To offer through ALPN, or NULL. */
    /* The callback owns `socket`, and starts or closes it. */
    void (*on_connected)(void *context, weir_socket *socket);
    void (*on_failed)(void *context, weir_net_fault fault, const char *reason);
} weir_dialer_handler;

/* `handler` must outlive the dialer. */
WEIR_NODISCARD weir_status weir_dialer_create(uv_loop_t *loop, weir_pool *pool,
                                              const weir_endpoint_config *config,
                                              const weir_dialer_handler *handler, void *context,
                                              weir_dialer **out, weir_error *err);
/* Accepts NULL. */
void weir_dialer_close(weir_dialer *dialer);

/* Starts an attempt, unless one is under way. While backing off, it fails as the last one did. */
void weir_dialer_dial(weir_dialer *dialer);
/* Counts a connection that proved useless as a failed attempt. */
void weir_dialer_back_off(weir_dialer *dialer, weir_net_fault fault, const char *reason);
