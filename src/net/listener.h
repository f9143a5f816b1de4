/* Accepts TCP connections, and completes their TLS handshakes. The rules in options.h apply. */
#pragma once

#include "base/time.h"
#include "net/socket.h"
#include "net/tls.h"

#include <uv.h>

/* How long a drain waits for a client that has just connected to shake hands, or to speak. To be
 * cut off then looks like a server that is down, and fails every call that waits for it. */
#define WEIR_NEWCOMER_GRACE_NS WEIR_SECOND_NS

typedef struct weir_listener weir_listener;

typedef struct weir_listener_config {
    const char *name;           /* Who speaks in the log. */
    const weir_tls_config *tls; /* NULL for none. */
    bool offer_http;            /* Offers h2 and http/1.1 through ALPN. */
    weir_tcp_options tcp;
    size_t max_connections; /* 4096. More wait in the kernel's queue. */

    /* The callback owns `socket`, and starts or closes it. */
    void (*on_accept)(void *context, weir_socket *socket);
    /* After weir_listener_drain: on_accept will not be called again. */
    void (*on_drained)(void *context);
    void *context;
} weir_listener_config;

/* Takes `fd`, a listening socket, on failure too. */
WEIR_NODISCARD weir_status weir_listener_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                                const weir_listener_config *config,
                                                weir_listener **out, weir_error *err);
/* Closes the listening socket, but lets the handshakes that are under way finish. */
void weir_listener_drain(weir_listener *listener);
/* The sockets that it has handed out live on. Accepts NULL. */
void weir_listener_close(weir_listener *listener);
