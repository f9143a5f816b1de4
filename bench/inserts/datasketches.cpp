// The same for Apache DataSketches, with sketches of the same size. It has no DDSketch or CountSketch.
#include "inserts.h"

#include <count_min.hpp>
#include <hll.hpp>
#include <kll_sketch.hpp>

static double values[MAX_VALUES];

template <typename Insert> static clock_t timed(size_t count, Insert insert)
{
    clock_t start = clock();
    for (size_t i = 0; i < count; i++)
        insert(values[i]);
    return clock() - start;
}

int main()
{
    size_t count = read_values(values);
    datasketches::kll_sketch<double> kll(200);
    clock_t spent = timed(count, [&](double value) { kll.update(value); });
    report("KLLSketch", spent, kll.get_quantile(0.5));

    datasketches::hll_sketch hll(12, datasketches::HLL_8);
    spent = timed(count, [&](double value) { hll.update(value); });
    report("HLLSketch", spent, hll.get_estimate());

    datasketches::count_min_sketch<int64_t> count_min(4, 2048);
    spent = timed(count, [&](double value) { count_min.update(&value, sizeof value, 1); });
    report("CountMinSketch", spent, double(count_min.get_estimate(values, sizeof *values)));
}
