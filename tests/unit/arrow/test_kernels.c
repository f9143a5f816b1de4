#include "arrow/run_frame.h"
#include "arrow/scan.h"
#include "base/compress.h"
#include "base/random.h"
#include "unit/test.h"

enum { MAX_COUNT = 300, ROOM = MAX_COUNT * 8 + WEIR_BUF_PADDING };

TEST(vector_scans_equal_the_portable_ones)
{
    weir_random random = {1};
    for (uint32_t count = 1; count <= MAX_COUNT; count++) {
        _Alignas(8) char a[ROOM], b[ROOM], outs[2][ROOM];
        for (size_t i = 0; i < ROOM; i++) {
            a[i] = (char)(weir_random_below(&random, 12) == 0 ? 0x80 : 0);
            b[i] = (char)(weir_random_below(&random, 12) == 0);
        }
        uint64_t bits[2][MAX_COUNT / 64 + 1] = {0};
        for (size_t kind = 0; kind < 8; kind++) {
            weir_scan->equal(a, b, kind & 1, 1U << kind / 2, count, bits[0]);
            weir_scans_portable.equal(a, b, kind & 1, 1U << kind / 2, count, bits[1]);
            assert_memory_equal(bits[0], bits[1], sizeof bits[0]);
        }

        uint16_t keys[MAX_COUNT + WEIR_BUF_PADDING];
        uint32_t values[MAX_COUNT + WEIR_BUF_PADDING];
        for (size_t i = 0; i < WEIR_COUNT_OF(keys); i++) {
            keys[i] = (uint16_t)weir_random_next(&random);
            values[i] = i < count ? (uint32_t)i * 3 + 1 : 0;
        }
        assert_int_equal(weir_scan->largest_key(keys, count),
                         weir_scans_portable.largest_key(keys, count));

        weir_scan->equal(a, b, false, 1, count - 1, memset(bits[0], 0, sizeof bits[0]));
        size_t width = count % 2 ? 2 : 4, fall = weir_random_below(&random, count);
        assert_true(weir_scan->subtract(values, bits[0], count, width, outs[0]));
        assert_true(weir_scans_portable.subtract(values, bits[0], count, width, outs[1]));
        assert_memory_equal(outs[0], outs[1], count * width);
        assert_true(weir_scan->never_falls(values, count));

        values[fall] = 0;
        bool is_delta = fall > 0 && (bits[0][(fall - 1) / 64] >> (fall - 1) % 64 & 1);
        assert_int_equal(weir_scan->never_falls(values, count), fall == 0);
        assert_int_equal(weir_scans_portable.never_falls(values, count), fall == 0);
        assert_int_equal(weir_scan->subtract(values, bits[0], count, width, outs[0]), !is_delta);
        assert_int_equal(weir_scans_portable.subtract(values, bits[0], count, width, outs[1]),
                         !is_delta);
    }
}

/* Returns the size of the frame, after libzstd has read it back; 0 if none was made. */
static size_t frame_size(const char *raw, size_t size, size_t stride)
{
    static char inflated[WEIR_RUN_FRAME_MAX_INPUT];
    weir_pool pool = {0};
    weir_codecs codecs = {0};
    weir_arena arena = weir_arena_on(&pool);
    weir_error err;
    weir_str frame;
    assert_true(weir_run_frame(&arena, (weir_str){raw, size}, stride, &frame));
    if (frame.len > 0) {
        assert_true(frame.len < size);
        assert_ok(weir_decompress_exact(&codecs, WEIR_CODEC_ZSTD, frame, inflated, size, &err),
                  err);
        assert_true(memcmp(inflated, raw, size) == 0);
    }
    weir_arena_release(&arena);
    weir_codecs_release(&codecs);
    weir_pool_finish(&pool);
    return frame.len;
}

static char column[WEIR_RUN_FRAME_MAX_INPUT + WEIR_BUF_PADDING];

TEST(libzstd_reads_frames_of_runs_of_every_length)
{
    size_t made = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        weir_random random = {seed};
        size_t stride = (size_t)1 << seed % 5;
        size_t size = weir_random_below(&random, seed % 50 < 5 ? WEIR_RUN_FRAME_MAX_INPUT : 1500);
        uint64_t literal_scale = 1 + weir_random_below(&random, 17);
        uint64_t run_scale = 1 + weir_random_below(&random, 18);
        for (size_t at = 0; at < size;) {
            size_t end =
                at + 1 +
                weir_random_below(&random, 1U << weir_random_below(&random, literal_scale));
            for (; at < WEIR_MIN(WEIR_MAX(end, stride), size); at++)
                column[at] = (char)weir_random_next(&random);
            end = at + 2 + weir_random_below(&random, 1U << weir_random_below(&random, run_scale));
            for (; at < WEIR_MIN(end, size); at++)
                column[at] = column[at - stride];
        }
        made += frame_size(column, size, stride) > 0;
    }
    assert_true(made > 2000);
}

TEST(the_largest_input_may_be_one_run_or_as_many_as_fit)
{
    memset(column, 7, sizeof column);
    assert_int_equal(frame_size(column, WEIR_RUN_FRAME_MAX_INPUT, 8), 13);
    for (size_t i = 0; i < WEIR_RUN_FRAME_MAX_INPUT; i++)
        column[i] = (char)(i / 4);
    assert_in_range(frame_size(column, WEIR_RUN_FRAME_MAX_INPUT, 1), 1,
                    WEIR_RUN_FRAME_MAX_INPUT / 3);
    for (size_t i = 0; i < WEIR_RUN_FRAME_MAX_INPUT; i++)
        column[i] = (char)i;
    assert_int_equal(frame_size(column, WEIR_RUN_FRAME_MAX_INPUT, 1), 0);
}

TEST_MAIN(cmocka_unit_test(vector_scans_equal_the_portable_ones),
          cmocka_unit_test(libzstd_reads_frames_of_runs_of_every_length),
          cmocka_unit_test(the_largest_input_may_be_one_run_or_as_many_as_fit))
