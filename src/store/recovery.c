/* Finds a journal's state in its directory. Only the last segment is read through, since only it
 * can have been interrupted; damage in the others is found when their turn comes. So opening takes
 * about as long with a large backlog as with a small one. */
#include "store/journal_state.h"

#include <errno.h>
#include <stdlib.h>

typedef struct listing {
    weir_journal *journal;
    bool out_of_memory;
    bool has_checkpoint;
    uint64_t checkpoint_bytes;
} listing;

static void note_file(void *context, const char *file_name, uint64_t bytes)
{
    listing *found = context;
    weir_journal *journal = found->journal;
    weir_str name = weir_str_of(file_name);
    if (weir_str_is(name, WEIR_CHECKPOINT_NAME)) {
        found->has_checkpoint = true;
        found->checkpoint_bytes = bytes;
    }
    journal->stats.aside_files += weir_str_ends_with(name, WEIR_STR(WEIR_ASIDE_SUFFIX));

    uint64_t sequence;
    if (name.len <= WEIR_SEQUENCE_DIGITS ||
        !weir_str_to_u64(weir_str_head(name, WEIR_SEQUENCE_DIGITS), &sequence) ||
        sequence > UINT32_MAX)
        return;
    journal->last_sequence = WEIR_MAX(journal->last_sequence, (uint32_t)sequence);
    if (!weir_str_is(weir_str_skip(name, WEIR_SEQUENCE_DIGITS), WEIR_SEGMENT_SUFFIX)) return;

    if (!WEIR_RESERVE(journal->pool, journal->segments, journal->capacity, journal->count + 1)) {
        found->out_of_memory = true;
        return;
    }
    journal->segments[journal->count++] = (weir_segment){
        .sequence = (uint32_t)sequence,
        .bytes = (uint32_t)WEIR_MIN(bytes, UINT32_MAX),
    };
}

static int by_sequence(const void *a, const void *b)
{
    uint32_t left = ((const weir_segment *)a)->sequence;
    uint32_t right = ((const weir_segment *)b)->sequence;
    return (left > right) - (left < right);
}

static int truncate_segment(weir_journal *journal, uint32_t sequence, uint32_t bytes)
{
    weir_disk *disk = journal->disk;
    weir_handle file = WEIR_NO_HANDLE;
    weir_segment_name name = weir_segment_name_of(sequence, WEIR_SEGMENT_SUFFIX);
    int error = disk->open(disk, journal->directory, name.text, WEIR_OPEN_WRITE, &file);
    if (error == 0) error = disk->truncate(disk, file, bytes);
    if (error == 0) error = disk->sync(disk, file);
    weir_disk_close(disk, &file);
    return error;
}

/* If this fails, the tail stays, and is later skipped as damage. */
static void cut_torn_tail(weir_journal *journal)
{
    if (journal->count == 0 || weir_journal_visit(journal, journal->count - 1) != 0) return;
    weir_segment *last = &journal->segments[journal->count - 1];

    weir_stretch stretch;
    for (uint32_t offset = 0; offset < last->bytes; offset = stretch.end) {
        if (weir_segment_read(&journal->reader, offset, last->bytes, &stretch) != 0) return;
        if (stretch.kind != WEIR_STRETCH_TORN) continue;
        if (!journal->read_only && truncate_segment(journal, last->sequence, offset) != 0) return;
        journal->stats.torn_bytes += last->bytes - offset;
        last->bytes = offset;
    }
}

weir_status weir_journal_recover(weir_journal *journal, weir_error *err)
{
    listing found = {.journal = journal};
    int error = journal->disk->list(journal->disk, journal->directory, note_file, &found);
    if (found.out_of_memory) error = ENOMEM;
    if (error != 0) return weir_journal_fail(journal, error, "list the files", err);
    if (journal->count > 1)
        qsort(journal->segments, journal->count, sizeof *journal->segments, by_sequence);

    /* A segment that cannot be read now is tried again when its turn comes. */
    for (size_t i = journal->count; i-- > 0;)
        weir_journal_visit(journal, i);
    cut_torn_tail(journal);
    weir_segment_reader_release(&journal->reader);

    journal->checkpoint_due = journal->count > 0;
    return found.has_checkpoint ? weir_checkpoint_load(journal, found.checkpoint_bytes, err)
                                : WEIR_OK;
}
