/* Any web page can make its visitor's browser call a port on loopback. Origin gives away a script
 * of another site, and Host gives away a site that has pointed its own name at this machine. */
#include "admin/access.h"

#include "admin/reply.h"
#include "base/encoding.h"
#include "net/url.h"
#include "nodes/common/server.h"

#include <limits.h>
#include <unistd.h>

enum { MAX_BASIC_BYTES = 4096 };

static bool is_own_ip(const weir_address *named, const weir_address *own)
{
    if (weir_address_is_loopback(named)) return true;
    /* A port on all addresses may lie behind any translation, and no site can rebind an IP. */
    if (own->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_UNSPECIFIED(&own->v6.sin6_addr) ||
               (named->any.sa_family == AF_INET6 &&
                IN6_ARE_ADDR_EQUAL(&named->v6.sin6_addr, &own->v6.sin6_addr));
    return own->v4.sin_addr.s_addr == INADDR_ANY ||
           (named->any.sa_family == AF_INET &&
            named->v4.sin_addr.s_addr == own->v4.sin_addr.s_addr);
}

/* The port in a Host may be any, since it may be a tunnel's. */
static bool is_own_host(weir_str authority, const weir_address *own, weir_strings allowed)
{
    weir_url url;
    if (weir_url_parse(authority, &url, NULL) != WEIR_OK ||
        !weir_str_equal(url.authority, authority))
        return false;
    for (size_t i = 0; i < allowed.count; i++) {
        weir_str entry = weir_str_of(allowed.items[i]);
        if (weir_str_equal_nocase(url.host, entry) || weir_str_equal_nocase(authority, entry))
            return true;
    }
    weir_address named;
    if (weir_address_from_ip(url.host, 0, &named)) return is_own_ip(&named, own);

    char machine[HOST_NAME_MAX + 1];
    return weir_str_equal_nocase(url.host, WEIR_STR("localhost")) ||
           (!weir_address_is_loopback(own) && gethostname(machine, sizeof machine) == 0 &&
            weir_str_equal_nocase(url.host, weir_str_of(machine)));
}

static bool is_own_origin(weir_headers headers, weir_str host)
{
    /* A browser names no origin when another site embeds a URL, as an image, say. */
    weir_str site = weir_headers_get(headers, "sec-fetch-site");
    if (weir_str_ends_with(site, WEIR_STR("-site")) &&
        !weir_str_is(weir_headers_get(headers, "sec-fetch-dest"), "document"))
        return false;

    weir_str origin = weir_headers_get(headers, "origin");
    weir_url url;
    return origin.ptr == NULL || (weir_url_parse(origin, &url, NULL) == WEIR_OK && url.has_scheme &&
                                  weir_str_equal_nocase(url.authority, host));
}

/* A browser cannot be told to send a bearer token, so it may send it as any user's password. */
static bool has_token(weir_headers headers, const char *token)
{
    char decoded[MAX_BASIC_BYTES];
    weir_str offered = weir_authorization(headers, "bearer");
    weir_str basic = weir_authorization(headers, "basic");
    if (basic.len > 0) {
        offered.ptr = decoded;
        if (basic.len > sizeof decoded || !weir_base64_decode(basic, decoded, &offered.len))
            return false;
        weir_str_cut(&offered, ':');
    }
    return weir_secret_is_among(offered, (weir_strings){&token, 1});
}

bool weir_access_admit(weir_http_request *request, const weir_address *address,
                       const weir_engine_config *settings)
{
    weir_str host = weir_headers_get(request->headers, "host");
    weir_str token = weir_str_of(settings->admin_token);
    if (!is_own_host(host, address, settings->admin_hosts))
        weir_reply_error(
            request, 403,
            "this Host is foreign; if it is yours, add it to engine.http_admin.allowed_hosts");
    else if (!is_own_origin(request->headers, host))
        weir_reply_error(request, 403, "this request comes from a foreign Origin");
    else if (token.len == 0 && !weir_address_is_loopback(address))
        weir_reply_error(request, 403,
                         "off loopback this route needs a token; set engine.http_admin.token");
    else if (token.len > 0 && !has_token(request->headers, token.ptr))
        weir_reply_error(request, 401,
                         "send engine.http_admin.token as a bearer token, or as the password");
    else
        return true;
    return false;
}
