/* Up to 15 digits and a power of ten up to 22 are each exact in a double, so one multiplication
 * or division converts them correctly (Clinger, 1990). That covers most real numbers. The rest go
 * to the C library, in a form with no decimal point, which no locale can misread. */
#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_EXACT_POWER = 22,
    MAX_DECIDING_DIGITS = 768, /* Past these, only whether any digit is not 0 affects rounding. */
    MAX_EXPONENT = 1000000000,
};

static const double powers_of_ten[MAX_EXACT_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

size_t weir_format_u64(uint64_t value, char out[WEIR_NUMBER_SIZE])
{
    char digits[20];
    size_t first = sizeof digits;
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        digits[--first] = (char)('0' + pair % 10);
        digits[--first] = (char)('0' + pair / 10);
    }
    digits[--first] = (char)('0' + value % 10);
    if (value >= 10) digits[--first] = (char)('0' + value / 10);

    size_t length = sizeof digits - first;
    memcpy(out, digits + first, length);
    out[length] = '\0';
    return length;
}

size_t weir_format_i64(int64_t value, char out[WEIR_NUMBER_SIZE])
{
    if (value >= 0) return weir_format_u64((uint64_t)value, out);
    size_t length = weir_format_u64(0 - (uint64_t)value, out);
    memmove(out + 1, out, length + 1);
    out[0] = '-';
    return length + 1;
}

/* ---- Reading ---- */

/* The digits of `whole` and then of `fraction`, as one integer, times 10^exponent. */
typedef struct decimal {
    bool negative;
    weir_str whole, fraction;
    int64_t exponent;
} decimal;

static bool take_char(weir_str *text, char c)
{
    if (text->len == 0 || text->ptr[0] != c) return false;
    *text = weir_str_skip(*text, 1);
    return true;
}

static bool take_minus(weir_str *text)
{
    return !take_char(text, '+') && take_char(text, '-');
}

static weir_str take_digits(weir_str *text)
{
    weir_str digits = {text->ptr, 0};
    while (digits.len < text->len && (uint8_t)(text->ptr[digits.len] - '0') < 10)
        digits.len++;
    *text = weir_str_skip(*text, digits.len);
    return digits;
}

static bool read_decimal(weir_str text, decimal *out)
{
    *out = (decimal){.negative = take_minus(&text)};
    out->whole = take_digits(&text);
    if (take_char(&text, '.')) out->fraction = take_digits(&text);
    if (out->whole.len + out->fraction.len == 0) return false;

    if (take_char(&text, 'e') || take_char(&text, 'E')) {
        bool negative = take_minus(&text);
        weir_str digits = take_digits(&text);
        if (digits.len == 0) return false;
        for (size_t i = 0; i < digits.len && out->exponent < MAX_EXPONENT; i++)
            out->exponent = out->exponent * 10 + (digits.ptr[i] - '0');
        if (negative) out->exponent = -out->exponent;
    }
    out->exponent -= (int64_t)out->fraction.len;
    return text.len == 0;
}

static unsigned digit_at(const decimal *number, size_t index)
{
    size_t split = number->whole.len;
    return (unsigned)(index < split ? number->whole.ptr[index]
                                    : number->fraction.ptr[index - split]) -
           '0';
}

static double nearest_double(const decimal *number)
{
    size_t at = 0, count = number->whole.len + number->fraction.len;
    while (at < count && digit_at(number, at) == 0)
        at++;

    int64_t exponent = number->exponent;
    if (count - at <= DBL_DIG && llabs(exponent) <= MAX_EXACT_POWER) {
        int64_t digits = 0;
        for (; at < count; at++)
            digits = digits * 10 + digit_at(number, at);
        double power = powers_of_ten[llabs(exponent)];
        return exponent < 0 ? (double)digits / power : (double)digits * power;
    }

    char text[MAX_DECIDING_DIGITS + 2 + WEIR_NUMBER_SIZE];
    size_t length = 0;
    for (; at < count && length < MAX_DECIDING_DIGITS; at++)
        text[length++] = (char)('0' + digit_at(number, at));
    exponent += (int64_t)(count - at) - 1;
    bool more = false;
    for (; at < count; at++)
        more |= digit_at(number, at) != 0;
    text[length++] = more ? '1' : '0';
    text[length++] = 'e';
    weir_format_i64(exponent, text + length);
    return strtod(text, NULL);
}

bool weir_parse_double(weir_str text, double *out)
{
    decimal number;
    if (read_decimal(text, &number)) {
        *out = number.negative ? -nearest_double(&number) : nearest_double(&number);
        return true;
    }
    bool negative = take_minus(&text);
    if (weir_str_equal_nocase(text, WEIR_STR("nan")))
        *out = NAN;
    else if (weir_str_equal_nocase(text, WEIR_STR("inf")) ||
             weir_str_equal_nocase(text, WEIR_STR("infinity")))
        *out = negative ? -INFINITY : INFINITY;
    else
        return false;
    return true;
}

bool weir_parse_scaled(weir_str text, int scale, weir_scaled *out)
{
    decimal number;
    if (!read_decimal(text, &number)) return false;
    int64_t count = (int64_t)(number.whole.len + number.fraction.len);
    int64_t whole_digits = count + number.exponent + scale;

    uint64_t value = 0;
    bool exact = true;
    for (int64_t i = 0; i < count || (i < whole_digits && value != 0); i++) {
        unsigned digit = i < count ? digit_at(&number, (size_t)i) : 0;
        if (i >= whole_digits)
            exact &= digit == 0;
        else if (__builtin_mul_overflow(value, 10, &value) ||
                 __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = (weir_scaled){value, number.negative, exact};
    return true;
}

/* ---- Writing doubles ---- */

static bool reads_back(uint64_t digits, int exponent, double value)
{
    char text[WEIR_NUMBER_SIZE];
    decimal number = {.whole = {text, weir_format_u64(digits, text)}, .exponent = exponent};
    return nearest_double(&number) == value;
}

/* Returns the fewest digits, give or take trailing zeros, that times 10^*exponent read back as
 * `value`, which is finite and above zero. */
static uint64_t shortest_digits(double value, int *exponent)
{
    for (int power = 0; power <= MAX_EXACT_POWER; power++) {
        double scaled = value * powers_of_ten[power];
        if (scaled >= powers_of_ten[DBL_DIG]) break;
        /* NOLINTNEXTLINE(bugprone-incorrect-roundings): the result is checked. */
        int64_t digits = (int64_t)(scaled + 0.5);
        *exponent = -power;
        if ((double)digits / powers_of_ten[power] == value) return (uint64_t)digits;
    }
    for (int count = value < DBL_MIN ? 1 : DBL_DIG;; count++) {
        char text[2 * WEIR_NUMBER_SIZE];
        snprintf(text, sizeof text, "%.*e", count - 1, value);
        const char *mark = strrchr(text, 'e');
        uint64_t digits = 0;
        for (const char *at = text; at < mark; at++)
            if (*at >= '0' && *at <= '9') digits = digits * 10 + (uint64_t)(*at - '0');
        *exponent = (int)strtol(mark + 1, NULL, 10) - (count - 1);
        if (count == DBL_DECIMAL_DIG || reads_back(digits, *exponent, value)) return digits;

        /* Doubles lie twice as far apart above a power of two as below it. */
        int unused;
        if (frexp(value, &unused) == 0.5 && reads_back(digits + 1, *exponent, value))
            return digits + 1;
    }
}

static char *put(char *at, const char *text, int length)
{
    return mempcpy(at, text, (size_t)length);
}

/* `point` of the digits come before the decimal point. */
static char *lay_out(char *at, const char *digits, int count, int point)
{
    static const char zeros[] = "00000000000000000000";
    if (point >= count && point <= 21) return put(put(at, digits, count), zeros, point - count);
    if (point > 0 && point <= 21)
        return put(put(put(at, digits, point), ".", 1), digits + point, count - point);
    if (point <= 0 && point > -6) return put(put(put(at, "0.", 2), zeros, -point), digits, count);

    *at++ = digits[0];
    if (count > 1) at = put(put(at, ".", 1), digits + 1, count - 1);
    char exponent[WEIR_NUMBER_SIZE];
    at = put(at, "e+", point > 0 ? 2 : 1);
    return put(at, exponent, (int)weir_format_i64(point - 1, exponent));
}

size_t weir_format_double(double value, char out[WEIR_NUMBER_SIZE])
{
    char *at = out;
    if (signbit(value) && !isnan(value)) *at++ = '-';
    if (!isfinite(value) || value == 0) {
        at = stpcpy(at, isnan(value) ? "NaN" : isinf(value) ? "Infinity" : "0");
        return (size_t)(at - out);
    }

    int exponent;
    uint64_t significand = shortest_digits(fabs(value), &exponent);
    for (; significand % 10 == 0; significand /= 10)
        exponent++;
    char digits[WEIR_NUMBER_SIZE];
    int count = (int)weir_format_u64(significand, digits);
    at = lay_out(at, digits, count, count + exponent);
    *at = '\0';
    return (size_t)(at - out);
}
