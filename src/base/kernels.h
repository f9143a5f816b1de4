/* The loops over whole vectors that a query spends its time in. Each has a portable version and
 * one for AVX2, with the same results; the choice is made once, when the process starts.
 *
 * A mask has a byte for each element, which is 0 or 1. No kernel reads or writes past its
 * arguments or needs them aligned, and `out` may be the same array as an input mask. */
#pragma once

#include "base/str.h"

/* The outcomes of a comparison, as bits, so that a set of them names an operator. */
enum { WEIR_LESS = 1, WEIR_EQUAL = 2, WEIR_GREATER = 4 };

enum { WEIR_WINDOW_BYTES = 3 };

/* A run of `length` bytes, from 1 to WEIR_WINDOW_BYTES, each within its own inclusive range. */
typedef struct weir_window {
    uint8_t length;
    uint8_t low[WEIR_WINDOW_BYTES];
    uint8_t high[WEIR_WINDOW_BYTES];
} weir_window;

#define WEIR_NOT_FOUND SIZE_MAX

typedef struct weir_kernel_set {
    void (*mask_and)(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count);
    void (*mask_or)(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count);
    void (*mask_and_not)(uint8_t *out, const uint8_t *a, const uint8_t *b, size_t count);
    size_t (*mask_count)(const uint8_t *mask, size_t count);

    /* Whether comparing values[i] with `constant` has one of the `outcomes`. */
    void (*compare_i64)(uint8_t *out, const int64_t *values, size_t count, int64_t constant,
                        unsigned outcomes);
    void (*equal_u32)(uint8_t *out, const uint32_t *values, size_t count, uint32_t constant);
    /* Whether bit values[i] of `set` is on. The values are below 16. */
    void (*in_set_u8)(uint8_t *out, const uint8_t *values, size_t count, uint16_t set);
    /* out[i] = table[keys[i]]. The keys are below `table_size`. */
    void (*gather_u8)(uint8_t *out, const uint8_t *table, size_t table_size, const uint32_t *keys,
                      size_t count);

    /* The offset of the first occurrence, or WEIR_NOT_FOUND. It takes linear time. */
    size_t (*find)(weir_str text, weir_str part);
    bool (*has_window)(weir_str text, const weir_window *window);
} weir_kernel_set;

/* The best set that this CPU runs. */
extern const weir_kernel_set *weir_kernels;
extern const weir_kernel_set weir_portable_kernels;
