/* One HTTP/2 connection, of either side: nghttp2 tied to a socket, with keep-alive pings.
 *
 * DATA frames are cut from a stream's queue by reference, so a message is never copied on its way
 * out. The connection's window is renewed as soon as bytes arrive, so that one stream that is held
 * back cannot stall the rest; a stream's window is renewed only when its owner says so. */
#pragma once

#include "net/headers.h"
#include "net/socket_setup.h"

#include <nghttp2/nghttp2.h>

typedef struct weir_h2 weir_h2;

/* Its owner embeds it, zeroed but for the queue's pool, and clears the queue in the end. */
typedef struct weir_h2_stream {
    weir_h2 *h2; /* NULL unless attached. */
    int32_t id;
    weir_byte_queue output; /* Add to it, then call weir_h2_send. */
    bool output_ends;       /* Nothing will be added. */
    weir_headers trailers;  /* Sent after the output, if any. Borrowed while attached. */
    bool resets_rest; /* A server's complete answer cuts the request short. Else it is let run. */
    bool head_sent, local_ended, remote_ended;
} weir_h2_stream;

typedef struct weir_h2_handler {
    /* For a server: the zeroed stream of a new request, or NULL to refuse it. */
    weir_h2_stream *(*on_request)(void *context);
    void (*on_field)(weir_h2_stream *stream, weir_str name, weir_str value);
    /* After each block of fields. `remote_ended` is already set if the block ends the stream. */
    void (*on_fields_end)(weir_h2_stream *stream);
    void (*on_data)(weir_h2_stream *stream, weir_str bytes);
    void (*on_remote_end)(weir_h2_stream *stream);
    /* The stream has been detached, and `error_code` is HTTP/2's. */
    void (*on_stream_closed)(weir_h2_stream *stream, uint32_t error_code);

    /* Optional: a frame that concerns the whole connection, after nghttp2 has acted on it. */
    void (*on_control)(void *context, const nghttp2_frame *frame);
    /* The last callback. The owner must still close the connection. */
    void (*on_end)(void *context, weir_net_fault fault, const char *reason);
} weir_h2_handler;

typedef struct weir_h2_config {
    weir_http2_options options;
    uint32_t max_streams; /* For a server. */
    uint32_t max_header_bytes;
    const weir_h2_handler *handler;
    void *context;
} weir_h2_config;

void weir_http2_options_complete(weir_http2_options *options);

/* Starts `socket`, which it borrows. NULL if memory ran out. */
WEIR_NODISCARD weir_h2 *weir_h2_create(weir_net *net, weir_socket *socket,
                                       const weir_h2_config *config);
/* Detach every stream first, and close the socket afterwards. */
void weir_h2_close(weir_h2 *h2);
/* For bytes that were read before the connection was created. */
void weir_h2_receive(weir_h2 *h2, weir_str bytes);

/* Whether this connection can ever start another request, and whether it can now. */
bool weir_h2_takes_requests(const weir_h2 *h2);
bool weir_h2_has_free_stream(const weir_h2 *h2);
/* Attaches `stream` and sends its head, in two parts. False if memory ran out. */
WEIR_NODISCARD bool weir_h2_request(weir_h2 *h2, weir_h2_stream *stream, weir_headers first,
                                    weir_headers second);
/* The head ends the stream if its output is empty and ended, and it has no trailers. */
void weir_h2_respond(weir_h2_stream *stream, weir_headers first, weir_headers second);
/* Has the stream's output sent, as flow control allows. */
void weir_h2_send(weir_h2_stream *stream);
/* Gives back window for bytes that were received, or widens it to at least `bytes`. */
void weir_h2_consume(weir_h2_stream *stream, size_t bytes);
void weir_h2_widen(weir_h2_stream *stream, size_t bytes);
/* Ends the callbacks for a stream, and resets it unless both sides have ended. */
void weir_h2_detach(weir_h2_stream *stream, uint32_t error_code);

/* The two steps of a server's graceful close (RFC 9113, section 6.8): a GOAWAY that refuses nothing
 * and a ping; then, a round trip later, the real one. A client needs only the second. The
 * connection ends once its streams have. The first may call back, so no callback may call it. */
void weir_h2_warn_of_close(weir_h2 *h2);
void weir_h2_go_away(weir_h2 *h2);
/* Whether the frame ends that round trip. The answer to a keep-alive ping does not. */
bool weir_h2_confirms_warning(const nghttp2_frame *frame);
