/* A connected byte stream over TCP, with or without TLS. A listener or a dialer makes one.
 * It holds no buffer while idle, and all that is written in one turn of the loop leaves in one
 * system call. The rules in options.h apply. */
#pragma once

#include "base/buf.h"
#include "net/address.h"
#include "net/options.h"

typedef struct weir_socket weir_socket;

typedef struct weir_socket_handler {
    /* `bytes` lie in a buffer that the whole loop shares. */
    void (*on_data)(void *context, weir_str bytes);
    /* Optional: the peer will send no more, but may still read. Without it the socket ends. */
    void (*on_eof)(void *context);
    /* Optional: the kernel has taken all that was written. */
    void (*on_flushed)(void *context);
    /* The last callback; the owner must still close the socket. `fault` is WEIR_FAULT_NONE when it
     * ended in good order. */
    void (*on_end)(void *context, weir_net_fault fault, const char *reason);
} weir_socket_handler;

/* Starts reading. `handler` must outlive the socket. */
void weir_socket_start(weir_socket *socket, const weir_socket_handler *handler, void *context);
/* Drops whatever is unsent. Accepts NULL. */
void weir_socket_close(weir_socket *socket);

/* Stops on_data until the socket is resumed. Within on_data, `unread` may be the tail of its bytes,
 * which is then delivered again; elsewhere it is empty. */
void weir_socket_pause(weir_socket *socket, weir_str unread);
void weir_socket_resume(weir_socket *socket);
/* Bounds each read, and so what a pause can leave in memory. 0 restores the default, 1 MiB. */
void weir_socket_limit_reads(weir_socket *socket, size_t bytes);
/* Ends the socket with WEIR_FAULT_TIMEOUT once it has read nothing for so long while not paused. */
void weir_socket_set_idle_timeout(weir_socket *socket, uint64_t timeout_ns);

/* Whether bytes wait in the kernel. Timers run before reads, so after a long turn of the loop a
 * peer can look idle when it is not. */
bool weir_socket_has_input(const weir_socket *socket);

/* A failure, of memory too, ends the socket, as does a peer that takes nothing for a minute. */
void weir_socket_write(weir_socket *socket, weir_slice bytes);
size_t weir_socket_unsent_bytes(const weir_socket *socket);
/* Sends what was written and then the end of the stream. It discards what the peer still sends, for
 * a moment, since closing on unread bytes could destroy the peer's copy of ours. Then on_end. */
void weir_socket_finish(weir_socket *socket);

const weir_address *weir_socket_peer(const weir_socket *socket);
