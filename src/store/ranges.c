#include "store/ranges.h"

#include <string.h>

/* The index of the first range that ends at or after `offset`. */
static size_t first_reaching(const weir_ranges *ranges, uint32_t offset)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool weir_ranges_add(weir_ranges *ranges, weir_pool *pool, weir_range range)
{
    if (range.start >= range.end) return true;
    if (!WEIR_RESERVE(pool, ranges->items, ranges->capacity, ranges->count + 1)) return false;

    weir_range *items = ranges->items;
    size_t first = first_reaching(ranges, range.start), after = first;
    for (; after < ranges->count && items[after].start <= range.end; after++) {
        range.start = WEIR_MIN(range.start, items[after].start);
        range.end = WEIR_MAX(range.end, items[after].end);
        ranges->total -= items[after].end - items[after].start;
    }
    memmove(items + first + 1, items + after, (ranges->count - after) * sizeof *items);
    items[first] = range;
    ranges->count = ranges->count + 1 - (after - first);
    ranges->total += range.end - range.start;
    return true;
}

uint32_t weir_ranges_skip(const weir_ranges *ranges, uint32_t offset)
{
    size_t i = first_reaching(ranges, offset);
    return i < ranges->count && ranges->items[i].start <= offset ? ranges->items[i].end : offset;
}
