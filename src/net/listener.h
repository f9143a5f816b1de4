/* Accepts TCP connections, and completes their TLS handshakes. The rules in options.h apply. */
#pragma once

#include "net/socket.h"
#include "net/tls.h"

#include <uv.h>

typedef struct weir_listener weir_listener;

typedef struct weir_listener_config {
    const char *name;           /* Who speaks in the log. */
    const weir_tls_config *tls; /* NULL for none. */
    bool offer_http;            /* Offers h2 and http/1.1 through ALPN. */
    weir_tcp_options tcp;
    size_t max_connections; /* 4096. More wait in the kernel's queue. */

    /* The callback owns `socket`, and starts or closes it. */
    void (*on_accept)(void *context, weir_socket *socket);
    void *context;
} weir_listener_config;

/* Takes `fd`, a listening socket, on failure too. */
WEIR_NODISCARD weir_status weir_listener_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                                const weir_listener_config *config,
                                                weir_listener **out, weir_error *err);
/* The sockets that it has handed out live on. Accepts NULL. */
void weir_listener_close(weir_listener *listener);
