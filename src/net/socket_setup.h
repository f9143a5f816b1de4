/* How the listener and the dialer bring a socket to the point where they hand it out. */
#pragma once

#include "net/byte_queue.h"
#include "net/loop.h"
#include "net/socket.h"
#include "net/tls_session.h"

/* Takes `fd`, a non-blocking stream socket, on failure too. NULL if resources ran out. */
WEIR_NODISCARD weir_socket *weir_socket_open(weir_net *net, int fd, const weir_address *peer,
                                             weir_tcp_options options);

/* Each starts a phase of a started socket, which ends in `on_ready` or in the handler's on_end. */
void weir_socket_await_connection(weir_socket *socket, void (*on_ready)(void *context));
void weir_socket_shake_hands(weir_socket *socket, weir_tls *tls, const char *host,
                             void (*on_ready)(void *context));

/* Calls `on_closed` from within weir_socket_close, whoever owns the socket by then. */
void weir_socket_watch(weir_socket *socket, void (*on_closed)(void *watcher), void *watcher);

/* For protocols that queue their bytes themselves: what is added during this turn is sent. */
weir_byte_queue *weir_socket_output(weir_socket *socket);
