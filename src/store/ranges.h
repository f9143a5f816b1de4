/* A set of byte offsets, as sorted ranges that neither overlap nor touch. Records are consumed
 * nearly in order, so a segment's set has one range more than it has records still in flight. */
#pragma once

#include "base/pool.h"

typedef struct weir_range {
    uint32_t start, end;
} weir_range;

/* A zeroed set is empty. Free `items` to release it. */
typedef struct weir_ranges {
    weir_range *items;
    size_t count, capacity;
    uint32_t total; /* The offsets in the set. */
} weir_ranges;

/* An empty or backward range adds nothing. False if memory ran out; the set is then unchanged. */
WEIR_NODISCARD bool weir_ranges_add(weir_ranges *ranges, weir_pool *pool, weir_range range);

/* The first offset, from `offset` on, that is not in the set. */
uint32_t weir_ranges_skip(const weir_ranges *ranges, uint32_t offset);
