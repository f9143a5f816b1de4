#include "engine/ledger.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

typedef struct fixture {
    weir_host host;
    weir_pool pool;
    weir_timers timers;
    weir_ledger ledger;
    uint64_t now_ns;
    int allocations_left; /* Negative for no limit. */
} fixture;

typedef struct sender {
    weir_waiter waiter;
    int answers;
    weir_outcome outcome;
} sender;

static fixture f;

static uint64_t now_ns(WEIR_UNUSED weir_host *host)
{
    return f.now_ns;
}

static bool should_fail(WEIR_UNUSED void *context)
{
    if (f.allocations_left == 0) return true;
    f.allocations_left--;
    return false;
}

static void set_up(void)
{
    f = (fixture){.host = {.pool = &f.pool, .now_ns = now_ns},
                  .pool.should_fail = should_fail,
                  .allocations_left = -1};
    weir_ledger_init(&f.ledger, &f.host, &f.timers);
}

static void advance_to(uint64_t time_ns)
{
    f.now_ns = time_ns;
    weir_timers_run(&f.timers, time_ns);
    weir_ledger_run(&f.ledger);
}

static void tear_down(void)
{
    assert_int_equal(f.ledger.open, 0);
    assert_int_equal(weir_timers_next(&f.timers), WEIR_NEVER);
    weir_pool_finish(&f.pool);
}

static void answer(weir_waiter *waiter, const weir_outcome *outcome)
{
    sender *s = WEIR_CONTAINER_OF(waiter, sender, waiter);
    s->answers++;
    s->outcome = *outcome;
}

static weir_ticket *open_for(sender *s, uint64_t deadline_ns)
{
    *s = (sender){.waiter.answer = answer};
    weir_ticket *ticket = weir_ticket_open(&f.ledger, &(weir_origin){deadline_ns}, 10, &s->waiter);
    assert_non_null(ticket);
    return ticket;
}

static void settle(weir_ticket **ticket, weir_verdict verdict)
{
    weir_ticket_settle(ticket,
                       &(weir_outcome){verdict, .rejected = verdict == WEIR_PARTIAL ? 4 : 0});
    weir_ledger_run(&f.ledger);
}

TEST(a_three_way_split_settles_once_and_alike_in_every_order)
{
    static const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                     {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    for (int trial = 0; trial < 6 * 4 * 4 * 4; trial++) {
        set_up();
        sender s;
        weir_ticket *parent = open_for(&s, 1000), *children[3];
        assert_true(weir_ticket_split(&parent, 3, children));
        int counts[4] = {0};
        for (int step = 0; step < 3; step++) {
            int child = orders[trial / 64][step];
            weir_verdict verdict = (weir_verdict)(trial >> 2 * child & 3);
            assert_int_equal(s.answers, 0);
            settle(&children[child], verdict);
            counts[verdict]++;
        }
        assert_int_equal(s.answers, 1);
        assert_int_equal(s.outcome.verdict, counts[WEIR_RETRYABLE]   ? WEIR_RETRYABLE
                                            : counts[WEIR_PERMANENT] ? WEIR_PERMANENT
                                            : counts[WEIR_PARTIAL]   ? WEIR_PARTIAL
                                                                     : WEIR_ACK);
        if (s.outcome.verdict == WEIR_PARTIAL)
            assert_int_equal(s.outcome.rejected, WEIR_MIN(4 * counts[WEIR_PARTIAL], 10));
        tear_down();
    }
}

TEST(a_split_with_no_room_for_a_child_strands_nothing)
{
    for (int room = 0; room < 3; room++) {
        set_up();
        sender s;
        weir_ticket *parent = open_for(&s, WEIR_NEVER), *children[3];
        f.allocations_left = room;
        assert_false(weir_ticket_split(&parent, 3, children));
        assert_int_equal(f.ledger.open, 1);
        settle(&parent, WEIR_RETRYABLE);
        assert_int_equal(s.outcome.verdict, WEIR_RETRYABLE);
        tear_down();
    }
}

TEST(a_split_into_nothing_is_an_ack)
{
    set_up();
    sender s;
    weir_ticket *ticket = open_for(&s, WEIR_NEVER);
    assert_true(weir_ticket_split(&ticket, 0, NULL));
    advance_to(0);
    assert_true(s.answers == 1 && s.outcome.verdict == WEIR_ACK);
    tear_down();
}

TEST(a_merge_settles_all_parents_but_not_one_whose_remainder_is_held)
{
    set_up();
    sender whole, cut;
    weir_ticket *remainder = open_for(&cut, WEIR_NEVER), *merged;
    weir_ticket *parents[] = {open_for(&whole, WEIR_NEVER), weir_ticket_branch(&remainder)};
    assert_true(weir_ticket_merge(parents, 2, &merged));
    settle(&merged, WEIR_ACK);
    assert_true(whole.answers == 1 && cut.answers == 0);
    settle(&remainder, WEIR_PERMANENT);
    assert_true(whole.outcome.verdict == WEIR_ACK && cut.outcome.verdict == WEIR_PERMANENT);
    tear_down();
}

TEST(merged_work_expires_only_with_its_last_sender)
{
    set_up();
    sender early, late, gone;
    weir_ticket *parents[] = {open_for(&early, 100), open_for(&late, 200), open_for(&gone, 300)},
                *merged;
    assert_true(weir_ticket_merge(parents, 3, &merged));
    weir_waiter_cancel(&gone.waiter);
    advance_to(99);
    assert_int_equal(early.answers, 0);
    advance_to(199);
    assert_int_equal(early.outcome.cause, WEIR_CAUSE_EXPIRED);
    assert_false(weir_ticket_is_expired(merged, 199));
    assert_true(weir_ticket_is_expired(merged, 200));

    advance_to(200);
    settle(&merged, WEIR_ACK); /* Too late: nobody is answered twice. */
    assert_true(early.answers == 1 && late.answers == 1 && gone.answers == 0);
    assert_int_equal(late.outcome.verdict, WEIR_RETRYABLE);
    tear_down();
}

static void keep_returned(void *context, weir_message returned, const weir_outcome *outcome)
{
    assert_int_equal(outcome->retry_after_ns, 7);
    *(weir_message *)context = returned;
}

TEST(a_subscriber_gets_the_data_back_and_the_sender_hears_only_its_decision)
{
    set_up();
    sender s;
    weir_batch *batch = sample_batch(&f.pool, &f.host.random, WEIR_LOGS, 3, 0);
    weir_message sent = {batch, open_for(&s, WEIR_NEVER)}, returned = {0};
    assert_true(weir_ticket_subscribe(&sent.ticket, batch, keep_returned, &returned));
    weir_message_settle(&sent, &(weir_outcome){WEIR_RETRYABLE, .retry_after_ns = 7});
    assert_null(returned.batch); /* Never from inside another call. */
    advance_to(0);
    assert_ptr_equal(returned.batch, batch);
    assert_int_equal(s.answers, 0);

    weir_message_settle(&returned, &weir_acked);
    advance_to(0);
    assert_true(s.answers == 1 && s.outcome.verdict == WEIR_ACK);
    tear_down();
}

TEST_MAIN(cmocka_unit_test(a_three_way_split_settles_once_and_alike_in_every_order),
          cmocka_unit_test(a_split_with_no_room_for_a_child_strands_nothing),
          cmocka_unit_test(a_split_into_nothing_is_an_ack),
          cmocka_unit_test(a_merge_settles_all_parents_but_not_one_whose_remainder_is_held),
          cmocka_unit_test(merged_work_expires_only_with_its_last_sender),
          cmocka_unit_test(a_subscriber_gets_the_data_back_and_the_sender_hears_only_its_decision))
