/* The bytes of a journal's segment file, and a reader that finds the good records in them.
 *
 *     file    "WEIRSEG\n"  version:u32  check:u32  record...
 *     record  check:u32  length:u32  time_ns:u64  payload_check:u64  payload
 *
 * Every version keeps the file header, so any build can tell a newer file from a damaged one.
 * A record's first check is seeded with its position. It therefore holds only where it was written,
 * and the reader can find the next record after damage without mistaking a payload for one. */
#pragma once

#include "store/journal.h"

enum { WEIR_SEGMENT_HEADER_BYTES = 16, WEIR_RECORD_HEADER_BYTES = 24 };

static inline uint64_t weir_segment_position(uint32_t sequence, uint32_t offset)
{
    return (uint64_t)sequence << 32 | offset;
}

void weir_segment_write_header(char header[WEIR_SEGMENT_HEADER_BYTES]);
void weir_segment_write_record_header(char header[WEIR_RECORD_HEADER_BYTES], uint64_t position,
                                      weir_journal_entry entry, uint64_t time_ns);

/* Functions that return an int give 0 or an errno value, as the disk does. */
typedef struct weir_segment_reader {
    weir_disk *disk;
    weir_pool *pool;
    weir_handle file;
    uint32_t sequence;
    char *window; /* `window_bytes` of the file, from `window_offset`. */
    uint32_t window_offset;
    size_t window_bytes;
} weir_segment_reader;

/* Closes the file and frees the window. */
void weir_segment_reader_release(weir_segment_reader *reader);

/* Reads the start of the file. `*begun_ns` is the time of its first record, or 0. */
int weir_segment_identify(weir_segment_reader *reader, bool *is_newer, uint64_t *begun_ns);

typedef enum weir_stretch_kind {
    WEIR_STRETCH_RECORD,
    WEIR_STRETCH_DAMAGE,
    WEIR_STRETCH_TORN, /* It ends the file, and is what an interrupted write would leave. */
} weir_stretch_kind;

typedef struct weir_stretch {
    weir_stretch_kind kind;
    uint32_t end;
    weir_str payload; /* Of a record. It lies in the reader's window. */
    uint64_t time_ns;
} weir_stretch;

/* Reads the stretch that starts at `offset`, and no byte at or past `limit`, which is higher.
 * The file header counts as part of the first record. */
int weir_segment_read(weir_segment_reader *reader, uint32_t offset, uint32_t limit,
                      weir_stretch *out);
