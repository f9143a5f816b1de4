/* The parts of the HTTP server. A connection speaks one protocol, which turns its bytes into
 * exchanges; an exchange is one request and its answer, and is all that the owner sees.
 *
 * A callback to the owner may close the server, and with it any of these. They are freed only by a
 * later task, so after such a callback it is enough to look at `closed` or `connection`. */
#pragma once

#include "net/http2.h"
#include "net/intake.h"

typedef struct weir_connection weir_connection;
typedef struct weir_exchange weir_exchange;

struct weir_http_server {
    weir_net *net;
    weir_gate *gate;
    weir_link line; /* Of messages that wait for room. */
    weir_http_server_config config;
    weir_listener *listener;
    weir_link connections;
    weir_task task;
    bool draining, drained, closed;
};

typedef struct weir_protocol {
    /* Takes over the socket. False if memory ran out. */
    bool (*open)(weir_connection *connection);
    void (*receive)(weir_connection *connection, weir_str bytes);
    /* Closes or drains what has waited too long, and returns when to be called again. */
    uint64_t (*check_time)(weir_connection *connection, uint64_t now_ns);
    void (*drain)(weir_connection *connection);
    /* Every exchange has been detached. `state` is freed later, with the connection. */
    void (*close)(weir_connection *connection);

    void (*on_admitted)(weir_exchange *exchange, size_t bytes);
    void (*on_consumed)(weir_exchange *exchange, size_t bytes);

    /* With `whole`, the response's body is all of it. None of these calls back. */
    void (*send_head)(weir_exchange *exchange, const weir_http_response *response, bool whole);
    void (*send_piece)(weir_exchange *exchange, weir_slice piece);
    void (*send_end)(weir_exchange *exchange);
    size_t (*unsent_bytes)(const weir_exchange *exchange);
    /* Ends the exchange so that the client cannot take its answer for whole. */
    void (*abort)(weir_exchange *exchange);
} weir_protocol;

extern const weir_protocol weir_server_http1, weir_server_http2;

struct weir_connection {
    weir_http_server *server;
    weir_link link;
    weir_socket *socket;
    const weir_protocol *protocol; /* NULL until the first bytes tell. */
    void *state;                   /* The protocol's: one block. */
    size_t preface_matched;

    weir_link exchanges;
    size_t answers_owed;
    uint64_t quiet_since_ns; /* The last answer, or else the connection's start. */
    uint64_t drain_ns;       /* When draining began, or is to begin. */
    bool draining, closed;
    weir_alarm *alarm;
    weir_task task;
};

/* Owners that hold one of its requests are told, unless the server is closed. */
void weir_connection_close(weir_connection *connection);
/* Starts to drain. It may call back, so no callback of the protocol may call it. */
void weir_connection_drain(weir_connection *connection);
/* Has check_time called by `time_ns`. */
void weir_connection_check_by(weir_connection *connection, uint64_t time_ns);

struct weir_exchange {
    weir_http_request request;
    weir_header_list added; /* To the answer. */
    weir_net *net;
    weir_connection *connection; /* NULL once detached. */
    weir_link link;
    weir_task task;

    weir_arena arena;
    weir_header_list fields;
    weir_status head_status; /* Of collecting the fields. */
    weir_intake intake;
    weir_h2_stream stream; /* For HTTP/2. */

    const weir_request_handler *handler;
    void *context;
    bool dispatched;
    bool owned; /* The owner holds it, and owes the answer. */
    bool head_sent;
    bool doomed; /* Its answer cannot be sent whole, so it is to be aborted. */
    bool told_of_drain;
};

static inline weir_exchange *weir_exchange_of(weir_http_request *request)
{
    return WEIR_CONTAINER_OF(request, weir_exchange, request);
}

/* NULL if memory ran out. */
WEIR_NODISCARD weir_exchange *weir_exchange_create(weir_connection *connection);
void weir_exchange_add_field(weir_exchange *x, weir_str name, weir_str value);
/* Both are copied. */
void weir_exchange_set_method(weir_exchange *x, weir_str method);
void weir_exchange_set_target(weir_exchange *x, weir_str target);
/* Shows the finished head to the owner. `body_bytes` may be WEIR_UNKNOWN_SIZE. */
void weir_exchange_dispatch(weir_exchange *x, size_t body_bytes);
/* Instead, answers a head that could not be read. */
void weir_exchange_reject(weir_exchange *x, const char *message);
/* The protocol is done with it. If the owner is not, it is told that the client has gone. */
void weir_exchange_detach(weir_exchange *x);

void weir_exchange_accept(weir_exchange *x, weir_intake_mode mode,
                          const weir_request_handler *handler, void *context);
/* False if no more may be sent, in which case the exchange is doomed. */
bool weir_exchange_may_send(weir_exchange *x);
void weir_exchange_doom(weir_exchange *x);
/* The owner has given its whole answer. Call it before sending the last of it. */
void weir_exchange_disown(weir_exchange *x);

/* RFC 9110, section 6.4.1. */
static inline bool weir_http_status_has_body(int http_status)
{
    return http_status != 204 && http_status != 304;
}
