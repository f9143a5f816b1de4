/* Finds a series again by a fingerprint of what its key was made from, which spares the sorting,
 * writing and comparing of that key. Several fingerprints may lead to one series. */
#pragma once

#include "base/pool.h"

/* 128 bits of a hash whose seed senders do not know, so equal ones mean equal inputs. */
typedef __uint128_t weir_fingerprint;

typedef struct weir_memo_slot {
    weir_fingerprint fingerprint;
    struct weir_series *series; /* NULL in a free slot. */
} weir_memo_slot;

/* A zeroed one is empty. */
typedef struct weir_memo {
    weir_memo_slot *slots;
    size_t capacity, count;
} weir_memo;

/* Forgets everything. It can be used again. */
void weir_memo_clear(weir_memo *memo);
/* Without the memory for it, the series is merely not found. */
void weir_memo_put(weir_memo *memo, weir_pool *pool, weir_fingerprint fingerprint,
                   struct weir_series *series);
/* Sets out[i] to the series of fingerprint i, or to NULL, and fetches them all into the cache. */
void weir_memo_get(const weir_memo *memo, const weir_fingerprint *fingerprints, size_t count,
                   struct weir_series **out);
