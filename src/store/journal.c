#include "store/journal_state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* Space comes back a segment at a time, so a limited journal has at least this many. */
enum { MIN_SEGMENTS_PER_LIMIT = 8 };

weir_segment_name weir_segment_name_of(uint32_t sequence, const char *suffix)
{
    weir_segment_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRIu32 "%s", WEIR_SEQUENCE_DIGITS, sequence,
             suffix);
    return name;
}

weir_status weir_journal_fail(const weir_journal *journal, int error, const char *action,
                              weir_error *err)
{
    if (error == ENOMEM) return weir_fail_memory(err);
    errno = error;
    weir_fail_errno(err, "cannot %s in %s", action, journal->path);
    return error == ENOSPC || error == EDQUOT ? WEIR_FULL : WEIR_UNAVAILABLE;
}

/* ---- The list of segments ---- */

size_t weir_journal_search(const weir_journal *journal, uint32_t sequence)
{
    size_t low = 0, high = journal->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (journal->segments[middle].sequence < sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void forget_segment(weir_journal *journal, size_t index)
{
    weir_segment *segment = &journal->segments[index];
    if (journal->reader.sequence == segment->sequence)
        weir_disk_close(journal->disk, &journal->reader.file);
    if (index == journal->count - 1) weir_disk_close(journal->disk, &journal->appending);
    weir_free(segment->consumed.items);
    memmove(segment, segment + 1, (--journal->count - index) * sizeof *segment);
}

static uint32_t pending_bytes(const weir_segment *segment)
{
    return segment->bytes - segment->consumed.total;
}

int weir_journal_visit(weir_journal *journal, size_t index)
{
    weir_segment *segment = &journal->segments[index];
    weir_segment_reader *reader = &journal->reader;
    int error = 0;
    if (reader->file == WEIR_NO_HANDLE || reader->sequence != segment->sequence) {
        weir_segment_reader_release(reader);
        reader->sequence = segment->sequence;
        weir_segment_name name = weir_segment_name_of(segment->sequence, WEIR_SEGMENT_SUFFIX);
        error = journal->disk->open(journal->disk, journal->directory, name.text, WEIR_OPEN_READ,
                                    &reader->file);
    }
    bool is_newer = false;
    if (error == 0 && !segment->identified) {
        error = weir_segment_identify(reader, &is_newer, &segment->begun_ns);
        segment->identified = error == 0;
    }
    if (error != ENOENT && !is_newer) return error;

    if (is_newer) {
        journal->stats.newer_segments++;
    } else if (!journal->read_only) { /* An inspector sees the owner remove finished segments. */
        journal->stats.damaged_regions++;
        journal->stats.damaged_bytes += pending_bytes(segment);
    }
    forget_segment(journal, index);
    return ENOENT;
}

/* Goes on after a failure, and returns the last one. */
static int remove_finished(weir_journal *journal)
{
    weir_disk *disk = journal->disk;
    int failure = 0;
    for (size_t i = 0; i < journal->count;) {
        const weir_segment *segment = &journal->segments[i];
        if (pending_bytes(segment) > 0) {
            i++;
            continue;
        }
        weir_segment_name name = weir_segment_name_of(segment->sequence, WEIR_SEGMENT_SUFFIX);
        weir_segment_name aside = weir_segment_name_of(segment->sequence, WEIR_ASIDE_SUFFIX);
        int error = segment->damaged ? disk->rename(disk, journal->directory, name.text, aside.text)
                                     : disk->remove(disk, journal->directory, name.text);
        if (error == 0 || error == ENOENT) {
            journal->stats.aside_files += error == 0 && segment->damaged;
            forget_segment(journal, i);
        } else {
            failure = error;
            i++;
        }
    }
    return failure;
}

weir_journal_stats weir_journal_get_stats(const weir_journal *journal)
{
    weir_journal_stats stats = journal->stats;
    stats.segments = journal->count;
    for (size_t i = 0; i < journal->count; i++) {
        const weir_segment *segment = &journal->segments[i];
        stats.disk_bytes += segment->bytes;
        stats.pending_bytes += pending_bytes(segment);
    }
    return stats;
}

const char *weir_journal_directory(const weir_journal *journal)
{
    return journal->path;
}

/* ---- Opening and closing ---- */

static weir_status attach(weir_journal *journal, weir_error *err)
{
    weir_disk *disk = journal->disk;
    int error = disk->open_directory(disk, journal->path, !journal->read_only, &journal->directory);
    if (error != 0) {
        errno = error;
        return weir_fail_errno(err, "cannot open the directory %s", journal->path);
    }
    error = journal->read_only ? 0 : disk->lock(disk, journal->directory);
    if (error == EWOULDBLOCK)
        return weir_fail(err, WEIR_UNAVAILABLE,
                         "%s is in use by another process or node; give each its own directory",
                         journal->path);
    if (error != 0) return weir_journal_fail(journal, error, "take the lock", err);
    return weir_journal_recover(journal, err);
}

static weir_status create(const weir_journal_config *config, bool read_only, weir_journal **out,
                          weir_error *err)
{
    *out = NULL;
    size_t path_size = strlen(config->directory) + 1;
    weir_journal *journal = weir_alloc(config->pool, sizeof *journal + path_size);
    if (journal == NULL) return weir_fail_memory(err);

    size_t segment_bytes =
        config->segment_bytes > 0 ? config->segment_bytes : WEIR_JOURNAL_SEGMENT_BYTES;
    if (config->max_bytes > 0)
        segment_bytes = WEIR_MIN(segment_bytes, config->max_bytes / MIN_SEGMENTS_PER_LIMIT);
    *journal = (weir_journal){
        .disk = config->disk,
        .pool = config->pool,
        .max_bytes = config->max_bytes,
        .segment_bytes = WEIR_MIN(segment_bytes, WEIR_JOURNAL_MAX_GROUP_BYTES),
        .read_only = read_only,
        .directory = WEIR_NO_HANDLE,
        .appending = WEIR_NO_HANDLE,
        .reader = {.disk = config->disk, .pool = config->pool, .file = WEIR_NO_HANDLE},
    };
    memcpy(journal->path, config->directory, path_size);

    weir_status status = attach(journal, err);
    if (status == WEIR_OK)
        *out = journal;
    else
        weir_journal_close(journal);
    return status;
}

weir_status weir_journal_open(const weir_journal_config *config, weir_journal **out,
                              weir_error *err)
{
    return create(config, false, out, err);
}

void weir_journal_close(weir_journal *journal)
{
    if (journal == NULL) return;
    while (journal->count > 0)
        forget_segment(journal, journal->count - 1);
    weir_segment_reader_release(&journal->reader);
    weir_disk_close(journal->disk, &journal->directory);
    weir_free(journal->segments);
    weir_free(journal);
}

/* ---- Committing ---- */

static bool has_room(const weir_journal *journal, uint64_t bytes)
{
    if (journal->max_bytes == 0) return true;
    uint64_t used = weir_journal_get_stats(journal).disk_bytes;
    return used == 0 || used + WEIR_SEGMENT_HEADER_BYTES + bytes <= journal->max_bytes;
}

static int begin_segment(weir_journal *journal, uint64_t time_ns)
{
    if (journal->last_sequence == UINT32_MAX) return EOVERFLOW;
    if (!WEIR_RESERVE(journal->pool, journal->segments, journal->capacity, journal->count + 1))
        return ENOMEM;
    uint32_t sequence = ++journal->last_sequence;
    weir_segment_name name = weir_segment_name_of(sequence, WEIR_SEGMENT_SUFFIX);
    int error = journal->disk->open(journal->disk, journal->directory, name.text, WEIR_OPEN_CREATE,
                                    &journal->appending);
    if (error == 0)
        journal->segments[journal->count++] =
            (weir_segment){.sequence = sequence, .begun_ns = time_ns, .identified = true};
    return error;
}

/* Appends and syncs a group. Only then does the segment grow, so readers see nothing sooner. */
static int write_group(weir_journal *journal, weir_segment *segment,
                       const weir_journal_entry *entries, size_t count, uint64_t time_ns)
{
    size_t part_count = 1 + 3 * count;
    weir_str *parts =
        weir_alloc(journal->pool, part_count * sizeof *parts + count * WEIR_RECORD_HEADER_BYTES);
    if (parts == NULL) return ENOMEM;

    bool is_new = segment->bytes == 0;
    char file_header[WEIR_SEGMENT_HEADER_BYTES];
    weir_segment_write_header(file_header);
    parts[0] = (weir_str){file_header, is_new ? sizeof file_header : 0};
    uint32_t end = segment->bytes + (uint32_t)parts[0].len;
    for (size_t i = 0; i < count; i++) {
        char *header = (char *)(parts + part_count) + i * WEIR_RECORD_HEADER_BYTES;
        weir_segment_write_record_header(header, weir_segment_position(segment->sequence, end),
                                         entries[i], time_ns);
        parts[3 * i + 1] = (weir_str){header, WEIR_RECORD_HEADER_BYTES};
        parts[3 * i + 2] = entries[i].head;
        parts[3 * i + 3] = entries[i].body;
        end += (uint32_t)(WEIR_RECORD_HEADER_BYTES + entries[i].head.len + entries[i].body.len);
    }

    weir_disk *disk = journal->disk;
    int error = disk->append(disk, journal->appending, parts, part_count);
    if (error == 0) error = disk->sync(disk, journal->appending);
    if (error == 0 && is_new) error = disk->sync(disk, journal->directory);
    if (error == 0) segment->bytes = end;
    weir_free(parts);
    return error;
}

/* After a failure the state of the file's tail is unknown, and a later sync would prove nothing
 * about it. So the tail is cut if the disk allows, and the next group starts another file. */
static void abandon_segment(weir_journal *journal, const weir_segment *segment)
{
    weir_disk *disk = journal->disk;
    if (disk->truncate(disk, journal->appending, segment->bytes) == 0)
        disk->sync(disk, journal->appending);
    weir_disk_close(disk, &journal->appending);
    remove_finished(journal);
}

weir_status weir_journal_commit(weir_journal *journal, const weir_journal_entry *entries,
                                size_t count, uint64_t time_ns, weir_journal_span *span,
                                weir_error *err)
{
    WEIR_ASSERT(count > 0);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += WEIR_RECORD_HEADER_BYTES + entries[i].head.len + entries[i].body.len;
    if (bytes > WEIR_JOURNAL_MAX_GROUP_BYTES)
        return weir_fail(err, WEIR_TOO_LARGE, "cannot store %" PRIu64 " bytes at once; at most %zu",
                         bytes, WEIR_JOURNAL_MAX_GROUP_BYTES);
    if (!has_room(journal, bytes)) {
        remove_finished(journal);
        if (!has_room(journal, bytes))
            return weir_fail(err, WEIR_FULL, "%s is at its limit of %" PRIu64 " bytes",
                             journal->path, journal->max_bytes);
    }

    int error = journal->appending == WEIR_NO_HANDLE ? begin_segment(journal, time_ns) : 0;
    if (error != 0) return weir_journal_fail(journal, error, "create a segment", err);
    weir_segment *segment = &journal->segments[journal->count - 1];
    uint32_t start = segment->bytes;
    error = write_group(journal, segment, entries, count, time_ns);
    if (error != 0) {
        abandon_segment(journal, segment);
        return weir_journal_fail(journal, error, "store records", err);
    }

    if (span != NULL)
        *span = (weir_journal_span){weir_segment_position(segment->sequence, start),
                                    weir_segment_position(segment->sequence, segment->bytes)};
    if (segment->bytes >= journal->segment_bytes)
        weir_disk_close(journal->disk, &journal->appending);
    return WEIR_OK;
}

/* ---- Reading and consuming ---- */

static bool is_readable(weir_segment *segment)
{
    segment->read_offset = weir_ranges_skip(&segment->consumed, segment->read_offset);
    return segment->read_offset < segment->bytes;
}

/* The index of the segment to read from, or `count`. Those that have failed come last, in turn. */
static size_t next_to_read(weir_journal *journal)
{
    size_t index = weir_journal_search(journal, journal->reader.sequence);
    if (journal->reader.file != WEIR_NO_HANDLE && is_readable(&journal->segments[index]) &&
        !journal->segments[index].postponed)
        return index;
    for (int pass = 0; pass < 2; pass++) {
        for (index = 0; index < journal->count; index++) {
            weir_segment *segment = &journal->segments[index];
            if (is_readable(segment) && !segment->postponed) return index;
        }
        for (index = 0; index < journal->count; index++)
            journal->segments[index].postponed = false;
    }
    return journal->count;
}

/* Reads one stretch of the segment that the reader is on. */
static int read_stretch(weir_journal *journal, weir_segment *segment, weir_journal_record *record,
                        bool *found)
{
    weir_stretch stretch;
    uint32_t start = segment->read_offset;
    int error = weir_segment_read(&journal->reader, start, segment->bytes, &stretch);
    if (error != 0) return error;

    *found = stretch.kind == WEIR_STRETCH_RECORD;
    if (*found) {
        *record = (weir_journal_record){
            .bytes = stretch.payload,
            .time_ns = stretch.time_ns,
            .span = {weir_segment_position(segment->sequence, start),
                     weir_segment_position(segment->sequence, stretch.end)},
        };
    } else {
        if (!weir_ranges_add(&segment->consumed, journal->pool, (weir_range){start, stretch.end}))
            return ENOMEM;
        segment->damaged = journal->checkpoint_due = true;
        journal->stats.damaged_regions++;
        journal->stats.damaged_bytes += stretch.end - start;
    }
    segment->read_offset = stretch.end;
    return 0;
}

weir_status weir_journal_read(weir_journal *journal, weir_journal_record *record, bool *found,
                              weir_error *err)
{
    *found = false;
    for (size_t index; (index = next_to_read(journal)) < journal->count;) {
        int error = weir_journal_visit(journal, index);
        if (error == ENOENT) continue;
        weir_segment *segment = &journal->segments[index];
        if (error == 0) error = read_stretch(journal, segment, record, found);
        if (error != 0) {
            segment->postponed = error != ENOMEM;
            weir_journal_fail(journal, error, "read", err);
            return weir_fail_within(
                err, error == ENOMEM ? WEIR_NO_MEMORY : WEIR_UNAVAILABLE, "%s",
                weir_segment_name_of(segment->sequence, WEIR_SEGMENT_SUFFIX).text);
        }
        if (*found) return WEIR_OK;
    }
    return WEIR_OK;
}

weir_status weir_journal_consume(weir_journal *journal, weir_journal_span span, weir_error *err)
{
    size_t index = weir_journal_search(journal, (uint32_t)(span.start >> 32));
    for (; index < journal->count; index++) {
        weir_segment *segment = &journal->segments[index];
        uint64_t base = weir_segment_position(segment->sequence, 0);
        if (base >= span.end) break;
        if (!segment->identified) continue;

        weir_range range = {(uint32_t)(WEIR_MAX(span.start, base) - base),
                            (uint32_t)WEIR_MIN(span.end - base, segment->bytes)};
        if (!weir_ranges_add(&segment->consumed, journal->pool, range))
            return weir_fail_memory(err);
        journal->checkpoint_due = true;
    }
    return WEIR_OK;
}

weir_status weir_journal_checkpoint(weir_journal *journal, weir_error *err)
{
    if (!journal->checkpoint_due) return WEIR_OK;
    int error = remove_finished(journal);
    WEIR_TRY(weir_checkpoint_save(journal, err));
    if (error != 0) return weir_journal_fail(journal, error, "remove a finished segment", err);
    journal->checkpoint_due = false;
    return WEIR_OK;
}

weir_status weir_journal_inspect(const weir_journal_config *config, weir_journal_visitor *visit,
                                 void *context, weir_journal_stats *stats, weir_error *err)
{
    weir_journal *journal;
    WEIR_TRY(create(config, true, &journal, err));

    weir_status status;
    weir_journal_record record;
    bool found;
    while ((status = weir_journal_read(journal, &record, &found, err)) == WEIR_OK && found)
        visit(context, &record);
    *stats = weir_journal_get_stats(journal);
    weir_journal_close(journal);
    return status;
}
