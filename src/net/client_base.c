#include "net/client_base.h"

#include "net/grpc.h"

static weir_status read_compression(const weir_client_config *config, weir_codec *codec, int *level,
                                    weir_error *err)
{
    weir_str name = weir_str_of(config->compression);
    if (!weir_encoding_parse(weir_str_is(name, "none") ? WEIR_STR("") : name, codec, level) ||
        *codec > WEIR_CODEC_ZSTD)
        return weir_fail(err, WEIR_INVALID,
                         "unknown compression '%s'; choose from: none, gzip, deflate, zstd, "
                         "zstdarrow1 to zstdarrow10",
                         config->compression);
    if (config->compression_level != 0) *level = config->compression_level;
    return WEIR_OK;
}

static weir_status check_fields(const weir_client_config *config, weir_error *err)
{
    WEIR_TRY(weir_header_check(weir_header_of("user-agent", config->user_agent), err));
    return weir_headers_check(config->headers, err);
}

weir_status weir_client_check(const weir_client_config *config, weir_error *err)
{
    weir_codec codec;
    int level;
    WEIR_TRY(read_compression(config, &codec, &level, err));
    WEIR_TRY(check_fields(config, err));
    return weir_endpoint_check(&config->endpoint, err);
}

/* The client writes these itself. */
static bool is_reserved(weir_str name)
{
    return weir_str_equal_nocase(name, WEIR_STR("host")) ||
           weir_str_equal_nocase(name, WEIR_STR("content-type")) ||
           weir_str_equal_nocase(name, WEIR_STR("content-encoding"));
}

static bool add_default(weir_header_list *list, const char *name, const char *value)
{
    return weir_headers_get(list->headers, name).ptr != NULL ||
           (value != NULL &&
            weir_header_list_add(list, weir_str_of(name), weir_str_of(value)) == WEIR_OK);
}

static bool keep_texts(weir_client_base *base, const weir_client_config *config,
                       const weir_url *url)
{
    weir_arena *arena = &base->arena;
    weir_header_list list = {.arena = arena, .max_bytes = SIZE_MAX};
    for (size_t i = 0; i < config->headers.count; i++) {
        weir_header field = config->headers.items[i];
        if (!is_reserved(field.name) &&
            weir_header_list_add(&list, field.name, field.value) != WEIR_OK)
            return false;
    }
    bool has_agent = config->user_agent != NULL && *config->user_agent != '\0';
    if (!add_default(&list, "user-agent", has_agent ? config->user_agent : "weir") ||
        (url->userinfo.len > 0 &&
         !add_default(&list, "authorization", weir_url_basic_credentials(url, arena))))
        return false;
    base->headers = list.headers;

    weir_str host = weir_headers_get(config->headers, "host");
    base->endpoint = weir_arena_copy(arena, url->authority);
    base->authority = weir_str_of(host.len > 0 ? weir_arena_copy(arena, host) : base->endpoint);
    bool has_level_in_name =
        weir_str_starts_with(weir_str_of(config->compression), WEIR_STR("zstd"));
    base->encoding =
        weir_str_of(has_level_in_name ? weir_arena_copy(arena, weir_str_of(config->compression))
                                      : weir_codec_name(base->codec));
    return base->endpoint != NULL && base->authority.ptr != NULL && base->encoding.ptr != NULL;
}

weir_status weir_client_base_init(weir_client_base *base, uv_loop_t *loop, weir_pool *pool,
                                  const weir_client_config *config,
                                  const weir_dialer_handler *handler, void *context,
                                  weir_error *err)
{
    *base = (weir_client_base){
        .arena = weir_arena_on(pool),
        .max_response_bytes = config->max_response_bytes,
        .max_connection_age_ns = config->max_connection_age_ns,
    };
    WEIR_DEFAULT(base->max_response_bytes, 4 * WEIR_MIB);
    WEIR_DEFAULT(base->max_connection_age_ns, WEIR_NEVER);
    weir_url url;
    WEIR_TRY(weir_endpoint_url(&config->endpoint, &url, err));
    WEIR_TRY(read_compression(config, &base->codec, &base->level, err));
    WEIR_TRY(check_fields(config, err));
    base->secure = url.secure;

    base->net = weir_net_acquire(loop, pool);
    if (base->net == NULL) return weir_fail_memory(err);
    weir_status status = keep_texts(base, config, &url)
                             ? weir_dialer_create(loop, pool, &config->endpoint, handler, context,
                                                  &base->dialer, err)
                             : weir_fail_memory(err);
    if (status != WEIR_OK) weir_client_base_release(base);
    return status;
}

void weir_client_base_release(weir_client_base *base)
{
    weir_dialer_close(base->dialer);
    weir_arena_release(&base->arena);
    weir_net_release(base->net);
}

static bool is_target(weir_str target)
{
    for (size_t i = 0; i < target.len; i++)
        if ((uint8_t)target.ptr[i] <= ' ' || (uint8_t)target.ptr[i] >= 0x7f) return false;
    return weir_str_starts_with(target, WEIR_STR("/"));
}

static bool is_among(weir_headers fields, weir_str name)
{
    for (size_t i = 0; i < fields.count; i++)
        if (weir_str_equal_nocase(fields.items[i].name, name)) return true;
    return false;
}

weir_status weir_client_fields(const weir_client_base *base, weir_str target, weir_headers own,
                               weir_arena *arena, weir_headers *out, weir_error *err)
{
    *out = base->headers;
    if (!is_target(target))
        return weir_fail(
            err, WEIR_INVALID,
            "a request's path must start with '/' and be printable ASCII with no space");
    if (own.count == 0) return WEIR_OK;
    WEIR_TRY(weir_headers_check(own, err));

    weir_header *fields = WEIR_ARENA_ARRAY(arena, weir_header, own.count + base->headers.count);
    if (fields == NULL) return weir_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < own.count; i++)
        if (!is_reserved(own.items[i].name)) fields[count++] = own.items[i];
    for (size_t i = 0; i < base->headers.count; i++)
        if (!is_among(own, base->headers.items[i].name)) fields[count++] = base->headers.items[i];
    *out = (weir_headers){fields, count};
    return WEIR_OK;
}

uint64_t weir_client_retirement(weir_client_base *base)
{
    uint64_t age_ns = base->max_connection_age_ns;
    if (age_ns != WEIR_NEVER) age_ns -= weir_random_below(&base->net->random, age_ns / 10);
    return weir_net_after(base->net, age_ns);
}
