/* Changes to the table of ids, as its journal's records hold them.
 *
 *     record  version:u8  ceiling:u64  run...
 *     run     kind:u8  partition:16 bytes  count:u16  id:u64...
 *
 * The ceiling is above every id that the writing process will have given out by its next record. */
#pragma once

#include "base/writer.h"
#include "nodes/common/acks.h"

enum { WEIR_ACK_FORMAT = 1, WEIR_ACK_RECORD_HEAD_BYTES = 9 };

typedef enum weir_ack_change { WEIR_ACK_DELIVERED = 1, WEIR_ACK_REPORTED = 2 } weir_ack_change;

/* Runs being written. Start with {.runs = weir_writer_on(pool)}. */
typedef struct weir_ack_changes {
    weir_writer runs;
    size_t last_run; /* Where it starts. */
} weir_ack_changes;

void weir_ack_changes_add(weir_ack_changes *changes, weir_ack_change kind,
                          weir_ack_partition partition, uint64_t id);

typedef struct weir_ack_run {
    weir_ack_change kind;
    weir_ack_partition partition;
    size_t count;
    const char *ids; /* Not aligned. */
} weir_ack_run;

/* Takes the first run off `*runs`. False if no whole one is left. */
bool weir_ack_changes_next(weir_str *runs, weir_ack_run *out);
