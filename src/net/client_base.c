#include "net/client_base.h"

#include "net/grpc.h"

weir_status weir_client_compression(const weir_client_config *config, weir_codec *codec, int *level,
                                    weir_error *err)
{
    weir_str name = weir_str_of(config->compression);
    if (!weir_encoding_parse(weir_str_is(name, "none") ? WEIR_STR("") : name, codec, level) ||
        *codec > WEIR_CODEC_ZSTD)
        return weir_fail(err, WEIR_INVALID,
                         "'%s' is an unknown compression; choose from: none, gzip, deflate, zstd",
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
    WEIR_TRY(weir_client_compression(config, &codec, &level, err));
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

static void destroy(weir_client_base *base)
{
    weir_arena_release(&base->arena);
    if (base->net != NULL) weir_net_release(base->net);
    weir_free(base);
}

static void run_task(weir_task *task)
{
    weir_client_base *base = WEIR_CONTAINER_OF(task, weir_client_base, task);
    if (base->closed)
        destroy(base);
    else
        base->handler->review(base);
}

/* Each call's own task fails it, since a callback from here could change the list. */
static void on_alarm(void *context)
{
    weir_client_base *base = context;
    WEIR_LIST_EACH (link, &base->calls) {
        weir_call_base *call = WEIR_CONTAINER_OF(link, weir_call_base, link);
        if (weir_net_now(base->net) < call->deadline_ns)
            weir_alarm_ring_by(base->alarm, call->deadline_ns);
        else
            weir_net_defer(base->net, &call->task);
    }
    weir_client_review(base);
}

static weir_status set_up(weir_client_base *base, uv_loop_t *loop, const weir_client_config *config,
                          weir_error *err)
{
    weir_pool *pool = base->arena.pool;
    weir_url url;
    WEIR_TRY(weir_endpoint_url(&config->endpoint, &url, err));
    WEIR_TRY(weir_client_compression(config, &base->codec, &base->level, err));
    WEIR_TRY(check_fields(config, err));
    base->secure = url.secure;

    base->net = weir_net_acquire(loop, pool);
    if (base->net != NULL) base->alarm = weir_alarm_create(base->net, on_alarm, base);
    if (base->alarm == NULL || !keep_texts(base, config, &url)) return weir_fail_memory(err);
    return weir_dialer_create(loop, pool, &config->endpoint, &base->handler->dialer, base,
                              &base->dialer, err);
}

weir_status weir_client_create(uv_loop_t *loop, weir_pool *pool, const weir_client_config *config,
                               const weir_client_handler *handler, size_t size, void **out,
                               weir_error *err)
{
    weir_client_base *base = *out = weir_alloc_zeroed(pool, 1, size);
    if (base == NULL) return weir_fail_memory(err);
    *base = (weir_client_base){
        .handler = handler,
        .arena = weir_arena_on(pool),
        .max_response_bytes = config->max_response_bytes,
        .max_connection_age_ns = config->max_connection_age_ns,
        .task = {.run = run_task},
    };
    WEIR_DEFAULT(base->max_response_bytes, 4 * WEIR_MIB);
    WEIR_DEFAULT(base->max_connection_age_ns, WEIR_NEVER);
    weir_list_init(&base->calls);
    weir_list_init(&base->waiting);
    weir_list_init(&base->connections);

    weir_status status = set_up(base, loop, config, err);
    if (status != WEIR_OK) {
        weir_alarm_destroy(base->alarm);
        destroy(base);
        *out = NULL;
    }
    return status;
}

void weir_client_close(weir_client_base *base)
{
    base->closed = true;
    weir_dialer_close(base->dialer);
    weir_alarm_destroy(base->alarm);
    weir_client_review(base);
}

void weir_client_add_call(weir_client_base *base, weir_call_base *call)
{
    weir_list_append(&base->calls, &call->link);
    weir_list_append(&base->waiting, &call->place);
    weir_alarm_ring_by(base->alarm, call->deadline_ns);
}

void weir_client_end_call(weir_client_base *base, weir_call_base *call)
{
    WEIR_ASSERT(!call->done);
    call->done = true;
    weir_list_remove(&call->link);
    weir_list_remove(&call->place);
    weir_net_defer(base->net, &call->task);
}

static bool is_target(weir_str target)
{
    for (size_t i = 0; i < target.len; i++)
        if ((uint8_t)target.ptr[i] <= ' ' || (uint8_t)target.ptr[i] >= 0x7f) return false;
    return weir_str_starts_with(target, WEIR_STR("/"));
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
        if (!weir_headers_have(own, base->headers.items[i].name))
            fields[count++] = base->headers.items[i];
    *out = (weir_headers){fields, count};
    return WEIR_OK;
}

uint64_t weir_client_retirement(weir_client_base *base)
{
    uint64_t age_ns = base->max_connection_age_ns;
    if (age_ns != WEIR_NEVER) age_ns -= weir_random_below(&base->net->random, age_ns / 10);
    return weir_net_after(base->net, age_ns);
}
