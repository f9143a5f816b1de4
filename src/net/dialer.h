/* Makes connections to one endpoint, one at a time. Each attempt resolves the name afresh, tries
 * every address, passes through a proxy if one applies, and completes the TLS handshake. After a
 * failure it backs off, from 100 ms up to 2 s. The rules in options.h apply. */
#pragma once

#include "net/proxy.h"
#include "net/socket.h"
#include "net/tls.h"

#include <uv.h>

typedef struct weir_endpoint_config {
    const char *url;
    /* For https, where NULL means the defaults. It is an error beside http://, and it turns TLS on
     * for a URL with no scheme. */
    const weir_tls_config *tls;
    weir_proxy_config proxy;
    weir_tcp_options tcp;
    uint64_t connect_timeout_ns; /* For the name, for each address and for the proxy: 3 s. */
} weir_endpoint_config;

/* Parses the URL, with `secure` and the default port set as the TLS settings imply. */
WEIR_NODISCARD weir_status weir_endpoint_url(const weir_endpoint_config *config, weir_url *out,
                                             weir_error *err);
/* Says what is wrong with the URL, the proxy or the TLS settings. It connects to nothing. */
WEIR_NODISCARD weir_status weir_endpoint_check(const weir_endpoint_config *config, weir_error *err);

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
