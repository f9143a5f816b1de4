/* The server under a byte budget, and both sides when allocations fail. */
#include "unit/net/loopback.h"

#define MS WEIR_MILLISECOND_NS

typedef void starter(const char *path, size_t size, outcome *out);

static void over_grpc(const char *path, size_t size, outcome *out)
{
    start_grpc(path, size, out);
}

static void over_http(const char *path, size_t size, outcome *out)
{
    start_http(path, size, out);
}

static const struct {
    starter *start;
    int success, try_again;
} protocols[] = {{over_grpc, WEIR_GRPC_OK, WEIR_GRPC_UNAVAILABLE}, {over_http, 200, 503}};

TEST(a_message_waits_for_room_and_is_then_read_whole)
{
    loopback_serve((weir_http_server_config){.admission_wait_ns = WEIR_NEVER});
    loopback_connect((weir_client_config){0});
    for (size_t p = 0; p < WEIR_COUNT_OF(protocols); p++) {
        outcome out;
        lo.is_full = true;
        lo.room_questions = 0;
        protocols[p].start("/echo", 3000000, &out);
        RUN_UNTIL(lo.room_questions >= 5);
        assert_int_equal(lo.messages, p);
        lo.is_full = false;
        RUN_UNTIL(out.done);
        assert_int_equal(out.size, 3000000);
        assert_true(out.is_sample);
    }
}

TEST(a_message_that_finds_no_room_is_refused_as_retryable_but_a_probe_is_served)
{
    loopback_serve((weir_http_server_config){.admission_wait_ns = 20 * MS});
    loopback_connect((weir_client_config){0});
    lo.is_full = true;
    for (size_t p = 0; p < WEIR_COUNT_OF(protocols); p++) {
        outcome out;
        protocols[p].start("/echo", 100000, &out);
        RUN_UNTIL(out.done);
        assert_int_equal(out.fault, WEIR_FAULT_NONE);
        assert_int_equal(out.code, protocols[p].try_again);
        assert_contains(out.text, "no room");
    }
    assert_int_equal(call_http("/echo", 0).code, 200);
}

TEST(waiting_messages_are_let_in_oldest_first_and_only_the_oldest_asks_again)
{
    enum { WAITERS = 100 };
    static outcome outs[WAITERS + 1];
    loopback_serve((weir_http_server_config){.admission_wait_ns = WEIR_NEVER});
    loopback_connect((weir_client_config){0});
    lo.is_full = true;
    for (size_t i = 0; i < WAITERS; i++)
        start_grpc("/hold", 10, &outs[i]);
    RUN_UNTIL(lo.room_questions > WAITERS);

    size_t questions = lo.room_questions;
    RUN_UNTIL(lo.room_questions > questions);
    assert_in_range(lo.room_questions - questions, 1, 4);

    start_grpc("/hold", 10, &outs[WAITERS]);
    lo.is_full = false;
    RUN_UNTIL(lo.messages == WAITERS + 1);
    for (size_t i = 0; i <= WAITERS; i++) {
        assert_int_equal(lo.held[i].messages_before, i);
        loopback_answer_held(i);
        RUN_UNTIL(outs[i].done);
    }
}

TEST(the_line_moves_on_when_its_first_goes_away)
{
    loopback_serve((weir_http_server_config){.admission_wait_ns = WEIR_NEVER});
    loopback_connect((weir_client_config){0});
    lo.is_full = true;
    outcome first, second;
    weir_grpc_call *call = start_grpc("/echo", 10, &first);
    start_grpc("/echo", 20, &second);
    RUN_UNTIL(lo.requests == 2 && lo.room_questions > 2);
    weir_grpc_call_cancel(call);
    RUN_UNTIL(lo.gone == 1);
    lo.is_full = false;
    RUN_UNTIL(second.done);
    assert_int_equal(second.size, 20);
}

TEST(a_slow_sender_keeps_its_buffer_while_others_wait_for_the_owner)
{
    loopback_serve((weir_http_server_config){.admission_wait_ns = 600 * MS});
    loopback_connect((weir_client_config){0});
    raw_peer slow;
    raw_connect(&slow);
    SEND(&slow, "POST /echo HTTP/1.1\r\nContent-Length: 2\r\n\r\nh");
    RUN_UNTIL(lo.room_questions > 0);

    lo.is_full = true;
    assert_int_equal(call_http("/echo", 10).code, 503);
    SEND(&slow, "i");
    EXPECT(&slow, "\r\n\r\nhi");
    raw_close(&slow);
}

TEST(senders_of_ten_times_the_budget_stay_within_it)
{
    enum { CALLS = 200, SIZE = 200000 };
    static outcome outs[CALLS];
    const size_t budget = lo.pool.budget_bytes = CALLS * SIZE / 10;
    loopback_serve((weir_http_server_config){.admission_wait_ns = 50 * MS});
    for (size_t round = 0; round < 2 * WEIR_COUNT_OF(protocols); round++) {
        size_t p = round % WEIR_COUNT_OF(protocols);
        loopback_connect((weir_client_config){.compression = round == p ? "none" : "zstd",
                                              .max_connections = 50});
        lo.messages = lo.refusals = lo.held_count = 0;
        for (size_t i = 0; i < CALLS; i++)
            protocols[p].start("/hold", SIZE, &outs[i]);
        RUN_UNTIL(lo.messages + lo.refusals == CALLS);
        assert_in_range(lo.messages, 5, CALLS / 10);
        assert_in_range(lo.pool.peak_bytes, budget / 2, budget + budget / 4);

        size_t successes = 0;
        for (size_t i = 0; i < lo.held_count; i++)
            loopback_answer_held(i);
        for (size_t i = 0; i < CALLS; i++) {
            RUN_UNTIL(outs[i].done);
            successes += outs[i].code == protocols[p].success;
            if (outs[i].code != protocols[p].success)
                assert_int_equal(outs[i].code, protocols[p].try_again);
        }
        assert_int_equal(successes, lo.messages);
    }
}

TEST(a_sender_that_announces_the_whole_budget_and_stalls_gives_way)
{
    lo.pool.budget_bytes = 16 * WEIR_MIB;
    loopback_serve(
        (weir_http_server_config){.admission_wait_ns = WEIR_NEVER, .body_timeout_ns = WEIR_NEVER});
    loopback_connect((weir_client_config){0});
    raw_peer staller;
    raw_start_grpc(&staller, "/echo", "");
    raw_send_frame(&staller, H2_DATA, 0, 1, WEIR_STR("\0\1\0\0\0a"));
    RUN_UNTIL(lo.pool.used_bytes > lo.pool.budget_bytes);

    assert_int_equal(call_http("/echo", 1000).code, 200);
    assert_int_equal(lo.refusals, 1);
    raw_expect_frame(&staller, H2_HEADERS, H2_END_STREAM, NULL);
    raw_close(&staller);
}

TEST(a_message_larger_than_the_budget_passes_alone)
{
    lo.pool.budget_bytes = 4 * WEIR_MIB;
    loopback_serve((weir_http_server_config){0});
    loopback_connect((weir_client_config){.compression = "zstd", .max_response_bytes = WEIR_GIB});
    assert_int_equal(call_grpc("/echo", 5 * WEIR_MIB).size, 5 * WEIR_MIB);
}

TEST(an_idle_connection_keeps_no_buffer)
{
    enum { PEERS = 50 };
    static raw_peer peers[PEERS];
    loopback_serve((weir_http_server_config){0});
    size_t before = lo.pool.used_bytes;
    for (size_t i = 0; i < PEERS; i++) {
        raw_connect(&peers[i]);
        SEND(&peers[i], "POST /echo HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi");
        EXPECT(&peers[i], "\r\n\r\nhi");
    }
    assert_in_range((lo.pool.used_bytes - before) / PEERS, 1, 2048);
    for (size_t i = 0; i < PEERS; i++)
        raw_close(&peers[i]);
}

TEST(idle_http2_connections_cannot_fill_the_budget)
{
    enum { PEERS = 33 }; /* One more than fit in half of the budget. */
    static raw_peer peers[PEERS];
    lo.pool.budget_bytes = 2 * WEIR_MIB;
    loopback_serve((weir_http_server_config){0});
    for (size_t i = 0; i < PEERS; i++) {
        raw_start_grpc(&peers[i], "/deny", "");
        if (i < PEERS - 1) raw_expect_frame(&peers[i], H2_RST_STREAM, 0, NULL);
    }
    raw_expect_close(&peers[PEERS - 1]);
    loopback_connect((weir_client_config){0});
    assert_int_equal(call_http("/echo", 100000).code, 200);
    for (size_t i = 0; i < PEERS - 1; i++)
        raw_close(&peers[i]);
}

static bool fails_once(void *countdown)
{
    return --*(long *)countdown == 0;
}

/* Every call must end once, and what it reports as a success must be whole. */
static void exercise(void)
{
    weir_http_server_config config = {0};
    if (loopback_try_serve(config) != WEIR_OK) return;
    if (loopback_try_connect((weir_client_config){.compression = "zstd"}) != WEIR_OK) return;

    outcome stream, unary = call_grpc("/echo", 40000), plain = call_http("/echo", 40000);
    assert_true(unary.code == WEIR_GRPC_UNAVAILABLE ||
                (unary.code == WEIR_GRPC_OK && unary.is_sample));
    assert_true(plain.fault != WEIR_FAULT_NONE || plain.code == 503 || plain.is_sample);
    assert_int_equal(call_grpc("/fail", 1).code, WEIR_GRPC_UNAVAILABLE);

    weir_grpc_call_config call_config = grpc_config("/stream", &stream);
    weir_grpc_call *call;
    if (weir_grpc_call_stream(lo.channel, &call_config, &call, NULL) != WEIR_OK) return;
    bool sent =
        weir_grpc_call_send(call, &(weir_slice){.ptr = "abc", .len = 3}, 1, NULL) == WEIR_OK;
    weir_grpc_call_end(call);
    RUN_UNTIL(stream.done);
    if (stream.code != WEIR_GRPC_UNAVAILABLE) assert_int_equal(stream.size, sent ? 3 : 0);
    assert_int_equal(unary.done + plain.done + stream.done, 3);
}

TEST(any_one_allocation_may_fail_on_either_side)
{
    for (int side = 0; side < 2; side++) {
        long countdown = 0;
        for (long failing = 1; countdown <= 0; failing++) {
            weir_pool *pool = side == 0 ? &lo.pool : &lo.client_pool;
            countdown = failing;
            pool->should_fail = fails_once;
            pool->should_fail_context = &countdown;
            exercise();
            pool->should_fail = NULL;
            assert_int_equal(loopback_close(NULL), 0);
            assert_int_equal(loopback_open(NULL), 0);
        }
    }
}

TEST_MAIN(LOOPBACK_TEST(a_message_waits_for_room_and_is_then_read_whole),
          LOOPBACK_TEST(a_message_that_finds_no_room_is_refused_as_retryable_but_a_probe_is_served),
          LOOPBACK_TEST(waiting_messages_are_let_in_oldest_first_and_only_the_oldest_asks_again),
          LOOPBACK_TEST(the_line_moves_on_when_its_first_goes_away),
          LOOPBACK_TEST(a_slow_sender_keeps_its_buffer_while_others_wait_for_the_owner),
          LOOPBACK_TEST(senders_of_ten_times_the_budget_stay_within_it),
          LOOPBACK_TEST(a_sender_that_announces_the_whole_budget_and_stalls_gives_way),
          LOOPBACK_TEST(a_message_larger_than_the_budget_passes_alone),
          LOOPBACK_TEST(an_idle_connection_keeps_no_buffer),
          LOOPBACK_TEST(idle_http2_connections_cannot_fill_the_budget),
          LOOPBACK_TEST(any_one_allocation_may_fail_on_either_side))
