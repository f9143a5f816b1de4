/* TLS with no socket: a session is fed the bytes that arrive, and queues those to be sent. */
#pragma once

#include "net/byte_queue.h"
#include "net/tls.h"

/* Loaded settings, from which sessions are made. Sessions may outlive it. */
typedef struct weir_tls weir_tls;

/* `protocols` is an ALPN list in wire form, which may be empty. `name` speaks in the log. */
WEIR_NODISCARD weir_status weir_tls_create(const weir_tls_config *config, weir_tls_role role,
                                           weir_str protocols, const char *name, weir_pool *pool,
                                           weir_tls **out, weir_error *err);
/* Accepts NULL. */
void weir_tls_destroy(weir_tls *tls);
uint64_t weir_tls_handshake_timeout(const weir_tls *tls);
/* OpenSSL's state for a new connection, after any reload that is due; or NULL. A client passes the
 * name or address that it dialled, and a server NULL. */
struct ssl_st *weir_tls_new_connection(weir_tls *tls, const char *host, uint64_t now_ns);

/* The first and most specific entry of OpenSSL's error queue, which is emptied. */
const char *weir_tls_take_error(void);

/* It must not move once opened. */
typedef struct weir_tls_session {
    struct ssl_st *ssl;
    weir_str input;         /* What has arrived. A step that ends in WAIT has taken all of it. */
    weir_byte_queue output; /* What is to be sent. */
} weir_tls_session;

typedef enum weir_tls_step {
    WEIR_TLS_DONE,
    WEIR_TLS_WAIT,   /* For more input. */
    WEIR_TLS_CLOSED, /* By the peer, in good order. */
    WEIR_TLS_FAILED, /* `err` says why. */
} weir_tls_step;

/* Takes `ssl`, which may be NULL, on failure too. False if memory ran out. */
WEIR_NODISCARD bool weir_tls_session_open(weir_tls_session *session, struct ssl_st *ssl,
                                          weir_pool *pool);
/* Accepts a zeroed session. */
void weir_tls_session_close(weir_tls_session *session);

weir_tls_step weir_tls_handshake(weir_tls_session *session, weir_error *err);
/* Decrypts until `room` is full (DONE) or another step is reached. It always sets `*size`. */
weir_tls_step weir_tls_read(weir_tls_session *session, char *room, size_t capacity, size_t *size,
                            weir_error *err);
/* Encrypts one record from the front of `plain`, which is not empty. */
weir_tls_step weir_tls_write(weir_tls_session *session, weir_byte_queue *plain, weir_error *err);
/* Queues the alert that ends the stream. */
void weir_tls_shutdown(weir_tls_session *session);
