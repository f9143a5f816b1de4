#include "net/endpoint.h"

weir_status weir_endpoint_url(const weir_endpoint_config *config, weir_url *out, weir_error *err)
{
    WEIR_TRY(weir_url_parse(weir_str_of(config->url), out, err));
    if (config->tls == NULL || out->secure) return WEIR_OK;
    if (out->has_scheme)
        return weir_fail(err, WEIR_INVALID,
                         "there are TLS settings, but the URL starts with http://; use https://");
    out->secure = true;
    if (!out->has_port) out->port = 443;
    return WEIR_OK;
}

/* Leaves the proxy's host empty if there is none. */
static weir_status find_route(const weir_endpoint_config *config, weir_url *url, weir_url *proxy,
                              weir_error *err)
{
    *proxy = (weir_url){0};
    WEIR_TRY(weir_endpoint_url(config, url, err));
    weir_str text = weir_proxy_for(&config->proxy, url);
    if (text.len == 0) return WEIR_OK;
    if (weir_url_parse(text, proxy, err) != WEIR_OK)
        return weir_fail_within(err, WEIR_INVALID, "proxy");
    if (proxy->secure)
        return weir_fail(err, WEIR_INVALID, "proxy: its URL must start with http://");
    return WEIR_OK;
}

weir_status weir_endpoint_check(const weir_endpoint_config *config, weir_error *err)
{
    weir_url url, proxy;
    WEIR_TRY(find_route(config, &url, &proxy, err));
    return config->tls != NULL ? weir_tls_check(config->tls, WEIR_TLS_CLIENT, err) : WEIR_OK;
}

static bool keep_route(const weir_url *url, const weir_url *proxy, weir_arena *arena,
                       weir_route *out)
{
    *out = (weir_route){.secure = url->secure};
    bool v6 = url->authority.ptr[0] == '[';
    const char *target =
        weir_arena_format(arena, v6 ? "[%.*s]:%u" : "%.*s:%u", WEIR_STR_ARGS(url->host), url->port);
    out->next_hop = out->host = weir_arena_copy(arena, url->host);
    out->next_hop_port = url->port;
    out->label = target;
    if (target == NULL || out->host == NULL) return false;
    if (proxy->host.len == 0) return true;

    bool secret = proxy->userinfo.len > 0;
    const char *credentials = secret ? weir_url_basic_credentials(proxy, arena) : "";
    if (credentials == NULL) return false;
    out->tunnel_request =
        weir_arena_format(arena, "CONNECT %s HTTP/1.1\r\nHost: %s%s%s\r\n\r\n", target, target,
                          secret ? "\r\nProxy-Authorization: " : "", credentials);
    out->next_hop = weir_arena_copy(arena, proxy->host);
    out->next_hop_port = proxy->port;
    out->label = weir_arena_format(arena, "%s through the proxy %.*s", target,
                                   WEIR_STR_ARGS(proxy->authority));
    return out->tunnel_request != NULL && out->next_hop != NULL && out->label != NULL;
}

weir_status weir_endpoint_route(const weir_endpoint_config *config, weir_arena *arena,
                                weir_route *out, weir_error *err)
{
    weir_url url, proxy;
    WEIR_TRY(find_route(config, &url, &proxy, err));
    return keep_route(&url, &proxy, arena, out) ? WEIR_OK : weir_fail_memory(err);
}
