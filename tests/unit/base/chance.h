/* Seeded fractions, for the chance of a fault and for drawing from distributions. */
#pragma once

#include "base/random.h"

/* In [0, 1). */
static inline double random_unit(weir_random *random)
{
    return (double)(weir_random_next(random) >> 11) * 0x1p-53;
}
