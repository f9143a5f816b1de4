/* Reads a number from each line of standard input, and estimates their median, their 99th
 * percentile and how many are distinct, in bounded memory. */
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static libweir_error err;

static void need(libweir_status status)
{
    if (status == LIBWEIR_OK) return;
    fprintf(stderr, "%s\n", err.message);
    exit(1);
}

int main(void)
{
    libweir_pool *pool = libweir_pool_create();
    if (pool == NULL) return 1;
    libweir_sketch *quantiles, *distinct;
    libweir_sketch_params one_percent = {LIBWEIR_DDSKETCH, .relative_accuracy = 0.01};
    need(libweir_sketch_create(pool, &one_percent, &quantiles, &err));
    need(libweir_sketch_create(pool, &(libweir_sketch_params){LIBWEIR_HLL}, &distinct, &err));

    for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
        double value = strtod(line, NULL);
        need(libweir_sketch_add_numbers(quantiles, &value, 1, &err));
        need(libweir_sketch_add_numbers(distinct, &value, 1, &err));
    }
    printf("p50 %g\np99 %g\ndistinct %.0f\n", libweir_sketch_quantile(quantiles, 0.5),
           libweir_sketch_quantile(quantiles, 0.99), libweir_sketch_cardinality(distinct));

    libweir_sketch_destroy(quantiles);
    libweir_sketch_destroy(distinct);
    need(libweir_pool_destroy(pool, &err));
    return 0;
}
