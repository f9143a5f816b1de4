#include "nodes/common/cors.h"

#include "base/number.h"

const weir_option weir_cors_option_table[] = {
    {"allowed_origins", WEIR_FIELD(STRINGS, weir_cors, origins),
     .help = "Origins such as https://shop.example. Each may have one *, for any text."},
    {"allowed_headers", WEIR_FIELD(STRINGS, weir_cors, headers),
     .help = "Request headers to allow beside Accept, Content-Type and X-Requested-With, or *."},
    {"max_age", WEIR_FIELD(COUNT, weir_cors, max_age_seconds),
     .help = "For how many seconds a browser may remember the answer to a preflight."},
    {0},
};

static bool matches(weir_str text, const char *pattern)
{
    weir_str end = weir_str_of(pattern), start = weir_str_cut(&end, '*');
    if (pattern[start.len] != '*') return weir_str_equal_nocase(text, start);
    return text.len >= start.len + end.len &&
           weir_str_equal_nocase(weir_str_head(text, start.len), start) &&
           weir_str_equal_nocase(weir_str_skip(text, text.len - end.len), end);
}

static bool matches_any(weir_str text, weir_strings patterns)
{
    for (size_t i = 0; i < patterns.count; i++)
        if (matches(text, patterns.items[i])) return true;
    return false;
}

static bool allows_every_origin(const weir_cors *cors)
{
    for (size_t i = 0; i < cors->origins.count; i++)
        if (strcmp(cors->origins.items[i], "*") == 0) return true;
    return false;
}

static bool allows_headers(const weir_cors *cors, weir_str names)
{
    static const char *const always[] = {"", "accept", "content-type", "x-requested-with"};
    while (names.len > 0) {
        weir_str name = weir_str_trim(weir_str_cut(&names, ','));
        if (!matches_any(name, (weir_strings){always, WEIR_COUNT_OF(always)}) &&
            !matches_any(name, cors->headers))
            return false;
    }
    return true;
}

bool weir_cors_intercept(const weir_cors *cors, weir_http_request *request)
{
    if (cors->origins.count == 0) return false;
    weir_str origin = weir_headers_get(request->headers, "origin");
    weir_str method = weir_headers_get(request->headers, "access-control-request-method");
    weir_str names = weir_headers_get(request->headers, "access-control-request-headers");
    bool is_preflight = method.len > 0 && weir_str_is(request->method, "OPTIONS");
    bool allowed = origin.len > 0 && matches_any(origin, cors->origins) &&
                   (!is_preflight || allows_headers(cors, names));
    weir_http_add_header(request, weir_header_of("vary", "Origin"));
    if (allowed) {
        weir_http_add_header(request,
                             (weir_header){WEIR_STR("access-control-allow-origin"), origin});
        if (!allows_every_origin(cors)) /* Or any site could borrow the browser's password. */
            weir_http_add_header(request,
                                 weir_header_of("access-control-allow-credentials", "true"));
        weir_http_add_header(request,
                             weir_header_of("access-control-expose-headers", "Retry-After"));
    }
    if (!is_preflight) return false;

    char seconds[WEIR_NUMBER_SIZE];
    weir_format_u64(cors->max_age_seconds, seconds);
    weir_header grants[3] = {weir_header_of("access-control-allow-methods", "GET, HEAD, POST")};
    size_t count = 1;
    if (names.len > 0)
        grants[count++] = (weir_header){WEIR_STR("access-control-allow-headers"), names};
    if (cors->max_age_seconds > 0)
        grants[count++] = weir_header_of("access-control-max-age", seconds);
    weir_http_respond(request,
                      &(weir_http_response){204, .headers = {grants, allowed ? count : 0}});
    return true;
}
