#include "nodes/common/server.h"

#include "engine/blueprint.h"

/* Answers a request that lacks the password which the server needs, and returns true. */
static bool turn_away_stranger(weir_server *server, weir_http_request *request)
{
    static const weir_refusal wrong = {WEIR_INVALID, 401, WEIR_GRPC_UNAUTHENTICATED,
                                       "a valid user and password are required"};
    static const weir_refusal later = {WEIR_FULL, 503, WEIR_GRPC_UNAVAILABLE,
                                       "too many wrong passwords have been tried; try again"};
    if (server->settings->htpasswd.count == 0) return false;
    weir_status status = weir_passwords_verify(
        &server->passwords, weir_authorization(request->headers, "Basic"), server->node->host);
    if (status == WEIR_OK) return false;
    const weir_refusal *refusal = status == WEIR_INVALID ? &wrong : &later;
    weir_node_log(server->node, WEIR_LOG_WARN, "refused a request: %s", refusal->message);
    if (status == WEIR_INVALID) {
        if (server->wrong_passwords != NULL) weir_counter_add(server->wrong_passwords, 1);
        weir_http_add_header(request, weir_header_of("www-authenticate", "Basic realm=\"weir\""));
    }
    weir_http_refuse(request, refusal);
    return true;
}

static void on_request(void *context, weir_http_request *request)
{
    weir_server *server = context;
    weir_string_map headers = server->settings->response_headers;
    for (size_t i = 0; i < headers.count; i++)
        weir_http_add_header(request, weir_header_of(headers.items[i].key, headers.items[i].value));
    if (!weir_cors_intercept(&server->settings->cors, request) &&
        !turn_away_stranger(server, request))
        server->on_request(server, request);
}

static bool has_room(void *context, const weir_http_request *request, WEIR_UNUSED size_t bytes)
{
    weir_server *server = context;
    return server->has_room != NULL ? server->has_room(server, request)
                                    : weir_node_has_room(server->node);
}

static void on_drained(void *context)
{
    weir_server *server = context;
    server->drained = true;
    server->node->host->wake(server->node->host); /* The graph may be waiting for only this. */
}

weir_status weir_server_start(weir_server *server, weir_node *node,
                              const weir_server_settings *settings, weir_error *err)
{
    weir_http_server_config config = settings->http;
    config.name = node->component->name;
    config.tls = settings->has_tls ? &settings->tls : NULL;
    config.tcp = weir_tcp_options_of(&settings->tcp);
    config.on_request = on_request;
    config.has_room = has_room;
    config.on_drained = on_drained;
    config.context = server;
    server->node = node;
    server->settings = settings;
    WEIR_TRY(weir_passwords_init(&server->passwords, settings->htpasswd, node->pool, err));

    int fd;
    WEIR_TRY(weir_node_listen(node, &settings->address.any, SOCK_STREAM, &fd, err));
    return weir_http_server_create(node->host->loop, node->pool, fd, &config, &server->http, err);
}

void weir_server_drain(weir_server *server)
{
    if (server->http != NULL) weir_http_server_drain(server->http);
}

bool weir_server_busy(const weir_server *server)
{
    return server->http != NULL && !server->drained;
}

void weir_server_stop(weir_server *server)
{
    weir_http_server_close(server->http);
    server->http = NULL;
    weir_passwords_release(&server->passwords);
}

uint64_t weir_refusal_delay_ns(const weir_node *node, const weir_refusal *refusal)
{
    if (refusal->status != WEIR_FULL && refusal->status != WEIR_NO_MEMORY) return 0;
    const weir_config *config = &node->component->pipeline->blueprint->config;
    return WEIR_MAX(config->memory_limiter.retry_after_seconds, 1) * WEIR_SECOND_NS;
}

weir_str weir_authorization(weir_headers headers, const char *scheme)
{
    weir_str rest = weir_headers_get(headers, "authorization");
    weir_str given = weir_str_cut(&rest, ' ');
    return weir_str_equal_nocase(given, weir_str_of(scheme)) ? weir_str_trim(rest) : (weir_str){0};
}

bool weir_capture_headers(weir_node *node, weir_headers headers, weir_headers fallback,
                          weir_captured **out)
{
    const weir_header_capture *policy = &node->component->spec->header_capture;
    *out = NULL;
    if (policy->rules.count == 0) return true;

    size_t offered = headers.count + fallback.count, count = 0;
    weir_captured_header *items = weir_alloc(node->pool, offered * sizeof *items);
    if (items == NULL) return false;
    for (size_t i = 0; i < offered; i++) {
        bool is_fallback = i >= headers.count;
        weir_header header = is_fallback ? fallback.items[i - headers.count] : headers.items[i];
        const weir_capture_rule *rule = weir_header_capture_rule(policy, header.name);
        if (rule == NULL || (is_fallback && weir_headers_have(headers, header.name))) continue;
        if (count == policy->max_entries || header.name.len > policy->max_name_bytes ||
            header.value.len > policy->max_value_bytes) {
            weir_node_log(node, WEIR_LOG_WARN, "the header %.*s is past a limit of header_capture",
                          WEIR_STR_ARGS(header.name));
            continue;
        }
        weir_str name = rule->store_as != NULL ? weir_str_of(rule->store_as) : header.name;
        items[count++] = (weir_captured_header){name, header.name, header.value};
    }
    if (count > 0) *out = weir_captured_create(node->pool, items, count);
    weir_free(items);
    return count == 0 || *out != NULL;
}
