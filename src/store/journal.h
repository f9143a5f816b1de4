/* A journal: a durable queue of byte records, kept as append-only segment files in one directory.
 *
 * Records are committed in groups, with one sync for each group. They are read back once per run,
 * in order, and may be marked consumed in any order; a checkpoint makes those marks durable and
 * removes finished segments. After a crash, every committed record that no checkpoint covered is
 * read again, and so may be records whose commit failed or never returned.
 *
 * Calls block on the disk, except where noted, and the journal has no thread, lock or clock: its
 * owner makes one call at a time, off the event loop. docs/storage.md gives the format. */
#pragma once

#include "base/pool.h"
#include "base/status.h"
#include "store/disk.h"

#define WEIR_JOURNAL_SEGMENT_BYTES (16 * WEIR_MIB)
#define WEIR_JOURNAL_MAX_GROUP_BYTES WEIR_GIB

typedef struct weir_journal weir_journal;

typedef struct weir_journal_config {
    weir_disk *disk;
    weir_pool *pool; /* Used only within calls, by whichever thread makes them. */
    const char *directory;
    uint64_t max_bytes;   /* Of all segments; 0 for no limit. */
    size_t segment_bytes; /* A segment ends with the group that passes this; 0 for the default. */
} weir_journal_config;

/* A stretch of the journal. Later records have higher positions, and 0 precedes them all. */
typedef struct weir_journal_span {
    uint64_t start, end;
} weir_journal_span;

/* A record to commit. It is stored as `head` followed by `body`, so that a caller can put its own
 * framing before a large buffer without a copy. */
typedef struct weir_journal_entry {
    weir_str head, body;
} weir_journal_entry;

typedef struct weir_journal_record {
    weir_str bytes;
    uint64_t time_ns; /* As given to its commit. */
    weir_journal_span span;
} weir_journal_record;

typedef struct weir_journal_stats {
    uint64_t segments;
    uint64_t disk_bytes;      /* What `max_bytes` limits. */
    uint64_t pending_bytes;   /* Of records not yet consumed, with their framing. */
    uint64_t newer_segments;  /* In a later format than this build's. They are left untouched. */
    uint64_t aside_files;     /* Damaged files, renamed to *.damaged and never removed. */
    uint64_t torn_bytes;      /* Cut from an unfinished write. These three count since opening. */
    uint64_t damaged_bytes;   /* Skipped because they failed their checksum. */
    uint64_t damaged_regions; /* The runs of such bytes; each held at least one record or mark. */
} weir_journal_stats;

/* Makes the directory if need be, claims it, and cuts a torn tail. Damage never fails it; another
 * process that has the directory does. Copies `config`. On failure `*out` is NULL. */
WEIR_NODISCARD weir_status weir_journal_open(const weir_journal_config *config, weir_journal **out,
                                             weir_error *err);
/* Writes nothing, so marks since the last checkpoint are forgotten. Accepts NULL. */
void weir_journal_close(weir_journal *journal);

/* Appends a group of records and syncs it. Only WEIR_OK means that any of them is durable, and
 * then `*span`, which may be NULL, covers them all. WEIR_FULL means that the disk is full or that
 * `max_bytes` would be passed; an empty journal takes a group of any size. After any failure the
 * journal can be used as before. */
WEIR_NODISCARD weir_status weir_journal_commit(weir_journal *journal,
                                               const weir_journal_entry *entries, size_t count,
                                               uint64_t time_ns, weir_journal_span *span,
                                               weir_error *err);

/* Reads the next committed record that is not consumed, skipping damage, or sets `*found` to false.
 * Its bytes last until the next read. Memory is bounded by the largest record. After a failure,
 * reading goes on with the other segments, and returns to that one before it reports the end. */
WEIR_NODISCARD weir_status weir_journal_read(weir_journal *journal, weir_journal_record *record,
                                             bool *found, weir_error *err);

/* Marks a record's or group's span, or any run of them, as consumed. It does not touch the disk,
 * and fails only if memory runs out. */
WEIR_NODISCARD weir_status weir_journal_consume(weir_journal *journal, weir_journal_span span,
                                                weir_error *err);

/* Removes finished segments, which works on a full disk too, and saves the marks on the others.
 * It costs nothing if nothing was consumed since it last succeeded. */
WEIR_NODISCARD weir_status weir_journal_checkpoint(weir_journal *journal, weir_error *err);

/* These two do not touch the disk. */
weir_journal_stats weir_journal_get_stats(const weir_journal *journal);
const char *weir_journal_directory(const weir_journal *journal);

typedef void weir_journal_visitor(void *context, const weir_journal_record *record);

/* Visits every record that opening the directory would yield, and reports what it would find,
 * without claiming or changing anything. If a process has the directory, this may be stale. */
WEIR_NODISCARD weir_status weir_journal_inspect(const weir_journal_config *config,
                                                weir_journal_visitor *visit, void *context,
                                                weir_journal_stats *stats, weir_error *err);
