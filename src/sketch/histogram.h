/* A distribution in the buckets of OpenTelemetry's exponential histogram: bucket i holds the
 * magnitudes in (base^i, base^(i+1)], where base is 2^(2^-scale). */
#pragma once

#include "sketch/sketch.h"

enum {
    WEIR_HISTOGRAM_MAX_SCALE = 8,      /* The finest that Prometheus stores. */
    WEIR_HISTOGRAM_MAX_BUCKETS = 2048, /* For each sign. A wider range gets a coarser scale. */
};

typedef struct weir_buckets {
    int32_t offset;
    size_t length;
    uint64_t *counts;
} weir_buckets;

typedef struct weir_histogram {
    int32_t scale;
    uint64_t zeros;
    weir_buckets positive, negative;
    double sum; /* Of the distribution's values, so as accurate as they are. */
} weir_histogram;

/* Its buckets are no wider than a DDSketch's of this accuracy, within the limits above. False if
 * memory ran out. */
WEIR_NODISCARD bool weir_histogram_of(const weir_distribution *distribution, double accuracy,
                                      weir_arena *arena, weir_histogram *out);
