#include "pdata/generate.h"
#include "pdata/split.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

static weir_pool pool;
static weir_error err;

static void assert_nothing_lost(weir_batch *const *pieces, size_t count, weir_batch *whole)
{
    weir_arena arena = weir_arena_on(&pool);
    assert_same_dump(dump_batches(&arena, pieces, count, DUMP_BY_POINT),
                     dump_batch(&arena, whole, DUMP_BY_POINT));
    weir_arena_release(&arena);
}

static weir_batch *sample_in_form(weir_random *random, int round, uint32_t records)
{
    weir_batch *sample = sample_batch(&pool, random, round % WEIR_SIGNAL_COUNT, records, 0), *batch;
    assert_ok(
        weir_batch_convert(sample, round % 2 ? WEIR_FORM_OTAP : WEIR_FORM_OTLP, NULL, &batch, &err),
        err);
    weir_batch_unref(sample);
    return batch;
}

TEST(pieces_by_items_are_full_and_hold_everything_in_order)
{
    weir_random random = {1};
    for (int round = 0; round < 36; round++) {
        weir_batch *batch = sample_in_form(&random, round, 14);
        uint32_t limit = 1 + (uint32_t)weir_random_below(&random, 8);
        weir_pieces pieces;
        assert_ok(weir_batch_split(batch, (weir_split_limits){.max_items = limit}, &pieces, &err),
                  err);
        for (size_t i = 0; i < pieces.count; i++)
            assert_int_equal(pieces.batches[i]->items, WEIR_MIN(limit, batch->items - i * limit));
        assert_nothing_lost(pieces.batches, pieces.count, batch);
        weir_pieces_release(&pieces);
        weir_batch_unref(batch);
    }
    assert_int_equal(pool.used_bytes, 0);
}

TEST(only_a_single_item_may_be_over_the_byte_limit)
{
    weir_random random = {2};
    for (int round = 0; round < 24; round++) {
        weir_batch *batch = sample_in_form(&random, round, 14);
        size_t limit = round < 6 ? 1 : batch->bytes / 3;
        weir_pieces pieces;
        assert_ok(weir_batch_split(batch, (weir_split_limits){.max_bytes = limit}, &pieces, &err),
                  err);
        for (size_t i = 0; i < pieces.count; i++) {
            const weir_batch *piece = pieces.batches[i];
            assert_true(piece->records > 0 &&
                        (piece->bytes <= limit || (piece->records == 1 && piece->items <= 1)));
        }
        assert_nothing_lost(pieces.batches, pieces.count, batch);
        weir_pieces_release(&pieces);
        weir_batch_unref(batch);
    }
}

TEST(even_records_make_few_pieces_and_a_batch_that_fits_is_not_copied)
{
    weir_generator generator = weir_generator_on(1);
    weir_batch *batch;
    weir_pieces pieces;
    assert_ok(weir_generate(&generator, &pool, WEIR_LOGS, 5000, 0, &batch, &err), err);
    assert_ok(
        weir_batch_split(batch, (weir_split_limits){.max_bytes = batch->bytes / 10}, &pieces, &err),
        err);
    assert_in_range(pieces.count, 11, 12);
    weir_pieces_release(&pieces);

    assert_ok(weir_batch_split(batch, (weir_split_limits){5000, batch->bytes}, &pieces, &err), err);
    assert_true(pieces.count == 1 && pieces.batches[0] == batch);
    weir_pieces_release(&pieces);
    weir_batch_unref(batch);
}

TEST(a_single_metric_is_halved_until_one_point_is_left)
{
    weir_batch *batch =
        sample_from_json(&pool, WEIR_METRICS,
                         "{'resourceMetrics':[{'scopeMetrics':[{'metrics':[{'name':'m','gauge':{'"
                         "dataPoints':[{'asInt':1},{'asInt':2},{'asInt':3}]}}]}]}]}");
    weir_batch *halves[2], *quarters[2];
    assert_ok(weir_batch_halve(batch, halves, &err), err);
    assert_nothing_lost(halves, 2, batch);
    assert_int_equal(halves[0]->items, 1);
    assert_int_equal(weir_batch_halve(halves[0], quarters, &err), WEIR_TOO_LARGE);
    assert_true(quarters[0] == NULL && quarters[1] == NULL);
    weir_batch_unref(halves[0]);
    weir_batch_unref(halves[1]);
    weir_batch_unref(batch);
}

TEST_MAIN(cmocka_unit_test(pieces_by_items_are_full_and_hold_everything_in_order),
          cmocka_unit_test(only_a_single_item_may_be_over_the_byte_limit),
          cmocka_unit_test(even_records_make_few_pieces_and_a_batch_that_fits_is_not_copied),
          cmocka_unit_test(a_single_metric_is_halved_until_one_point_is_left))
