/* The journal's promises, one at a time. test_crash.c mixes them. */
#include "base/bytes.h"
#include "base/hash.h"
#include "store/journal.h"
#include "unit/store/fake_disk.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST "0000000001.seg"
enum { FILE_HEADER = 16, FRAMING = 24 };

static weir_pool pool;
static fake_disk *disk;
static weir_journal_config config;
static weir_journal *journal;
static weir_journal_span spans[64]; /* Of the records that read_all last saw. */
static weir_error err;

static void reopen(void)
{
    weir_journal_close(journal);
    assert_ok(weir_journal_open(&config, &journal, &err), err);
}

static int set_up(WEIR_UNUSED void **state)
{
    disk = fake_disk_create(1);
    config = (weir_journal_config){.disk = &disk->disk, .pool = &pool, .directory = "d"};
    reopen();
    return 0;
}

static int tear_down(WEIR_UNUSED void **state)
{
    weir_journal_close(journal);
    journal = NULL;
    assert_int_equal(fake_disk_open_handles(disk), 0);
    fake_disk_destroy(disk);
    weir_pool_finish(&pool);
    return 0;
}

/* Commits the words of `text` as one group. */
static weir_status try_commit(const char *text, uint64_t time_ns)
{
    weir_journal_entry entries[16];
    size_t count = 0;
    for (weir_str rest = weir_str_of(text); rest.len > 0; count++) {
        weir_str word = weir_str_cut(&rest, ' ');
        entries[count] = (weir_journal_entry){weir_str_head(word, 1), weir_str_skip(word, 1)};
    }
    return weir_journal_commit(journal, entries, count, time_ns, NULL, &err);
}

static void commit(const char *text)
{
    assert_ok(try_commit(text, 7), err);
}

static void add_word(void *text, const weir_journal_record *record)
{
    size_t length = strlen(text);
    sprintf((char *)text + length, "%s%.*s", length > 0 ? " " : "", WEIR_STR_ARGS(record->bytes));
}

static const char *read_all(void)
{
    static char text[1024];
    text[0] = '\0';
    for (size_t i = 0;; i++) {
        weir_journal_record record;
        bool found;
        assert_ok(weir_journal_read(journal, &record, &found, &err), err);
        if (!found) return text;
        add_word(text, &record);
        spans[i] = record.span;
    }
}

static void consume(weir_journal_span span)
{
    assert_ok(weir_journal_consume(journal, span, &err), err);
}

static void finish_all(void)
{
    consume((weir_journal_span){0, UINT64_MAX});
    assert_ok(weir_journal_checkpoint(journal, &err), err);
}

static weir_journal_stats stats(void)
{
    return weir_journal_get_stats(journal);
}

static void flip(const char *name, size_t offset)
{
    ((char *)fake_disk_get(disk, "d", name).ptr)[offset] ^= 0x10;
}

TEST(a_group_costs_one_sync_and_is_read_while_others_follow)
{
    commit("one");
    uint64_t syncs = disk->syncs;
    commit("two three four");
    assert_int_equal(disk->syncs - syncs, 1);
    assert_string_equal(read_all(), "one two three four");
    assert_string_equal(read_all(), "");
    commit("five");
    assert_string_equal(read_all(), "five");
    fake_disk_crash(disk);
    reopen();
    assert_string_equal(read_all(), "one two three four five");
}

TEST(marks_made_in_any_order_last_once_a_checkpoint_has_saved_them)
{
    commit("a b c d e");
    read_all();
    consume(spans[3]);
    consume(spans[0]);
    consume(spans[2]);
    assert_ok(weir_journal_checkpoint(journal, &err), err);
    consume(spans[1]);
    fake_disk_crash(disk);
    reopen();
    assert_int_equal(stats().pending_bytes, 2 * (FRAMING + 1));
    assert_string_equal(read_all(), "b e");
}

TEST(finished_segments_go_and_sizes_follow)
{
    config.segment_bytes = 1;
    reopen();
    for (int i = 0; i < 3; i++)
        commit("x");
    reopen();
    assert_int_equal(stats().disk_bytes, fake_disk_used_bytes(disk));
    read_all();
    consume(spans[0]);
    consume(spans[2]);
    assert_ok(weir_journal_checkpoint(journal, &err), err);
    assert_int_equal(stats().segments, 1);
    assert_int_equal(stats().disk_bytes, FILE_HEADER + FRAMING + 1);
    finish_all();
    assert_int_equal(fake_disk_count_files(disk, "d"), 0);

    uint64_t calls = disk->calls;
    assert_ok(weir_journal_checkpoint(journal, &err), err);
    assert_int_equal(disk->calls, calls);
}

TEST(a_backlog_is_read_in_memory_that_its_size_does_not_set)
{
    static char body[10000];
    for (int i = 0; i < 500; i++) {
        weir_journal_entry entry = {.body = {body, sizeof body}};
        assert_ok(weir_journal_commit(journal, &entry, 1, 7, NULL, &err), err);
    }
    reopen();
    int count = 0;
    for (bool found = true; found; count += found)
        assert_ok(weir_journal_read(journal, &(weir_journal_record){0}, &found, &err), err);
    assert_int_equal(count, 500);
    assert_in_range(pool.peak_bytes, 1, 256 * WEIR_KIB);
}

TEST(a_tail_torn_at_any_byte_is_cut_and_is_not_damage)
{
    commit("one two");
    char whole[FILE_HEADER + 2 * (FRAMING + 3)];
    memcpy(whole, fake_disk_get(disk, "d", FIRST).ptr, sizeof whole);
    for (size_t length = 0; length < sizeof whole; length++) {
        size_t kept = length >= FILE_HEADER + FRAMING + 3 ? FILE_HEADER + FRAMING + 3 : 0;
        fake_disk_put(disk, "d", FIRST, (weir_str){whole, length});
        reopen();
        assert_string_equal(read_all(), kept > 0 ? "one" : "");
        assert_int_equal(stats().torn_bytes, length - kept);
        assert_int_equal(stats().damaged_regions, 0);
        assert_int_equal(fake_disk_get(disk, "d", FIRST).len, kept);
    }
    char padded[sizeof whole + 100] = {0};
    memcpy(padded, whole, sizeof whole);
    fake_disk_put(disk, "d", FIRST, (weir_str){padded, sizeof padded});
    reopen();
    assert_string_equal(read_all(), "one two");
    assert_int_equal(stats().torn_bytes, 100);
}

TEST(damage_to_any_byte_costs_one_record_and_the_file_is_kept_aside)
{
    static const char *const survivors[] = {"two six", "one six", "one two"};
    for (size_t offset = 0; offset < FILE_HEADER + 3 * (FRAMING + 3); offset++) {
        tear_down(NULL);
        set_up(NULL);
        commit("one two six");
        flip(FIRST, offset);
        reopen();
        assert_string_equal(read_all(), offset < FILE_HEADER
                                            ? "one two six"
                                            : survivors[(offset - FILE_HEADER) / (FRAMING + 3)]);
        assert_int_equal(stats().damaged_regions, 1);

        assert_ok(weir_journal_checkpoint(journal, &err), err);
        reopen(); /* It must remember the damage without finding it again. */
        finish_all();
        assert_int_equal(stats().aside_files, 1);
        assert_int_equal(fake_disk_get(disk, "d", "0000000001.damaged").len,
                         FILE_HEADER + 3 * (FRAMING + 3));
    }
}

TEST(records_inside_a_damaged_payload_are_not_mistaken_for_records)
{
    commit("inner");
    char copy[FILE_HEADER + FRAMING + 5];
    memcpy(copy, fake_disk_get(disk, "d", FIRST).ptr, sizeof copy);
    weir_journal_entry entry = {.body = {copy, sizeof copy}};
    assert_ok(weir_journal_commit(journal, &entry, 1, 7, NULL, &err), err);
    commit("last");
    flip(FIRST, sizeof copy);
    assert_string_equal(read_all(), "inner last");
}

TEST(a_damaged_checkpoint_repeats_records_and_loses_none)
{
    commit("a b");
    read_all();
    consume(spans[0]);
    assert_ok(weir_journal_checkpoint(journal, &err), err);
    flip("consumed.1", 36);
    reopen();
    assert_string_equal(read_all(), "a b");
    assert_int_equal(stats().damaged_regions, 1);
    assert_non_null(fake_disk_get(disk, "d", "consumed.1.damaged").ptr);
}

TEST(a_checkpoint_marks_nothing_in_another_file_with_the_same_number)
{
    commit("a b");
    read_all();
    consume(spans[0]);
    assert_ok(weir_journal_checkpoint(journal, &err), err);
    char stale[64];
    weir_str marks = fake_disk_get(disk, "d", "consumed.1");
    marks.ptr = memcpy(stale, marks.ptr, marks.len);
    finish_all();

    reopen();
    assert_ok(try_commit("c d", 8), err);
    assert_non_null(fake_disk_get(disk, "d", FIRST).ptr);
    fake_disk_put(disk, "d", "consumed.1", marks);
    reopen();
    assert_string_equal(read_all(), "c d");
}

TEST(a_segment_that_cannot_be_read_lets_the_others_pass_and_is_tried_again)
{
    config.segment_bytes = 1;
    reopen();
    commit("a");
    commit("b");
    disk->fail_call = disk->calls + 2;
    bool found;
    assert_int_equal(weir_journal_read(journal, &(weir_journal_record){0}, &found, &err),
                     WEIR_UNAVAILABLE);
    assert_string_equal(err.message, FIRST ": cannot read in d: Input/output error");
    assert_string_equal(read_all(), "b a");
    assert_string_equal(read_all(), "");
}

TEST(a_full_disk_refuses_a_group_and_takes_one_once_records_are_consumed)
{
    disk->capacity_bytes = 100;
    commit("a b");
    for (int i = 0; i < 3; i++)
        assert_int_equal(try_commit("c d e", 7), WEIR_FULL);
    assert_contains(err.message, "No space left on device");
    assert_int_equal(fake_disk_count_files(disk, "d"), 1);
    assert_string_equal(read_all(), "a b");
    finish_all();
    commit("c d e");
    assert_string_equal(read_all(), "c d e");
}

TEST(the_size_limit_pushes_back_but_an_empty_journal_takes_anything)
{
    config.max_bytes = 2 * (FILE_HEADER + FRAMING + 1);
    reopen();
    commit("a");
    commit("b");
    assert_int_equal(try_commit("c", 7), WEIR_FULL);
    assert_contains(err.message, "limit of 82 bytes");
    read_all();
    consume(spans[0]);
    commit("c");
    finish_all();
    commit("d e f g h");
}

TEST(a_group_whose_sync_failed_is_never_read_and_later_ones_are_durable)
{
    commit("kept");
    disk->fail_call = disk->calls + 2;
    assert_int_equal(try_commit("lost", 7), WEIR_UNAVAILABLE);
    commit("later");
    assert_string_equal(read_all(), "kept later");
    fake_disk_crash(disk);
    reopen();
    assert_string_equal(read_all(), "kept later");
    assert_int_equal(stats().damaged_regions, 0);
}

TEST(a_segment_of_a_newer_format_is_reported_and_left_untouched)
{
    char newer[40] = "WEIRSEG\n\2\0\0\0....what comes next";
    weir_store_u32(newer + 12, (uint32_t)XXH3_64bits(newer, 12));
    fake_disk_put(disk, "d", FIRST, (weir_str){newer, sizeof newer});
    reopen();
    commit("ours");
    assert_string_equal(read_all(), "ours");
    finish_all();
    assert_int_equal(stats().newer_segments, 1);
    assert_int_equal(stats().damaged_regions + stats().torn_bytes, 0);
    assert_true(weir_str_equal(fake_disk_get(disk, "d", FIRST), (weir_str){newer, sizeof newer}));
}

TEST(inspection_changes_nothing_and_needs_no_lock)
{
    commit("one two six");
    weir_str whole = fake_disk_get(disk, "d", FIRST);
    fake_disk_put(disk, "d", FIRST, weir_str_head(whole, whole.len - 1));
    flip(FIRST, FILE_HEADER);

    char text[64] = "";
    weir_journal_stats found;
    assert_ok(weir_journal_inspect(&config, add_word, text, &found, &err), err);
    assert_string_equal(text, "two");
    assert_int_equal(found.torn_bytes, FRAMING + 2);
    assert_int_equal(found.damaged_regions, 1);
    assert_int_equal(fake_disk_used_bytes(disk), whole.len - 1);

    config.directory = "absent";
    assert_int_equal(weir_journal_inspect(&config, add_word, text, &found, &err), WEIR_UNAVAILABLE);
    assert_contains(err.message, "absent: No such file");
}

TEST(the_real_disk_keeps_records_and_refuses_a_second_owner)
{
    char root[] = "/tmp/weir-journal-XXXXXX", parent[64], path[128];
    assert_non_null(mkdtemp(root));
    snprintf(parent, sizeof parent, "%s/made", root);
    snprintf(path, sizeof path, "%s/too", parent);
    config = (weir_journal_config){.disk = weir_system_disk(), .pool = &pool, .directory = path};
    reopen();

    weir_journal_entry many[400]; /* More parts than one system call takes. */
    for (size_t i = 0; i < WEIR_COUNT_OF(many); i++)
        many[i] = (weir_journal_entry){.body = WEIR_STR("x")};
    weir_journal_span span;
    assert_ok(weir_journal_commit(journal, many, WEIR_COUNT_OF(many), 7, &span, &err), err);
    commit("a b");
    consume(span);
    assert_ok(weir_journal_checkpoint(journal, &err), err);

    weir_journal *second;
    assert_int_equal(weir_journal_open(&config, &second, &err), WEIR_UNAVAILABLE);
    assert_contains(err.message, "in use by another process");
    reopen();
    assert_string_equal(read_all(), "a b");
    finish_all();
    assert_int_equal(rmdir(path) | rmdir(parent) | rmdir(root), 0);
}

/* The fixture holds "one" and "two", committed at time 1, and "three" at time 2; "two" is consumed.
 * Every later build must read it. */
TEST(files_of_format_1_are_read)
{
    config = (weir_journal_config){.disk = weir_system_disk(),
                                   .pool = &pool,
                                   .directory = WEIR_SOURCE_DIR "/tests/fixtures/journal-1"};
    char text[64] = "";
    weir_journal_stats found;
    assert_ok(weir_journal_inspect(&config, add_word, text, &found, &err), err);
    assert_string_equal(text, "one three");
    assert_int_equal(found.damaged_regions + found.torn_bytes, 0);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
TEST_MAIN(CASE(a_group_costs_one_sync_and_is_read_while_others_follow),
          CASE(marks_made_in_any_order_last_once_a_checkpoint_has_saved_them),
          CASE(finished_segments_go_and_sizes_follow),
          CASE(a_backlog_is_read_in_memory_that_its_size_does_not_set),
          CASE(a_tail_torn_at_any_byte_is_cut_and_is_not_damage),
          CASE(damage_to_any_byte_costs_one_record_and_the_file_is_kept_aside),
          CASE(records_inside_a_damaged_payload_are_not_mistaken_for_records),
          CASE(a_damaged_checkpoint_repeats_records_and_loses_none),
          CASE(a_checkpoint_marks_nothing_in_another_file_with_the_same_number),
          CASE(a_segment_that_cannot_be_read_lets_the_others_pass_and_is_tried_again),
          CASE(a_full_disk_refuses_a_group_and_takes_one_once_records_are_consumed),
          CASE(the_size_limit_pushes_back_but_an_empty_journal_takes_anything),
          CASE(a_group_whose_sync_failed_is_never_read_and_later_ones_are_durable),
          CASE(a_segment_of_a_newer_format_is_reported_and_left_untouched),
          CASE(inspection_changes_nothing_and_needs_no_lock),
          CASE(the_real_disk_keeps_records_and_refuses_a_second_owner),
          CASE(files_of_format_1_are_read))
