/* The kernels that this CPU runs, against the portable ones and against plain definitions. Arrays
 * have their exact size, so that the sanitizer sees any access past them. */
#include "base/kernels.h"
#include "base/random.h"
#include "unit/test.h"

#include <stdlib.h>

enum { MAX_COUNT = 140 };

static weir_random generator = {1};

static void *random_array(size_t count, size_t size, uint64_t bound, uint64_t scale)
{
    char *array = malloc(count * size + (count == 0));
    assert_non_null(array);
    for (size_t i = 0; i < count; i++) {
        uint64_t element = weir_random_below(&generator, bound) * scale;
        memcpy(array + i * size, &element, size);
    }
    return array;
}

/* Calls a kernel of both sets with `out` as its first argument. */
#define ASSERT_BOTH_GIVE(expected_at_i, kernel, ...)                                  \
    for (int portable = 0; portable < 2; portable++) {                                \
        uint8_t *out = random_array(count, 1, 256, 1);                                \
        (portable ? &weir_portable_kernels : weir_kernels)->kernel(out, __VA_ARGS__); \
        for (size_t i = 0; i < count; i++)                                            \
            assert_int_equal(out[i], expected_at_i);                                  \
        free(out);                                                                    \
    }

TEST(masks_combine_and_count_at_every_length)
{
    for (size_t count = 0; count < MAX_COUNT; count++) {
        uint8_t *a = random_array(count, 1, 2, 1), *b = random_array(count, 1, 2, 1);
        ASSERT_BOTH_GIVE(a[i] && b[i], mask_and, a, b, count)
        ASSERT_BOTH_GIVE(a[i] || b[i], mask_or, a, b, count)
        ASSERT_BOTH_GIVE(a[i] && !b[i], mask_and_not, a, b, count)
        size_t ones = 0;
        for (size_t i = 0; i < count; i++)
            ones += a[i];
        assert_int_equal(weir_kernels->mask_count(a, count), ones);
        assert_int_equal(weir_portable_kernels.mask_count(a, count), ones);
        free(a);
        free(b);
    }
}

TEST(comparisons_are_signed_and_whole)
{
    for (size_t count = 0; count < MAX_COUNT; count++) {
        uint64_t scale = count % 3 ? UINT64_C(0x4000000100000001) : 1;
        int64_t *wide = random_array(count, 8, 4, scale), pivot = (int64_t)(count % 4 * scale);
        for (unsigned outcomes = 0; outcomes < 8; outcomes++)
            ASSERT_BOTH_GIVE((wide[i] < pivot && outcomes & WEIR_LESS) ||
                                 (wide[i] == pivot && outcomes & WEIR_EQUAL) ||
                                 (wide[i] > pivot && outcomes & WEIR_GREATER),
                             compare_i64, wide, count, pivot, outcomes)
        uint32_t *words = random_array(count, 4, 3, 0x40000000);
        ASSERT_BOTH_GIVE(words[i] == 0x80000000, equal_u32, words, count, 0x80000000)
        uint8_t *nibbles = random_array(count, 1, 16, 1);
        uint16_t set = (uint16_t)weir_random_next(&generator);
        ASSERT_BOTH_GIVE(set >> nibbles[i] & 1, in_set_u8, nibbles, count, set)
        free(wide);
        free(words);
        free(nibbles);
    }
}

TEST(gathering_works_on_both_sides_of_the_shuffle_limit)
{
    for (size_t count = 0; count < MAX_COUNT; count += 7) {
        for (size_t size = 1; size < 20; size++) {
            uint8_t *table = random_array(size, 1, 256, 1);
            uint32_t *keys = random_array(count, 4, size, 1);
            ASSERT_BOTH_GIVE(table[keys[i]], gather_u8, table, size, keys, count)
            free(table);
            free(keys);
        }
    }
}

TEST(searches_find_the_first_place)
{
    for (size_t round = 0; round < 4000; round++) {
        size_t length = round % MAX_COUNT * (round % 7 ? 1 : 4), part_length = round % 11;
        char *text = random_array(length, 1, 2, 0xc1),
             *part = random_array(part_length, 1, 2, 0xc1);
        size_t first = WEIR_NOT_FOUND;
        for (size_t at = 0; at + part_length <= length && first == WEIR_NOT_FOUND; at++)
            if (memcmp(text + at, part, part_length) == 0) first = at;
        weir_str a = {text, length}, b = {part, part_length};
        assert_int_equal(weir_kernels->find(a, b), first);
        assert_int_equal(weir_portable_kernels.find(a, b), first);
        free(text);
        free(part);
    }
}

TEST(a_window_is_found_at_every_place_and_only_when_whole)
{
    for (size_t width = 1; width <= WEIR_WINDOW_BYTES; width++) {
        weir_window window = {(uint8_t)width, {0x7e, 'a', 0xf0}, {0x81, 'a', 0xff}};
        for (size_t length = width; length < 80; length++) {
            for (size_t at = 0; at + width <= length; at++) {
                uint8_t *bytes = random_array(length, 1, 2, 0x82);
                weir_str text = {(char *)bytes, length};
                memcpy(bytes + at, at % 2 ? window.low : window.high, width);
                assert_true(weir_kernels->has_window(text, &window));
                assert_true(weir_portable_kernels.has_window(text, &window));
                bytes[at + length % width] = window.low[length % width] - 1;
                assert_false(weir_kernels->has_window(text, &window));
                assert_false(weir_portable_kernels.has_window(text, &window));
                free(bytes);
            }
        }
    }
}

TEST_MAIN(cmocka_unit_test(masks_combine_and_count_at_every_length),
          cmocka_unit_test(comparisons_are_signed_and_whole),
          cmocka_unit_test(gathering_works_on_both_sides_of_the_shuffle_limit),
          cmocka_unit_test(searches_find_the_first_place),
          cmocka_unit_test(a_window_is_found_at_every_place_and_only_when_whole))
