/* Loads and stores at any alignment: little-endian, or big-endian where the name says so. */
#pragma once

#include <stdint.h>
#include <string.h>

#define WEIR_DEFINE_ACCESS(name, type)                         \
    static inline type weir_load_##name(const void *at)        \
    {                                                          \
        type value;                                            \
        memcpy(&value, at, sizeof value);                      \
        return value;                                          \
    }                                                          \
    static inline void weir_store_##name(void *at, type value) \
    {                                                          \
        memcpy(at, &value, sizeof value);                      \
    }

WEIR_DEFINE_ACCESS(u16, uint16_t)
WEIR_DEFINE_ACCESS(u32, uint32_t)
WEIR_DEFINE_ACCESS(u64, uint64_t)
WEIR_DEFINE_ACCESS(double, double)

#undef WEIR_DEFINE_ACCESS

static inline uint32_t weir_load_be32(const void *at)
{
    return __builtin_bswap32(weir_load_u32(at));
}

static inline void weir_store_be32(void *at, uint32_t value)
{
    weir_store_u32(at, __builtin_bswap32(value));
}
