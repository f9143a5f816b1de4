/* What the files of the journal share: journal.c runs it, recovery.c finds its state on disk, and
 * checkpoint.c stores what was consumed. */
#pragma once

#include "store/ranges.h"
#include "store/segment.h"

#define WEIR_SEGMENT_SUFFIX ".seg"
#define WEIR_ASIDE_SUFFIX ".damaged"

enum { WEIR_SEQUENCE_DIGITS = 10 };

typedef struct weir_segment {
    uint32_t sequence;
    uint32_t bytes;       /* Committed, or found on opening. */
    uint32_t read_offset; /* What lies before it was yielded in this run. */
    weir_ranges consumed; /* Damage counts as consumed once it has been found. */
    uint64_t begun_ns;    /* With the sequence, it tells a checkpoint which file this is. */
    bool identified;      /* Until its header has been read, it might be of a newer format. */
    bool damaged;         /* It is renamed when finished, instead of removed. */
    bool postponed;       /* Reading it failed, so the other segments go first. */
} weir_segment;

struct weir_journal {
    weir_disk *disk;
    weir_pool *pool;
    uint64_t max_bytes;
    size_t segment_bytes;
    bool read_only;
    weir_handle directory;

    weir_segment *segments; /* By rising sequence. */
    size_t count, capacity;
    uint32_t last_sequence; /* The highest that any file bears or mentions. */
    /* The last segment, while it takes records. No file is appended to after a failure or in a
     * later run, so a position never comes to mean another record. */
    weir_handle appending;
    weir_segment_reader reader;

    bool checkpoint_due;
    weir_journal_stats stats; /* The figures that the segments do not give. */
    char path[];
};

typedef struct weir_segment_name {
    char text[WEIR_SEQUENCE_DIGITS + sizeof WEIR_ASIDE_SUFFIX];
} weir_segment_name;

weir_segment_name weir_segment_name_of(uint32_t sequence, const char *suffix);

/* Turns an errno value into a status, and a message that says what was being done. */
weir_status weir_journal_fail(const weir_journal *journal, int error, const char *action,
                              weir_error *err);

/* The index of the first segment with at least this sequence; `count` if there is none. */
size_t weir_journal_search(const weir_journal *journal, uint32_t sequence);

/* Points the reader at a segment, and identifies it. If it turns out to be newer, or gone, it
 * leaves the list and the result is ENOENT. */
int weir_journal_visit(weir_journal *journal, size_t index);

/* Lists the segments, loads their marks and cuts a torn tail. */
weir_status weir_journal_recover(weir_journal *journal, weir_error *err);

/* The checkpoint file. Loading sets a damaged one aside, and then marks nothing. */
#define WEIR_CHECKPOINT_NAME "consumed.1"
weir_status weir_checkpoint_load(weir_journal *journal, uint64_t bytes, weir_error *err);
weir_status weir_checkpoint_save(weir_journal *journal, weir_error *err);
