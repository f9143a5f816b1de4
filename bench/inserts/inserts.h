/* What the two programs share. Each reads doubles from standard input, and prints a line for each
 * sketch: its name, the CPU seconds that inserting them took, and its estimate of their median, of
 * how many are distinct, or of how often the first occurs. */
#pragma once

#include <stdio.h>
#include <time.h>

enum { MAX_VALUES = 1 << 22 };

static inline size_t read_values(double *values)
{
    return fread(values, sizeof *values, MAX_VALUES, stdin);
}

static inline void report(const char *name, clock_t spent, double estimate)
{
    printf("%s %g %.17g\n", name, (double)spent / CLOCKS_PER_SEC, estimate);
}
