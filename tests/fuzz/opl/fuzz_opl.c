/* Compiles the input as OPL, KQL, OTTL and a lone expression, and runs whatever compiles on both
 * forms of each signal. What comes out must be valid, and the same for both forms. */
#include "fuzz/fuzz.h"
#include "unit/opl/harness.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"

static void check_outputs(const harness *h)
{
    for (size_t i = 0; i < h->output_count; i++) {
        weir_batch *batch = h->outputs[i].batch, *again;
        weir_slice bytes;
        WEIR_ASSERT(weir_batch_to_otlp(batch, &bytes, NULL) == WEIR_OK);
        WEIR_ASSERT(weir_batch_from_otlp(h->pool, batch->signal, bytes, WEIR_DEFAULT_MAX_DEPTH,
                                         &again, NULL) == WEIR_OK);
        WEIR_ASSERT(again->records == batch->records);
        weir_batch_unref(again);
        weir_slice_release(&bytes);
    }
}

static void run_query(harness *h, weir_batch *const forms[2])
{
    weir_arena arena = weir_arena_on(h->pool);
    const char *dumps[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        weir_status status = weir_opl_run(h->state, forms[i], NULL);
        WEIR_ASSERT(status == WEIR_OK || status == WEIR_TOO_LARGE || status == WEIR_FULL);
        check_outputs(h);
        if (status == WEIR_OK)
            dumps[i] = harness_dump(h, &arena, "default", DUMP_SORTED | DUMP_REPAIRED);
        harness_clear(h);
    }
    if (dumps[0] != NULL && dumps[1] != NULL && weir_opl_is_deterministic(h->plan))
        WEIR_ASSERT(strcmp(dumps[0], dumps[1]) == 0);
    weir_arena_release(&arena);
}

static void run_expression(weir_pool *pool, weir_str text, weir_batch *batch)
{
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_opl_subject subject = {1U << batch->signal, .data_points = batch->signal == WEIR_METRICS};
    if (weir_opl_compile_expression(text, subject, pool, &plan, NULL, NULL) != WEIR_OK) return;
    WEIR_ASSERT(weir_opl_state_create(plan, NULL, pool, &state, NULL) == WEIR_OK);
    weir_arena arena = weir_arena_on(pool);
    weir_vector values;
    if (weir_opl_evaluate(state, batch, &arena, &values, NULL) == WEIR_OK)
        WEIR_ASSERT(values.rows == batch->items);
    weir_arena_release(&arena);
    weir_opl_state_destroy(state);
    weir_opl_plan_destroy(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static weir_pool pool;
    static weir_batch *samples[WEIR_SIGNAL_COUNT][2];
    weir_random random = {3};
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT && !samples[signal][0]; signal++) {
        samples[signal][0] = sample_batch(&pool, &random, signal, 4, 0);
        samples[signal][1] = harness_convert(samples[signal][0], WEIR_FORM_OTAP);
    }

    weir_str text = {(const char *)data, size};
    for (weir_opl_language language = 0; language <= WEIR_LANGUAGE_OTTL; language++) {
        harness h;
        weir_error err;
        weir_opl_options options = {language, .keys_ignore_case = size % 4 == 0};
        weir_status status = harness_try_start(&h, &pool, text, options, &err);
        WEIR_ASSERT(status == WEIR_OK || status == WEIR_INVALID);
        for (weir_signal signal = 0; status == WEIR_OK && signal < WEIR_SIGNAL_COUNT; signal++)
            if (weir_opl_reads_signal(h.plan, signal)) run_query(&h, samples[signal]);
        harness_finish(&h);
    }
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        run_expression(&pool, text, samples[signal][size % 2]);
    return 0;
}
