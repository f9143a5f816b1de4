/* Seeded runs of a journal on a disk that fails, fills up and loses power at any call, while
 * allocations fail too, against a model of what was promised about each record. */
#include "base/bytes.h"
#include "store/journal.h"
#include "unit/store/fake_disk.h"
#include "unit/test.h"

enum { SEEDS = 300, STEPS = 300, MAX_GROUP = 4, MAX_RECORDS = STEPS * MAX_GROUP, MAX_BODY = 150 };

typedef struct fate {
    bool committed; /* Its commit succeeded. */
    bool read;      /* In this run. */
    bool consumed;  /* In any run. */
    bool marked;    /* In this run. */
    weir_journal_span span;
} fate;

typedef struct world {
    weir_random random;
    weir_pool pool;
    fake_disk *disk;
    weir_journal *journal;
    bool calm; /* No more faults. */
    fate fates[MAX_RECORDS];
    uint32_t count;
    uint32_t run_start; /* The first record offered in this run. */
} world;

static uint64_t below(world *w, uint64_t bound)
{
    return weir_random_below(&w->random, bound);
}

static bool allocation_fails(void *context)
{
    world *w = context;
    return !w->calm && below(w, 50) == 0;
}

/* A record is its number, and bytes that follow from it. */
static weir_str content_of(uint32_t number, char room[static 4 + MAX_BODY])
{
    weir_store_u32(room, number);
    memset(room + 4, (int)(number % 3), MAX_BODY);
    return (weir_str){room, 4 + number * 37 % MAX_BODY};
}

static void restart(world *w, bool lose_power)
{
    if (lose_power) fake_disk_crash(w->disk);
    w->disk->dead_from_call = 0;
    weir_journal_close(w->journal);
    weir_journal_config config = {
        .disk = &w->disk->disk, .pool = &w->pool, .directory = "d", .segment_bytes = 600};
    while (weir_journal_open(&config, &w->journal, NULL) != WEIR_OK)
        assert_false(w->calm);
    for (uint32_t i = 0; i < w->count; i++)
        w->fates[i].read = w->fates[i].marked = false;
    w->run_start = w->count;
}

static bool commit(world *w)
{
    char rooms[MAX_GROUP][4 + MAX_BODY];
    weir_journal_entry entries[MAX_GROUP] = {0};
    uint32_t count = 1 + (uint32_t)below(w, MAX_GROUP);
    for (uint32_t i = 0; i < count; i++)
        entries[i].body = content_of(w->count + i, rooms[i]);
    bool committed = weir_journal_commit(w->journal, entries, count, 7, NULL, NULL) == WEIR_OK;
    for (uint32_t i = 0; i < count; i++)
        w->fates[w->count++].committed = committed;
    return committed;
}

static bool read_one(world *w)
{
    weir_journal_record record;
    bool found;
    if (weir_journal_read(w->journal, &record, &found, NULL) != WEIR_OK || !found) return false;

    uint32_t number = weir_load_u32(record.bytes.ptr);
    assert_in_range(number, 0, w->count - 1);
    assert_true(weir_str_equal(record.bytes, content_of(number, (char[4 + MAX_BODY]){0})));
    fate *f = &w->fates[number];
    assert_false(f->read);
    assert_true(f->committed || number < w->run_start);
    f->read = true;
    f->span = record.span;
    return true;
}

static void consume_some(world *w)
{
    for (uint32_t i = 0; i < w->count; i++) {
        fate *f = &w->fates[i];
        if (f->read && !f->marked && (w->calm || below(w, 3) == 0) &&
            weir_journal_consume(w->journal, f->span, NULL) == WEIR_OK)
            f->marked = f->consumed = true;
    }
}

static void step(world *w)
{
    uint64_t choice = below(w, 100);
    if (choice < 25)
        commit(w);
    else if (choice < 75)
        read_one(w);
    else if (choice < 85)
        consume_some(w);
    else if (choice < 94)
        (void)!weir_journal_checkpoint(w->journal, NULL);
    else if (choice < 97)
        w->disk->dead_from_call = w->disk->calls + 1 + below(w, 8);
    else
        w->disk->capacity_bytes = below(w, 2) * 3000;

    if (w->disk->dead_from_call > 0 && w->disk->calls >= w->disk->dead_from_call)
        restart(w, below(w, 3) > 0);
}

TEST(no_committed_record_is_lost_and_the_journal_works_once_faults_stop)
{
    static world w;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        w = (world){.random = {seed}, .disk = fake_disk_create(seed)};
        w.pool = (weir_pool){.should_fail = allocation_fails, .should_fail_context = &w};
        w.disk->fault_rate = seed % 2 == 0 ? 0.03 : 0;
        restart(&w, false);
        for (int i = 0; i < STEPS - 1; i++)
            step(&w);

        w.calm = true;
        w.disk->fault_rate = 0;
        w.disk->capacity_bytes = w.disk->dead_from_call = 0;
        assert_true(commit(&w));
        restart(&w, true);
        while (read_one(&w)) {
        }
        for (uint32_t i = 0; i < w.count; i++)
            if (w.fates[i].committed && !w.fates[i].consumed && !w.fates[i].read)
                fail_msg("seed %d lost record %u", (int)seed, i);

        consume_some(&w);
        assert_int_equal(weir_journal_checkpoint(w.journal, NULL), WEIR_OK);
        restart(&w, true);
        assert_int_equal(weir_journal_get_stats(w.journal).segments, 0);

        weir_journal_close(w.journal);
        assert_int_equal(fake_disk_open_handles(w.disk), 0);
        fake_disk_destroy(w.disk);
        weir_pool_finish(&w.pool);
    }
}

TEST_MAIN(cmocka_unit_test(no_committed_record_is_lost_and_the_journal_works_once_faults_stop))
