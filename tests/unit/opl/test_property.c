/* Generated queries over generated data give the same records on OTLP bytes, on OTAP tables, one
 * record at a time, and in the model. WEIR_TEST_ROUNDS runs more of them. */
#include "unit/opl/harness.h"
#include "unit/opl/model.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_ROUNDS = 120, MAX_RECORDS = 40 };

typedef struct trial {
    uint64_t seed;
    weir_arena arena;
    model_query query;
    harness harness;
    unsigned flags;
    const char *expected[MODEL_PORTS];
} trial;

static void compare(trial *r, const char *way)
{
    for (size_t i = 0; i < MODEL_PORTS; i++) {
        const char *actual = harness_dump(&r->harness, &r->arena, model_ports[i], r->flags);
        if (r->expected[i] == NULL) r->expected[i] = actual;
        if (strcmp(actual, r->expected[i]) == 0) continue;
        fprintf(stderr, "seed %llu, %s, port %s: %s\n", (unsigned long long)r->seed, way,
                model_ports[i], r->query.text);
        assert_same_dump(actual, r->expected[i]);
    }
    harness_clear(&r->harness);
}

static void run_one_at_a_time(trial *r, weir_batch *batch)
{
    for (uint32_t i = 0; i < batch->records; i++) {
        uint8_t mask[MAX_RECORDS] = {0};
        mask[i] = 1;
        weir_batch *one;
        weir_error err;
        assert_ok(weir_batch_take(batch, WEIR_LEVEL_RECORD, mask, &one, &err), err);
        harness_run(&r->harness, one);
        weir_batch_unref(one);
    }
}

/* Returns whether the model ran and the query changed anything. */
static bool run_round(weir_pool *pool, weir_signal signal, uint64_t seed)
{
    weir_random random = {seed * WEIR_SIGNAL_COUNT + signal};
    trial r = {seed, weir_arena_on(pool)};
    r.query = model_generate(&r.arena, &random, signal);
    /* Converting spans and metrics to tables can itself change their order. */
    r.flags = r.query.reorders || signal != WEIR_LOGS ? DUMP_SORTED : 0;
    harness_start(&r.harness, pool, r.query.text, (weir_opl_options){0});
    uint32_t records = 1 + (uint32_t)weir_random_below(&random, seed % 8 ? 10 : MAX_RECORDS);
    weir_batch *bytes = sample_batch(pool, &random, signal, records, SAMPLE_EMPTY_GROUPS);
    weir_batch *tables = harness_convert(bytes, WEIR_FORM_OTAP);

    if (!r.query.opaque) {
        weir_batch *out[MODEL_PORTS];
        model_run(&r.query, &r.arena, bytes, out);
        for (size_t i = 0; i < MODEL_PORTS; i++) {
            r.expected[i] = dump_batch(&r.arena, out[i], r.flags);
            weir_batch_unref(out[i]);
        }
    }
    harness_run(&r.harness, bytes);
    compare(&r, "OTLP");
    harness_run(&r.harness, tables);
    compare(&r, "OTAP");
    run_one_at_a_time(&r, seed % 2 ? bytes : tables);
    compare(&r, "one at a time");

    bool changed = strcmp(r.expected[0], dump_batch(&r.arena, bytes, r.flags)) != 0;
    harness_finish(&r.harness);
    weir_batch_unref(bytes);
    weir_batch_unref(tables);
    weir_arena_release(&r.arena);
    return changed && !r.query.opaque;
}

static void run_rounds(weir_signal signal)
{
    uint64_t rounds, telling = 0;
    if (!weir_str_to_u64(weir_str_of(getenv("WEIR_TEST_ROUNDS")), &rounds)) rounds = DEFAULT_ROUNDS;
    weir_pool pool = {0};
    for (uint64_t seed = 0; seed < rounds; seed++)
        telling += run_round(&pool, signal, seed);
    assert_true(telling > rounds * 2 / 5);
    weir_pool_finish(&pool);
}

TEST(all_ways_agree_on_logs)
{
    run_rounds(WEIR_LOGS);
}

TEST(all_ways_agree_on_traces)
{
    run_rounds(WEIR_TRACES);
}

TEST(all_ways_agree_on_metrics)
{
    run_rounds(WEIR_METRICS);
}

TEST_MAIN(cmocka_unit_test(all_ways_agree_on_logs), cmocka_unit_test(all_ways_agree_on_traces),
          cmocka_unit_test(all_ways_agree_on_metrics))
