#include "nodes/receivers/splunk_hec/head.h"

#include "base/encoding.h"
#include "net/url.h"

enum {
    GUID_BYTES = 16,
    MAX_PARAMETER_BYTES = 4096, /* A default is repeated for each resource. */
    MAX_GROWTH = 8,             /* From the largest body to its OTLP. */
};

static weir_str without_suffix(weir_str text, weir_str suffix)
{
    return weir_str_ends_with(text, suffix) ? weir_str_head(text, text.len - suffix.len) : text;
}

/* Each route also answers with a version or a slash at its end. */
static weir_str stem_of(weir_str path)
{
    return without_suffix(without_suffix(path, WEIR_STR("/")), WEIR_STR("/1.0"));
}

weir_hec_route weir_hec_route_of(const weir_hec_receiver_config *config, weir_str path)
{
    path = stem_of(path);
    if (weir_str_equal(path, stem_of(weir_str_of(config->raw_path)))) return WEIR_HEC_ROUTE_RAW;
    if (weir_str_equal(path, stem_of(weir_str_of(config->ack_path)))) return WEIR_HEC_ROUTE_ACK;
    if (weir_str_equal(path, stem_of(weir_str_of(config->health_path))))
        return WEIR_HEC_ROUTE_HEALTH;
    return weir_str_is(without_suffix(path, WEIR_STR("/event")), WEIR_HEC_PATH)
               ? WEIR_HEC_ROUTE_EVENTS
               : WEIR_HEC_ROUTE_NONE;
}

/* The first fault is kept, so that the readers below can go on regardless. */
typedef struct reader {
    const weir_hec_receiver_config *config;
    const weir_http_request *request;
    weir_arena *arena;
    weir_hec_code code;
    weir_error *err;
} reader;

static void refuse(reader *r, weir_hec_code code, const char *reason)
{
    if (r->code != WEIR_HEC_SUCCESS) return;
    r->code = code;
    weir_fail(r->err, WEIR_INVALID, "%s", reason);
}

/* Decoded, or empty. */
static weir_str parameter(reader *r, const char *name)
{
    weir_str value;
    if (!weir_url_query_find(r->request->query, name, &value)) return (weir_str){0};
    if (value.len > MAX_PARAMETER_BYTES)
        refuse(r, WEIR_HEC_INVALID_FORMAT, "a query parameter is longer than 4096 bytes");

    weir_writer decoded = weir_writer_on(r->arena->pool);
    weir_url_decode(&decoded, value, true);
    value = (weir_str){weir_arena_copy(r->arena, weir_writer_str(&decoded)), decoded.len};
    if (decoded.failed || value.ptr == NULL) {
        refuse(r, WEIR_HEC_BUSY, "out of memory");
        value = (weir_str){0};
    }
    weir_writer_release(&decoded);
    return value;
}

/* The user's name means nothing to HEC. */
static weir_str basic_password(reader *r, weir_str encoded)
{
    char *decoded = weir_arena_alloc(r->arena, encoded.len, 1);
    weir_str rest = {decoded, 0};
    if (decoded == NULL) refuse(r, WEIR_HEC_BUSY, "out of memory");
    if (decoded == NULL || !weir_base64_decode(encoded, decoded, &rest.len)) return (weir_str){0};
    weir_str_cut(&rest, ':');
    return rest;
}

static weir_str read_token(reader *r)
{
    const weir_hec_receiver_config *config = r->config;
    weir_headers headers = r->request->headers;
    weir_str header = weir_headers_get(headers, "authorization");
    weir_str basic = weir_authorization(headers, "Basic");
    weir_str token = basic.len > 0    ? basic_password(r, basic)
                     : header.len > 0 ? weir_authorization(headers, config->token_scheme)
                                      : parameter(r, "token");
    if (config->tokens.count == 0) return token;

    if (token.len == 0 && header.len == 0)
        refuse(r, WEIR_HEC_TOKEN_REQUIRED, "there is no Authorization header");
    else if (header.len == 0 && !config->allow_query_token)
        refuse(r, WEIR_HEC_QUERY_TOKEN_DISABLED, "allow_query_token is off");
    else if (token.len == 0)
        refuse(r, WEIR_HEC_INVALID_AUTHORIZATION, "the Authorization header has another form");
    else if (!weir_secret_is_among(token, config->tokens))
        refuse(r, WEIR_HEC_INVALID_TOKEN, "the token is not among `tokens`");
    return token;
}

/* 32 hex digits of either case, with or without dashes and braces. */
static bool parse_guid(weir_str text, char guid[GUID_BYTES])
{
    char digits[2 * GUID_BYTES];
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '-' || text.ptr[i] == '{' || text.ptr[i] == '}') continue;
        if (count == sizeof digits) return false;
        digits[count++] = text.ptr[i];
    }
    return count == sizeof digits && weir_hex_decode((weir_str){digits, count}, guid);
}

static void read_channel(reader *r, weir_hec_head *head)
{
    weir_str channel = weir_headers_get(r->request->headers, "x-splunk-request-channel");
    if (channel.len == 0) channel = parameter(r, "channel");
    head->has_channel = channel.len > 0;
    if (!head->has_channel) return;

    char guid[GUID_BYTES];
    if (!parse_guid(channel, guid))
        refuse(r, WEIR_HEC_INVALID_CHANNEL, "a channel must be a GUID");
    else if (!weir_ack_partition_of(head->token, (weir_str){guid, sizeof guid}, &head->partition))
        refuse(r, WEIR_HEC_BUSY, "out of memory");
}

static void read_defaults(reader *r, weir_hec_head *head)
{
    const weir_hec_receiver_config *config = r->config;
    weir_hec_decode_config *decoding = &head->decoding;
    decoding->max_bytes = MAX_GROWTH * config->server.http.max_message_bytes + WEIR_MIB;
    decoding->max_depth = (uint32_t)config->max_depth;
    if (config->token_passthrough) decoding->token = head->token;
    for (int i = 0; i < WEIR_HEC_METADATA_COUNT; i++) {
        decoding->attributes[i] = weir_str_of(config->names.of[i]);
        decoding->defaults[i] = parameter(r, weir_hec_metadata_keys[i].ptr);
    }
    weir_str time = parameter(r, "time");
    if (time.len > 0 && !weir_hec_parse_time(time, &decoding->default_time_ns))
        refuse(r, WEIR_HEC_INVALID_FORMAT, "the parameter 'time' must be seconds since 1970");
}

weir_hec_code weir_hec_read_head(const weir_hec_receiver_config *config,
                                 const weir_http_request *request, weir_hec_route route,
                                 weir_arena *arena, weir_hec_head *out, weir_error *err)
{
    reader r = {config, request, arena, WEIR_HEC_SUCCESS, err};
    *out = (weir_hec_head){.token = read_token(&r)};
    if (config->ack_extension != NULL) read_channel(&r, out);

    if (route != WEIR_HEC_ROUTE_ACK)
        read_defaults(&r, out);
    else if (config->ack_extension == NULL)
        refuse(&r, WEIR_HEC_ACK_DISABLED, "the receiver has no ack extension");
    else if (!out->has_channel)
        refuse(&r, WEIR_HEC_CHANNEL_MISSING, "a poll needs X-Splunk-Request-Channel");
    return r.code;
}
