#include "base/pool.h"

#include <stdlib.h>
#include <string.h>

/* Sanitizers must see every free and every exact size, so their builds cache nothing. */
#ifdef WEIR_SANITIZED
#define MAX_CLASS_BYTES 0
#define SIZE_STEP_BYTES 1
#else
#define MAX_CLASS_BYTES (2 * WEIR_MIB)
#define SIZE_STEP_BYTES (WEIR_MIB / 4) /* Of blocks too large for a class. */
#endif
#define MAX_CACHED_BYTES (4 * WEIR_MIB)
#define LARGE_BLOCK_BYTES (WEIR_MIB / 4)
#define MAX_BLOCK_BYTES (SIZE_MAX / 4)

enum {
    MIN_CLASS_LOG2 = 6,
    HEADROOM_DIVISOR = 4, /* This share of the budget is kept for admitted work. */
    IDLE_DIVISOR = 8,     /* Below this share a pool counts as idle. */
};

typedef struct weir_block {
    union {
        weir_pool *pool;         /* While in use. */
        struct weir_block *next; /* While cached. */
    };
    size_t size; /* With this header. */
} weir_block;

/* There are four classes to each doubling, so at most a fifth of a block is wasted. */
static size_t round_to_class(size_t size, unsigned *size_class)
{
    size_t last = WEIR_MAX(size, (1U << MIN_CLASS_LOG2) + 1) - 1;
    unsigned log2 = 63 - __builtin_clzll(last);
    size_t steps = last >> (log2 - 2);
    *size_class = (log2 - MIN_CLASS_LOG2) * 4 + (unsigned)(steps - 4);
    return (steps + 1) << (log2 - 2);
}

static void empty_cache(weir_pool *pool)
{
    for (unsigned size_class = 0; size_class < WEIR_POOL_CLASSES; size_class++) {
        while (pool->cache[size_class] != NULL) {
            weir_block *block = pool->cache[size_class];
            pool->cache[size_class] = block->next;
            free(block);
        }
    }
    pool->cached_bytes = 0;
}

void weir_pool_finish(weir_pool *pool)
{
    WEIR_ASSERT(pool->used_bytes == 0);
    empty_cache(pool);
}

bool weir_pool_has_room(const weir_pool *pool, size_t bytes)
{
    size_t budget = pool->budget_bytes, admissible = budget - budget / HEADROOM_DIVISOR;
    if (budget == 0 || pool->used_bytes <= budget / IDLE_DIVISOR) return true;
    return pool->used_bytes <= admissible && bytes <= admissible - pool->used_bytes;
}

/* Keeps the heap from growing for a large block, and returns the size to ask for. Cached blocks
 * would break up its free space, and so would holes a little too small for the next block. */
static size_t prepare_heap(weir_pool *pool, size_t size)
{
    empty_cache(pool);
    if (size <= MAX_CLASS_BYTES) return size;
    return (size + SIZE_STEP_BYTES - 1) / SIZE_STEP_BYTES * SIZE_STEP_BYTES;
}

void *weir_alloc(weir_pool *pool, size_t size)
{
    if (WEIR_UNLIKELY(size > MAX_BLOCK_BYTES)) return NULL;
    if (WEIR_UNLIKELY(pool->should_fail != NULL) && pool->should_fail(pool->should_fail_context))
        return NULL;

    weir_block *block = NULL;
    size += sizeof *block;
    if (size <= MAX_CLASS_BYTES) {
        unsigned size_class;
        size = round_to_class(size, &size_class);
        block = pool->cache[size_class];
        if (block != NULL) {
            pool->cache[size_class] = block->next;
            __builtin_prefetch(block->next); /* Or the next call would wait for its header. */
            pool->cached_bytes -= size;
        }
    }
    if (block == NULL && size >= LARGE_BLOCK_BYTES) size = prepare_heap(pool, size);
    if (block == NULL) block = malloc(size);
    if (block == NULL) return NULL;

    *block = (weir_block){.pool = pool, .size = size};
    pool->used_bytes += size;
    pool->peak_bytes = WEIR_MAX(pool->peak_bytes, pool->used_bytes);
    return block + 1;
}

void weir_free(void *block)
{
    if (block == NULL) return;
    weir_block *header = (weir_block *)block - 1;
    weir_pool *pool = header->pool;
    pool->used_bytes -= header->size;
    if (header->size > MAX_CLASS_BYTES) {
        free(header);
        return;
    }
    /* Starting afresh keeps the cache fitted to the sizes in use now. */
    if (pool->cached_bytes + header->size > MAX_CACHED_BYTES) empty_cache(pool);

    unsigned size_class;
    pool->cached_bytes += round_to_class(header->size, &size_class);
    header->next = pool->cache[size_class];
    pool->cache[size_class] = header;
}

size_t weir_block_size(const void *block)
{
    return ((const weir_block *)block - 1)->size - sizeof(weir_block);
}

void *weir_alloc_zeroed(weir_pool *pool, size_t count, size_t size)
{
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : weir_alloc(pool, bytes);
    return block != NULL ? memset(block, 0, bytes) : NULL;
}

void *weir_realloc(weir_pool *pool, void *block, size_t size)
{
    if (block == NULL) return weir_alloc(pool, size);
    if (size <= weir_block_size(block)) return block;

    void *larger = weir_alloc(pool, size);
    if (larger == NULL) return NULL;
    memcpy(larger, block, weir_block_size(block));
    weir_free(block);
    return larger;
}

bool weir_grow_array(weir_pool *pool, void *items_at, size_t *capacity, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(WEIR_MAX(count, *capacity * 2), size, &bytes)) return false;

    void *items; /* Copied in and out, since the caller's pointer has another type. */
    memcpy(&items, items_at, sizeof items);
    items = weir_realloc(pool, items, bytes);
    if (items == NULL) return false;
    memcpy(items_at, &items, sizeof items);
    *capacity = weir_block_size(items) / size;
    return true;
}
