/* How a sketch travels as a metric: a Gauge point with the value 0, whose attributes are the
 * series' labels and those below. The last three are weir's own: ASAP reads only strings as
 * labels, so it passes over them. */
#pragma once

#include "nodes/processors/asap_sketches/labels.h"
#include "sketch/sketch.h"

#define WEIR_ATTRIBUTE_ENVELOPE "_asap_envelope"
#define WEIR_ATTRIBUTE_TYPE "_asap_sketch_type"
#define WEIR_ATTRIBUTE_ENCODING "_asap_encoding"
#define WEIR_ATTRIBUTE_AGG_ID "_asap_agg_id"
#define WEIR_ATTRIBUTE_VERSION "_asap_schema_version"
#define WEIR_ATTRIBUTE_START "_asap_window_start_ms"
#define WEIR_ATTRIBUTE_END "_asap_window_end_ms"
#define WEIR_ATTRIBUTE_SAMPLES "sample_count"
#define WEIR_ATTRIBUTE_SECONDS "window_duration_seconds"
#define WEIR_ATTRIBUTE_CANDIDATES "_asap_candidates"   /* A counting sketch's frequent items. */
#define WEIR_ATTRIBUTE_SUPPLEMENT "_asap_not_positive" /* What a DDSketch's frame leaves out. */
#define WEIR_ATTRIBUTE_REQUEST_ID "_asap_request_id"   /* On the scope; see repeats.h. */

/* Labels that the node adds, so that what it keeps apart can be told apart. */
#define WEIR_LABEL_METRIC "source_metric"
#define WEIR_LABEL_SKETCH "source_sketch"
#define WEIR_LABEL_OVERFLOW "otel.metric.overflow"

/* What the attributes of a point say. It borrows from them. */
typedef struct weir_envelope {
    weir_value frame, candidates, supplement;
    weir_str type, encoding; /* Empty if unspecified. */
    uint64_t agg_id;
    uint64_t start_ns, end_ns; /* 0 if not given. */
    uint64_t samples;          /* Likewise. */
} weir_envelope;

/* False for a point that has no envelope, or the empty one of ASAP's estimates. */
WEIR_NODISCARD bool weir_envelope_find(const weir_label *labels, size_t count, weir_envelope *out);
/* Whether an attribute describes the envelope, and so is no label of its series. */
bool weir_envelope_owns(weir_str name);
/* Decodes the frame with `read`, which is weir_sketch_read or weir_sketch_read_any. */
WEIR_NODISCARD weir_status weir_envelope_open(const weir_envelope *envelope,
                                              __typeof__(weir_sketch_read) *read, weir_pool *pool,
                                              const weir_sketch_params *params, weir_sketch **out,
                                              weir_error *err);
