/* Numbers to and from decimal text, whatever the locale. Plain integers are read by base/str.h. */
#pragma once

#include "base/str.h"

enum { WEIR_NUMBER_SIZE = 32 }; /* Room for any number below, and a terminator. */

/* Each stores the text and a terminator, and returns the length of the text. */
size_t weir_format_u64(uint64_t value, char out[WEIR_NUMBER_SIZE]);
size_t weir_format_i64(int64_t value, char out[WEIR_NUMBER_SIZE]);
/* The fewest digits that read back as `value`, laid out as JavaScript does: 3, 0.25, 1e+21, 1e-7,
 * NaN, Infinity, -Infinity. Negative zero is -0. */
size_t weir_format_double(double value, char out[WEIR_NUMBER_SIZE]);

/* Reads a sign, digits with or without a point, and an exponent, rounding correctly; a value too
 * large becomes infinite. Also reads nan, inf and infinity in any case. */
WEIR_NODISCARD bool weir_parse_double(weir_str text, double *out);

/* Reads the same decimal forms with no detour through a double: the value times 10^scale, cut
 * toward zero. With a scale of 9, "1.5e3" seconds gives its exact nanoseconds. */
typedef struct weir_scaled {
    uint64_t magnitude;
    bool negative;
    bool exact; /* Nothing was cut. */
} weir_scaled;

/* False if `text` is not a decimal number, or the magnitude overflows. */
WEIR_NODISCARD bool weir_parse_scaled(weir_str text, int scale, weir_scaled *out);
