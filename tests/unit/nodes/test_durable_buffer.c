#include "nodes/processors/durable_buffer/entry.h"
#include "store/journal.h"
#include "unit/nodes/sim.h"
#include "unit/pdata/dump.h"
#include "unit/test.h"

#include <errno.h>

#define NODES(config)                                                                            \
    "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim}, dead: {type: exporter:sim},\n" \
    "  disk: {type: processor:durable_buffer, config: {path: /buffer, " config "}}}\n"           \
    "connections: [{from: in, to: disk}, {from: disk, to: out}"
#define PIPELINE(config) NODES(config) "]"
#define WITH_DEAD_LETTERS(config) NODES(config) ", {from: 'disk[\"dead_letter\"]', to: dead}]"

static const sim_sending plainly = {0};

static int64_t first_body(sim *s, const char *exporter, size_t index)
{
    int64_t bodies[64];
    sim_bodies(s, sim_parcel_at(s, exporter, index)->message.batch, bodies);
    return bodies[0];
}

TEST(the_ack_follows_the_sync_and_one_sync_serves_a_group)
{
    sim *s = sim_start(PIPELINE(""));
    sim_send_logs(s, 0, 1, plainly);
    s->job_ns = MS(5);
    uint64_t syncs = s->disk->syncs;
    sim_request *requests[20];
    for (int i = 0; i < 20; i++)
        requests[i] = sim_send_logs(s, i, 1, plainly);
    while (!requests[0]->answered)
        sim_advance(s, 1000);
    assert_true(s->disk->syncs > syncs);
    sim_advance(s, MS(20));
    for (int i = 0; i < 20; i++)
        assert_verdict(requests[i], WEIR_ACK);
    assert_int_equal(s->disk->syncs - syncs, 2);
    sim_finish(s);
}

TEST(acked_batches_and_their_tenants_survive_a_crash_and_a_change_of_cores)
{
    sim *s = sim_create(1);
    sim_load(s, 3, PIPELINE(""));
    for (size_t core = 0; core < 3; core++)
        assert_verdict(sim_send_logs(s, (int64_t)core, 2, (sim_sending){core, .tenant = "t"}),
                       WEIR_ACK);
    sim_answer(s, "out", 1, WEIR_ACK);
    sim_advance(s, SECONDS(1));
    sim_crash(s);

    sim_load(s, 1, PIPELINE(""));
    assert_int_equal(sim_held(s, "out"), 2);
    assert_int_equal(first_body(s, "out", 0), 0);
    assert_int_equal(first_body(s, "out", 1), 2);
    assert_str(
        weir_ticket_origin(sim_parcel_at(s, "out", 0)->message.ticket)->headers->items[0].value,
        "t");
    sim_finish(s);
}

TEST(what_is_acked_during_shutdown_is_not_sent_again)
{
    sim *s = sim_start(PIPELINE(""));
    sim_send_logs(s, 0, 1, plainly);
    sim_drain(s);
    sim_answer(s, "out", 0, WEIR_ACK);
    assert_true(sim_is_stopped(s));
    sim_load(s, 1, PIPELINE(""));
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

TEST(a_reload_passes_unfinished_batches_to_the_new_graph)
{
    sim *s = sim_start(PIPELINE(""));
    sim_send_logs(s, 1, 1, plainly);
    sim_send_logs(s, 2, 1, plainly);
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    sim_load(s, 2, PIPELINE("max_in_flight: 7"));
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    assert_int_equal(sim_held(s, "out"), 2);
    assert_int_equal(first_body(s, "out", 0) + first_body(s, "out", 1), 3);
    assert_int_equal(sim_tally(s, "out", WEIR_RECEIVED), 2);
    sim_finish(s);
}

TEST(what_the_old_graph_delivers_after_a_reload_is_not_sent_again_after_a_crash)
{
    sim *s = sim_start(PIPELINE(""));
    sim_send_logs(s, 1, 1, plainly);
    sim_load(s, 1, PIPELINE(""));
    sim_advance(s, SECONDS(5));
    sim_answer(s, "out", 0, WEIR_ACK);
    sim_advance(s, SECONDS(1));
    assert_int_equal(sim_metric(s, "disk", "buffer_pending_bytes"), 0);
    sim_crash(s);
    sim_load(s, 1, PIPELINE(""));
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

TEST(the_size_shown_is_the_latest_whichever_core_hears_last)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        sim *s = sim_create(seed);
        sim_load(s, SIM_MAX_CORES, PIPELINE(""));
        s->job_ns = MS(5);
        for (size_t core = 0; core < SIM_MAX_CORES; core++)
            sim_send_logs(s, 0, 1, (sim_sending){core});
        sim_advance(s, MS(100));
        assert_int_equal(sim_metric(s, "disk", "buffer_disk_bytes"), fake_disk_used_bytes(s->disk));
        sim_finish(s);
    }
}

TEST(a_stalled_destination_stops_neither_the_intake_nor_bounds_on_memory)
{
    sim *s = sim_start("policies: {channel_capacity: {pdata: 1}}\n" PIPELINE("max_in_flight: 3"));
    for (int i = 0; i < 40; i++)
        assert_verdict(sim_send_logs(s, i, 1, plainly), WEIR_ACK);
    for (int i = 0; i < 40; i++) {
        assert_int_equal(sim_held(s, "out"), WEIR_MIN(3, 40 - i));
        assert_int_equal(first_body(s, "out", 0), i);
        sim_answer(s, "out", 0, WEIR_ACK);
    }
    sim_finish(s);
}

static int fill(sim *s)
{
    for (int i = 0; i < 1000; i++) {
        const sim_request *request = sim_send_logs(s, i, 20, plainly);
        if (request->outcome.verdict == WEIR_ACK) continue;
        assert_verdict(request, WEIR_RETRYABLE);
        return i;
    }
    return 1000;
}

TEST(the_cap_and_a_full_disk_push_back_until_there_is_room)
{
    for (int disk_is_small = 0; disk_is_small < 2; disk_is_small++) {
        sim *s = sim_start(disk_is_small ? PIPELINE("retention_size_cap: 64KiB")
                                         : PIPELINE("retention_size_cap: 16KiB"));
        if (disk_is_small) s->disk->capacity_bytes = 16 * WEIR_KIB;
        int stored = fill(s);
        assert_in_range(stored, 40, 70);
        assert_int_equal(sim_held(s, "out"), stored);
        while (sim_held(s, "out") > 0)
            sim_answer(s, "out", 0, WEIR_ACK);
        assert_verdict(sim_send_logs(s, 0, 20, plainly), WEIR_ACK);
        sim_finish(s);
    }
}

#define DROPPING(config) PIPELINE("retention_size_cap: 16KiB, size_cap_policy: drop_oldest" config)

/* In the last two, all that is stored could be in flight. The last one's cap awaits a restart. */
TEST(drop_oldest_keeps_the_newest_and_counts_the_rest)
{
    const char *const reloaded[] = {
        DROPPING(", max_in_flight: 1"),
        DROPPING(""),
        PIPELINE("retention_size_cap: 1GiB, size_cap_policy: drop_oldest"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(reloaded); i++) {
        sim *s = sim_start(DROPPING(""));
        sim_load(s, 1, reloaded[i]);
        assert_int_equal(fill(s), 1000);
        assert_in_range(fake_disk_used_bytes(s->disk), 1, 17 * WEIR_KIB);
        int64_t last = 0;
        while (sim_held(s, "out") > 0) {
            last = first_body(s, "out", 0);
            sim_answer(s, "out", 0, WEIR_ACK);
        }
        assert_int_equal(last, 999);
        assert_int_equal(sim_tally(s, "out", WEIR_DELIVERED) +
                             sim_metric(s, "disk", "buffer_evicted_records"),
                         20000);
        sim_finish(s);
    }
}

static int refuse_to_remove(WEIR_UNUSED weir_disk *disk, WEIR_UNUSED weir_handle directory,
                            WEIR_UNUSED const char *name)
{
    return EIO;
}

TEST(drop_oldest_stops_when_the_disk_gives_no_room_back)
{
    sim *s = sim_start(DROPPING(", max_in_flight: 1"));
    s->disk->disk.remove = refuse_to_remove;
    int stored = fill(s);
    for (int i = 0; i < 10; i++)
        assert_verdict(sim_send_logs(s, 0, 20, plainly), WEIR_RETRYABLE);
    assert_in_range(sim_metric(s, "disk", "buffer_evicted_records"), 1, 20 * stored / 4);
    sim_finish(s);
}

TEST(what_is_too_old_or_refused_goes_to_the_dead_letter_port_until_that_takes_it)
{
    sim *s = sim_start(WITH_DEAD_LETTERS("max_age: 100ms"));
    sim_send_logs(s, 1, 1, plainly);
    sim_send_logs(s, 2, 1, plainly);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    sim_answer(s, "out", 0, WEIR_RETRYABLE);
    sim_advance(s, SECONDS(1));
    sim_answer(s, "dead", 0, WEIR_RETRYABLE);
    sim_advance(s, SECONDS(1));

    weir_arena arena = weir_arena_on(&s->cores[0].pool);
    assert_contains(dump_batch(&arena, sim_parcel_at(s, "dead", 0)->message.batch, 0),
                    "older than max_age");
    assert_contains(dump_batch(&arena, sim_parcel_at(s, "dead", 1)->message.batch, 0),
                    "out said no");
    weir_arena_release(&arena);
    assert_int_equal(sim_held(s, "out"), 0);
    sim_finish(s);
}

TEST(without_that_port_a_refused_batch_is_dropped_and_counted)
{
    sim *s = sim_start(PIPELINE(""));
    sim_send_logs(s, 1, 5, plainly);
    sim_answer(s, "out", 0, WEIR_PERMANENT);
    sim_advance(s, SECONDS(60));
    assert_int_equal(sim_held(s, "out"), 0);
    assert_int_equal(sim_metric(s, "disk", "buffer_rejected_records"), 5);
    assert_int_equal(sim_metric(s, "disk", "buffer_pending_bytes"), 0);
    sim_finish(s);
}

/* Returns the bytes that it takes. */
static uint64_t store_a_later_format(sim *s)
{
    weir_journal_config config = {&s->disk->disk, &s->cores[0].pool, "/buffer"};
    weir_journal *journal;
    weir_journal_span span;
    weir_error err;
    assert_ok(weir_journal_open(&config, &journal, &err), err);
    assert_ok(weir_journal_commit(journal, &(weir_journal_entry){WEIR_STR("\x08\x02later")}, 1, 1,
                                  &span, &err),
              err);
    weir_journal_close(journal);
    return span.end - span.start;
}

TEST(a_stored_batch_of_a_later_format_stays_on_disk_while_others_pass)
{
    sim *s = sim_create(1);
    uint64_t stored_bytes = store_a_later_format(s);
    for (int run = 0; run < 2; run++) {
        sim_load(s, 1, PIPELINE(""));
        sim_send_logs(s, run, 1, plainly);
        assert_int_equal(sim_held(s, "out"), 1);
        sim_answer(s, "out", 0, WEIR_ACK);
        sim_advance(s, SECONDS(1));
        assert_int_equal(sim_metric(s, "disk", "buffer_pending_bytes"), stored_bytes);
        sim_drain(s);
    }
    sim_finish(s);
}

TEST(drop_oldest_leaves_a_later_format_too)
{
    sim *s = sim_start(DROPPING(", max_in_flight: 1"));
    sim_send_logs(s, 0, 1, plainly); /* While this is out, only dropping reads what follows it. */
    sim_crash(s);
    uint64_t stored_bytes = store_a_later_format(s);
    sim_load(s, 1, DROPPING(", max_in_flight: 1"));
    assert_int_equal(fill(s), 1000);
    while (sim_held(s, "out") > 0)
        sim_answer(s, "out", 0, WEIR_ACK);
    sim_advance(s, SECONDS(1));
    assert_int_equal(sim_metric(s, "disk", "buffer_pending_bytes"), stored_bytes);
    sim_finish(s);
}

TEST(two_nodes_cannot_have_one_directory)
{
    assert_contains(
        sim_load_error("nodes: {in: {type: receiver:sim}, out: {type: exporter:sim},\n"
                       "  a: {type: processor:durable_buffer, config: {path: /b}},\n"
                       "  b: {type: processor:durable_buffer, config: {path: /b}}}\n"
                       "connections: [{from: in, to: a}, {from: a, to: b}, {from: b, to: out}]"),
        "uses this directory too");
}

TEST(only_a_whole_record_of_a_known_format_and_signal_is_a_batch)
{
    weir_buffer_entry entry;
    assert_true(weir_buffer_entry_read(WEIR_STR("\x08\x01\x10\x02"), &entry));
    assert_int_equal(entry.signal, WEIR_METRICS);
    assert_false(weir_buffer_entry_read(WEIR_STR("\x08\x02\x10\x02"), &entry));
    assert_false(weir_buffer_entry_read(WEIR_STR("\x08\x01\x10\x03"), &entry));
    assert_false(weir_buffer_entry_read(WEIR_STR("\x08\x01\x10"), &entry));
}

TEST_MAIN(
    cmocka_unit_test(the_ack_follows_the_sync_and_one_sync_serves_a_group),
    cmocka_unit_test(acked_batches_and_their_tenants_survive_a_crash_and_a_change_of_cores),
    cmocka_unit_test(what_is_acked_during_shutdown_is_not_sent_again),
    cmocka_unit_test(a_reload_passes_unfinished_batches_to_the_new_graph),
    cmocka_unit_test(what_the_old_graph_delivers_after_a_reload_is_not_sent_again_after_a_crash),
    cmocka_unit_test(the_size_shown_is_the_latest_whichever_core_hears_last),
    cmocka_unit_test(a_stalled_destination_stops_neither_the_intake_nor_bounds_on_memory),
    cmocka_unit_test(the_cap_and_a_full_disk_push_back_until_there_is_room),
    cmocka_unit_test(drop_oldest_keeps_the_newest_and_counts_the_rest),
    cmocka_unit_test(drop_oldest_stops_when_the_disk_gives_no_room_back),
    cmocka_unit_test(what_is_too_old_or_refused_goes_to_the_dead_letter_port_until_that_takes_it),
    cmocka_unit_test(without_that_port_a_refused_batch_is_dropped_and_counted),
    cmocka_unit_test(a_stored_batch_of_a_later_format_stays_on_disk_while_others_pass),
    cmocka_unit_test(drop_oldest_leaves_a_later_format_too),
    cmocka_unit_test(two_nodes_cannot_have_one_directory),
    cmocka_unit_test(only_a_whole_record_of_a_known_format_and_signal_is_a_batch))
