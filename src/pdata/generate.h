/* Synthetic telemetry from an imaginary web shop, for load and demonstrations.
 *
 * About one log record or span in twenty is an error. Each log record has its own value of the
 * attribute log.record.uid, and each span its own id, so a test can tell what was lost or sent
 * twice. The same seed and calls give the same bytes. */
#pragma once

#include "base/random.h"
#include "pdata/batch.h"

typedef struct weir_generator_attribute {
    const char *key, *value;
} weir_generator_attribute;

/* Departures from the usual data, for load tests. Zeroed, it has none. */
typedef struct weir_generator_shape {
    /* Whether each of the next three holds. */
    bool has_body_bytes, has_log_attributes, has_point_attributes;
    size_t body_bytes;                       /* With 0, log records have no body. */
    size_t log_attributes, point_attributes; /* This many strings, in place of the usual ones. */
    size_t points_per_metric;
    bool all_logs_traced;
    const weir_generator_attribute *resource_attributes; /* They replace any with the same keys. */
    size_t resource_attribute_count;
} weir_generator_shape;

typedef struct weir_generator {
    const weir_generator_shape *shape; /* Or NULL. It may change between calls. */
    uint64_t seed;
    weir_random random;
    uint64_t items; /* Made so far. */
} weir_generator;

static inline weir_generator weir_generator_on(uint64_t seed)
{
    return (weir_generator){.seed = seed, .random = {seed}};
}

/* Makes OTLP bytes with exactly `items` log records, spans or data points, whose times start at
 * `time_unix_ns`. */
WEIR_NODISCARD weir_status weir_generate(weir_generator *generator, weir_pool *pool,
                                         weir_signal signal, uint32_t items, uint64_t time_unix_ns,
                                         weir_batch **out, weir_error *err);
