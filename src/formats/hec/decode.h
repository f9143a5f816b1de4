/* HEC request bodies to batches. The mapping is the Collector's, given in docs/hec.md, except that
 * integers and times never pass through a double. */
#pragma once

#include "formats/hec/protocol.h"
#include "pdata/batch.h"

/* Its strings are borrowed, and may be any bytes. */
typedef struct weir_hec_decode_config {
    weir_str attributes[WEIR_HEC_METADATA_COUNT]; /* The resource attribute for each. */
    weir_str defaults[WEIR_HEC_METADATA_COUNT];   /* For events that have none; may be empty. */
    uint64_t default_time_ns;
    weir_str token;   /* Unless empty, it becomes WEIR_HEC_TOKEN_ATTRIBUTE. */
    size_t max_bytes; /* Of each batch, which can be many times the size of the body. */
    uint32_t max_depth;
} weir_hec_decode_config;

typedef struct weir_hec_decoded {
    weir_batch *logs, *metrics; /* The caller owns them. NULL where there is no such event. */
    uint64_t events;            /* In those batches, and so the index of the bad event, if any. */
    /* Success, no data, or what is wrong with the first bad event. The batches then hold the
     * events before it, as Splunk would keep them, and `err` gives the details. */
    weir_hec_code code;
    bool repaired; /* U+FFFD replaced bytes that are not UTF-8. */
} weir_hec_decoded;

/* Both fail, with no batches, only for lack of memory or with WEIR_TOO_LARGE. */

/* JSON objects one after another, or in arrays. */
WEIR_NODISCARD weir_status weir_hec_decode_events(weir_str body,
                                                  const weir_hec_decode_config *config,
                                                  weir_pool *pool, weir_hec_decoded *out,
                                                  weir_error *err);
/* Text: a record for each line that is not empty, or else one for the whole body. */
WEIR_NODISCARD weir_status weir_hec_decode_raw(weir_str body, bool split_lines,
                                               const weir_hec_decode_config *config,
                                               weir_pool *pool, weir_hec_decoded *out,
                                               weir_error *err);

/* Reads a decimal time since the Unix epoch, whose size tells its unit: seconds below 1e10, then
 * milliseconds, microseconds from 1e13 and nanoseconds from 1e16. OTLP has no negative time, so
 * one becomes 0, for unknown. */
WEIR_NODISCARD bool weir_hec_parse_time(weir_str text, uint64_t *time_ns);
