/* The small formats of the network layer: addresses, URLs, proxy rules, fields and statuses. */
#include "net/address.h"
#include "net/grpc.h"
#include "net/hpack.h"
#include "net/proxy.h"
#include "unit/test.h"

#include <stdlib.h>

static weir_error err;

static weir_url parsed(const char *text)
{
    weir_url url;
    assert_ok(weir_url_parse(weir_str_of(text), &url, &err), err);
    return url;
}

TEST(an_address_is_an_ip_and_a_port)
{
    const char *good[] = {"127.0.0.1:0", "0.0.0.0:65535", "[::1]:4317", "[::]:1"};
    const char *bad[] = {"",        "127.0.0.1", "localhost:1", "::1:80",        "[::1]",
                         "[::1]80", "[::1]x:80", "[1.2.3.4]:1", "1.2.3.4:65536", "1.2.3.4:-1"};
    weir_address address;
    char text[WEIR_ADDRESS_TEXT_SIZE];
    for (size_t i = 0; i < WEIR_COUNT_OF(good); i++) {
        assert_ok(weir_address_parse(weir_str_of(good[i]), &address, &err), err);
        assert_string_equal(weir_address_format(&address, text), good[i]);
        assert_int_equal(weir_address_is_loopback(&address), i % 2 == 0);
    }
    for (size_t i = 0; i < WEIR_COUNT_OF(bad); i++)
        assert_int_equal(weir_address_parse(weir_str_of(bad[i]), &address, &err), WEIR_INVALID);
}

TEST(a_url_is_split_into_its_parts)
{
    weir_url url = parsed("HTTPS://u:p@ss@[::1]:8443/v1/logs?a=b#part");
    assert_true(url.secure);
    assert_str(url.userinfo, "u:p@ss");
    assert_str(url.authority, "[::1]:8443");
    assert_str(url.host, "::1");
    assert_int_equal(url.port, 8443);
    assert_str(url.path, "/v1/logs");
    assert_str(url.query, "a=b");
    assert_int_equal(parsed("https://a").port, 443);
    assert_int_equal(parsed("a").port, 80);
    assert_str(parsed("a_b.test:4317/x?y=http://z").host, "a_b.test");

    const char *bad[] = {
        "",     "http://", "ftp://a", "a:0", "a:65536", "a:",        "a:1:2", "::1",
        "[::1", "[a]",     "[::1]1",  "a b", "a/\r\n",  "http://.a", "a\\b",  "u:secret@"};
    for (size_t i = 0; i < WEIR_COUNT_OF(bad); i++) {
        assert_int_equal(weir_url_parse(weir_str_of(bad[i]), &url, &err), WEIR_INVALID);
        assert_null(strstr(err.message, "secret"));
    }
}

TEST(a_query_parameter_is_found_and_decoded)
{
    weir_pool pool = {0};
    weir_writer out = weir_writer_on(&pool);
    weir_str query = WEIR_STR("ab=1&a=x+y%2F%zz%4&flag"), value;
    assert_true(weir_url_query_find(query, "a", &value));
    weir_url_decode(&out, value, true);
    assert_str(weir_writer_str(&out), "x y/%zz%4");
    assert_true(weir_url_query_find(query, "flag", &value));
    assert_false(weir_url_query_find(query, "b", &value));
    weir_writer_release(&out);
    weir_pool_finish(&pool);
}

static bool is_direct(const char *no_proxy, const char *endpoint)
{
    weir_url url = parsed(endpoint);
    return weir_proxy_for(&(weir_proxy_config){"p", "p", "", no_proxy}, &url).len == 0;
}

TEST(no_proxy_matches_domains_addresses_ranges_and_ports)
{
    assert_true(is_direct("*", "a"));
    assert_true(is_direct("x, Corp.test", "otel.corp.test"));
    assert_true(is_direct(".corp.test", "corp.test"));
    assert_true(is_direct("*.corp.test:443", "https://a.corp.test"));
    assert_true(is_direct("10.0.0.0/9", "10.127.0.1"));
    assert_true(is_direct("::1", "[0::1]:1"));
    assert_true(is_direct("[::1]:1,fd00::/8", "[fd12::1]"));
    assert_false(is_direct("", "a"));
    assert_false(is_direct(",,.", "a"));
    assert_false(is_direct("corp.test", "notcorp.test"));
    assert_false(is_direct("corp.test:443", "corp.test:80"));
    assert_false(is_direct("10.0.0.0/9", "10.128.0.1"));
    assert_false(is_direct("0.0.1", "10.0.0.1"));
}

TEST(a_proxy_comes_from_the_environment_unless_it_is_set)
{
    weir_url secure = parsed("https://a"), plain = parsed("http://a");
    clearenv();
    setenv("HTTPS_PROXY", "one", 1);
    setenv("all_proxy", "two", 1);
    assert_str(weir_proxy_for(&(weir_proxy_config){0}, &secure), "one");
    assert_str(weir_proxy_for(&(weir_proxy_config){0}, &plain), "two");
    assert_str(weir_proxy_for(&(weir_proxy_config){.https_proxy = "set"}, &secure), "set");
    setenv("no_proxy", "a", 1);
    assert_str(weir_proxy_for(&(weir_proxy_config){0}, &secure), "");
}

TEST(a_field_that_could_break_a_message_is_refused)
{
    assert_ok(weir_header_check(weir_header_of("X-Scope_1", "a\tb \xc3\xa9"), &err), err);
    const weir_header bad[] = {weir_header_of("", "v"),
                               weir_header_of(":path", "v"),
                               weir_header_of("a b", "v"),
                               weir_header_of("a", "v\r"),
                               weir_header_of("a", "v\nw"),
                               weir_header_of("a", " v"),
                               {WEIR_STR("a"), WEIR_STR("v\0w")},
                               {WEIR_STR("a\0"), WEIR_STR("v")},
                               weir_header_of("Content-Length", "1")};
    for (size_t i = 0; i < WEIR_COUNT_OF(bad); i++)
        assert_int_equal(weir_header_check(bad[i], &err), WEIR_INVALID);
}

TEST(retry_after_is_seconds_or_a_date)
{
    const int64_t now = 784111777 - 7;
    const char *sevens[] = {" 7", "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                            "Sun Nov  6 08:49:37 1994"};
    uint64_t delay_ns;
    for (size_t i = 0; i < WEIR_COUNT_OF(sevens); i++) {
        assert_true(weir_retry_after_parse(weir_str_of(sevens[i]), now, &delay_ns));
        assert_int_equal(delay_ns, 7 * WEIR_SECOND_NS);
    }
    assert_true(weir_retry_after_parse(weir_str_of(sevens[1]), now + 100, &delay_ns));
    assert_int_equal(delay_ns, 0);
    assert_false(weir_retry_after_parse(WEIR_STR("-1"), now, &delay_ns));
    assert_false(weir_retry_after_parse(WEIR_STR(""), now, &delay_ns));
}

TEST(a_timeout_has_at_most_eight_digits_and_is_never_shortened)
{
    char text[WEIR_GRPC_TIMEOUT_TEXT_SIZE];
    uint64_t ns;
    assert_str(weir_grpc_timeout_format(1, text), "1n");
    assert_str(weir_grpc_timeout_format(30 * WEIR_SECOND_NS + 1, text), "30000001u");
    assert_str(weir_grpc_timeout_format(UINT64_MAX, text), "5124096H");
    assert_true(weir_grpc_timeout_parse(WEIR_STR("250m"), &ns));
    assert_int_equal(ns, 250 * WEIR_MILLISECOND_NS);
    assert_true(weir_grpc_timeout_parse(WEIR_STR("99999999H"), &ns));
    assert_in_range(ns, WEIR_SECOND_NS * 86400 * 365, INT64_MAX);
    assert_false(weir_grpc_timeout_parse(WEIR_STR("100000000n"), &ns));
    assert_false(weir_grpc_timeout_parse(WEIR_STR("5s"), &ns));
}

TEST(a_status_is_a_google_rpc_status)
{
    const weir_str expected = WEIR_STR("\x08\x0e\x12\x02no\x1a\x32\x0a\x28"
                                       "type.googleapis.com/google.rpc.RetryInfo"
                                       "\x12\x06\x0a\x04\x08\x02\x10\x05");
    weir_pool pool = {0};
    weir_writer out = weir_writer_on(&pool);
    weir_grpc_status status = {WEIR_GRPC_UNAVAILABLE, WEIR_STR("no"), true, 2 * WEIR_SECOND_NS + 5};
    weir_grpc_status_encode(&status, &out);
    assert_true(weir_str_equal(weir_writer_str(&out), expected));

    assert_true(weir_grpc_status_decode(expected, &status));
    assert_str(status.message, "no");
    assert_int_equal(status.retry_delay_ns, 2 * WEIR_SECOND_NS + 5);
    assert_false(weir_grpc_status_decode(weir_str_head(expected, 20), &status));
    weir_writer_release(&out);
    weir_pool_finish(&pool);
}

TEST(hpack_keeps_its_table_from_block_to_block)
{
    weir_pool pool = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_hpack encoder = {.pool = &pool}, decoder = {.pool = &pool};
    weir_writer block = weir_writer_on(&pool);
    weir_header field = weir_header_of("x-tenant", "acme");
    weir_headers fields;
    for (int round = 0; round < 2; round++) {
        block.len = 0;
        assert_ok(weir_hpack_encode(&encoder, (weir_headers){&field, 1}, &block, &err), err);
    }
    /* The first block was never sent, and the second does not depend on it. */
    const weir_str blocks[] = {weir_writer_str(&block), WEIR_STR("\100\10x-tenant\4acme"),
                               WEIR_STR("\xbe")}; /* The first entry of the dynamic table. */
    for (size_t i = 0; i < WEIR_COUNT_OF(blocks); i++) {
        assert_ok(weir_hpack_decode(&decoder, blocks[i], &arena, &fields, &err), err);
        assert_int_equal(fields.count, 1);
        assert_str(weir_headers_get(fields, "X-Tenant"), "acme");
    }

    for (int i = 0; i < 2000; i++)
        weir_write_byte(&block, 0xbe);
    assert_int_equal(weir_hpack_decode(&decoder, weir_writer_str(&block), &arena, &fields, &err),
                     WEIR_TOO_LARGE);
    assert_int_equal(weir_hpack_decode(&encoder, WEIR_STR("\100\5ab"), &arena, &fields, &err),
                     WEIR_INVALID);
    weir_writer_release(&block);
    weir_hpack_release(&encoder);
    weir_hpack_release(&decoder);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(an_address_is_an_ip_and_a_port),
          cmocka_unit_test(a_url_is_split_into_its_parts),
          cmocka_unit_test(a_query_parameter_is_found_and_decoded),
          cmocka_unit_test(no_proxy_matches_domains_addresses_ranges_and_ports),
          cmocka_unit_test(a_proxy_comes_from_the_environment_unless_it_is_set),
          cmocka_unit_test(a_field_that_could_break_a_message_is_refused),
          cmocka_unit_test(retry_after_is_seconds_or_a_date),
          cmocka_unit_test(a_timeout_has_at_most_eight_digits_and_is_never_shortened),
          cmocka_unit_test(a_status_is_a_google_rpc_status),
          cmocka_unit_test(hpack_keeps_its_table_from_block_to_block))
