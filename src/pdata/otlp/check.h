/* Where a request's bytes earn the trust that pdata/otlp/otlp_batch.h describes. */
#pragma once

#include "pdata/otlp/schema.h"

/* Readers recurse, so no setting lifts the nesting limit past this. */
enum { WEIR_OTLP_MAX_DEPTH = 1024 };

typedef struct weir_otlp_summary {
    uint32_t records;
    uint32_t items;
    uint32_t exemplars;
    bool plain; /* If not, the counts mean nothing. */
} weir_otlp_summary;

/* Checks every field of a request, which must be followed by WEIR_BUF_PADDING readable bytes.
 * A known field with the wrong wire type is a fault: the Collector would refuse it, and with it
 * whatever it had been merged with. */
WEIR_NODISCARD weir_status weir_otlp_check(weir_signal signal, weir_str request, uint32_t max_depth,
                                           weir_otlp_summary *out, weir_error *err);

/* Appends a plain request that means the same as one that has passed the check. */
void weir_otlp_normalize(weir_writer *writer, weir_signal signal, weir_str request);
