/* Synthetic telemetry from an imaginary web shop, for load and demonstrations.
 *
 * About one log record or span in twenty is an error. Each log record has its own value of the
 * attribute log.record.uid, and each span its own id, so a test can tell what was lost or sent
 * twice. The same seed and calls give the same bytes. */
#pragma once

#include "base/random.h"
#include "pdata/batch.h"

typedef struct weir_generator {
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
