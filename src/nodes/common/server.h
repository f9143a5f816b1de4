/* A receiver's HTTP server, from listening to draining, and what it reads from a request's head. */
#pragma once

#include "engine/node.h"
#include "nodes/common/net_options.h"
#include "nodes/common/passwords.h"

/* It lives inside its owner, which sets `on_request` and may set the next two. */
typedef struct weir_server {
    void (*on_request)(struct weir_server *server, weir_http_request *request);
    /* Whether a message may be read now. By default: whether the node's port has room. */
    bool (*has_room)(struct weir_server *server, const weir_http_request *request);
    weir_counter *wrong_passwords;
    weir_node *node;
    const weir_server_settings *settings;
    weir_http_server *http;
    weir_passwords passwords;
    bool drained;
} weir_server;

WEIR_NODISCARD weir_status weir_server_start(weir_server *server, weir_node *node,
                                             const weir_server_settings *settings, weir_error *err);
/* For the node's hooks of these names. All accept a server that was never started. */
void weir_server_drain(weir_server *server);
bool weir_server_busy(const weir_server *server);
void weir_server_stop(weir_server *server);

/* How long the sender of a request that was not read should wait, or 0 if that would not help. */
uint64_t weir_refusal_delay_ns(const weir_node *node, const weir_refusal *refusal);

/* The credential after `scheme` in the Authorization header. Its `ptr` is NULL if there is none. */
weir_str weir_authorization(weir_headers headers, const char *scheme);

/* Copies the headers that the node's `header_capture` policy names, from `headers` and, for names
 * that it lacks, from `fallback`. `*out` may be NULL. False if memory ran out. */
WEIR_NODISCARD bool weir_capture_headers(weir_node *node, weir_headers headers,
                                         weir_headers fallback, weir_captured **out);
