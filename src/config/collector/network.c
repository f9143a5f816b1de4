/* The settings of servers and clients that the Collector's components share. */
#include "config/collector/translator.h"

#define OPENSSL_DECIDES "OpenSSL's own configuration chooses them"

static const weir_rule common_tls_rules[] = {
    {"cert_file"},
    {"cert_pem"},
    {"key_file"},
    {"key_pem"},
    {"include_system_ca_certs_pool"},
    {"reload_interval", WEIR_UNLESS_ZERO},
    {"min_version", WEIR_REFUSE("weir takes TLS 1.2 and 1.3"), .unless = "1.2"},
    {"max_version", WEIR_REFUSE("weir takes TLS 1.2 and 1.3"), .unless = "1.3"},
    {"cipher_suites", WEIR_REFUSE(OPENSSL_DECIDES)},
    {"curve_preferences", WEIR_REFUSE(OPENSSL_DECIDES)},
    {"tpm", WEIR_REFUSE("weir reads keys as PEM")},
    {0},
};

const weir_rule weir_server_tls_rules[] = {
    {"client_ca_file", .is_guard = true},
    {"client_ca_file_reload", WEIR_PASS},
    {"ca_file", WEIR_WARN("only client_ca_file makes a server check its clients")},
    {"ca_pem", WEIR_WARN("only client_ca_file makes a server check its clients")},
    {WEIR_SHARED(common_tls_rules)},
    {0},
};

const weir_rule weir_client_tls_rules[] = {
    {"ca_file"},
    {"ca_pem"},
    {"insecure", WEIR_PASS},
    {"include_system_ca_certs_pool", WEIR_PASS},
    {"insecure_skip_verify"},
    {"server_name_override"},
    {WEIR_SHARED(common_tls_rules)},
    {0},
};

static const weir_rule endpoint_rules[] = {
    {"read_buffer_size", WEIR_PASS},
    {"write_buffer_size", WEIR_PASS},
    {"middlewares", WEIR_REFUSE("weir has no such extensions")},
    {0},
};

/* ---- Servers ---- */

static void capture_headers(weir_translator *t, const weir_yaml *value, WEIR_UNUSED weir_yaml *to)
{
    if (weir_read_flag(t, value, false)) weir_capture_needed_headers(t, t->part);
}

static const weir_rule server_rules[] = {
    {"endpoint", .to = "listening_addr"},
    {"transport", WEIR_REFUSE("weir listens on TCP"), .unless = "tcp"},
    {"dialer", WEIR_PASS},
    {"tls", WEIR_BLOCK(weir_server_tls_rules), .is_guard = true},
    {"auth", WEIR_CALL(weir_guard_server), .even_if_empty = true, .is_guard = true},
    {"include_metadata", WEIR_CALL(capture_headers)},
    {WEIR_SHARED(endpoint_rules)},
    {0},
};

static const weir_rule server_parameter_rules[] = {
    {"max_connection_idle", .to = "idle_timeout", WEIR_UNLESS_ZERO},
    {"max_connection_age", WEIR_UNLESS_ZERO},
    {"max_connection_age_grace", WEIR_WARN("an old connection closes once its calls are answered")},
    {"time", .to = "http2_keepalive_interval", WEIR_UNLESS_ZERO},
    {"timeout", .to = "http2_keepalive_timeout", WEIR_UNLESS_ZERO},
    {0},
};

const weir_rule weir_grpc_server_rules[] = {
    {"max_recv_msg_size_mib", .to = "max_decoding_message_size", .suffix = "MiB", WEIR_UNLESS_ZERO},
    {"max_concurrent_streams", WEIR_UNLESS_ZERO},
    {"keepalive",
     WEIR_FLATTEN(WEIR_RULES({"server_parameters", WEIR_FLATTEN(server_parameter_rules)},
                             {"enforcement_policy", WEIR_WARN("clients may ping at any rate")}))},
    {WEIR_SHARED(server_rules)},
    {0},
};

/* Headers come as a map, or as a list of names and values. The copy is ours, for `auth` to edit. */
static void copy_headers(weir_translator *t, const weir_yaml *value, weir_yaml *to)
{
    bool is_list = value->kind == WEIR_YAML_LIST;
    if (!is_list && !weir_expect(t, value, WEIR_YAML_MAP)) return;
    weir_yaml *headers = weir_open(t, to, value->key, WEIR_YAML_MAP);
    for (const weir_yaml *item = value->first; item != NULL; item = item->next) {
        if (!is_list) {
            weir_put_key(t, headers, item->key, item);
            continue;
        }
        weir_apply_rules(t, WEIR_RULES({"name", WEIR_PASS}, {"value", WEIR_PASS}), item, NULL);
        const weir_yaml *name = weir_require(t, item, "name"), *text = weir_yaml_get(item, "value");
        if (name != NULL) weir_put_key(t, headers, name->text, text ? text : weir_make_text(t, ""));
    }
}

const weir_rule weir_http_server_rules[] = {
    {"cors", WEIR_BLOCK(WEIR_RULES({"allowed_origins"}, {"allowed_headers"}, {"max_age"}))},
    {"max_request_body_size", WEIR_UNLESS_ZERO},
    {"read_timeout", WEIR_UNLESS_ZERO},
    {"read_header_timeout", WEIR_UNLESS_ZERO},
    {"idle_timeout", WEIR_UNLESS_ZERO},
    {"write_timeout", .to = "timeout", WEIR_UNLESS_ZERO},
    {"keep_alives_enabled", WEIR_WARN("connections stay open until idle_timeout"),
     .unless = "true"},
    {"compression_algorithms", WEIR_REFUSE("weir takes every compression that the Collector does")},
    {"response_headers", WEIR_CALL(copy_headers)},
    {WEIR_SHARED(server_rules)},
    {0},
};

/* ---- Clients ---- */

static const weir_rule client_rules[] = {
    {"tls", WEIR_PASS},
    {"auth", WEIR_PASS},
    {"headers", WEIR_CALL(copy_headers)},
    {"timeout", WEIR_UNLESS_ZERO},
    {"compression", WEIR_CHOICE("none gzip zstd zlib=deflate deflate")},
    {WEIR_SHARED(endpoint_rules)},
    {WEIR_SHARED(weir_queue_and_retry_rules)},
    {0},
};

static const weir_rule client_keepalive_rules[] = {
    {"time", .to = "http2_keepalive_interval", WEIR_UNLESS_ZERO},
    {"timeout", .to = "http2_keepalive_timeout", WEIR_UNLESS_ZERO},
    {"permit_without_stream", .to = "keep_alive_while_idle"},
    {0},
};

const weir_rule weir_grpc_client_rules[] = {
    {"endpoint", .to = "grpc_endpoint"},
    {"keepalive", WEIR_FLATTEN(client_keepalive_rules)},
    {"wait_for_ready", WEIR_WARN("a batch waits while a connection is being made"),
     .unless = "false"},
    {"balancer_name", WEIR_WARN("each connection picks one of the name's addresses")},
    {"authority", WEIR_REFUSE("the authority is the endpoint's")},
    {WEIR_SHARED(client_rules)},
    {0},
};

static void use_proxy(weir_translator *t, const weir_yaml *value, weir_yaml *to)
{
    weir_put(t, to, "proxy/http_proxy", value);
    weir_put(t, to, "proxy/https_proxy", value);
}

const weir_rule weir_http_client_rules[] = {
    {"proxy_url", WEIR_CALL(use_proxy)},
    {"compression_params",
     WEIR_FLATTEN(WEIR_RULES({"level", .to = "compression_level", .unless = "0 -1 -2"}))},
    {"max_idle_conns", WEIR_PASS},
    {"max_idle_conns_per_host", WEIR_PASS},
    {"idle_conn_timeout", WEIR_PASS},
    {"http2_read_idle_timeout", WEIR_PASS},
    {"http2_ping_timeout", WEIR_PASS},
    {"force_attempt_http2", WEIR_PASS},
    {"max_conns_per_host", WEIR_WARN("sending_queue.num_consumers bounds them"), WEIR_UNLESS_ZERO},
    {"disable_keep_alives", WEIR_WARN("connections are used again"), .unless = "false"},
    {"cookies", WEIR_REFUSE("this exporter keeps no cookies"), .even_if_empty = true},
    {WEIR_SHARED(client_rules)},
    {0},
};

static bool names_authority(const weir_yaml *tls)
{
    return weir_setting(tls, "ca_file") != NULL || weir_setting(tls, "ca_pem") != NULL;
}

bool weir_is_plaintext(weir_translator *t, const weir_yaml *tls)
{
    return weir_read_flag(t, weir_setting(tls, "insecure"), false) && !names_authority(tls);
}

/* Once an authority is named, the Collector trusts the system's only if told to. weir is the
 * reverse. */
static void use_tls(weir_translator *t, const weir_yaml *tls, weir_yaml *client)
{
    weir_yaml *native = weir_open(t, client, "tls", WEIR_YAML_MAP);
    weir_apply_rules(t, weir_client_tls_rules, tls, native);
    if (names_authority(tls) &&
        !weir_read_flag(t, weir_setting(tls, "include_system_ca_certs_pool"), false))
        weir_put_text(t, native, "include_system_ca_certs_pool", "false");
}

static bool has_scheme(const weir_yaml *url, const char *scheme)
{
    return url != NULL &&
           weir_str_equal_nocase(weir_str_head(weir_str_of(url->text), strlen(scheme)),
                                 weir_str_of(scheme));
}

/* With `insecure` the Collector reads no other key of the block, even for an https:// endpoint. */
static void finish_client(weir_translator *t, weir_part *part, weir_yaml *client, bool may_use_tls)
{
    const weir_yaml *tls = weir_setting(part->settings, "tls");
    if (may_use_tls && !weir_is_plaintext(t, tls))
        use_tls(t, tls, client);
    else
        weir_apply_rules(t, weir_client_tls_rules, tls, NULL);
    weir_authenticate_client(t, weir_setting(part->settings, "auth"), client);
    weir_add_queue(t, part, true);
}

/* Over gRPC the Collector uses TLS unless it is told not to, whatever the scheme. */
void weir_finish_grpc_client(weir_translator *t, weir_part *part)
{
    const weir_yaml *url = weir_require(t, part->settings, "endpoint");
    if (has_scheme(url, "http://") && !weir_is_plaintext(t, weir_setting(part->settings, "tls")))
        weir_problem(
            t, url->position,
            "the endpoint is http:// but TLS is on; write https://, or tls: {insecure: true}");
    finish_client(t, part, part->config, true);
}

/* Over HTTP the scheme decides. */
void weir_finish_http_client(weir_translator *t, weir_part *part, weir_yaml *client)
{
    bool secure = false;
    for (const weir_yaml *item = weir_first(part->config); item != NULL; item = item->next) {
        if (!weir_str_ends_with(weir_str_of(item->key), WEIR_STR("endpoint"))) continue;
        secure |= has_scheme(item, "https://");
        if (!has_scheme(item, "https://") && !has_scheme(item, "http://"))
            weir_problem(t, item->position, "%s must start with http:// or https://", item->key);
    }
    const weir_yaml *tls = weir_setting(part->settings, "tls");
    if (!secure && tls != NULL && !weir_is_plaintext(t, tls))
        weir_caution(t, tls->key_position, "tls has no effect: the endpoint is not https://");
    finish_client(t, part, client, secure && tls != NULL);
}
