#include "admin/reply.h"

static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

enum { MAX_HEADERS = 8 };

static weir_headers headers_for(int status, weir_header headers[MAX_HEADERS])
{
    size_t count = 0;
    headers[count++] = weir_header_of("content-security-policy", policy);
    headers[count++] = weir_header_of("x-content-type-options", "nosniff");
    headers[count++] = weir_header_of("cross-origin-resource-policy", "same-origin");
    headers[count++] = weir_header_of("cache-control", "no-store");
    if (status == 405) headers[count++] = weir_header_of("allow", "GET, HEAD");
    if (status == 401) {
        headers[count++] = weir_header_of("www-authenticate", "Bearer realm=\"weir\"");
        headers[count++] = weir_header_of("www-authenticate", "Basic realm=\"weir\"");
    }
    return (weir_headers){headers, count};
}

void weir_reply(weir_http_request *request, int status, const char *content_type, weir_slice body)
{
    weir_header headers[MAX_HEADERS];
    weir_http_respond(
        request, &(weir_http_response){status, content_type, headers_for(status, headers), body});
}

void weir_reply_written(weir_http_request *request, int status, const char *content_type,
                        weir_writer *body)
{
    weir_slice text;
    weir_error err;
    if (weir_writer_finish(body, &text, &err) != WEIR_OK) {
        weir_reply_error(request, 503, err.message);
        return;
    }
    weir_reply(request, status, content_type, text);
    weir_slice_release(&text);
}

void weir_reply_error(weir_http_request *request, int status, const char *message)
{
    char line[WEIR_ERROR_SIZE];
    size_t length = strnlen(message, sizeof line - 1);
    memcpy(line, message, length);
    line[length] = '\n';
    weir_reply(request, status, WEIR_TEXT_TYPE, (weir_slice){.ptr = line, .len = length + 1});
}

void weir_reply_begin(weir_http_request *request, const char *content_type)
{
    weir_header headers[MAX_HEADERS];
    weir_http_begin_response(request,
                             &(weir_http_response){200, content_type, headers_for(200, headers)});
}

void weir_ignore_body(WEIR_UNUSED void *context, WEIR_UNUSED weir_http_request *request,
                      WEIR_UNUSED weir_slice *message)
{
}
