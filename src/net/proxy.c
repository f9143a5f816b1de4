#include "net/proxy.h"

#include "net/address.h"

#include <stdlib.h>

static weir_str setting(const char *explicit, const char *upper_name, const char *lower_name)
{
    if (explicit != NULL) return weir_str_of(explicit);
    weir_str value = weir_str_of(getenv(upper_name));
    return weir_str_trim(value.len > 0 ? value : weir_str_of(getenv(lower_name)));
}

/* Whether `ip` begins with the first `bits` of `base`. Any more than it has mean all of them. */
static bool in_range(weir_str ip, weir_str base, uint64_t bits)
{
    weir_address a, b;
    if (!weir_address_from_ip(ip, 0, &a) || !weir_address_from_ip(base, 0, &b) ||
        a.any.sa_family != b.any.sa_family)
        return false;
    bool v6 = a.any.sa_family == AF_INET6;
    const uint8_t *x = v6 ? a.v6.sin6_addr.s6_addr : (const uint8_t *)&a.v4.sin_addr;
    const uint8_t *y = v6 ? b.v6.sin6_addr.s6_addr : (const uint8_t *)&b.v4.sin_addr;
    for (uint64_t bit = 0; bit < WEIR_MIN(bits, v6 ? 128U : 32U); bit++)
        if ((x[bit / 8] ^ y[bit / 8]) & 0x80 >> bit % 8) return false;
    return true;
}

static bool in_domain(weir_str host, weir_str domain)
{
    if (host.len < domain.len) return false;
    size_t start = host.len - domain.len;
    return (start == 0 || host.ptr[start - 1] == '.') &&
           weir_str_equal_nocase(weir_str_skip(host, start), domain);
}

static bool exempts(weir_str entry, const weir_url *endpoint)
{
    if (weir_str_is(entry, "*") || in_range(endpoint->host, entry, UINT64_MAX)) return true;
    uint64_t bits;
    weir_str rest = entry, base = weir_str_cut(&rest, '/');
    if (rest.len > 0) return weir_str_to_u64(rest, &bits) && in_range(endpoint->host, base, bits);

    entry = weir_str_skip(entry, weir_str_starts_with(entry, WEIR_STR("*")));
    entry = weir_str_skip(entry, weir_str_starts_with(entry, WEIR_STR(".")));
    weir_url pattern;
    if (weir_url_parse(entry, &pattern, NULL) != WEIR_OK) return false;
    if (pattern.has_port && pattern.port != endpoint->port) return false;
    weir_address address;
    return weir_address_from_ip(endpoint->host, 0, &address)
               ? in_range(endpoint->host, pattern.host, UINT64_MAX)
               : in_domain(endpoint->host, pattern.host);
}

weir_str weir_proxy_for(const weir_proxy_config *config, const weir_url *endpoint)
{
    for (weir_str rest = setting(config->no_proxy, "NO_PROXY", "no_proxy"); rest.len > 0;)
        if (exempts(weir_str_trim(weir_str_cut(&rest, ',')), endpoint)) return (weir_str){0};
    weir_str proxy = endpoint->secure ? setting(config->https_proxy, "HTTPS_PROXY", "https_proxy")
                                      : setting(config->http_proxy, "HTTP_PROXY", "http_proxy");
    return proxy.len > 0 ? proxy : setting(config->all_proxy, "ALL_PROXY", "all_proxy");
}
