/* The HTTP/1.1 server and client, against each other and against bare peers. */
#include "unit/net/loopback.h"

#include <stdio.h>
#include <unistd.h>

#define MS WEIR_MILLISECOND_NS
#define POST(path) "POST " path " HTTP/1.1\r\nHost: test\r\n"

static void assert_echoed(outcome out, size_t size)
{
    if (out.code != 200) fail_msg("%d: %s", out.code, out.text);
    assert_int_equal(out.done, 1);
    assert_int_equal(out.size, size);
    assert_true(out.is_sample);
}

static void serve_raw(weir_http_server_config config, raw_peer *peer)
{
    loopback_serve(config);
    raw_connect(peer);
}

TEST(bodies_of_every_size_and_encoding_come_back_whole_on_one_connection)
{
    const char *encodings[] = {NULL, "gzip", "deflate", "zstd"};
    const size_t sizes[] = {0, 1, 16384, 140000, 3000000};
    loopback_serve((weir_http_server_config){.max_connections = 1});
    for (size_t e = 0; e < WEIR_COUNT_OF(encodings); e++) {
        loopback_connect((weir_client_config){.compression = encodings[e]});
        for (size_t s = 0; s < WEIR_COUNT_OF(sizes) - (e > 0); s++)
            assert_echoed(call_http("/echo", sizes[s]), sizes[s]);
    }
    assert_string_equal(call_http("/pieces", 3).text, "abc!");
}

TEST(a_request_may_arrive_a_byte_at_a_time)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){0}, &peer);
    weir_str request =
        WEIR_STR(POST("http://test/echo?a=b") "X-Tenant:  acme \r\nEmpty:\r\n"
                                              "Transfer-Encoding: chunked\r\n\r\n"
                                              "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: t\r\n\r\n");
    for (size_t i = 0; i < request.len; i++) {
        raw_send(&peer, (weir_str){request.ptr + i, 1});
        loopback_turn();
    }
    EXPECT(&peer, "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 5\r\n\r\nhello");
    assert_string_equal(lo.last_tenant, "acme");
    raw_close(&peer);
}

TEST(pipelined_requests_are_answered_in_order_even_after_a_half_close)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){0}, &peer);
    SEND(&peer,
         POST("/hold") "Content-Length: 3\r\n\r\none" POST(
             "/deny") "Content-Length: 2\r\n\r\nno"
                      "HEAD /deny HTTP/1.1\r\n\r\n" POST("/hold") "Content-Length: 3\r\n\r\ntwo");
    shutdown(peer.fd, SHUT_WR);
    RUN_UNTIL(lo.messages == 1);
    assert_int_equal(lo.requests, 1);
    loopback_answer_held(0);
    EXPECT(&peer, "\r\n\r\noneHTTP/1.1 401");
    EXPECT(&peer, "\r\n\r\ndeniedHTTP/1.1 401");
    RUN_UNTIL(lo.messages == 2);
    loopback_answer_held(1);
    EXPECT(&peer, "\r\n\r\nHTTP/1.1 200");
    EXPECT(&peer, "two");
    raw_expect_close(&peer);
}

TEST(continue_is_sent_only_once_the_body_is_wanted)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){.admission_wait_ns = WEIR_NEVER}, &peer);
    lo.is_full = true;
    SEND(&peer, POST("/echo") "Expect: 100-Continue\r\nContent-Length: 2\r\n\r\n");
    RUN_UNTIL(lo.room_questions >= 3);
    raw_poll(&peer);
    assert_int_equal(peer.len, 0);
    lo.is_full = false;
    EXPECT(&peer, "HTTP/1.1 100 Continue\r\n\r\n");
    SEND(&peer, "hi");
    EXPECT(&peer, "\r\n\r\nhi");

    SEND(&peer, POST("/deny") "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n");
    raw_expect_close(&peer);
    assert_true(weir_str_starts_with(weir_str_of(peer.received), WEIR_STR("HTTP/1.1 401")));
}

TEST(old_clients_and_offers_to_upgrade_are_served)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){0}, &peer);
    SEND(&peer, POST("/echo") "Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n\r\nhi"
                              "GET /echo HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
                              "POST /pieces HTTP/1.0\r\nContent-Length: 1\r\n\r\na");
    EXPECT(&peer, "\r\n\r\nhi");
    EXPECT(&peer, "connection: keep-alive");
    EXPECT(&peer, "connection: close\r\n\r\na!");
    raw_expect_close(&peer);
}

static void expect_refusal(const char *request, const char *status, const char *cause)
{
    raw_peer peer;
    raw_connect(&peer);
    raw_send(&peer, weir_str_of(request));
    shutdown(peer.fd, SHUT_WR);
    raw_expect_close(&peer);
    assert_contains(peer.received, status);
    assert_contains(peer.received, cause);
}

TEST(a_bad_request_is_refused_with_its_cause)
{
    loopback_serve((weir_http_server_config){.max_header_bytes = 400, .max_message_bytes = 4});
    expect_refusal("\x16\x03\x01 hello", " 400 ", "malformed");
    expect_refusal(POST("/echo") "Content-Len", " 400 ", "truncated");
    expect_refusal(POST("/echo") "Content-Length: 3\r\n\r\nab", " 400 ", "truncated");
    expect_refusal(POST("/echo") "A: b\rc\r\n\r\n", " 400 ", "malformed");
    expect_refusal(POST("/echo") "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", " 400 ",
                   "malformed");
    expect_refusal(POST("/echo") "Transfer-Encoding: chunked\r\n\r\n1\r\nabc", " 400 ",
                   "malformed");
    expect_refusal(POST("/echo") "Content-Length: 5\r\n\r\n", " 413 ", "limit of 4");
    expect_refusal(POST("/echo") "Content-Length: 18446744073709551615\r\n\r\n", " 413 ", "limit");
    expect_refusal(POST("/echo") "Transfer-Encoding: chunked\r\n\r\n5\r\nabcde", " 413 ", "limit");
    expect_refusal(POST("/echo") "Content-Encoding: br\r\nContent-Length: 1\r\n\r\na", " 415 ",
                   "'br'");
    expect_refusal(POST("/echo") "Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\na", " 400 ",
                   "damaged");
    char large[600];
    snprintf(large, sizeof large, POST("/echo") "A: %0500d\r\n\r\n", 0);
    expect_refusal(large, " 431 ", "too long");
    assert_int_equal(lo.messages, 0);
}

TEST(a_large_chunked_body_grows_its_buffer)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){0}, &peer);
    weir_slice sample = loopback_sample(0x50000);
    SEND(&peer, POST("/hold") "Transfer-Encoding: chunked\r\n\r\n50000\r\n");
    raw_send(&peer, weir_slice_str(sample));
    SEND(&peer, "\r\n0\r\n\r\n");
    RUN_UNTIL(lo.messages == 1);
    assert_true(weir_str_equal(weir_slice_str(lo.held[0].message), weir_slice_str(sample)));
    weir_slice_release(&sample);
    raw_close(&peer);
    RUN_UNTIL(lo.gone == 1);
}

TEST(an_early_answer_reaches_a_client_that_is_still_sending)
{
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){0});
    assert_int_equal(call_http("/deny", 100000).code, 401);
    assert_int_equal(call_http("/deny", 8000000).code, 401);
    assert_echoed(call_http("/echo", 10), 10);
}

TEST(plain_requests_are_served_over_http2_and_an_early_answer_resets_nothing)
{
    raw_peer peer;
    loopback_serve((weir_http_server_config){0});
    raw_start_grpc(&peer, "/hold", "");
    raw_send_fields(&peer, 0, 3, ":method: POST\n:scheme: http\n:authority: a\n:path: /pieces?b");
    raw_send_frame(&peer, H2_DATA, H2_END_STREAM, 3, WEIR_STR("hi"));
    assert_str(raw_expect_frame(&peer, H2_DATA, H2_END_STREAM, NULL), "hi!");

    raw_send_fields(&peer, 0, 5, ":method: POST\n:scheme: http\n:authority: a\n:path: /deny");
    assert_str(raw_expect_frame(&peer, H2_DATA, H2_END_STREAM, NULL), "denied");
    uint32_t stream;
    raw_expect_frame(&peer, H2_WINDOW_UPDATE, 0, &stream);
    assert_int_equal(stream, 5);
    raw_close(&peer);
    RUN_UNTIL(lo.gone == 1);
}

TEST(slow_and_idle_clients_are_dropped_but_not_one_that_is_owed_an_answer)
{
    raw_peer owed, silent, in_head, in_body, idle;
    serve_raw((weir_http_server_config){.header_timeout_ns = 200 * MS,
                                        .body_timeout_ns = 50 * MS,
                                        .idle_timeout_ns = 50 * MS},
              &owed);
    SEND(&owed, "GET /hold HTTP/1.1\r\n\r\n");
    RUN_UNTIL(lo.messages == 1);
    raw_connect(&silent);
    raw_connect(&in_head);
    SEND(&in_head, "GET /echo HTTP/1.1\r\n\r\nGET /ec");
    raw_connect(&in_body);
    SEND(&in_body, POST("/echo") "Content-Length: 2\r\n\r\na");
    raw_connect(&idle);
    SEND(&idle, "GET /echo HTTP/1.1\r\n\r\n");
    raw_expect_close(&silent);
    raw_expect_close(&in_head);
    EXPECT(&in_body, " 408 ");
    raw_expect_close(&in_body);
    raw_expect_close(&idle);

    loopback_answer_held(0);
    EXPECT(&owed, " 200 ");
    raw_expect_close(&owed);
}

TEST(a_connection_past_the_cap_waits_for_a_place)
{
    raw_peer first, second;
    serve_raw((weir_http_server_config){.max_connections = 1}, &first);
    raw_connect(&second);
    SEND(&second, "GET /echo HTTP/1.1\r\n\r\n");
    SEND(&first, "GET /echo HTTP/1.1\r\n\r\n");
    EXPECT(&first, " 200 ");
    assert_int_equal(lo.requests, 1);
    raw_close(&first);
    EXPECT(&second, " 200 ");
    raw_close(&second);
}

TEST(a_draining_server_finishes_what_is_in_flight)
{
    raw_peer idle, busy;
    serve_raw((weir_http_server_config){0}, &idle);
    raw_connect(&busy);
    SEND(&busy, POST("/hold") "Content-Length: 2\r\n\r\na");
    RUN_UNTIL(lo.requests == 1);
    weir_http_server_drain(lo.server);
    raw_expect_close(&idle);
    SEND(&busy, "b");
    RUN_UNTIL(lo.messages == 1);
    assert_false(lo.drained);
    loopback_answer_held(0);
    RUN_UNTIL(lo.drained);
    EXPECT(&busy, "connection: close\r\ncontent-length: 2\r\n\r\nab");
    raw_expect_close(&busy);
}

TEST(a_draining_server_waits_longer_for_a_newcomer_than_for_a_client_that_has_spoken)
{
    raw_peer newcomer, regular;
    serve_raw((weir_http_server_config){0}, &newcomer);
    raw_connect(&regular);
    SEND(&regular, "GET /echo HTTP/1.1\r\n\r\n");
    EXPECT(&regular, " 200 ");
    weir_http_server_drain(lo.server);
    raw_expect_close(&regular);
    SEND(&newcomer, POST("/echo") "Content-Length: 2\r\n\r\nhi");
    EXPECT(&newcomer, "connection: close\r\ncontent-length: 2\r\n\r\nhi");
    raw_expect_close(&newcomer);
    RUN_UNTIL(lo.drained);
}

TEST(a_request_that_is_waiting_in_the_kernel_is_not_taken_for_idleness)
{
    raw_peer peer;
    serve_raw((weir_http_server_config){.idle_timeout_ns = 20 * MS}, &peer);
    SEND(&peer, "GET /hold HTTP/1.1\r\n\r\n");
    RUN_UNTIL(lo.messages == 1);
    loopback_answer_held(0);
    SEND(&peer, POST("/echo") "Content-Length: 2\r\n\r\nhi");
    for (uint64_t until_ms = uv_now(&lo.loop) + 21; uv_now(&lo.loop) < until_ms;)
        uv_update_time(&lo.loop); /* A long turn. */
    EXPECT(&peer, "\r\n\r\nhi");
    raw_close(&peer);
}

TEST(calls_share_a_bounded_pool_and_keep_their_deadlines)
{
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){.max_connections = 2});
    outcome outs[3], late;
    for (size_t i = 0; i < 3; i++)
        start_http("/hold", 10 + i, &outs[i]);
    weir_http_call_config config = http_config("/echo", &late);
    config.timeout_ns = 20 * MS;
    assert_ok(weir_http_client_call(lo.client, &config, NULL, &lo.err), lo.err);
    RUN_UNTIL(late.done && lo.messages == 2);
    assert_int_equal(late.fault, WEIR_FAULT_TIMEOUT);
    for (size_t i = 0; i < 3; i++) {
        RUN_UNTIL(lo.messages > i);
        loopback_answer_held(i);
    }
    for (size_t i = 0; i < 3; i++) {
        RUN_UNTIL(outs[i].done);
        assert_echoed(outs[i], 10 + i);
    }
    assert_int_equal(loopback_connection_count(), 2);
}

TEST(a_stale_connection_costs_no_request_but_a_fresh_one_that_breaks_does)
{
    int listener = loopback_listen();
    char url[128];
    snprintf(url, sizeof url, "http://user:p%%40ss@%s/unused", lo.url);
    loopback_connect((weir_client_config){.endpoint = {url}});
    outcome out;
    raw_peer peer;
    start_http("/a?b", 3, &out);
    raw_accept(&peer, listener);
    EXPECT(&peer, "POST /a?b HTTP/1.1\r\nhost: 127.0.0.1:");
    EXPECT(&peer, "authorization: Basic dXNlcjpwQHNz\r\ncontent-length: 3\r\n\r\nabc");
    SEND(&peer, "HTTP/1.1 204 No Content\r\n\r\n");
    RUN_UNTIL(out.done);
    assert_int_equal(out.code, 204);

    start_http("/again", 3, &out);
    raw_close(&peer);
    raw_accept(&peer, listener);
    EXPECT(&peer, "POST /again");
    assert_false(out.done);
    raw_close(&peer);
    RUN_UNTIL(out.done);
    assert_int_equal(out.fault, WEIR_FAULT_BROKEN);

    close(listener);
    assert_int_equal(call_http("/down", 1).fault, WEIR_FAULT_CONNECT);
}

TEST(only_a_whole_response_is_an_answer)
{
    const struct {
        const char *response;
        weir_net_fault fault;
    } cases[] = {
        {"HTTP/1.1 200 OK\r\n\r\nabc", WEIR_FAULT_NONE},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc",
         WEIR_FAULT_NONE},
        {"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nabc", WEIR_FAULT_BROKEN},
        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n", WEIR_FAULT_BROKEN},
        {"HTTP/1.1 200 OK\r\nConte", WEIR_FAULT_BROKEN},
        {"HTTP/1.1 100 Continue\r\n\r\n", WEIR_FAULT_BROKEN},
        {"HTTP/1.1 200 OK\r\n\r\nabcde", WEIR_FAULT_PROTOCOL},
        {"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nabc", WEIR_FAULT_PROTOCOL},
        {"SSH-2.0\r\n", WEIR_FAULT_PROTOCOL},
    };
    int listener = loopback_listen();
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        loopback_connect((weir_client_config){.max_response_bytes = 4});
        outcome out;
        raw_peer peer;
        start_http("/", 0, &out);
        raw_accept(&peer, listener);
        EXPECT(&peer, "\r\n\r\n");
        raw_send(&peer, weir_str_of(cases[i].response));
        raw_close(&peer);
        RUN_UNTIL(out.done);
        assert_int_equal(out.fault, cases[i].fault);
        if (out.fault == WEIR_FAULT_NONE) assert_echoed(out, 3);
    }
    close(listener);
}

TEST(a_target_or_header_cannot_smuggle_a_line)
{
    loopback_connect((weir_client_config){.endpoint = {"127.0.0.1:1"}});
    outcome out;
    weir_http_call_config config = http_config("/a HTTP/1.1\r\nx: y", &out);
    assert_int_equal(weir_http_client_call(lo.client, &config, NULL, &lo.err), WEIR_INVALID);
    config = http_config("/", &out);
    config.content_type = "a\nb";
    assert_int_equal(weir_http_client_call(lo.client, &config, NULL, &lo.err), WEIR_INVALID);
    weir_header header = weir_header_of("authorization", "secret\n");
    assert_int_equal(loopback_try_connect((weir_client_config){{"127.0.0.1:1"}, {&header, 1}}),
                     WEIR_INVALID);
    assert_null(strstr(lo.err.message, "secret"));
}

TEST_MAIN(
    LOOPBACK_TEST(bodies_of_every_size_and_encoding_come_back_whole_on_one_connection),
    LOOPBACK_TEST(a_request_may_arrive_a_byte_at_a_time),
    LOOPBACK_TEST(pipelined_requests_are_answered_in_order_even_after_a_half_close),
    LOOPBACK_TEST(continue_is_sent_only_once_the_body_is_wanted),
    LOOPBACK_TEST(old_clients_and_offers_to_upgrade_are_served),
    LOOPBACK_TEST(a_bad_request_is_refused_with_its_cause),
    LOOPBACK_TEST(a_large_chunked_body_grows_its_buffer),
    LOOPBACK_TEST(an_early_answer_reaches_a_client_that_is_still_sending),
    LOOPBACK_TEST(plain_requests_are_served_over_http2_and_an_early_answer_resets_nothing),
    LOOPBACK_TEST(slow_and_idle_clients_are_dropped_but_not_one_that_is_owed_an_answer),
    LOOPBACK_TEST(a_connection_past_the_cap_waits_for_a_place),
    LOOPBACK_TEST(a_draining_server_finishes_what_is_in_flight),
    LOOPBACK_TEST(a_draining_server_waits_longer_for_a_newcomer_than_for_a_client_that_has_spoken),
    LOOPBACK_TEST(a_request_that_is_waiting_in_the_kernel_is_not_taken_for_idleness),
    LOOPBACK_TEST(calls_share_a_bounded_pool_and_keep_their_deadlines),
    LOOPBACK_TEST(a_stale_connection_costs_no_request_but_a_fresh_one_that_breaks_does),
    LOOPBACK_TEST(only_a_whole_response_is_an_answer),
    LOOPBACK_TEST(a_target_or_header_cannot_smuggle_a_line))
