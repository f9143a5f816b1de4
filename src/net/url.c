/* The part of RFC 3986 that http and https URLs use. */
#include "net/url.h"

#include "base/encoding.h"
#include "net/address.h"
#include "net/headers.h"

enum { MAX_HOST_BYTES = 254 };

/* Splits `*rest` before the first of `stops`. */
static weir_str take_until(weir_str *rest, const char *stops)
{
    size_t count = 0;
    while (count < rest->len && strchr(stops, rest->ptr[count]) == NULL)
        count++;
    weir_str head = weir_str_head(*rest, count);
    *rest = weir_str_skip(*rest, count);
    return head;
}

static bool is_host_name(weir_str host)
{
    for (size_t i = 0; i < host.len; i++) {
        char c = host.ptr[i];
        bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z', digit = c >= '0' && c <= '9';
        if (!letter && !digit && c != '-' && c != '.' && c != '_') return false;
    }
    /* To a certificate check, a leading dot would mean "any subdomain". */
    return host.len > 0 && host.len <= MAX_HOST_BYTES && host.ptr[0] != '.';
}

static weir_status parse_authority(weir_url *url, weir_error *err)
{
    weir_str rest = url->authority;
    if (weir_str_starts_with(rest, WEIR_STR("["))) {
        weir_address address;
        url->host = weir_str_skip(take_until(&rest, "]"), 1);
        if (rest.len == 0 || !weir_address_from_ip(url->host, 0, &address) ||
            address.any.sa_family != AF_INET6)
            return weir_fail(err, WEIR_INVALID, "the URL has no IPv6 address in its brackets");
        rest = weir_str_skip(rest, 1);
    } else {
        url->host = take_until(&rest, ":");
        if (!is_host_name(url->host))
            return weir_fail(err, WEIR_INVALID,
                             "the URL has no valid host; write it as http://name:port, with an "
                             "IPv6 address in brackets");
    }
    uint64_t port = url->secure ? 443 : 80;
    if (rest.len > 0 && (rest.ptr[0] != ':' || !weir_str_to_u64(weir_str_skip(rest, 1), &port) ||
                         port == 0 || port > UINT16_MAX))
        return weir_fail(err, WEIR_INVALID, "the URL's port is not a number from 1 to 65535");
    url->port = (uint16_t)port;
    url->has_port = rest.len > 0;
    return WEIR_OK;
}

weir_status weir_url_parse(weir_str text, weir_url *out, weir_error *err)
{
    *out = (weir_url){0};
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] <= ' ' || (uint8_t)text.ptr[i] >= 0x7f)
            return weir_fail(err, WEIR_INVALID,
                             "character %zu of the URL is a space or is not printable ASCII",
                             i + 1);

    weir_str rest = text;
    weir_str scheme = take_until(&rest, ":/?#");
    if (weir_str_starts_with(rest, WEIR_STR("://"))) {
        out->secure = weir_str_equal_nocase(scheme, WEIR_STR("https"));
        if (!out->secure && !weir_str_equal_nocase(scheme, WEIR_STR("http")))
            return weir_fail(err, WEIR_INVALID, "the URL must start with http:// or https://");
        out->has_scheme = true;
        rest = weir_str_skip(rest, 3);
    } else {
        rest = text;
    }

    weir_str authority = take_until(&rest, "/?#");
    const char *at = authority.len > 0 ? memrchr(authority.ptr, '@', authority.len) : NULL;
    out->userinfo = weir_str_head(authority, at != NULL ? at - authority.ptr : 0);
    out->authority = weir_str_skip(authority, at != NULL ? out->userinfo.len + 1 : 0);
    out->path = take_until(&rest, "?#");
    out->query = weir_str_skip(take_until(&rest, "#"), 1);
    return parse_authority(out, err);
}

bool weir_url_query_find(weir_str query, const char *name, weir_str *value)
{
    while (query.len > 0) {
        *value = weir_str_cut(&query, '&');
        if (weir_str_is(weir_str_cut(value, '='), name)) return true;
    }
    *value = (weir_str){0};
    return false;
}

void weir_url_decode(weir_writer *out, weir_str text, bool is_query)
{
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.ptr[i], decoded;
        if (byte == '%' && i + 2 < text.len &&
            weir_hex_decode((weir_str){text.ptr + i + 1, 2}, &decoded)) {
            byte = decoded;
            i += 2;
        } else if (byte == '+' && is_query) {
            byte = ' ';
        }
        weir_write_byte(out, byte);
    }
}

char *weir_url_basic_credentials(const weir_url *url, weir_arena *arena)
{
    weir_writer plain = weir_writer_on(arena->pool);
    weir_str password = url->userinfo;
    weir_url_decode(&plain, weir_str_cut(&password, ':'), false);
    size_t user_len = plain.len;
    weir_url_decode(&plain, password, false);
    weir_str both = weir_writer_str(&plain);
    char *value = plain.failed ? NULL
                               : weir_basic_credentials(weir_str_head(both, user_len),
                                                        weir_str_skip(both, user_len), arena);
    weir_writer_release(&plain);
    return value;
}

void weir_url_encode(weir_writer *out, weir_str text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.ptr[i], lower = byte | 0x20;
        if ((lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') ||
            (byte != 0 && strchr("-._~", byte) != NULL))
            weir_write_byte(out, byte);
        else
            weir_write_format(out, "%%%02X", byte);
    }
}
