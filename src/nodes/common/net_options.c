#include "nodes/common/net_options.h"

#include "net/url.h"
#include "nodes/common/passwords.h"

#define DNS_PREFIX WEIR_STR("dns:///")

const weir_option weir_tcp_option_table[] = {
    {"tcp_nodelay", WEIR_FIELD(BOOL, weir_tcp_settings, no_delay), .default_text = "true",
     .help = "Send small writes at once."},
    {"tcp_keepalive", WEIR_FIELD(DURATION, weir_tcp_settings, keepalive_ns), .default_text = "45s",
     .min = "1s", .max = "9h", .help = "Probe a connection that has been silent this long."},
    {"tcp_keepalive_interval", WEIR_FIELD(DURATION, weir_tcp_settings, keepalive_interval_ns),
     .default_text = "15s", .min = "1s", .max = "9h", .help = "The time between probes."},
    {"tcp_keepalive_retries", WEIR_FIELD(COUNT, weir_tcp_settings, keepalive_probes),
     .default_text = "5", .min = "1", .max = "127",
     .help = "Close after this many unanswered probes."},
    {0},
};

weir_tcp_options weir_tcp_options_of(const weir_tcp_settings *settings)
{
    return (weir_tcp_options){
        .delay = !settings->no_delay,
        .keepalive_ns = settings->keepalive_ns,
        .keepalive_interval_ns = settings->keepalive_interval_ns,
        .keepalive_probes = (uint32_t)settings->keepalive_probes,
    };
}

const weir_option weir_http2_option_table[] = {
    {"initial_stream_window_size", WEIR_FIELD(SIZE, weir_http2_options, stream_window_bytes),
     .default_text = "2MiB", .min = "65535", .max = "1GiB",
     .help = "The HTTP/2 window of a stream."},
    {"initial_connection_window_size",
     WEIR_FIELD(SIZE, weir_http2_options, connection_window_bytes), .default_text = "16MiB",
     .min = "65535", .max = "1GiB", .help = "The HTTP/2 window of a connection."},
    {"max_frame_size", WEIR_FIELD(SIZE, weir_http2_options, max_frame_bytes),
     .default_text = "1MiB", .min = "16KiB", .max = "16777215",
     .help = "The largest HTTP/2 frame that the peer may send."},
    {"http2_keepalive_interval", WEIR_FIELD(DURATION, weir_http2_options, ping_interval_ns),
     .default_text = "30s", .min = "1ms",
     .help = "Ping a busy connection that has been silent this long."},
    {"http2_keepalive_timeout", WEIR_FIELD(DURATION, weir_http2_options, ping_timeout_ns),
     .default_text = "10s", .min = "1ms", .help = "Close if a ping is not answered in this time."},
    {"http2_adaptive_window", WEIR_IGNORED("weir's windows follow its byte budget")},
    {0},
};

static const weir_option identity_options[] = {
    {"cert_file", WEIR_FIELD(STRING, weir_tls_config, cert_file),
     .help = "A PEM file with our certificate and its chain."},
    {"cert_pem", WEIR_FIELD(STRING, weir_tls_config, cert_pem), .help = "The same, inline."},
    {"key_file", WEIR_FIELD(STRING, weir_tls_config, key_file), .help = "A PEM file with our key."},
    {"key_pem", WEIR_FIELD(SECRET, weir_tls_config, key_pem), .help = "The same, inline."},
    {"handshake_timeout", WEIR_FIELD(DURATION, weir_tls_config, handshake_timeout_ns),
     .default_text = "10s", .min = "1ms",
     .help = "Close a connection whose handshake takes longer."},
    {"reload_interval", WEIR_FIELD(DURATION, weir_tls_config, reload_interval_ns),
     .default_text = "1s", .min = "1ms",
     .help = "Look at the files for changes at most this often, as connections are made."},
    {0},
};

const weir_option weir_server_tls_option_table[] = {
    {.kind = WEIR_OPTION_SHARED, .table = identity_options},
    {"client_ca_file", WEIR_FIELD(STRING, weir_tls_config, ca_file),
     .help = "Require of each client a certificate from an authority in this PEM file."},
    {"client_ca_pem", WEIR_FIELD(STRING, weir_tls_config, ca_pem), .help = "The same, inline."},
    {"include_system_ca_certs_pool", WEIR_FIELD(BOOL, weir_tls_config, include_system_cas),
     .default_text = "false",
     .help = "Also accept client certificates from the system's authorities."},
    {"watch_client_ca", WEIR_IGNORED("weir always reloads files that change")},
    {0},
};

const weir_option weir_server_option_table[] = {
    {"tls", WEIR_FIELD(BLOCK, weir_server_settings, tls), .table = weir_server_tls_option_table,
     WEIR_PRESENT(weir_server_settings, has_tls), .help = "Accept only TLS."},
    {"htpasswd", WEIR_FIELD(STRINGS, weir_server_settings, htpasswd),
     .help = "If set, a request needs Basic authorization that matches one of these lines of "
             "user:password. A password may be hashed with bcrypt, SHA-1 or crypt(3)."},
    {"cors", WEIR_FIELD(BLOCK, weir_server_settings, cors), .table = weir_cors_option_table,
     .help = "Which web pages may send from a browser."},
    {"response_headers", WEIR_FIELD(STRING_MAP, weir_server_settings, response_headers),
     .help = "Headers to add to every answer."},
    {"max_connections", WEIR_FIELD(COUNT, weir_server_settings, http.max_connections),
     .default_text = "4096", .min = "1", .help = "On each core. More wait to be accepted."},
    {"read_header_timeout", WEIR_FIELD(DURATION, weir_server_settings, http.header_timeout_ns),
     .default_text = "10s", .min = "1ms",
     .help = "The time that a client has to send a request's head."},
    {"read_timeout", WEIR_FIELD(DURATION, weir_server_settings, http.body_timeout_ns),
     .default_text = "30s", .min = "1ms",
     .help = "Refuse a message that makes no headway for this long."},
    {"idle_timeout", WEIR_FIELD(DURATION, weir_server_settings, http.idle_timeout_ns),
     .default_text = "5m", .min = "1ms",
     .help = "Close a connection that is unused for this long."},
    {"max_connection_age", WEIR_FIELD(DURATION, weir_server_settings, http.max_connection_age_ns),
     .help = "Ask clients to reconnect after about this long, so that new instances get traffic."},
    {WEIR_FIELD(SHARED, weir_server_settings, tcp), .table = weir_tcp_option_table},
    {0},
};

weir_status weir_check_path(const void *member, weir_error *err)
{
    const char *path = *(const char *const *)member;
    if (path[0] == '/' && strpbrk(path, "?# \t\r\n") == NULL) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID,
                     "must be a path: it starts with a slash, and has no space, '?' or '#'");
}

weir_status weir_tokens_check(weir_strings tokens, const weir_yaml *block, const char *key,
                              weir_error *err)
{
    bool usable = tokens.count > 0;
    for (size_t i = 0; i < tokens.count; i++)
        usable &= tokens.items[i][0] != '\0';
    if (usable || weir_yaml_get(block, key) == NULL) return WEIR_OK;
    return weir_option_fail(err, block, key,
                            "needs one or more tokens, none of them empty; or leave the key out to "
                            "let anyone in");
}

static weir_status check_response_headers(weir_string_map headers, weir_error *err)
{
    static const char *const own[] = {"content-type", "content-encoding", "grpc-status"};
    for (size_t i = 0; i < headers.count; i++) {
        weir_header header = weir_header_of(headers.items[i].key, headers.items[i].value);
        WEIR_TRY(weir_header_check(header, err));
        for (size_t k = 0; k < WEIR_COUNT_OF(own); k++)
            if (weir_str_equal_nocase(header.name, weir_str_of(own[k])))
                return weir_fail(err, WEIR_INVALID, "each answer has its own '%s'", own[k]);
    }
    return WEIR_OK;
}

weir_status weir_server_settings_check(weir_server_settings *settings, const weir_yaml *block,
                                       const char *address_key, weir_error *err)
{
    if (weir_address_resolve(weir_str_of(settings->address_text), &settings->address, err) !=
        WEIR_OK)
        return weir_option_fail(err, block, address_key, "%s", err->message);
    if (weir_yaml_get(block, "htpasswd") != NULL &&
        weir_htpasswd_check(settings->htpasswd, err) != WEIR_OK)
        return weir_option_fail(err, block, "htpasswd", "%s", err->message);
    if (check_response_headers(settings->response_headers, err) != WEIR_OK)
        return weir_option_fail(err, block, "response_headers", "%s", err->message);
    /* An unset variable must not turn mutual TLS into an open door. */
    const weir_yaml *tls = weir_yaml_get(block, "tls");
    bool names_authority =
        weir_yaml_get(tls, "client_ca_file") != NULL || weir_yaml_get(tls, "client_ca_pem") != NULL;
    if (names_authority &&
        weir_str_of(settings->tls.ca_file).len + weir_str_of(settings->tls.ca_pem).len == 0)
        return weir_option_fail(err, block, "tls",
                                "has an empty client_ca_file or client_ca_pem; fill it in, or "
                                "remove it to admit any client");
    if (settings->has_tls && weir_tls_check(&settings->tls, WEIR_TLS_SERVER, err) != WEIR_OK)
        return weir_option_fail(err, block, "tls", "%s", err->message);
    return WEIR_OK;
}

static const weir_option client_tls_options[] = {
    {WEIR_FIELD(SHARED, weir_client_settings, tls), .table = identity_options},
    {"ca_file", WEIR_FIELD(STRING, weir_client_settings, tls.ca_file),
     .help = "Trust the authorities in this PEM file."},
    {"ca_pem", WEIR_FIELD(STRING, weir_client_settings, tls.ca_pem), .help = "The same, inline."},
    {"include_system_ca_certs_pool", WEIR_FIELD(BOOL, weir_client_settings, tls.include_system_cas),
     .default_text = "true", .help = "Also trust the system's authorities."},
    {"server_name_override", WEIR_FIELD(STRING, weir_client_settings, tls.server_name),
     .help = "Expect this name in the certificate, instead of the endpoint's."},
    {"insecure_skip_verify", WEIR_FIELD(BOOL, weir_client_settings, tls.insecure_skip_verify),
     .default_text = "false", .help = "Accept any certificate."},
    {"insecure", WEIR_FIELD(BOOL, weir_client_settings, plaintext), .default_text = "false",
     .help = "Use no TLS, unless the endpoint starts with https://."},
    {0},
};

static const weir_option proxy_options[] = {
    {"http_proxy", WEIR_FIELD(SECRET, weir_proxy_config, http_proxy),
     .help = "The proxy for endpoints without TLS. By default, HTTP_PROXY."},
    {"https_proxy", WEIR_FIELD(SECRET, weir_proxy_config, https_proxy),
     .help = "The proxy for endpoints with TLS. By default, HTTPS_PROXY."},
    {"all_proxy", WEIR_FIELD(SECRET, weir_proxy_config, all_proxy),
     .help = "The proxy where the others are empty. By default, ALL_PROXY."},
    {"no_proxy", WEIR_FIELD(STRING, weir_proxy_config, no_proxy),
     .help = "Domains, addresses and ranges to reach directly. By default, NO_PROXY."},
    {0},
};

static const weir_option basic_auth_options[] = {
    {"username", WEIR_FIELD(STRING, weir_client_settings, username), .required = true,
     .help = "The user's name."},
    {"password", WEIR_FIELD(SECRET, weir_client_settings, password), .help = "The password."},
    {0},
};

const weir_option weir_client_option_table[] = {
    {"timeout", WEIR_FIELD(DURATION, weir_client_settings, timeout_ns), .default_text = "30s",
     .min = "1ms", .max = "24h",
     .help = "Nack a batch that the destination has not answered in this time."},
    {"connect_timeout",
     WEIR_FIELD(DURATION, weir_client_settings, client.endpoint.connect_timeout_ns),
     .default_text = "3s", .min = "1ms",
     .help = "For resolving the name, and for each of its addresses."},
    {"compression", WEIR_FIELD(STRING, weir_client_settings, client.compression),
     .alias = "compression_method", .default_text = "none",
     .help = "How requests are compressed: none, gzip, deflate or zstd."},
    {"compression_level", WEIR_FIELD(INT64, weir_client_settings, compression_level), .min = "0",
     .max = "12", .help = "The codec's level. By default, a fast one."},
    {"headers", WEIR_FIELD(STRING_MAP, weir_client_settings, headers),
     .help = "Headers to send with every request."},
    {"basic_auth", .kind = WEIR_OPTION_BLOCK, .table = basic_auth_options,
     .help = "Sent as the Authorization header."},
    {"user_agent", WEIR_FIELD(STRING, weir_client_settings, client.user_agent),
     .default_text = "weir", .help = "The User-Agent header."},
    {"max_connection_age", WEIR_FIELD(DURATION, weir_client_settings, client.max_connection_age_ns),
     .help = "Resolve the name and connect anew after about this long, so that new instances get "
             "traffic."},
    {"tls", .kind = WEIR_OPTION_BLOCK, .table = client_tls_options,
     WEIR_PRESENT(weir_client_settings, has_tls),
     .help =
         "TLS is used for an https:// endpoint, and for one with no scheme if this is written."},
    {"proxy", WEIR_FIELD(BLOCK, weir_client_settings, client.endpoint.proxy),
     .table = proxy_options, .help = "An HTTP proxy, used through CONNECT."},
    {WEIR_FIELD(SHARED, weir_client_settings, tcp), .table = weir_tcp_option_table},
    {"concurrency_limit", WEIR_IGNORED("max_in_flight bounds the requests")},
    {0},
};

const weir_option weir_grpc_client_option_table[] = {
    {"grpc_endpoint", WEIR_FIELD(STRING, weir_client_settings, url), .required = true,
     .help = "The destination, such as https://collector.example:4317."},
    {.kind = WEIR_OPTION_SHARED, .table = weir_client_option_table},
    {WEIR_FIELD(SHARED, weir_client_settings, client.http2), .table = weir_http2_option_table},
    {"keep_alive_while_idle", WEIR_FIELD(BOOL, weir_client_settings, client.http2.ping_while_idle),
     .default_text = "false",
     .help = "Also ping a connection with no call on it, which many servers forbid."},
    {"startup_check",
     WEIR_IGNORED("weir starts before its destinations, and nacks until they are up")},
    {"buffer_size", WEIR_IGNORED("max_in_flight bounds the requests")},
    {0},
};

weir_status weir_client_settings_check(weir_client_settings *settings, const weir_yaml *block,
                                       const char *url_key, weir_arena *arena, weir_error *err)
{
    weir_client_config *client = &settings->client;
    weir_header *headers = WEIR_ARENA_ARRAY(arena, weir_header, settings->headers.count + 1);
    if (headers == NULL) return weir_fail_memory(err);
    for (size_t i = 0; i < settings->headers.count; i++) {
        const weir_string_pair *pair = &settings->headers.items[i];
        headers[i] = (weir_header){weir_str_of(pair->key), weir_str_trim(weir_str_of(pair->value))};
        if (weir_header_check(headers[i], err) != WEIR_OK)
            return weir_option_fail(err, block, "headers", "%s", err->message);
    }
    weir_codec codec;
    int level;
    if (weir_client_compression(client, &codec, &level, err) != WEIR_OK)
        return weir_option_fail(err, block, "compression", "%s", err->message);
    /* gRPC's own way to say that a name is to be resolved. */
    if (weir_str_starts_with(weir_str_of(settings->url), DNS_PREFIX))
        settings->url += DNS_PREFIX.len;
    weir_url url;
    if (weir_url_parse(weir_str_of(settings->url), &url, err) != WEIR_OK)
        return weir_option_fail(err, block, url_key, "%s", err->message);

    client->headers = (weir_headers){headers, settings->headers.count};
    if (settings->username != NULL) {
        if (weir_headers_get(client->headers, "authorization").ptr != NULL)
            return weir_option_fail(err, block, "basic_auth", "`headers` has an Authorization too");
        const char *credentials = weir_basic_credentials(weir_str_of(settings->username),
                                                         weir_str_of(settings->password), arena);
        if (credentials == NULL) return weir_fail_memory(err);
        headers[client->headers.count++] = weir_header_of("authorization", credentials);
    }
    client->compression_level = (int)settings->compression_level;
    client->endpoint.url = settings->url;
    client->endpoint.tcp = weir_tcp_options_of(&settings->tcp);
    if (settings->has_tls && (url.secure || !settings->plaintext))
        client->endpoint.tls = &settings->tls;
    if (weir_client_check(client, err) != WEIR_OK)
        return weir_option_fail(err, block, client->endpoint.tls != NULL ? "tls" : url_key, "%s",
                                err->message);
    return WEIR_OK;
}
