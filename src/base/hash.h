/* The hash for tables in memory. Its seed is drawn when the process starts, so that a sender cannot
 * prepare colliding keys; so a hash must never be stored, sent or allowed to order output. */
#pragma once

#include "base/str.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

extern uint64_t weir_hash_seed;

static inline uint64_t weir_hash(weir_str bytes)
{
    return XXH3_64bits_withSeed(bytes.ptr, bytes.len, weir_hash_seed);
}

/* Fills `bytes` from the kernel's generator. */
void weir_entropy(void *bytes, size_t count);
