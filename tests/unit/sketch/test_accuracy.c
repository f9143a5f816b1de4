/* Estimates against exact answers: from one sketch, and from 100 parts that travelled as frames. */
#include "sketch/histogram.h"
#include "sketch/wire.h"
#include "unit/base/chance.h"
#include "unit/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 50000
#define PARTS 100

typedef enum shape { UNIFORM, ZIPF, LOG_NORMAL, SHAPES } shape;

static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static double values[COUNT], sorted[COUNT];

static int compare(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Whole numbers, so that they also serve as items. */
static void draw(shape which)
{
    weir_random random = {which + 1};
    for (size_t i = 0; i < COUNT; i++) {
        double u = 1 - random_unit(&random), v = random_unit(&random);
        double normal = sqrt(-2 * log(u)) * cos(2 * M_PI * v);
        sorted[i] = values[i] = ceil(which == UNIFORM ? u * 1e5
                                     : which == ZIPF  ? floor(pow(1e5, u))
                                                      : exp(8 + 2 * normal));
    }
    qsort(sorted, COUNT, sizeof *sorted, compare);
}

static weir_str item_of(const double *value)
{
    return (weir_str){(const char *)value, sizeof *value};
}

static void feed(weir_sketch *sketch, const double *from, size_t count)
{
    if (!weir_sketch_has_frequencies(sketch->params.type))
        assert_true(weir_sketch_add_numbers(sketch, from, count));
    for (size_t i = 0; weir_sketch_has_frequencies(sketch->params.type) && i < count; i++)
        weir_sketch_add_items(sketch, (weir_str[]){item_of(&from[i])}, NULL, 1);
}

static weir_sketch *summarise(weir_sketch_type type, size_t parts)
{
    weir_sketch_params params = weir_sketch_defaults(type);
    params.top = 5;
    weir_sketch *whole = weir_sketch_create(&pool, &params);
    uint64_t weight = 0;
    for (size_t i = 0; i < parts; i++) {
        params.seed = i + 1;
        weir_sketch *part = weir_sketch_create(&pool, &params), *read;
        feed(part, values + i * (COUNT / parts), COUNT / parts);
        weir_sketch_encoding encoding = type == WEIR_KLL ? i % 2 * WEIR_MSGPACK_FULL : i % 4;
        weir_writer frame = weir_writer_on(&pool);
        weir_sketch_write(part, encoding, 0, &frame);
        weir_error err;
        assert_ok(weir_sketch_read(&pool, &params, encoding, weir_writer_str(&frame), &read, &err),
                  err);
        weir_frequent top[WEIR_SKETCH_MAX_CANDIDATES];
        for (size_t j = weir_sketch_has_frequencies(type) ? weir_sketch_candidates(part, top) : 0;
             j-- > 0;)
            weir_sketch_nominate(read, top[j].item);
        assert_ok(weir_sketch_merge(whole, read, &err), err);
        weight += read->count;
        weir_writer_release(&frame);
        weir_sketch_destroy(read);
        weir_sketch_destroy(part);
    }
    weir_distribution distribution;
    if (weir_sketch_has_quantiles(type)) { /* Merging keeps every weight. */
        assert_true(weir_sketch_distribution(whole, &arena, &distribution));
        assert_int_equal(distribution.weight, weight);
    }
    return whole;
}

/* `error` gives the worst error as a share of the bound. */
static void expect_within_bound(weir_sketch_type type, double (*error)(const weir_sketch *, shape))
{
    for (shape which = 0; which < SHAPES; which++) {
        draw(which);
        for (size_t parts = 1; parts <= PARTS; parts *= PARTS) {
            weir_sketch *sketch = summarise(type, parts);
            double share = error(sketch, which);
            print_message("shape %d in %3zu parts: %.2f of the bound\n", which, parts, share);
            assert_true(share <= 1 + 1e-9);
            weir_sketch_destroy(sketch);
        }
    }
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

static size_t count_below(double value)
{
    size_t low = 0;
    for (size_t step = 1 << 16; step > 0; step /= 2)
        if (low + step <= COUNT && sorted[low + step - 1] < value) low += step;
    return low;
}

static double quantile_error(const weir_sketch *sketch, WEIR_UNUSED shape which)
{
    weir_distribution distribution;
    assert_true(weir_sketch_distribution(sketch, &arena, &distribution));
    double worst = 0;
    for (int thousandths = 0; thousandths <= 1000; thousandths++) {
        double q = thousandths / 1000.0, estimate = weir_distribution_quantile(&distribution, q);
        double exact = sorted[(size_t)(q * (COUNT - 1))];
        double least = (double)count_below(estimate), most = (double)count_below(estimate + 0.5);
        worst = fmax(worst, sketch->params.type == WEIR_DDSKETCH
                                ? fabs(estimate - exact) / exact / 0.01
                                : fmax(least / COUNT - q, q - most / COUNT) / 0.0165);
    }
    return worst;
}

static double cardinality_error(const weir_sketch *sketch, WEIR_UNUSED shape which)
{
    double distinct = 1;
    for (size_t i = 1; i < COUNT; i++)
        distinct += sorted[i] != sorted[i - 1];
    return fabs(weir_sketch_cardinality(sketch) / distinct - 1) / (3 * 1.04 / sqrt(4096));
}

/* The bound is for each item with a given chance, so this measures the share that miss it. */
static double frequency_error(const weir_sketch *sketch, shape which)
{
    double squares = 0, misses = 0, distinct = 0;
    for (size_t i = 0, end; i < COUNT; i = end) {
        end = count_below(sorted[i] + 0.5);
        squares += (double)(end - i) * (double)(end - i);
    }
    bool is_min = sketch->params.type == WEIR_COUNT_MIN;
    double bound = is_min ? M_E * COUNT / 2048 : 3 * sqrt(squares / 2048);
    for (size_t i = 0, end; i < COUNT; i = end) {
        distinct++;
        end = count_below(sorted[i] + 0.5);
        double excess = weir_sketch_frequency(sketch, item_of(&sorted[i])) - (double)(end - i);
        assert_true(!is_min || excess >= 0);
        misses += fabs(excess) > bound;
    }
    weir_frequent top[WEIR_SKETCH_MAX_CANDIDATES];
    assert_true(weir_sketch_candidates(sketch, top) >= 5);
    for (int rank = 0; which == ZIPF && rank < 5; rank++)
        assert_true(weir_str_equal(top[rank].item, item_of(&(double){rank + 1})));
    return misses / distinct / exp(-4);
}

TEST(ddsketch_is_within_its_relative_accuracy)
{
    expect_within_bound(WEIR_DDSKETCH, quantile_error);
}

TEST(kll_is_within_its_rank_error)
{
    expect_within_bound(WEIR_KLL, quantile_error);
}

TEST(hll_is_within_three_standard_errors)
{
    expect_within_bound(WEIR_HLL, cardinality_error);
}

TEST(counting_sketches_are_within_their_bounds_and_find_the_top)
{
    expect_within_bound(WEIR_COUNT_SKETCH, frequency_error);
    expect_within_bound(WEIR_COUNT_MIN, frequency_error);
}

static weir_writer merged_frame(weir_sketch_params params, size_t count)
{
    weir_sketch *part = weir_sketch_create(&pool, &params);
    params.only_merged = false;
    weir_sketch *whole = weir_sketch_create(&pool, &params);
    feed(part, values, count);
    assert_int_equal(weir_sketch_merge(whole, part, NULL), WEIR_OK);
    weir_writer frame = weir_writer_on(&pool);
    weir_sketch_write(whole, WEIR_PROTO_FULL, 0, &frame);
    weir_sketch_destroy(part);
    weir_sketch_destroy(whole);
    return frame;
}

TEST(items_that_are_queued_count_as_any_others)
{
    static const size_t counts[] = {0, 1, 1023, 1024, 1025, 5000};
    draw(ZIPF);
    for (size_t i = 0; i < 2 * WEIR_COUNT_OF(counts); i++) {
        weir_sketch_params params =
            weir_sketch_defaults(i % 2 ? WEIR_COUNT_SKETCH : WEIR_COUNT_MIN);
        weir_writer direct = merged_frame(params, counts[i / 2]);
        params.only_merged = true;
        weir_writer queued = merged_frame(params, counts[i / 2]);
        assert_true(weir_str_equal(weir_writer_str(&queued), weir_writer_str(&direct)));
        weir_writer_release(&direct);
        weir_writer_release(&queued);
    }
    weir_pool_finish(&pool);
}

TEST(packed_lists_hold_a_number_of_any_size_in_any_place)
{
    static const int64_t numbers[] = {63, 64, -64, -65, 127, 128, 256, INT64_MAX, INT64_MIN};
    enum { LENGTH = 70 };
    for (size_t i = 0; i < WEIR_COUNT_OF(numbers) * LENGTH; i++) {
        int64_t list[LENGTH] = {1, 2, 3};
        list[i % LENGTH] = numbers[i / LENGTH];
        weir_writer frame = weir_writer_on(&pool);
        weir_wire_write_unsigned_list(&frame, 1, (const uint64_t *)list, LENGTH);
        weir_wire_write_signed_list(&frame, 2, list, LENGTH);
        for (uint32_t field = 1; field <= 2; field++) {
            weir_wire_list read = weir_wire_list_on(weir_writer_str(&frame), field, WEIR_PB_VARINT);
            assert_int_equal(weir_wire_count(read), LENGTH);
            uint64_t number;
            for (size_t at = 0; at < LENGTH && weir_wire_next(&read, &number); at++)
                assert_int_equal(number,
                                 field == 1 ? (uint64_t)list[at] : weir_pb_zigzag(list[at]));
        }
        weir_writer_release(&frame);
    }
    weir_pool_finish(&pool);
}

/* A frame ends with the sum of its last row's squares. */
TEST(sums_of_squares_are_right_for_cells_of_any_size)
{
    static const int64_t weights[] = {4095, 4096, -4096, -4097, 65536, INT64_C(1) << 40};
    for (size_t i = 0; i < WEIR_COUNT_OF(weights); i++) {
        weir_sketch_params params = weir_sketch_defaults(WEIR_COUNT_SKETCH);
        weir_sketch *sketch = weir_sketch_create(&pool, &params);
        weir_sketch_add_items(sketch, &WEIR_STR("item"), &weights[i], 1);
        weir_writer frame = weir_writer_on(&pool);
        weir_sketch_write(sketch, WEIR_PROTO_FULL, 0, &frame);
        double square = (double)weights[i] * (double)weights[i];
        assert_memory_equal(frame.buf->data + frame.len - sizeof square, &square, sizeof square);
        weir_writer_release(&frame);
        weir_sketch_destroy(sketch);
    }
    weir_pool_finish(&pool);
}

TEST(ddsketch_and_its_histogram_count_zeros_and_negative_numbers)
{
    weir_sketch_params params = weir_sketch_defaults(WEIR_DDSKETCH);
    weir_sketch *sketch = weir_sketch_create(&pool, &params);
    feed(sketch, (double[]){-100, NAN, -3, 0, -0.0, INFINITY, 5}, 7);
    assert_int_equal(weir_sketch_unwritable(sketch), 4);
    weir_distribution distribution;
    assert_true(weir_sketch_distribution(sketch, &arena, &distribution));
    const double exact[] = {-100, -3, 0, 0, 5};
    for (int i = 0; i < 5; i++)
        assert_true(fabs(weir_distribution_quantile(&distribution, i / 4.0) - exact[i]) <=
                    0.01 * fabs(exact[i]));

    weir_histogram histogram;
    assert_true(weir_histogram_of(&distribution, 0.01, &arena, &histogram));
    assert_int_equal(histogram.scale, 6);
    assert_int_equal(histogram.zeros, 2);
    assert_int_equal(histogram.positive.length, 1);
    assert_in_range(histogram.positive.offset, 147, 149); /* 64 log2(5) is 148.6. */
    assert_int_equal(histogram.negative.counts[0], 1);
    assert_int_equal(histogram.negative.counts[histogram.negative.length - 1], 1);
    weir_sketch_destroy(sketch);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST(memory_is_bounded_whatever_the_values)
{
    const double extremes[] = {1, 1.7e308, 3e-308, -1.7e308, -3e-308, 5e-324, -1};
    for (weir_sketch_type type = WEIR_DDSKETCH; type <= WEIR_KLL; type++) {
        weir_sketch_params params = weir_sketch_defaults(type);
        params.relative_accuracy = WEIR_DDSKETCH_MIN_ACCURACY;
        weir_sketch *sketch = weir_sketch_create(&pool, &params);
        for (int i = 0; i < 20000; i++)
            feed(sketch, extremes, WEIR_COUNT_OF(extremes));
        assert_true(pool.used_bytes < (type == WEIR_KLL ? 16 * WEIR_KIB : 3 * WEIR_MIB));
        weir_distribution distribution;
        weir_histogram histogram;
        assert_true(weir_sketch_distribution(sketch, &arena, &distribution));
        assert_true(weir_histogram_of(&distribution, 0.0001, &arena, &histogram));
        assert_in_range(histogram.positive.length, 1, WEIR_HISTOGRAM_MAX_BUCKETS);
        weir_sketch_destroy(sketch);
        weir_arena_release(&arena);
    }
    weir_pool_finish(&pool);
}

TEST(a_frame_that_claims_too_much_is_refused_before_it_is_allocated)
{
    static const struct {
        weir_sketch_type type;
        weir_sketch_encoding encoding;
        weir_str frame;
        const char *fault;
    } cases[] = {
        {WEIR_COUNT_MIN, WEIR_PROTO_DELTA, WEIR_STR_INIT("\x08\x04\x10\x80\x80\x80\x80\x08"),
         "width"},
        {WEIR_COUNT_MIN, WEIR_PROTO_DELTA, WEIR_STR_INIT("\x08\x03\x10\x80\x80\x40"), "not 2048"},
        {WEIR_HLL, WEIR_PROTO_FULL, WEIR_STR_INIT("\x08\x01\x62\x02\x10\x28"), "precision is 40"},
        {WEIR_HLL, WEIR_MSGPACK_DELTA, WEIR_STR_INIT("\x92\x91\xcd\x10\x00\x91\x01"), "register"},
        {WEIR_DDSKETCH, WEIR_PROTO_DELTA, WEIR_STR_INIT("\x0a\x08\x08\xfe\xff\xff\xff\x0f\x10\x01"),
         "beyond every number"},
        {WEIR_DDSKETCH, WEIR_MSGPACK_DELTA, WEIR_STR_INIT("\x92\xdd\xff\xff\xff\xff"), "malformed"},
        {WEIR_KLL, WEIR_PROTO_FULL, WEIR_STR_INIT("\x6a\x05\x08\xc8\x01\x18\x7f"), "levels"},
        {WEIR_KLL, WEIR_PROTO_FULL, WEIR_STR_INIT(""), "no sketch"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_pool own = {0};
        weir_sketch_params params = weir_sketch_defaults(cases[i].type);
        weir_sketch *sketch;
        weir_error err;
        assert_int_equal(
            weir_sketch_read(&own, &params, cases[i].encoding, cases[i].frame, &sketch, &err),
            WEIR_INVALID);
        assert_contains(err.message, cases[i].fault);
        assert_true(own.peak_bytes < 8 * WEIR_KIB);
        weir_pool_finish(&own);
    }
}

TEST_MAIN(cmocka_unit_test(ddsketch_is_within_its_relative_accuracy),
          cmocka_unit_test(kll_is_within_its_rank_error),
          cmocka_unit_test(hll_is_within_three_standard_errors),
          cmocka_unit_test(counting_sketches_are_within_their_bounds_and_find_the_top),
          cmocka_unit_test(items_that_are_queued_count_as_any_others),
          cmocka_unit_test(packed_lists_hold_a_number_of_any_size_in_any_place),
          cmocka_unit_test(sums_of_squares_are_right_for_cells_of_any_size),
          cmocka_unit_test(ddsketch_and_its_histogram_count_zeros_and_negative_numbers),
          cmocka_unit_test(memory_is_bounded_whatever_the_values),
          cmocka_unit_test(a_frame_that_claims_too_much_is_refused_before_it_is_allocated))
