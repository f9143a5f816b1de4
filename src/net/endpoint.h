/* Where a client connects to, and by what route: directly, or through a proxy. */
#pragma once

#include "net/options.h"
#include "net/proxy.h"
#include "net/tls.h"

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

typedef struct weir_route {
    const char *host;
    bool secure;
    const char *next_hop; /* The proxy's host, or else the endpoint's. */
    uint16_t next_hop_port;
    const char *tunnel_request; /* NULL without a proxy. */
    const char *label;          /* The endpoint and any proxy, for messages. */
} weir_route;

/* Its texts are kept in `arena`. */
WEIR_NODISCARD weir_status weir_endpoint_route(const weir_endpoint_config *config,
                                               weir_arena *arena, weir_route *out, weir_error *err);
