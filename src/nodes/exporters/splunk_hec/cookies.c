#include "nodes/exporters/splunk_hec/cookies.h"

static weir_str name_of(weir_str pair)
{
    return weir_str_cut(&pair, '=');
}

static void append(weir_cookies *cookies, weir_str pair)
{
    weir_str separator = cookies->length > 0 ? WEIR_STR("; ") : WEIR_STR("");
    if (cookies->length + separator.len + pair.len > sizeof cookies->text) return;
    char *at = mempcpy(cookies->text + cookies->length, separator.ptr, separator.len);
    memcpy(at, pair.ptr, pair.len);
    cookies->length += separator.len + pair.len;
}

static void set(weir_cookies *cookies, weir_str pair)
{
    weir_cookies next = {.version = cookies->version + 1};
    for (weir_str rest = {cookies->text, cookies->length}; rest.len > 0;) {
        weir_str old = weir_str_trim(weir_str_cut(&rest, ';'));
        if (weir_str_equal(old, pair)) return;
        if (!weir_str_equal(name_of(old), name_of(pair))) append(&next, old);
    }
    append(&next, pair);
    *cookies = next;
}

void weir_cookies_update(weir_cookies *cookies, uint64_t sent_version, weir_headers response)
{
    if (sent_version != cookies->version) return;
    for (size_t i = 0; i < response.count; i++) {
        if (!weir_str_is(response.items[i].name, "set-cookie")) continue;
        weir_str rest = response.items[i].value, pair = weir_str_trim(weir_str_cut(&rest, ';'));
        if (name_of(pair).len < pair.len &&
            weir_header_check((weir_header){WEIR_STR("cookie"), pair}, NULL) == WEIR_OK)
            set(cookies, pair);
    }
}
