#include "base/time.h"

enum { SECOND_NS = 1000000000, DAY_SECONDS = 86400, FIRST_YEAR = 1677, LAST_YEAR = 2262 };

static int days_in_month(int year, int month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static int leap_days_before(int year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

/* From 1970 to the start of `year`. */
static int days_until(int year)
{
    return (year - 1970) * 365 + leap_days_before(year) - leap_days_before(1970);
}

/* Divides, rounding down, and returns the remainder. */
static int divide(int64_t *value, int divisor)
{
    int remainder = (int)(*value % divisor);
    *value = *value / divisor - (remainder < 0);
    return remainder < 0 ? remainder + divisor : remainder;
}

weir_civil_time weir_time_to_civil(int64_t unix_ns)
{
    int64_t rest = unix_ns;
    weir_civil_time time = {.month = 1};
    time.nanosecond = divide(&rest, SECOND_NS);
    time.second = divide(&rest, 60);
    time.minute = divide(&rest, 60);
    time.hour = divide(&rest, 24);

    int days = (int)rest;
    for (time.year = 1971 + days / 365; days_until(time.year) > days;)
        time.year--;
    for (days -= days_until(time.year); days >= days_in_month(time.year, time.month); time.month++)
        days -= days_in_month(time.year, time.month);
    time.day = days + 1;
    return time;
}

static bool within(int value, int low, int high)
{
    return value >= low && value <= high;
}

static bool from_local(weir_civil_time time, int offset_seconds, int64_t *unix_ns)
{
    if (!within(time.year, FIRST_YEAR, LAST_YEAR) || !within(time.month, 1, 12) ||
        !within(time.day, 1, days_in_month(time.year, time.month)) || !within(time.hour, 0, 23) ||
        !within(time.minute, 0, 59) || !within(time.second, 0, 60) ||
        !within(time.nanosecond, 0, SECOND_NS - 1))
        return false;

    int64_t days = days_until(time.year) + time.day - 1;
    for (int month = 1; month < time.month; month++)
        days += days_in_month(time.year, month);
    int64_t seconds = days * DAY_SECONDS + time.hour * 3600 + time.minute * 60 + time.second;
    __int128_t total = (__int128_t)(seconds - offset_seconds) * SECOND_NS + time.nanosecond;
    if (total < INT64_MIN || total > INT64_MAX) return false;
    *unix_ns = (int64_t)total;
    return true;
}

bool weir_time_from_civil(weir_civil_time time, int64_t *unix_ns)
{
    return from_local(time, 0, unix_ns);
}

static char *put_digits(char *at, int value, int count, char after)
{
    for (int i = count; i-- > 0; value /= 10)
        at[i] = (char)('0' + value % 10);
    at[count] = after;
    return at + count + 1;
}

size_t weir_time_format(int64_t unix_ns, char out[WEIR_TIME_SIZE])
{
    weir_civil_time time = weir_time_to_civil(unix_ns);
    char *at = put_digits(out, time.year, 4, '-');
    at = put_digits(at, time.month, 2, '-');
    at = put_digits(at, time.day, 2, 'T');
    at = put_digits(at, time.hour, 2, ':');
    at = put_digits(at, time.minute, 2, ':');
    at = put_digits(at, time.second, 2, time.nanosecond != 0 ? '.' : 'Z');
    if (time.nanosecond != 0) {
        int count = 9;
        for (; time.nanosecond % 10 == 0; count--)
            time.nanosecond /= 10;
        at = put_digits(at, time.nanosecond, count, 'Z');
    }
    *at = '\0';
    return (size_t)(at - out);
}

static bool take_one_of(weir_str *text, const char *choices)
{
    if (text->len == 0 || text->ptr[0] == '\0' || strchr(choices, text->ptr[0]) == NULL)
        return false;
    *text = weir_str_skip(*text, 1);
    return true;
}

static bool take_number(weir_str *text, size_t digits, int *out)
{
    uint64_t value;
    if (text->len < digits || !weir_str_to_u64(weir_str_head(*text, digits), &value)) return false;
    *text = weir_str_skip(*text, digits);
    *out = (int)value;
    return true;
}

static bool take_fraction(weir_str *text, int *nanosecond)
{
    if (!take_one_of(text, ".,")) return true;
    size_t before = text->len;
    for (int digit, weight = SECOND_NS / 10; take_number(text, 1, &digit); weight /= 10)
        *nanosecond += digit * weight;
    return text->len < before;
}

static bool take_offset(weir_str *text, int *seconds)
{
    if (text->len == 0 || take_one_of(text, "Zz")) return true;
    int sign = text->ptr[0] == '-' ? -1 : 1, hours, minutes = 0;
    if (!take_one_of(text, "+-") || !take_number(text, 2, &hours)) return false;
    if ((take_one_of(text, ":") || text->len > 0) && !take_number(text, 2, &minutes)) return false;
    *seconds = sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60;
}

bool weir_time_parse(weir_str text, int64_t *unix_ns)
{
    weir_civil_time time = {0};
    int offset_seconds = 0;
    bool read = take_number(&text, 4, &time.year) && take_one_of(&text, "-") &&
                take_number(&text, 2, &time.month) && take_one_of(&text, "-") &&
                take_number(&text, 2, &time.day);
    if (read && take_one_of(&text, "Tt "))
        read = take_number(&text, 2, &time.hour) && take_one_of(&text, ":") &&
               take_number(&text, 2, &time.minute) && take_one_of(&text, ":") &&
               take_number(&text, 2, &time.second) && take_fraction(&text, &time.nanosecond) &&
               take_offset(&text, &offset_seconds);
    return read && text.len == 0 && from_local(time, offset_seconds, unix_ns);
}
