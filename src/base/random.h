/* A small seeded generator (SplitMix64), for jitter, sampling and tests. It keeps no secrets. */
#pragma once

#include <stdint.h>

typedef struct weir_random {
    uint64_t state; /* Any seed will do. */
} weir_random;

static inline uint64_t weir_random_next(weir_random *random)
{
    uint64_t x = random->state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* In [0, bound), or 0 when the bound is 0. */
static inline uint64_t weir_random_below(weir_random *random, uint64_t bound)
{
    return (uint64_t)((__uint128_t)weir_random_next(random) * bound >> 64);
}
