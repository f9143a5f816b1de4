#include "sketch/histogram.h"

#include <math.h>

static int32_t index_of(double value, int32_t scale)
{
    return (int32_t)ceil(ldexp(log2(fabs(value)), scale)) - 1;
}

/* The buckets that values of one sign span. They are in order, so the ends tell. */
static weir_buckets span_of(const weir_weighted *values, size_t count, int32_t scale)
{
    if (count == 0) return (weir_buckets){0};
    int32_t a = index_of(values[0].value, scale), b = index_of(values[count - 1].value, scale);
    return (weir_buckets){WEIR_MIN(a, b), (size_t)(WEIR_MAX(a, b) - WEIR_MIN(a, b)) + 1};
}

static bool fill(weir_buckets *buckets, const weir_weighted *values, size_t count, int32_t scale,
                 weir_arena *arena)
{
    buckets->counts = weir_arena_zeroed(arena, buckets->length, sizeof *buckets->counts);
    if (buckets->counts == NULL) return false;
    for (size_t i = 0; i < count; i++) {
        int32_t at = WEIR_MAX(index_of(values[i].value, scale) - buckets->offset, 0);
        buckets->counts[WEIR_MIN((size_t)at, buckets->length - 1)] += values[i].weight;
    }
    return true;
}

bool weir_histogram_of(const weir_distribution *distribution, double accuracy, weir_arena *arena,
                       weir_histogram *out)
{
    *out = (weir_histogram){0};
    const weir_weighted *values = distribution->values;
    size_t negatives = 0, positives = 0;
    for (size_t i = 0; i < distribution->count; i++) {
        negatives += values[i].value < 0;
        positives += values[i].value > 0;
        if (values[i].value == 0) out->zeros += values[i].weight;
        out->sum += values[i].value * (double)values[i].weight;
    }
    const weir_weighted *above = values + distribution->count - positives;

    double wanted = ceil(-log2(log2((1 + accuracy) / (1 - accuracy))));
    out->scale = (int32_t)fmin(wanted, WEIR_HISTOGRAM_MAX_SCALE) + 1;
    do {
        out->scale--;
        out->negative = span_of(values, negatives, out->scale);
        out->positive = span_of(above, positives, out->scale);
    } while (WEIR_MAX(out->negative.length, out->positive.length) > WEIR_HISTOGRAM_MAX_BUCKETS);
    return fill(&out->negative, values, negatives, out->scale, arena) &&
           fill(&out->positive, above, positives, out->scale, arena);
}
