/* Bare inserts into one sketch of each type, a column at a time. inserts.h says what it prints. */
#include "inserts.h"
#include "sketch/sketch.h"

enum { COLUMN = 1024 };

static double estimate_of(const weir_sketch *sketch, const double *values)
{
    if (sketch->params.type == WEIR_HLL) return weir_sketch_cardinality(sketch);
    if (weir_sketch_has_frequencies(sketch->params.type))
        return weir_sketch_frequency(sketch, (weir_str){(const char *)values, sizeof *values});
    weir_arena arena = weir_arena_on(sketch->pool);
    weir_distribution distribution;
    WEIR_ASSERT(weir_sketch_distribution(sketch, &arena, &distribution));
    double median = weir_distribution_quantile(&distribution, 0.5);
    weir_arena_release(&arena);
    return median;
}

static void add_column(weir_sketch *sketch, const double *values, size_t count)
{
    if (!weir_sketch_has_frequencies(sketch->params.type)) {
        WEIR_ASSERT(weir_sketch_add_numbers(sketch, values, count));
        return;
    }
    weir_str items[COLUMN];
    for (size_t i = 0; i < count; i++)
        items[i] = (weir_str){(const char *)&values[i], sizeof *values};
    weir_sketch_add_items(sketch, items, NULL, count);
}

int main(void)
{
    static double values[MAX_VALUES];
    size_t count = read_values(values);
    weir_pool pool = {0};
    for (weir_sketch_type type = 0; type < WEIR_SKETCH_TYPE_COUNT; type++) {
        weir_sketch_params params = weir_sketch_defaults(type);
        weir_sketch *sketch = weir_sketch_create(&pool, &params);
        WEIR_ASSERT(sketch != NULL);
        clock_t start = clock();
        for (size_t at = 0; at < count; at += COLUMN)
            add_column(sketch, values + at, WEIR_MIN(count - at, COLUMN));
        clock_t end = clock();
        report(weir_sketch_type_name(type), end - start, estimate_of(sketch, values));
        weir_sketch_destroy(sketch);
    }
    weir_pool_finish(&pool);
    return 0;
}
