/* The settings that network nodes have in common, with df_engine's keys. A node splices a table
 * into its own with WEIR_FIELD(SHARED, ..). */
#pragma once

#include "engine/component.h"
#include "net/client.h"
#include "nodes/common/cors.h"

typedef struct weir_tcp_settings {
    bool no_delay;
    uint64_t keepalive_ns, keepalive_interval_ns;
    size_t keepalive_probes;
} weir_tcp_settings;

extern const weir_option weir_tcp_option_table[];
weir_tcp_options weir_tcp_options_of(const weir_tcp_settings *settings);

extern const weir_option weir_http2_option_table[];      /* Fills a weir_http2_options. */
extern const weir_option weir_server_tls_option_table[]; /* Fills a weir_tls_config. */

/* ---- Servers ---- */

typedef struct weir_server_settings {
    const char *address_text; /* The node's own table names the key for this. */
    weir_address address;     /* Set by weir_server_settings_check. */
    bool has_tls;
    weir_tcp_settings tcp;
    weir_tls_config tls;
    weir_http_server_config http; /* Its limits and timeouts. */
    weir_strings htpasswd;
    weir_cors cors;
    weir_string_map response_headers;
} weir_server_settings;

/* TLS, TCP, passwords, CORS, and the limits on connections and slow clients. */
extern const weir_option weir_server_option_table[];
/* An option's `check`, for the path of a URL. */
weir_status weir_check_path(const void *member, weir_error *err);
/* If `key` is written in `block` at all, it must list tokens: an unset variable must not turn them
 * into an open door. */
WEIR_NODISCARD weir_status weir_tokens_check(weir_strings tokens, const weir_yaml *block,
                                             const char *key, weir_error *err);

/* `block` is the YAML that the settings came from, and `address_key` the address's key there. */
WEIR_NODISCARD weir_status weir_server_settings_check(weir_server_settings *settings,
                                                      const weir_yaml *block,
                                                      const char *address_key, weir_error *err);

/* ---- Clients ---- */

typedef struct weir_client_settings {
    const char *url; /* The node's own table names the key for this. */
    uint64_t timeout_ns;
    weir_string_map headers;
    const char *username, *password;
    weir_tcp_settings tcp;
    bool has_tls, plaintext;
    weir_tls_config tls;
    int64_t compression_level;
    weir_client_config client; /* Completed by weir_client_settings_check. */
} weir_client_settings;

/* Timeouts, compression, static headers, TLS, TCP and proxies. */
extern const weir_option weir_client_option_table[];
/* Those, with `grpc_endpoint` and HTTP/2's. */
extern const weir_option weir_grpc_client_option_table[];

/* `settings` must not move afterwards. */
WEIR_NODISCARD weir_status weir_client_settings_check(weir_client_settings *settings,
                                                      const weir_yaml *block, const char *url_key,
                                                      weir_arena *arena, weir_error *err);
