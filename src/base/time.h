/* Deadlines, and Unix nanoseconds to and from RFC 3339 text. Those span the years 1677 to 2262. No
 * clock is read. */
#pragma once

#include "base/str.h"

/* `time_ns` plus `delay_ns`, stopping at WEIR_NEVER. */
static inline uint64_t weir_time_after(uint64_t time_ns, uint64_t delay_ns)
{
    return delay_ns > WEIR_NEVER - time_ns ? WEIR_NEVER : time_ns + delay_ns;
}

enum { WEIR_TIME_SIZE = sizeof "2006-01-02T15:04:05.123456789Z" };

/* Stores the time in UTC, with the fraction's trailing zeros left out, and a terminator. Returns
 * the length of the text. */
size_t weir_time_format(int64_t unix_ns, char out[WEIR_TIME_SIZE]);

/* Reads RFC 3339, and its common relaxations: a space for the T, an offset with no colon or no
 * minutes, no offset (UTC), or a date alone. Digits past nanoseconds are cut. False if the text is
 * malformed, or the time does not exist or is out of range. */
WEIR_NODISCARD bool weir_time_parse(weir_str text, int64_t *unix_ns);

/* A date and time of the Gregorian calendar, in UTC. Months and days count from 1. */
typedef struct weir_civil_time {
    int year, month, day, hour, minute, second, nanosecond;
} weir_civil_time;

weir_civil_time weir_time_to_civil(int64_t unix_ns);
/* False if there is no such time, or it is out of range. A leap second is the second after it. */
WEIR_NODISCARD bool weir_time_from_civil(weir_civil_time time, int64_t *unix_ns);
