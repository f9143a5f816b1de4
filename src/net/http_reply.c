#include "net/http_reply.h"

#include "net/client.h"
#include "net/grpc.h"

/* llhttp's callbacks return this. */
static int stop_unless_ok(weir_http_reply *reply, weir_status status)
{
    reply->stop = status;
    return status == WEIR_OK ? 0 : -1;
}

static int collect(weir_http_reply *reply, weir_writer *out, weir_str bytes, size_t max_bytes)
{
    if (out->len + bytes.len > max_bytes) return stop_unless_ok(reply, WEIR_TOO_LARGE);
    weir_write_str(out, bytes);
    return stop_unless_ok(reply, out->failed ? WEIR_NO_MEMORY : WEIR_OK);
}

static int on_field_text(llhttp_t *parser, const char *text, size_t length)
{
    weir_http_reply *reply = parser->data;
    return collect(reply, &reply->field.text, (weir_str){text, length}, reply->fields.max_bytes);
}

static int on_name_complete(llhttp_t *parser)
{
    weir_http_reply *reply = parser->data;
    reply->field.name_len = reply->field.text.len;
    return 0;
}

static int on_value_complete(llhttp_t *parser)
{
    weir_http_reply *reply = parser->data;
    weir_header field = weir_http1_field_take(&reply->field);
    if (parser->status_code / 100 == 1) return 0;
    return stop_unless_ok(reply, weir_header_list_add(&reply->fields, field.name, field.value));
}

static int on_headers_complete(llhttp_t *parser)
{
    parser->upgrade = 0; /* None was asked for. */
    return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    weir_http_reply *reply = parser->data;
    return collect(reply, &reply->body, (weir_str){bytes, length}, reply->max_body_bytes);
}

static int on_message_complete(llhttp_t *parser)
{
    return parser->status_code / 100 == 1 ? 0 : HPE_PAUSED;
}

void weir_http_reply_init(weir_http_reply *reply, weir_arena *arena, size_t max_body_bytes)
{
    static const llhttp_settings_t settings = {
        .on_header_field = on_field_text,
        .on_header_field_complete = on_name_complete,
        .on_header_value = on_field_text,
        .on_header_value_complete = on_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    *reply = (weir_http_reply){
        .max_body_bytes = max_body_bytes,
        .field = {weir_writer_on(arena->pool)},
        .fields = {.arena = arena, .max_bytes = WEIR_MAX_RESPONSE_HEAD_BYTES},
        .body = weir_writer_on(arena->pool),
    };
    llhttp_init(&reply->parser, HTTP_RESPONSE, &settings);
    reply->parser.data = reply;
}

void weir_http_reply_release(weir_http_reply *reply)
{
    weir_writer_release(&reply->field.text);
    weir_writer_release(&reply->body);
}

weir_status weir_http_reply_read(weir_http_reply *reply, weir_str *input, weir_error *err)
{
    llhttp_t *parser = &reply->parser;
    llhttp_errno_t result = llhttp_execute(parser, input->ptr, input->len);
    reply->begun = true;
    reply->is_whole = result == HPE_PAUSED;
    if (reply->stop == WEIR_NO_MEMORY) return weir_fail_memory(err);
    if (reply->stop == WEIR_TOO_LARGE)
        return weir_fail(err, WEIR_TOO_LARGE,
                         "the response is too large: the limit is %zu bytes of headers and %zu of "
                         "body",
                         reply->fields.max_bytes, reply->max_body_bytes);
    if (result != HPE_OK && !reply->is_whole)
        return weir_fail(err, WEIR_INVALID, "the response is not valid HTTP/1.1 (%s)",
                         llhttp_get_error_reason(parser));
    *input = weir_str_skip(
        *input, reply->is_whole ? (size_t)(llhttp_get_error_pos(parser) - input->ptr) : input->len);
    return WEIR_OK;
}

void weir_http_reply_end(weir_http_reply *reply)
{
    reply->is_whole = reply->begun && llhttp_finish(&reply->parser) == HPE_PAUSED;
}

bool weir_http_reply_keeps_alive(const weir_http_reply *reply)
{
    return llhttp_should_keep_alive(&reply->parser);
}

weir_status weir_http_reply_take_body(weir_http_reply *reply, weir_codecs *codecs, weir_slice *out,
                                      weir_error *err)
{
    weir_str encoding = weir_headers_get(reply->fields.headers, "content-encoding");
    if (reply->body.len == 0 || encoding.len == 0)
        return weir_writer_finish(&reply->body, out, err);
    weir_codec codec;
    int level;
    if (!weir_encoding_parse(encoding, &codec, &level))
        return weir_fail(err, WEIR_INVALID, "the response has an unknown content-encoding");
    return weir_decompress(codecs, codec, weir_writer_str(&reply->body),
                           (weir_decompress_limits){reply->max_body_bytes}, reply->body.pool, out,
                           err);
}
