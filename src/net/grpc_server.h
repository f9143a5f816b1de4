/* Serves the requests of an HTTP server whose `is_grpc` is set. Answers are not compressed. */
#pragma once

#include "net/http_server.h"

/* Instead of weir_http_accept. A unary call's message is delivered once the client has ended its
 * side; one with no message, or with two, is refused. */
void weir_grpc_accept_unary(weir_http_request *request, const weir_request_handler *handler,
                            void *context);
void weir_grpc_accept_stream(weir_http_request *request, const weir_request_handler *handler,
                             void *context);

/* A paused stream delivers nothing, not even its end, and flow control holds its client back. */
void weir_grpc_pause(weir_http_request *request);
void weir_grpc_resume(weir_http_request *request);

/* Sends one message, which may be empty. If that fails, on_gone follows. */
void weir_grpc_respond(weir_http_request *request, weir_slice message);
/* Ends the call, accepted or not. A unary call that succeeds sends one message first. */
void weir_grpc_finish(weir_http_request *request, const weir_grpc_status *status);
