/* Writes a window as OTLP metrics: envelopes, or estimates that any backend can read. */
#pragma once

#include "nodes/processors/asap_sketches/plan.h"

/* A request ends with the series that takes it past this size, so that default limits accept it. */
enum { WEIR_RENDER_REQUEST_BYTES = 1 << 20 };

typedef struct weir_rendering {
    const weir_plan *plan;
    const weir_window *window;
    size_t next;         /* The first series not yet written. */
    uint64_t request_id; /* Random, and new for each request. */

    uint64_t series_written;
    uint64_t unwritable; /* Observations that frames had no place for. */
} weir_rendering;

/* Appends the next request, whose series all have one origin, and returns that origin. It may
 * append nothing. If memory ran out, the writer has failed. */
weir_str weir_render_request(weir_rendering *rendering, weir_writer *out);
