/* Syslog messages to a batch of logs, by the mapping in docs/syslog.md. */
#pragma once

#include "formats/syslog/framer.h"
#include "pdata/batch.h"

/* Further parameters or extensions of one message stay only in its raw text. */
enum { WEIR_SYSLOG_MAX_PARAMETERS = 256 };

/* Whose attribute names the records get. */
typedef enum weir_syslog_naming {
    WEIR_SYSLOG_AS_DF_ENGINE,
    WEIR_SYSLOG_AS_COLLECTOR
} weir_syslog_naming;

/* How far a time zone is ahead of UTC at a time, both in seconds. */
typedef int64_t weir_time_zone(int64_t unix_seconds);

typedef struct weir_syslog_decoder {
    weir_syslog_naming naming;
    weir_time_zone *zone; /* Of the times that name none. NULL for UTC. */
    uint32_t records;
    weir_writer request, repaired;
    size_t resource_mark, scope_mark;
    int64_t known_period, known_offset_seconds; /* The zone's last answer. */
} weir_syslog_decoder;

weir_syslog_decoder weir_syslog_decoder_on(weir_pool *pool, weir_syslog_naming naming,
                                           weir_time_zone *zone);
void weir_syslog_decoder_release(weir_syslog_decoder *decoder);

/* Adds a record, unless the frame holds only a line end. `now_ns` is its observed time, and gives
 * the year to a time that has none. False if the message did not parse and was kept as text. */
bool weir_syslog_decode(weir_syslog_decoder *decoder, weir_syslog_frame frame, uint64_t now_ns);
/* Hands over the records, which must be at least one, and empties the decoder, on failure too. */
WEIR_NODISCARD weir_status weir_syslog_decoder_finish(weir_syslog_decoder *decoder,
                                                      weir_batch **out, weir_error *err);
