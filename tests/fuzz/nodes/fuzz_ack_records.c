/* Any bytes, as a record of the ack extension's journal, are refused or load within the limits;
 * and what loaded is the same after the next restart. */
#include "fuzz/fuzz.h"
#include "nodes/extensions/ack/book.h"
#include "unit/store/fake_disk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_pool pool = {0};
    fake_disk *disk = fake_disk_create(0);
    weir_journal *journal;
    weir_journal_config storage = {.disk = &disk->disk, .pool = &pool, .directory = "d"};
    weir_journal_entry entry = {.body = {(const char *)data, size}};
    WEIR_ASSERT(weir_journal_open(&storage, &journal, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_journal_commit(journal, &entry, 1, 0, NULL, NULL) == WEIR_OK);
    weir_journal_close(journal);

    weir_ack_book_config config = {&pool, &disk->disk, "d", "ack", {3, 20, 30}};
    weir_ack_book book;
    uint64_t loaded = 0;
    for (int run = 0; run < 2 && weir_ack_book_open(&book, &config, NULL) == WEIR_OK; run++) {
        weir_ack_figures figures = weir_ack_book_figures(&book);
        WEIR_ASSERT(figures.partitions <= 3 && figures.done_ids <= 30 && figures.pending_ids == 0);
        WEIR_ASSERT(book.table.next_id < WEIR_ACK_ID_LIMIT);
        WEIR_ASSERT(run == 0 || figures.done_ids == loaded);
        loaded = figures.done_ids;
        weir_ack_book_close(&book);
    }
    fake_disk_destroy(disk);
    weir_pool_finish(&pool);
    return 0;
}
