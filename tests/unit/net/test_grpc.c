/* The gRPC channel against the server, and each against a bare HTTP/2 peer. */
#include "net/grpc_client_parts.h"
#include "net/hpack.h"
#include "unit/net/loopback.h"

#include <stdio.h>
#include <unistd.h>

#define MS WEIR_MILLISECOND_NS

static void serve_and_connect(void)
{
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){0});
}

static void assert_echoed(outcome out, size_t size)
{
    if (out.code != WEIR_GRPC_OK) fail_msg("%s", out.text);
    assert_int_equal(out.done, 1);
    assert_int_equal(out.fault, WEIR_FAULT_NONE);
    assert_int_equal(out.size, size);
    assert_true(out.is_sample);
}

static weir_grpc_call *open_stream(outcome *out)
{
    weir_grpc_call_config config = grpc_config("/stream", out);
    weir_grpc_call *call;
    assert_ok(weir_grpc_call_stream(lo.channel, &config, &call, &lo.err), lo.err);
    return call;
}

TEST(messages_of_every_size_and_encoding_come_back_whole)
{
    const char *encodings[] = {NULL, "gzip", "deflate", "zstd", "zstdarrow5"};
    const size_t sizes[] = {0, 1, 16379, 16384, 140000, 3000000};
    loopback_serve((weir_http_server_config){0});
    for (size_t e = 0; e < WEIR_COUNT_OF(encodings); e++) {
        loopback_connect((weir_client_config){.compression = encodings[e]});
        for (size_t s = 0; s < WEIR_COUNT_OF(sizes) - (e > 0); s++)
            assert_echoed(call_grpc("/echo", sizes[s]), sizes[s]);
    }
}

TEST(a_failure_keeps_its_code_message_and_delay)
{
    serve_and_connect();
    outcome out = call_grpc("/fail", 10);
    assert_int_equal(out.fault, WEIR_FAULT_NONE);
    assert_int_equal(out.code, WEIR_GRPC_UNAVAILABLE);
    assert_string_equal(out.text, " 100% caf\xc3\xa9\r\n");
    assert_int_equal(out.retry_delay_ns, 1500 * MS);

    out = call_grpc("/deny", 3000000);
    assert_int_equal(out.code, WEIR_GRPC_UNAUTHENTICATED);
    assert_int_equal(lo.messages, 1);
    assert_echoed(call_grpc("/echo", 5), 5);
}

TEST(the_size_limit_holds_before_and_after_decompression)
{
    loopback_serve((weir_http_server_config){.max_message_bytes = 5000});
    for (int compressed = 0; compressed < 2; compressed++) {
        loopback_connect((weir_client_config){.compression = compressed ? "gzip" : "none"});
        assert_echoed(call_grpc("/echo", 5000), 5000);
        outcome out = call_grpc("/echo", 5001);
        assert_int_equal(out.code, WEIR_GRPC_RESOURCE_EXHAUSTED);
        assert_contains(out.text, "5000");
    }
    loopback_connect((weir_client_config){.max_response_bytes = 100});
    assert_int_equal(call_grpc("/echo", 101).fault, WEIR_FAULT_PROTOCOL);
}

TEST(calls_past_the_stream_limit_wait_and_are_answered_in_any_order)
{
    loopback_serve((weir_http_server_config){.max_streams = 3});
    loopback_connect((weir_client_config){0});
    assert_echoed(call_grpc("/echo", 1), 1);
    outcome outs[4];
    for (size_t i = 0; i < 4; i++)
        start_grpc("/hold", 100 + i, &outs[i]);
    RUN_UNTIL(lo.messages == 4);
    assert_int_equal(lo.held_count, 3);
    loopback_answer_held(2);
    RUN_UNTIL(lo.messages == 5);
    assert_false(outs[0].done);
    for (size_t i = 4; i-- > 0;)
        loopback_answer_held(i);
    for (size_t i = 0; i < 4; i++) {
        RUN_UNTIL(outs[i].done);
        assert_echoed(outs[i], 100 + i);
    }
}

TEST(a_calls_own_header_replaces_the_channels_and_a_bad_one_is_refused)
{
    weir_header fixed = weir_header_of("X-Tenant", "fixed"),
                own = weir_header_of("x-TENANT", "own");
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){.headers = {&fixed, 1}});
    call_grpc("/echo", 1);
    assert_string_equal(lo.last_tenant, "fixed");

    outcome out;
    weir_grpc_call_config config = grpc_config("/echo", &out);
    config.headers = (weir_headers){&own, 1};
    assert_ok(weir_grpc_call_unary(lo.channel, &config, NULL, 0, NULL, &lo.err), lo.err);
    RUN_UNTIL(out.done);
    assert_string_equal(lo.last_tenant, "own");
    own.value = WEIR_STR("a\r\nb: c");
    assert_int_equal(weir_grpc_call_unary(lo.channel, &config, NULL, 0, NULL, &lo.err),
                     WEIR_INVALID);
}

TEST(a_deadline_or_a_cancel_reaches_the_server_as_a_client_that_left)
{
    serve_and_connect();
    outcome cancelled, late;
    weir_grpc_call *call = start_grpc("/hold", 1, &cancelled);
    RUN_UNTIL(lo.messages == 1);
    assert_in_range(lo.last_timeout_ns, 1, 30 * WEIR_SECOND_NS);
    weir_grpc_call_cancel(call);
    RUN_UNTIL(lo.gone == 1);

    weir_grpc_call_config config = grpc_config("/hold", &late);
    config.timeout_ns = 20 * MS;
    assert_ok(weir_grpc_call_unary(lo.channel, &config, NULL, 0, NULL, &lo.err), lo.err);
    RUN_UNTIL(late.done);
    assert_int_equal(late.fault, WEIR_FAULT_TIMEOUT);
    assert_int_equal(late.code, WEIR_GRPC_DEADLINE_EXCEEDED);
    assert_echoed(call_grpc("/echo", 1), 1);
    assert_int_equal(lo.gone, lo.held_count);
    assert_false(cancelled.done);
}

TEST(a_paused_stream_holds_its_sender_back_and_loses_nothing)
{
    loopback_serve((weir_http_server_config){.http2 = {.stream_window_bytes = 65536}});
    loopback_connect((weir_client_config){0});
    lo.pause_streams = true;
    outcome out;
    weir_grpc_call *call = open_stream(&out);
    for (int i = 0; i < 20; i++)
        send_sample(call, 30000);
    send_sample(call, 0);
    weir_grpc_call_end(call);
    RUN_UNTIL(out.messages == 1);
    assert_echoed(call_grpc("/echo", 200000), 200000); /* Its neighbours are not held back. */
    assert_int_equal(out.messages, 1);
    assert_true(call->stream.output.bytes > 15 * 30000);

    for (size_t seen = 1; seen <= 21; seen++) {
        RUN_UNTIL(out.messages == seen);
        assert_false(out.done);
        weir_grpc_resume(lo.stream);
    }
    RUN_UNTIL(out.done);
    assert_echoed(out, 20 * 30000);
}

TEST(calls_fail_while_the_server_is_down_and_succeed_once_it_is_up)
{
    close(loopback_listen());
    loopback_connect((weir_client_config){0});
    outcome out = call_grpc("/echo", 1);
    assert_int_equal(out.fault, WEIR_FAULT_CONNECT);
    assert_int_equal(out.code, WEIR_GRPC_UNAVAILABLE);
    assert_contains(out.text, "Connection refused");
    assert_contains(out.text, lo.url);

    loopback_serve((weir_http_server_config){0});
    RUN_UNTIL(call_grpc("/echo", 1).code == WEIR_GRPC_OK);
    outcome stream;
    open_stream(&stream);
    start_grpc("/hold", 1, &out);
    RUN_UNTIL(lo.messages == 2);
    loopback_stop_server();
    RUN_UNTIL(out.done && stream.done);
    assert_int_equal(out.fault, WEIR_FAULT_BROKEN);
    assert_int_equal(stream.fault, WEIR_FAULT_BROKEN);
    assert_int_equal(lo.gone, 0);
}

TEST(a_draining_server_finishes_what_is_in_flight)
{
    serve_and_connect();
    outcome held, stream;
    weir_grpc_call *call = open_stream(&stream);
    start_grpc("/hold", 100000, &held);
    RUN_UNTIL(lo.messages == 1);
    weir_http_server_drain(lo.server);
    RUN_UNTIL(stream.told_to_drain && lo.drain_notices == 2);
    assert_int_equal(call_grpc("/echo", 1).fault, WEIR_FAULT_CONNECT);

    send_sample(call, 7);
    weir_grpc_call_end(call);
    RUN_UNTIL(stream.done);
    assert_echoed(stream, 7);
    assert_false(lo.drained);
    loopback_answer_held(0);
    RUN_UNTIL(lo.drained);
    loopback_stop_server();
    RUN_UNTIL(held.done);
    assert_echoed(held, 100000);
}

TEST(connections_that_age_on_either_side_cost_no_call)
{
    for (int side = 0; side < 2; side++) {
        loopback_stop_server();
        loopback_serve((weir_http_server_config){.max_connection_age_ns = side == 0 ? 5 * MS : 0});
        loopback_connect((weir_client_config){.max_connection_age_ns = side == 1 ? 5 * MS : 0});
        for (int retirements = 0; retirements < 5; retirements++) {
            outcome stream;
            weir_grpc_call *call = open_stream(&stream);
            while (!stream.told_to_drain && !stream.done)
                assert_echoed(call_grpc("/echo", 20000), 20000);
            if (!stream.done) weir_grpc_call_end(call);
            RUN_UNTIL(stream.done);
        }
    }
    RUN_UNTIL(loopback_connection_count() == 0);
}

TEST(a_drain_does_not_take_the_answer_to_an_earlier_ping_for_its_own)
{
    loopback_serve((weir_http_server_config){.http2 = {.ping_interval_ns = 10 * MS}});
    raw_peer peer;
    raw_start_grpc(&peer, "/echo", "");
    char keepalive[8];
    memcpy(keepalive, raw_expect_frame(&peer, H2_PING, 0, NULL).ptr, sizeof keepalive);
    weir_http_server_drain(lo.server);
    raw_expect_frame(&peer, H2_GOAWAY, 0, NULL);
    char last[8];
    memcpy(last, raw_expect_frame(&peer, H2_PING, 0, NULL).ptr, sizeof last);

    /* What a client had sent before it heard of the drain. */
    raw_send_frame(&peer, H2_PING, 1, 0, (weir_str){keepalive, sizeof keepalive});
    raw_send_frame(&peer, H2_PING, 0, 0, WEIR_STR("in order"));
    raw_expect_frame(&peer, H2_PING, 1, NULL);
    raw_send_fields(&peer, 0, 3,
                    ":method: POST\n:scheme: http\n:authority: a\n:path: /echo\n"
                    "content-type: application/grpc");

    raw_send_frame(&peer, H2_PING, 1, 0, (weir_str){last, sizeof last});
    assert_memory_equal(raw_expect_frame(&peer, H2_GOAWAY, 0, NULL).ptr, "\0\0\0\3", 4);
    raw_close(&peer);
}

TEST(an_idle_connection_is_closed_but_not_while_it_is_owed_an_answer)
{
    loopback_serve((weir_http_server_config){.idle_timeout_ns = 20 * MS});
    loopback_connect((weir_client_config){0});
    outcome out;
    start_grpc("/hold", 1, &out);
    RUN_UNTIL(lo.messages == 1);
    raw_peer idle;
    raw_start_grpc(&idle, "/deny", "");
    raw_expect_frame(&idle, H2_GOAWAY, 0, NULL);
    raw_close(&idle);
    loopback_answer_held(0);
    RUN_UNTIL(loopback_connection_count() == 0);
    assert_echoed(out, 1);
}

/* The first block of fields that a connection gets. */
static weir_headers expect_head(raw_peer *peer, int flags, weir_arena *arena)
{
    weir_hpack hpack = {.pool = arena->pool};
    weir_headers fields;
    weir_str block = raw_expect_frame(peer, H2_HEADERS, flags, NULL);
    assert_ok(weir_hpack_decode(&hpack, block, arena, &fields, &lo.err), lo.err);
    weir_hpack_release(&hpack);
    return fields;
}

static void expect_refusal(const char *fields, weir_str data, const char *code, const char *cause)
{
    raw_peer peer;
    raw_start_grpc(&peer, "/echo", fields);
    raw_send_frame(&peer, H2_DATA, H2_END_STREAM, 1, data);
    weir_arena arena = weir_arena_on(&lo.client_pool);
    weir_headers trailers = expect_head(&peer, H2_END_STREAM, &arena);
    assert_str(weir_headers_get(trailers, "grpc-status"), code);
    assert_contains(weir_arena_copy(&arena, weir_headers_get(trailers, "grpc-message")), cause);
    if (strcmp(code, "12") == 0)
        assert_str(weir_headers_get(trailers, "grpc-accept-encoding"),
                   "identity,gzip,deflate,lz4,snappy");
    weir_arena_release(&arena);
    raw_close(&peer);
}

TEST(an_added_header_is_in_the_head_of_every_kind_of_answer)
{
    loopback_serve((weir_http_server_config){0});
    const char *paths[] = {"/echo", "/stream", "/deny"};
    for (size_t i = 0; i < WEIR_COUNT_OF(paths); i++) {
        raw_peer peer;
        raw_start_grpc(&peer, paths[i], "x-echo: here");
        raw_send_frame(&peer, H2_DATA, H2_END_STREAM, 1, WEIR_STR("\0\0\0\0\0"));
        weir_arena arena = weir_arena_on(&lo.client_pool);
        assert_str(weir_headers_get(expect_head(&peer, 0, &arena), "x-echo"), "here");
        weir_arena_release(&arena);
        raw_close(&peer);
    }
}

TEST(bad_framing_is_refused_for_good_with_its_cause)
{
    loopback_serve((weir_http_server_config){.refused_codecs = 1 << WEIR_CODEC_ZSTD});
    expect_refusal("", WEIR_STR(""), "3", "no message");
    expect_refusal("", WEIR_STR("\0\0\0"), "3", "inside a message's prefix");
    expect_refusal("", WEIR_STR("\0\0\0\0\5ab"), "3", "after 2 of its 5 bytes");
    expect_refusal("", WEIR_STR("\7\0\0\0\1a"), "3", "not 0 or 1");
    expect_refusal("", WEIR_STR("\1\0\0\0\1a"), "3", "marked as compressed");
    expect_refusal("", WEIR_STR("\0\0\0\0\1a\0\0\0\0\0"), "3", "bytes follow");
    expect_refusal("", WEIR_STR("\0\377\377\377\377"), "8", "larger than the limit");
    expect_refusal("grpc-encoding: gzip", WEIR_STR("\1\0\0\0\1a"), "3", "gzip data is damaged");
    expect_refusal("grpc-encoding: br", WEIR_STR("\0\0\0\0\0"), "12", "'br'");
    expect_refusal("grpc-encoding: zstd", WEIR_STR("\0\0\0\0\0"), "12", "'zstd'");
    expect_refusal("grpc-timeout: soon", WEIR_STR("\0\0\0\0\0"), "3", "grpc-timeout");
    assert_int_equal(lo.messages, 0);
}

/* Plays the server up to the end of the first request, whose stream it returns. */
static uint32_t accept_call(raw_peer *peer, int listener)
{
    uint32_t stream;
    raw_accept(peer, listener);
    EXPECT(peer, "SM\r\n\r\n");
    raw_send_frame(peer, H2_SETTINGS, 0, 0, WEIR_STR(""));
    raw_expect_frame(peer, H2_DATA, H2_END_STREAM, &stream);
    return stream;
}

#define GRPC_HEAD ":status: 200\ncontent-type: application/grpc\n"

TEST(only_an_explicit_status_of_zero_after_a_whole_message_is_a_success)
{
    const struct {
        const char *head;
        weir_str data;
        const char *trailers; /* NULL ends the stream with the data. */
        int code;
    } cases[] = {
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\1a"), "grpc-status: 0", WEIR_GRPC_OK},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\1a"), NULL, WEIR_GRPC_UNAVAILABLE},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\1a"), "other: 0", WEIR_GRPC_UNAVAILABLE},
        {GRPC_HEAD "grpc-status: 0", WEIR_STR("\0\0\0\0\1a"), NULL, WEIR_GRPC_UNAVAILABLE},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\1a"), "grpc-status: fine", WEIR_GRPC_UNKNOWN},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\1a"), "grpc-status: 4294967296", WEIR_GRPC_UNKNOWN},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\2a"), "grpc-status: 0", WEIR_GRPC_UNAVAILABLE},
        {GRPC_HEAD, WEIR_STR(""), "grpc-status: 0", WEIR_GRPC_UNAVAILABLE},
        {GRPC_HEAD, WEIR_STR("\0\0\0\0\0\0\0\0\0\0"), "grpc-status: 0", WEIR_GRPC_UNAVAILABLE},
        {":status: 200\ncontent-type: text/html", WEIR_STR("<p>"), NULL, WEIR_GRPC_UNAVAILABLE},
        {":status: 502", WEIR_STR(""), NULL, WEIR_GRPC_UNAVAILABLE},
        {":status: 401", WEIR_STR(""), NULL, WEIR_GRPC_UNAUTHENTICATED},
    };
    int listener = loopback_listen();
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        loopback_connect((weir_client_config){0});
        outcome out;
        raw_peer peer;
        start_grpc("/any", 1, &out);
        uint32_t stream = accept_call(&peer, listener);
        raw_send_fields(&peer, 0, stream, cases[i].head);
        raw_send_frame(&peer, H2_DATA, cases[i].trailers == NULL, stream, cases[i].data);
        if (cases[i].trailers != NULL)
            raw_send_fields(&peer, H2_END_STREAM, stream, cases[i].trailers);
        RUN_UNTIL(out.done);
        assert_int_equal(out.code, cases[i].code);
        assert_int_equal(out.fault == WEIR_FAULT_NONE, i == 0 || out.code == WEIR_GRPC_UNKNOWN);
        raw_close(&peer);
    }
    close(listener);
}

TEST(a_declined_call_is_sent_again_and_a_reset_one_is_not)
{
    int listener = loopback_listen();
    loopback_connect((weir_client_config){0});
    outcome out;
    raw_peer first, second;
    start_grpc("/any", 3, &out);
    uint32_t stream = accept_call(&first, listener);
    raw_send_frame(&first, H2_RST_STREAM, 0, stream, WEIR_STR("\0\0\0\7")); /* REFUSED_STREAM */
    weir_str again = raw_expect_frame(&first, H2_DATA, H2_END_STREAM, &stream);
    assert_true(weir_str_equal(again, WEIR_STR("\0\0\0\0\3abc")));

    raw_send_frame(&first, H2_GOAWAY, 0, 0, WEIR_STR("\0\0\0\0\0\0\0\0"));
    stream = accept_call(&second, listener);
    assert_false(out.done);
    raw_send_frame(&second, H2_RST_STREAM, 0, stream, WEIR_STR("\0\0\0\0")); /* NO_ERROR */
    RUN_UNTIL(out.done);
    assert_int_equal(out.fault, WEIR_FAULT_BROKEN);
    raw_expect_close(&first);
    raw_close(&second);
    close(listener);
}

static void send_on_new_stream(void *out, const weir_grpc_result *result WEIR_UNUSED)
{
    send_sample(open_stream(out), 3);
}

TEST(a_stream_that_opens_just_as_its_connection_goes_away_takes_the_next)
{
    int listener = loopback_listen();
    loopback_connect((weir_client_config){0});
    outcome out = {0};
    raw_peer first, second;
    weir_grpc_call_config config = {"/any", .on_done = send_on_new_stream, .context = &out};
    assert_ok(weir_grpc_call_unary(lo.channel, &config, NULL, 0, NULL, &lo.err), lo.err);
    uint32_t stream = accept_call(&first, listener);
    raw_send_fields(&first, H2_END_STREAM, stream, GRPC_HEAD "grpc-status: 14");
    raw_send_frame(&first, H2_GOAWAY, 0, 0, WEIR_STR("\x7f\xff\xff\xff\0\0\0\0"));

    raw_accept(&second, listener);
    EXPECT(&second, "\0\0\0\0\3abc");
    assert_false(out.done);
    raw_close(&first);
    raw_close(&second);
    RUN_UNTIL(out.done);
    close(listener);
}

TEST(a_connection_that_we_retire_before_it_has_spoken_is_no_failure)
{
    int listener = loopback_listen();
    loopback_connect((weir_client_config){.max_connection_age_ns = 5 * MS});
    outcome out;
    raw_peer peer;
    weir_grpc_call_cancel(start_grpc("/any", 1, &out));
    raw_accept(&peer, listener);
    raw_expect_close(&peer);
    for (int turns = 0; turns < 5; turns++)
        loopback_turn();
    close(listener);
    loopback_serve((weir_http_server_config){0});
    assert_echoed(call_grpc("/echo", 1), 1);
}

TEST(a_server_that_falls_silent_is_found_out_by_a_ping)
{
    int listener = loopback_listen();
    loopback_connect(
        (weir_client_config){.http2 = {.ping_interval_ns = 10 * MS, .ping_timeout_ns = 300 * MS}});
    outcome out;
    raw_peer peer;
    start_grpc("/any", 1, &out);
    accept_call(&peer, listener);
    raw_send_frame(&peer, H2_PING, 1, 0, raw_expect_frame(&peer, H2_PING, 0, NULL));
    raw_expect_frame(&peer, H2_PING, 0, NULL);
    RUN_UNTIL(out.done);
    assert_int_equal(out.fault, WEIR_FAULT_BROKEN);
    assert_contains(out.text, "silent");
    raw_close(&peer);
    close(listener);
}

TEST(a_server_of_another_protocol_is_named_as_such)
{
    int listener = loopback_listen();
    loopback_connect((weir_client_config){0});
    outcome out;
    raw_peer peer;
    start_grpc("/any", 1, &out);
    raw_accept(&peer, listener);
    SEND(&peer, "HTTP/1.1 400 Bad Request\r\n\r\n");
    shutdown(peer.fd, SHUT_WR);
    RUN_UNTIL(out.done);
    assert_int_equal(out.fault, WEIR_FAULT_PROTOCOL);
    assert_contains(out.text, "HTTP/2");
    raw_close(&peer);
    close(listener);
}

static void close_everything(void *count, const weir_grpc_result *result WEIR_UNUSED)
{
    ++*(int *)count;
    weir_grpc_channel_close(lo.channel);
    lo.channel = NULL;
}

TEST(a_callback_may_close_the_channel_and_none_follows)
{
    loopback_serve((weir_http_server_config){0});
    for (int server_is_up = 1; server_is_up >= 0; server_is_up--) {
        loopback_connect((weir_client_config){0});
        int count = 0;
        weir_grpc_call_config config = {"/echo", .on_done = close_everything, .context = &count};
        for (int i = 0; i < 5; i++)
            assert_ok(weir_grpc_call_unary(lo.channel, &config, NULL, 0, NULL, &lo.err), lo.err);
        RUN_UNTIL(count > 0);
        if (server_is_up) RUN_UNTIL(loopback_connection_count() == 0);
        loopback_stop_server();
        loopback_turn();
        assert_int_equal(count, 1);
    }
}

TEST_MAIN(LOOPBACK_TEST(messages_of_every_size_and_encoding_come_back_whole),
          LOOPBACK_TEST(a_failure_keeps_its_code_message_and_delay),
          LOOPBACK_TEST(the_size_limit_holds_before_and_after_decompression),
          LOOPBACK_TEST(calls_past_the_stream_limit_wait_and_are_answered_in_any_order),
          LOOPBACK_TEST(a_calls_own_header_replaces_the_channels_and_a_bad_one_is_refused),
          LOOPBACK_TEST(a_deadline_or_a_cancel_reaches_the_server_as_a_client_that_left),
          LOOPBACK_TEST(a_paused_stream_holds_its_sender_back_and_loses_nothing),
          LOOPBACK_TEST(calls_fail_while_the_server_is_down_and_succeed_once_it_is_up),
          LOOPBACK_TEST(a_draining_server_finishes_what_is_in_flight),
          LOOPBACK_TEST(connections_that_age_on_either_side_cost_no_call),
          LOOPBACK_TEST(a_drain_does_not_take_the_answer_to_an_earlier_ping_for_its_own),
          LOOPBACK_TEST(an_idle_connection_is_closed_but_not_while_it_is_owed_an_answer),
          LOOPBACK_TEST(an_added_header_is_in_the_head_of_every_kind_of_answer),
          LOOPBACK_TEST(bad_framing_is_refused_for_good_with_its_cause),
          LOOPBACK_TEST(only_an_explicit_status_of_zero_after_a_whole_message_is_a_success),
          LOOPBACK_TEST(a_declined_call_is_sent_again_and_a_reset_one_is_not),
          LOOPBACK_TEST(a_stream_that_opens_just_as_its_connection_goes_away_takes_the_next),
          LOOPBACK_TEST(a_connection_that_we_retire_before_it_has_spoken_is_no_failure),
          LOOPBACK_TEST(a_server_that_falls_silent_is_found_out_by_a_ping),
          LOOPBACK_TEST(a_server_of_another_protocol_is_named_as_such),
          LOOPBACK_TEST(a_callback_may_close_the_channel_and_none_follows))
