/* Receives UDP datagrams. The rules in options.h apply. */
#pragma once

#include "base/pool.h"
#include "base/status.h"
#include "base/str.h"

#include <uv.h>

typedef struct weir_udp weir_udp;

typedef struct weir_udp_config {
    size_t buffer_bytes; /* Asked of the kernel, which may grant less. */
    void (*on_datagram)(void *context, weir_str bytes);
    /* The kernel dropped this many, because its buffer was full. */
    void (*on_overflow)(void *context, uint32_t datagrams);
    void *context;
} weir_udp_config;

/* Takes `fd`, a bound and non-blocking socket, on failure too. */
WEIR_NODISCARD weir_status weir_udp_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                           const weir_udp_config *config, weir_udp **out,
                                           weir_error *err);
/* Whether datagrams wait in the kernel. */
bool weir_udp_has_input(const weir_udp *udp);
/* Accepts NULL. */
void weir_udp_close(weir_udp *udp);
