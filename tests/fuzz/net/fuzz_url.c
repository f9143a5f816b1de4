/* A URL that is accepted must be safe to write into a request. The same bytes also go through the
 * other small parsers of text. */
#include "fuzz/fuzz.h"
#include "net/address.h"
#include "net/grpc.h"
#include "net/headers.h"
#include "net/proxy.h"

static void check_url(weir_arena *arena, weir_str text)
{
    weir_url url;
    if (weir_url_parse(text, &url, NULL) != WEIR_OK) return;
    WEIR_ASSERT(url.host.len > 0 && url.port > 0 && (url.path.len == 0 || url.path.ptr[0] == '/'));
    const weir_str sent[] = {url.authority, url.path, url.query,
                             weir_str_of(weir_url_basic_credentials(&url, arena))};
    for (size_t i = 0; i < WEIR_COUNT_OF(sent); i++)
        WEIR_ASSERT(weir_header_check((weir_header){WEIR_STR("a"), sent[i]}, NULL) == WEIR_OK);

    weir_url again;
    WEIR_ASSERT(weir_url_parse(url.authority, &again, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_str_equal(again.host, url.host));
    weir_proxy_config exempt = {"p", "p", "p", weir_arena_copy(arena, url.authority)};
    WEIR_ASSERT(weir_proxy_for(&exempt, &url).len == 0);
    exempt.no_proxy = weir_arena_copy(arena, url.query);
    WEIR_ASSERT(weir_proxy_for(&exempt, &url).len <= 1);
}

static void check_message(weir_pool *pool, weir_str text)
{
    weir_writer encoded = weir_writer_on(pool), decoded = weir_writer_on(pool);
    weir_grpc_message_encode(text, &encoded);
    WEIR_ASSERT(weir_header_check((weir_header){WEIR_STR("a"), weir_writer_str(&encoded)}, NULL) ==
                WEIR_OK);
    weir_url_decode(&decoded, weir_writer_str(&encoded), false);
    WEIR_ASSERT(weir_str_starts_with(text, weir_writer_str(&decoded)));
    weir_writer_release(&encoded);
    weir_writer_release(&decoded);
}

/* Any bytes survive as a parameter, and none can pose as another. */
static void check_query(weir_pool *pool, weir_str text)
{
    weir_str value;
    if (weir_url_query_find(text, "a", &value)) WEIR_ASSERT(value.len < text.len);

    weir_writer query = weir_writer_on(pool), decoded = weir_writer_on(pool);
    weir_write_text(&query, "a=");
    weir_url_encode(&query, text);
    WEIR_ASSERT(!weir_url_query_find(weir_writer_str(&query), "b", &value));
    WEIR_ASSERT(weir_url_query_find(weir_writer_str(&query), "a", &value));
    weir_url_decode(&decoded, value, true);
    WEIR_ASSERT(weir_str_equal(text, weir_writer_str(&decoded)));
    weir_writer_release(&query);
    weir_writer_release(&decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_str text = {(const char *)data, size};
    check_url(&arena, text);
    check_message(&pool, text);
    check_query(&pool, text);

    weir_address address;
    uint64_t ns;
    if (weir_address_parse(text, &address, NULL) == WEIR_OK) WEIR_ASSERT(size >= sizeof "[::]:");
    if (weir_retry_after_parse(text, 0, &ns)) WEIR_ASSERT(ns <= INT64_MAX);
    if (weir_grpc_timeout_parse(text, &ns)) WEIR_ASSERT(ns <= INT64_MAX);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
    return 0;
}
