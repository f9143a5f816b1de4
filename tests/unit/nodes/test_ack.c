/* The ack extension's book of ids: against a model, at its limits, and through crashes. */
#include "base/bytes.h"
#include "nodes/extensions/ack/book.h"
#include "unit/nodes/sim.h"
#include "unit/test.h"

#include <errno.h>
#include <stdio.h>

static weir_pool pool;
static fake_disk *disk;
static weir_ack_book_config config;
static weir_ack_book book;
static uint64_t now_ns;
static weir_error err;

static void open_book(void)
{
    weir_random_next(&config.random);
    assert_ok(weir_ack_book_open(&book, &config, &err), err);
}

static void start(uint64_t seed, const char *directory, weir_ack_limits limits)
{
    pool = (weir_pool){0};
    disk = fake_disk_create(seed);
    config = (weir_ack_book_config){&pool, &disk->disk, directory, "ack", limits, {seed << 20}};
    now_ns = 1000;
    open_book();
}

static void finish(void)
{
    weir_ack_book_close(&book);
    fake_disk_destroy(disk);
    weir_pool_finish(&pool);
}

/* Ends the process without letting it save. */
static void kill_book(void)
{
    fake_disk_crash(disk);
    book.unsaved.runs.len = 0;
    book.incomplete = false;
    weir_ack_book_close(&book);
}

static const weir_ack_limits roomy = {1000000, 1000000, 10000000};

static weir_ack_partition channel(uint64_t number)
{
    weir_ack_partition partition = {0};
    weir_store_u64(partition.digest, number);
    return partition;
}

static weir_status try_begin(uint64_t number, uint64_t *id)
{
    return weir_ack_book_begin(&book, &config.limits, channel(number), now_ns, id, &err);
}

static uint64_t begin(uint64_t number)
{
    uint64_t id;
    assert_ok(try_begin(number, &id), err);
    return id;
}

static uint64_t deliver(uint64_t number)
{
    uint64_t id = begin(number);
    weir_ack_book_end(&book, channel(number), id, true, now_ns);
    return id;
}

static bool query(uint64_t number, uint64_t id)
{
    return weir_ack_book_query(&book, channel(number), id, now_ns);
}

static weir_status save(void)
{
    if (weir_ack_book_claim_save(&book, true) != WEIR_ACK_CLAIMED) return WEIR_OK;
    return weir_ack_book_save(&book, &err);
}

/* ---- The model: a plain list of every id, and of the order in which channels were used ---- */

enum { CHANNELS = 6, MODEL_STEPS = 1500 };

typedef struct model {
    struct {
        uint64_t id, channel;
        weir_ack_state state;
    } ids[MODEL_STEPS];
    size_t count;
    uint64_t used[CHANNELS], uses, evicted;
} model;

/* CHANNELS stands for all of them, and WEIR_ACK_GONE for any state but that. */
static size_t model_count(const model *m, uint64_t number, weir_ack_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < m->count; i++)
        count += (number == CHANNELS || m->ids[i].channel == number) &&
                 (state == WEIR_ACK_GONE ? m->ids[i].state != state : m->ids[i].state == state);
    return count;
}

static void model_evict(model *m, uint64_t number, size_t most)
{
    for (size_t i = 0; i < m->count && most > 0; i++) {
        if (m->ids[i].channel != number || m->ids[i].state != WEIR_ACK_DONE) continue;
        m->ids[i].state = WEIR_ACK_GONE;
        m->evicted++;
        most--;
    }
}

static size_t model_channels(const model *m)
{
    size_t count = 0;
    for (uint64_t c = 0; c < CHANNELS; c++)
        count += model_count(m, c, WEIR_ACK_GONE) > 0;
    return count;
}

static bool model_evict_from_oldest(model *m, bool whole_channel)
{
    for (int tries = 0; tries < 64 && model_count(m, CHANNELS, WEIR_ACK_DONE) > 0; tries++) {
        uint64_t oldest = CHANNELS;
        for (uint64_t c = 0; c < CHANNELS; c++)
            if (model_count(m, c, WEIR_ACK_GONE) > 0 &&
                (oldest == CHANNELS || m->used[c] < m->used[oldest]))
                oldest = c;
        if (whole_channel ? model_count(m, oldest, WEIR_ACK_PENDING) == 0
                          : model_count(m, oldest, WEIR_ACK_DONE) > 0) {
            model_evict(m, oldest, whole_channel ? SIZE_MAX : 1);
            return true;
        }
        m->used[oldest] = ++m->uses;
    }
    return false;
}

static bool model_make_room(model *m, uint64_t number)
{
    if (model_count(m, number, WEIR_ACK_GONE) == config.limits.max_ids_per_partition) {
        if (model_count(m, number, WEIR_ACK_DONE) == 0) return false;
        model_evict(m, number, 1);
    }
    if (model_count(m, number, WEIR_ACK_GONE) == 0 &&
        model_channels(m) == config.limits.max_partitions && !model_evict_from_oldest(m, true))
        return false;
    return model_count(m, CHANNELS, WEIR_ACK_GONE) < config.limits.max_ids ||
           model_evict_from_oldest(m, false);
}

static void model_step(model *m, weir_random *random)
{
    uint64_t choice = weir_random_below(random, 10), number = weir_random_below(random, CHANNELS);
    size_t i = m->count - 1 - weir_random_below(random, WEIR_MIN(m->count, 60));
    if (choice < 3 || m->count == 0) {
        m->used[number] = ++m->uses;
        uint64_t id;
        bool has_room = model_make_room(m, number);
        assert_int_equal(try_begin(number, &id), has_room ? WEIR_OK : WEIR_FULL);
        if (!has_room) return;
        assert_in_range(id, m->count > 0 ? m->ids[m->count - 1].id + 1 : 0, WEIR_ACK_ID_LIMIT - 1);
        m->ids[m->count].id = id;
        m->ids[m->count].channel = number;
        m->ids[m->count++].state = WEIR_ACK_PENDING;
    } else if (choice < 7) {
        for (size_t tries = 0; tries < m->count && m->ids[i].state != WEIR_ACK_PENDING; tries++)
            i = (i + 1) % m->count;
        if (m->ids[i].state != WEIR_ACK_PENDING || weir_random_below(random, 4) == 0) return;
        number = m->ids[i].channel;
        weir_ack_book_end(&book, channel(number), m->ids[i].id, choice > 3, now_ns);
        m->ids[i].state = choice > 3 ? WEIR_ACK_DONE : WEIR_ACK_GONE;
    } else {
        if (choice < 9) number = m->ids[i].channel;
        bool is_done = m->ids[i].channel == number && m->ids[i].state == WEIR_ACK_DONE;
        assert_int_equal(query(number, m->ids[i].id), is_done);
        if (is_done) m->ids[i].state = WEIR_ACK_GONE;
    }
    m->used[number] = ++m->uses;
}

TEST(every_answer_and_eviction_is_that_of_a_plain_model)
{
    static model m;
    uint64_t evicted = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        weir_random random = {seed};
        weir_ack_limits limits = {1 + weir_random_below(&random, CHANNELS),
                                  1 + weir_random_below(&random, 40),
                                  1 + weir_random_below(&random, 80)};
        start(seed, NULL, limits);
        m = (model){0};
        for (int step = 0; step < MODEL_STEPS; step++)
            model_step(&m, &random);
        weir_ack_figures figures = weir_ack_book_figures(&book);
        assert_int_equal(figures.pending_ids, model_count(&m, CHANNELS, WEIR_ACK_PENDING));
        assert_int_equal(figures.done_ids, model_count(&m, CHANNELS, WEIR_ACK_DONE));
        assert_int_equal(figures.partitions, model_channels(&m));
        assert_int_equal(weir_ack_book_take_losses(&book).evicted_ids, m.evicted);
        evicted += m.evicted;
        finish();
    }
    assert_true(evicted > 100);
}

/* ---- Limits ---- */

TEST(an_id_in_a_busy_channel_takes_less_than_16_bytes)
{
    start(1, NULL, (weir_ack_limits){10, 100000, 10000000});
    for (int i = 1; i <= 300000; i++) {
        deliver(1);
        if (i >= 1000) assert_true(pool.used_bytes <= 16 * book.table.ids);
    }
    assert_int_equal(weir_ack_book_take_losses(&book).evicted_ids, 200000);
    finish();
}

TEST(a_million_channels_that_never_poll_stay_within_the_limit)
{
    start(1, NULL, (weir_ack_limits){1000, 1000, 10000});
    uint64_t waiting = begin(0), first = deliver(1), last = 0;
    for (uint64_t number = 2; number <= 1000000; number++)
        last = deliver(number);
    assert_int_equal(weir_ack_book_figures(&book).partitions, 1000);
    assert_int_equal(weir_ack_book_take_losses(&book).evicted_partitions, 1000000 - 999);
    assert_in_range(pool.peak_bytes, 1, 200 * 1000);
    assert_false(query(1, first));
    assert_true(query(1000000, last));
    weir_ack_book_end(&book, channel(0), waiting, true, now_ns);
    assert_true(query(0, waiting));
    finish();
}

TEST(an_idle_channel_expires_unless_it_is_waiting_or_polled)
{
    start(1, NULL, roomy);
    uint64_t idle = deliver(1), polled = deliver(2), waiting = begin(3);
    now_ns += 99;
    weir_ack_book_expire(&book, 100, now_ns);
    assert_int_equal(weir_ack_book_take_losses(&book).expired_ids, 0);
    assert_false(query(2, 0));
    now_ns += 1;
    weir_ack_book_expire(&book, 100, now_ns);
    assert_int_equal(weir_ack_book_take_losses(&book).expired_ids, 1);
    weir_ack_book_end(&book, channel(3), waiting, true, now_ns);
    assert_false(query(1, idle));
    assert_true(query(2, polled) && query(3, waiting));
    finish();
}

TEST(a_reload_does_not_count_an_eviction_again)
{
    static const char pipeline[] =
        "nodes: {in: {type: receiver:sim}, out: {type: exporter:sim}}\n"
        "extensions: {ack: {type: extension:ack, config: {max_number_of_partition: 1}}}\n"
        "connections: [{from: in, to: out}]";
    sim *s = sim_start(pipeline);
    weir_graph *graph = WEIR_CONTAINER_OF(s->cores[0].core.graphs.next, weir_graph, link);
    weir_node *extension = &graph->nodes[2];
    const weir_acks *acks = extension->component->type->interface;
    for (uint64_t number = 0, id; number < 3; number++) {
        assert_ok(acks->begin(extension, channel(number), &id, &err), err);
        acks->end(extension, channel(number), id, true);
    }
    sim_advance(s, SECONDS(1));
    assert_int_equal(sim_metric(s, "ack", "ack_ids_evicted"), 2);

    sim_load(s, 1, pipeline);
    sim_advance(s, SECONDS(1));
    assert_int_equal(sim_metric(s, "ack", "ack_ids_done"), 1);
    assert_int_equal(sim_metric(s, "ack", "ack_ids_evicted"), 0); /* Totals add the earlier 2. */
    sim_finish(s);
}

TEST(a_partition_depends_on_where_the_credential_ends)
{
    weir_ack_partition a, b;
    assert_true(weir_ack_partition_of(WEIR_STR("ab"), WEIR_STR("c"), &a));
    assert_true(weir_ack_partition_of(WEIR_STR("a"), WEIR_STR("bc"), &b));
    assert_memory_not_equal(&a, &b, sizeof a);
    /* It is stored, so it must never change: SHA-256 of the length, as 8 bytes, and "abc". */
    assert_memory_equal(a.digest, "\x6d\x38\x23\x4d", 4);
}

/* ---- Storage ---- */

TEST(an_id_turns_true_when_it_is_saved_and_is_reported_once_across_restarts)
{
    start(1, "d", roomy);
    uint64_t read = deliver(1), unread = deliver(1), pending = begin(1);
    assert_false(query(1, read));
    assert_ok(save(), err);
    assert_true(query(1, read));
    assert_ok(save(), err);

    kill_book();
    open_book();
    weir_ack_book_expire(&book, 10, now_ns += 1000000); /* Its idle time starts again. */
    assert_false(query(1, read) || query(1, pending) || query(2, unread));
    assert_true(query(1, unread));
    assert_true(begin(1) > pending);
    finish();
}

TEST(a_failing_disk_delays_no_ack_and_is_caught_up_later)
{
    start(1, "d", roomy);
    disk->capacity_bytes = 1;
    uint64_t first = deliver(1), second = deliver(1);
    assert_int_equal(save(), WEIR_FULL);
    assert_true(query(1, first));
    uint64_t third = deliver(1);
    assert_int_equal(weir_ack_book_claim_save(&book, false), WEIR_ACK_NOTHING_TO_SAVE);

    disk->capacity_bytes = 0;
    assert_ok(save(), err);
    kill_book();
    open_book();
    assert_true(query(1, second) && query(1, third) && !query(1, first));
    finish();
}

static int refuse_to_read(WEIR_UNUSED weir_disk *refusing, WEIR_UNUSED weir_handle file,
                          WEIR_UNUSED uint64_t offset, WEIR_UNUSED void *into,
                          WEIR_UNUSED size_t count, WEIR_UNUSED size_t *got)
{
    assert_in_range(++disk->calls, 0, 1000);
    return EIO;
}

TEST(a_file_that_can_never_be_read_does_not_stop_the_start)
{
    start(1, "d", roomy);
    uint64_t before = deliver(1);
    weir_ack_book_close(&book);
    disk->disk.read = refuse_to_read;
    open_book();
    assert_false(query(1, before));
    uint64_t after = deliver(1);
    assert_ok(save(), err);
    assert_true(query(1, after));
    finish();
}

TEST(storage_does_not_grow_with_ids_that_were_read)
{
    start(1, "d", roomy);
    uint64_t kept = deliver(0), ids[1000];
    for (int round = 0; round < 200; round++) { /* 11 MB of changes. */
        for (size_t i = 0; i < WEIR_COUNT_OF(ids); i++)
            ids[i] = deliver(1 + i % 2);
        assert_ok(save(), err);
        for (size_t i = 0; i < WEIR_COUNT_OF(ids); i++)
            assert_true(query(1 + i % 2, ids[i]));
        assert_in_range(fake_disk_used_bytes(disk), 1, 7 * WEIR_MIB);
    }
    weir_ack_book_close(&book);
    open_book();
    assert_int_equal(weir_ack_book_figures(&book).done_ids, 1);
    assert_true(query(0, kept));
    finish();
}

/* The power fails at any call. Other faults are left out, since after one an id may be lost. */
TEST(no_crash_repeats_an_id_loses_a_saved_one_or_makes_one_true)
{
    enum { IDS = 150 };
    for (uint64_t seed = 1; seed <= 100; seed++) {
        start(seed, "d", roomy);
        weir_random random = {seed};
        uint64_t ids[IDS];
        size_t saved = 0;
        bool must_survive[IDS] = {0};
        for (size_t i = 0; i < IDS; i++) {
            ids[i] = begin(i % 3);
            assert_true(i == 0 || ids[i] > ids[i - 1]);
            if (i % 5 > 0) weir_ack_book_end(&book, channel(i % 3), ids[i], i % 5 > 1, now_ns);
            if (weir_random_below(&random, 3) > 0) continue;

            if (weir_random_below(&random, 4) == 0)
                disk->dead_from_call = disk->calls + 1 + weir_random_below(&random, 4);
            bool is_saved = save() == WEIR_OK;
            for (; saved <= i; saved++)
                must_survive[saved] = is_saved && saved % 5 > 1;
            if (disk->dead_from_call == 0) continue;
            kill_book();
            open_book();
        }
        kill_book();
        open_book();
        for (size_t i = 0; i < IDS; i++) {
            bool is_true = query(i % 3, ids[i]);
            assert_true(is_true ? i % 5 > 1 : !must_survive[i]);
        }
        finish();
    }
}

TEST(a_directory_with_other_records_is_refused_and_left_alone)
{
    start(1, "d", roomy);
    weir_journal *journal;
    weir_journal_config other = {.disk = &disk->disk, .pool = &pool, .directory = "other"};
    assert_ok(weir_journal_open(&other, &journal, &err), err);
    weir_journal_entry entry = {.body = WEIR_STR("\2 of a later format")};
    assert_ok(weir_journal_commit(journal, &entry, 1, 0, NULL, &err), err);
    weir_journal_close(journal);

    uint64_t used = fake_disk_used_bytes(disk);
    config.directory = "other";
    assert_int_equal(weir_ack_book_open(&(weir_ack_book){0}, &config, &err), WEIR_INVALID);
    assert_contains(err.message, "newer weir");
    assert_int_equal(fake_disk_used_bytes(disk), used);
    finish();
}

/* In the fixture, channel 1 has ids 100 and 101 delivered and 100 reported, under ceiling 5000.
 * Every later build must read it. */
TEST(records_of_format_1_are_read)
{
    char bytes[256];
    FILE *file = fopen(WEIR_SOURCE_DIR "/tests/fixtures/acks-1/0000000001.seg", "rb");
    assert_non_null(file);
    weir_str fixture = {bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);

    start(1, NULL, roomy);
    weir_ack_book_close(&book);
    fake_disk_put(disk, config.directory = "d", "0000000001.seg", fixture);
    open_book();
    assert_true(query(1, 101) && !query(1, 100));
    assert_in_range(begin(1), 5000, 5000 + (UINT64_C(1) << 32));
    finish();
}

TEST_MAIN(cmocka_unit_test(every_answer_and_eviction_is_that_of_a_plain_model),
          cmocka_unit_test(an_id_in_a_busy_channel_takes_less_than_16_bytes),
          cmocka_unit_test(a_million_channels_that_never_poll_stay_within_the_limit),
          cmocka_unit_test(an_idle_channel_expires_unless_it_is_waiting_or_polled),
          cmocka_unit_test(a_reload_does_not_count_an_eviction_again),
          cmocka_unit_test(a_partition_depends_on_where_the_credential_ends),
          cmocka_unit_test(an_id_turns_true_when_it_is_saved_and_is_reported_once_across_restarts),
          cmocka_unit_test(a_failing_disk_delays_no_ack_and_is_caught_up_later),
          cmocka_unit_test(a_file_that_can_never_be_read_does_not_stop_the_start),
          cmocka_unit_test(storage_does_not_grow_with_ids_that_were_read),
          cmocka_unit_test(no_crash_repeats_an_id_loses_a_saved_one_or_makes_one_true),
          cmocka_unit_test(a_directory_with_other_records_is_refused_and_left_alone),
          cmocka_unit_test(records_of_format_1_are_read))
