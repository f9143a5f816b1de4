/* Chooses the proxy for an endpoint. */
#pragma once

#include "net/url.h"

/* A proxy is an http:// URL, perhaps with a user and password, and is used through CONNECT. Each
 * setting that is NULL comes from the environment variable of its name, in either case. */
typedef struct weir_proxy_config {
    const char *http_proxy;  /* For endpoints without TLS. */
    const char *https_proxy; /* For those with it. */
    const char *all_proxy;   /* For both, where the above is empty. */
    /* Commas separate "*", domains (which cover their subdomains), addresses and CIDR ranges; all
     * but a range may have a port. */
    const char *no_proxy;
} weir_proxy_config;

/* The URL of the proxy that leads to `endpoint`, or an empty string for a direct connection. */
weir_str weir_proxy_for(const weir_proxy_config *config, const weir_url *endpoint);
