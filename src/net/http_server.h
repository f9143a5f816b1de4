/* A server of HTTP/1.1 and HTTP/2 on one port, told apart by a connection's first bytes. gRPC calls
 * are requests like any other, answered through grpc_server.h. The rules in options.h apply.
 *
 * The owner sees a request's head first, and at once either answers it or accepts it. An accepted
 * request is read when the byte budget has room for it, and is answered whenever the owner likes.
 * The request is the owner's until it ends the answer, on_gone is called, or the server closes. */
#pragma once

#include "base/compress.h"
#include "net/grpc.h"
#include "net/headers.h"
#include "net/listener.h"

typedef struct weir_http_server weir_http_server;

/* The head of a request. Only the server makes one. */
typedef struct weir_http_request {
    weir_str method;
    weir_str path;        /* As sent, up to any '?'. */
    weir_str query;       /* Without the '?'. */
    weir_headers headers; /* HTTP/2's :authority is among them, as "host". */
    const weir_address *peer;
    bool is_grpc;        /* An HTTP/2 POST of application/grpc. */
    uint64_t timeout_ns; /* From grpc-timeout, or 0. It is for the owner to enforce. */
} weir_http_request;

/* Why a body or message was not read, and how to say so in either protocol. */
typedef struct weir_refusal {
    /* WEIR_INVALID (400, or 415 for an encoding), WEIR_TOO_LARGE (413), WEIR_FULL or WEIR_NO_MEMORY
     * (503), or WEIR_UNAVAILABLE for a sender that is too slow (408, or 503 if memory is short). */
    weir_status status;
    int http_status;
    weir_grpc_code grpc_code;
    const char *message;
} weir_refusal;

typedef struct weir_request_handler {
    /* The whole body or unary message, or each message of a stream, decompressed. It always has a
     * buffer, even when empty. */
    void (*on_message)(void *context, weir_http_request *request, weir_slice *message);
    /* Nothing more will be read. The owner answers, now or later; weir_http_refuse will do. */
    void (*on_refused)(void *context, weir_http_request *request, const weir_refusal *refusal);
    /* The client went away, and the request with it. An HTTP/1.1 client that has closed its side
     * may still be reading, so it counts as gone only after a second. */
    void (*on_gone)(void *context);

    /* For gRPC streams: the client has sent its last message. */
    void (*on_end)(void *context, weir_http_request *request);
    /* Optional: the connection is draining, so an answer with no natural end should be ended. */
    void (*on_drain)(void *context, weir_http_request *request);
} weir_request_handler;

typedef struct weir_http_server_config {
    const char *name;           /* Who speaks in the log. */
    const weir_tls_config *tls; /* NULL for none. */
    weir_tcp_options tcp;
    weir_http2_options http2;

    size_t max_connections;   /* 4096. */
    size_t max_streams;       /* On one connection: 256. */
    size_t max_header_bytes;  /* 32 KiB. */
    size_t max_message_bytes; /* Both before and after decompression: 64 MiB. */
    unsigned refused_codecs;  /* A bit, 1 << codec, for each encoding that is turned off. */

    uint64_t header_timeout_ns; /* To send a head: 10 s. */
    uint64_t body_timeout_ns;   /* To make headway with a body or message: 30 s. */
    uint64_t idle_timeout_ns;   /* For a connection that is owed no answer: 5 min. */
    uint64_t admission_wait_ns; /* How long a message may wait for room: 1 s. */
    /* A connection is drained at this age, give or take a tenth. By default, never. */
    uint64_t max_connection_age_ns;

    /* Must answer or accept `request` before it returns. */
    void (*on_request)(void *context, weir_http_request *request);
    /* Optional: asked, beside the pool, before a message of `bytes` is read. It reserves nothing,
     * so several messages may be let in on the strength of one free place. For the message that
     * has waited longest it is asked again whenever something is answered, and every few ms. It
     * must not call the server. */
    bool (*has_room)(void *context, const weir_http_request *request, size_t bytes);
    /* After weir_http_server_drain: every answer is written and every connection closed. */
    void (*on_drained)(void *context);
    void *context;
} weir_http_server_config;

/* Takes `fd`, a listening socket, on failure too. */
WEIR_NODISCARD weir_status weir_http_server_create(uv_loop_t *loop, weir_pool *pool, int fd,
                                                   const weir_http_server_config *config,
                                                   weir_http_server **out, weir_error *err);
/* Closes the listening socket and asks clients to leave. Requests that were already on their way
 * still arrive, for a moment. It sets no deadline. */
void weir_http_server_drain(weir_http_server *server);
/* Drops every connection and request, and what is unsent. Accepts NULL. */
void weir_http_server_close(weir_http_server *server);

/* Reads the body, which may be empty. `handler` must outlive the request. */
void weir_http_accept(weir_http_request *request, const weir_request_handler *handler,
                      void *context);

typedef struct weir_http_response {
    int status;
    const char *content_type; /* Or NULL. */
    weir_headers headers;     /* Any that fails weir_header_check is left out. */
    weir_slice body;
} weir_http_response;

/* Adds a field, which it copies, to whatever answer the request gets. */
void weir_http_add_header(weir_http_request *request, weir_header header);
/* Sends the whole answer. If memory runs out, the client sees a broken connection or stream. */
void weir_http_respond(weir_http_request *request, const weir_http_response *response);
/* Answers with the refusal's message: as a gRPC status if the request is gRPC, else as text. */
void weir_http_refuse(weir_http_request *request, const weir_refusal *refusal);

/* An answer in pieces, to an accepted request. A client that leaves a mebibyte of them unread is
 * dropped, so an owner that can skip pieces should look at weir_http_unsent_bytes first. */
void weir_http_begin_response(weir_http_request *request, const weir_http_response *response);
void weir_http_write(weir_http_request *request, weir_slice piece);
void weir_http_end_response(weir_http_request *request);
size_t weir_http_unsent_bytes(const weir_http_request *request);
