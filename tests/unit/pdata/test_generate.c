#include "base/map.h"
#include "pdata/generate.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/otlp_batch.h"
#include "unit/test.h"

static weir_pool pool;
static weir_error err;

static weir_batch *generate(weir_generator *generator, weir_signal signal, uint32_t items)
{
    weir_batch *batch;
    assert_ok(
        weir_generate(generator, &pool, signal, items, 1700000000 * WEIR_SECOND_NS, &batch, &err),
        err);
    return batch;
}

TEST(a_seed_gives_the_same_valid_request_with_the_items_asked_for)
{
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_generator first = weir_generator_on(5), second = weir_generator_on(5);
        weir_batch *a = generate(&first, signal, 301), *b = generate(&second, signal, 301);
        weir_str bytes = weir_slice_str(weir_otlp_batch_bytes(a));
        assert_true(weir_str_equal(bytes, weir_slice_str(weir_otlp_batch_bytes(b))));
        weir_otlp_summary summary;
        assert_ok(weir_otlp_check(signal, bytes, 1, &summary, &err), err);
        assert_true(summary.plain && summary.items == 301 && a->items == 301);
        weir_batch_unref(a);
        weir_batch_unref(b);
    }
}

TEST(one_log_in_twenty_is_an_error_and_no_uid_comes_twice)
{
    const weir_path paths[] = {
        {WEIR_LEVEL_RECORD, WEIR_FIELD_SEVERITY_TEXT},
        {WEIR_LEVEL_RECORD, WEIR_FIELD_ATTRIBUTE, WEIR_STR("log.record.uid")}};
    weir_generator generators[] = {weir_generator_on(1), weir_generator_on(2)};
    weir_arena arena = weir_arena_on(&pool);
    weir_map uids = weir_map_on(&pool);
    weir_batch *batches[4];
    size_t errors = 0;
    for (size_t i = 0; i < WEIR_COUNT_OF(batches); i++) {
        weir_vector vectors[2];
        batches[i] = generate(&generators[i % 2], WEIR_LOGS, 1000);
        assert_ok(weir_batch_project(batches[i], paths, 2, &arena, vectors, &err), err);
        for (uint32_t row = 0; row < 1000; row++) {
            errors += weir_str_is(weir_value_str(weir_vector_row(&vectors[0], row)), "ERROR");
            assert_true(
                weir_map_put(&uids, weir_value_str(weir_vector_row(&vectors[1], row)), &uids));
        }
    }
    assert_in_range(errors, 160, 240);
    assert_int_equal(uids.count, 4000);
    weir_map_release(&uids);
    weir_arena_release(&arena);
    for (size_t i = 0; i < WEIR_COUNT_OF(batches); i++)
        weir_batch_unref(batches[i]);
}

TEST_MAIN(cmocka_unit_test(a_seed_gives_the_same_valid_request_with_the_items_asked_for),
          cmocka_unit_test(one_log_in_twenty_is_an_error_and_no_uid_comes_twice))
