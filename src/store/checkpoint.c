/* The checkpoint file says what was consumed in each unfinished segment, and is replaced whole.
 *
 *     file     "WEIRCON\n"  version:u32  segment...  check:u64
 *     segment  sequence:u32  begun_ns:u64  damaged:u32  count:u32  (start:u32  end:u32)...
 *
 * Losing it repeats records and loses none. Its name has the version too, so that builds of two
 * formats never overwrite each other's. */
#include "base/bytes.h"
#include "base/hash.h"
#include "base/writer.h"
#include "store/journal_state.h"

#include <errno.h>

#define PREAMBLE WEIR_STR("WEIRCON\n\1\0\0\0")
#define DRAFT_NAME WEIR_CHECKPOINT_NAME ".new"
#define MAX_PLAUSIBLE_SEQUENCE (UINT32_MAX / 2) /* A wild number must not use up the rest. */
#define MAX_FILE_BYTES (256 * WEIR_MIB)

enum { BEGUN_AT = 4, DAMAGED_AT = 12, COUNT_AT = 16, ENTRY_BYTES = 20, CHECK_BYTES = 8 };

/* Applies one segment's entry. The time guards against another file with the same number. */
static bool apply_entry(weir_journal *journal, const char *entry, size_t count)
{
    uint32_t sequence = weir_load_u32(entry);
    if (sequence <= MAX_PLAUSIBLE_SEQUENCE)
        journal->last_sequence = WEIR_MAX(journal->last_sequence, sequence);
    size_t index = weir_journal_search(journal, sequence);
    if (index == journal->count) return true;
    weir_segment *segment = &journal->segments[index];
    if (segment->sequence != sequence || !segment->identified ||
        segment->begun_ns != weir_load_u64(entry + BEGUN_AT))
        return true;

    segment->damaged = weir_load_u32(entry + DAMAGED_AT) != 0;
    for (size_t i = 0; i < count; i++) {
        weir_range range;
        memcpy(&range, entry + ENTRY_BYTES + i * sizeof range, sizeof range);
        range.end = WEIR_MIN(range.end, segment->bytes);
        if (!weir_ranges_add(&segment->consumed, journal->pool, range)) return false;
    }
    return true;
}

static int apply(weir_journal *journal, weir_str file)
{
    if (file.len < PREAMBLE.len + CHECK_BYTES || !weir_str_starts_with(file, PREAMBLE))
        return EBADMSG;
    file.len -= CHECK_BYTES;
    if (weir_load_u64(file.ptr + file.len) != XXH3_64bits(file.ptr, file.len)) return EBADMSG;

    for (weir_str rest = weir_str_skip(file, PREAMBLE.len); rest.len > 0;) {
        size_t count = rest.len >= ENTRY_BYTES ? weir_load_u32(rest.ptr + COUNT_AT) : 0;
        size_t bytes = ENTRY_BYTES + count * sizeof(weir_range);
        if (bytes > rest.len) return EBADMSG;
        if (!apply_entry(journal, rest.ptr, count)) return ENOMEM;
        rest = weir_str_skip(rest, bytes);
    }
    return 0;
}

static int load(weir_journal *journal, size_t bytes)
{
    weir_disk *disk = journal->disk;
    char *content = weir_alloc(journal->pool, bytes);
    if (content == NULL) return ENOMEM;

    weir_handle file = WEIR_NO_HANDLE;
    int error = disk->open(disk, journal->directory, WEIR_CHECKPOINT_NAME, WEIR_OPEN_READ, &file);
    if (error == 0) error = disk->read(disk, file, 0, content, bytes, &bytes);
    if (error == 0) error = apply(journal, (weir_str){content, bytes});
    weir_disk_close(disk, &file);
    weir_free(content);
    return error;
}

weir_status weir_checkpoint_load(weir_journal *journal, uint64_t bytes, weir_error *err)
{
    int error = bytes <= MAX_FILE_BYTES ? load(journal, bytes) : EBADMSG;
    if (error == ENOMEM) return weir_fail_memory(err);
    if (error == 0) return WEIR_OK;

    journal->stats.damaged_regions++;
    journal->stats.damaged_bytes += bytes;
    if (!journal->read_only &&
        journal->disk->rename(journal->disk, journal->directory, WEIR_CHECKPOINT_NAME,
                              WEIR_CHECKPOINT_NAME WEIR_ASIDE_SUFFIX) == 0)
        journal->stats.aside_files++;
    return WEIR_OK;
}

/* False if there is nothing to say. */
static bool encode(const weir_journal *journal, weir_writer *out)
{
    bool any = false;
    weir_write_str(out, PREAMBLE);
    for (size_t i = 0; i < journal->count; i++) {
        const weir_segment *segment = &journal->segments[i];
        if (segment->consumed.count == 0) continue;
        char entry[ENTRY_BYTES];
        weir_store_u32(entry, segment->sequence);
        weir_store_u64(entry + BEGUN_AT, segment->begun_ns);
        weir_store_u32(entry + DAMAGED_AT, segment->damaged);
        weir_store_u32(entry + COUNT_AT, (uint32_t)segment->consumed.count);
        weir_write(out, entry, sizeof entry);
        weir_write(out, segment->consumed.items, segment->consumed.count * sizeof(weir_range));
        any = true;
    }
    uint64_t check = XXH3_64bits(weir_writer_str(out).ptr, out->len);
    weir_write(out, &check, sizeof check);
    return any;
}

static int remove_if_present(weir_journal *journal, const char *name)
{
    int error = journal->disk->remove(journal->disk, journal->directory, name);
    return error == ENOENT ? 0 : error;
}

static int replace(weir_journal *journal, weir_str content)
{
    weir_disk *disk = journal->disk;
    weir_handle file = WEIR_NO_HANDLE;
    int error = remove_if_present(journal, DRAFT_NAME);
    if (error == 0)
        error = disk->open(disk, journal->directory, DRAFT_NAME, WEIR_OPEN_CREATE, &file);
    if (error == 0) error = disk->append(disk, file, &content, 1);
    if (error == 0) error = disk->sync(disk, file);
    if (error == 0)
        error = disk->rename(disk, journal->directory, DRAFT_NAME, WEIR_CHECKPOINT_NAME);
    weir_disk_close(disk, &file);
    if (error != 0) remove_if_present(journal, DRAFT_NAME);
    return error;
}

weir_status weir_checkpoint_save(weir_journal *journal, weir_error *err)
{
    weir_writer content = weir_writer_on(journal->pool);
    int error;
    if (!encode(journal, &content))
        error = remove_if_present(journal, WEIR_CHECKPOINT_NAME);
    else
        error = content.failed ? ENOMEM : replace(journal, weir_writer_str(&content));
    weir_writer_release(&content);

    if (error == 0) error = journal->disk->sync(journal->disk, journal->directory);
    return error == 0 ? WEIR_OK : weir_journal_fail(journal, error, "save a checkpoint", err);
}
