/* Any bytes, as a segment and as a checkpoint, must open, drain and then take new records.
 * The first byte of the input is the length of the checkpoint, whose checksum is made right. */
#include "base/bytes.h"
#include "base/hash.h"
#include "fuzz/fuzz.h"
#include "store/journal.h"
#include "unit/store/fake_disk.h"

static void count_record(void *count, WEIR_UNUSED const weir_journal_record *record)
{
    ++*(size_t *)count;
}

static size_t drain(weir_journal *journal)
{
    for (size_t count = 0;; count++) {
        weir_journal_record record;
        bool found;
        WEIR_ASSERT(weir_journal_read(journal, &record, &found, NULL) == WEIR_OK);
        if (!found) return count;
        WEIR_ASSERT(weir_journal_consume(journal, record.span, NULL) == WEIR_OK);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    weir_str rest = {(const char *)data + 1, size - 1}, marks = weir_str_head(rest, data[0]);
    char checkpoint[UINT8_MAX + sizeof(uint64_t)];
    memcpy(checkpoint, marks.ptr, marks.len);
    weir_store_u64(checkpoint + marks.len, XXH3_64bits(marks.ptr, marks.len));

    fake_disk *disk = fake_disk_create(0);
    fake_disk_put(disk, "d", "consumed.1", (weir_str){checkpoint, marks.len + sizeof(uint64_t)});
    fake_disk_put(disk, "d", "0000000001.seg", weir_str_skip(rest, marks.len));
    weir_pool pool = {0};
    weir_journal_config config = {.disk = &disk->disk, .pool = &pool, .directory = "d"};

    size_t inspected = 0;
    weir_journal_stats stats;
    WEIR_ASSERT(weir_journal_inspect(&config, count_record, &inspected, &stats, NULL) == WEIR_OK);
    weir_journal *journal;
    WEIR_ASSERT(weir_journal_open(&config, &journal, NULL) == WEIR_OK);
    WEIR_ASSERT(drain(journal) == inspected);
    weir_journal_entry entry = {.body = WEIR_STR("new")};
    WEIR_ASSERT(weir_journal_commit(journal, &entry, 1, 1, NULL, NULL) == WEIR_OK);
    WEIR_ASSERT(drain(journal) == 1);
    WEIR_ASSERT(weir_journal_checkpoint(journal, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_journal_get_stats(journal).segments == 0);

    weir_journal_close(journal);
    fake_disk_destroy(disk);
    weir_pool_finish(&pool);
    return 0;
}
