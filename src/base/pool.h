/* The allocator, and the byte budget that it keeps.
 *
 * Each core has a pool, which takes no lock: a block is freed by the thread that allocated it.
 * State that cores share has a pool of its own, used under that state's lock. Freed blocks are
 * cached by size class, so a steady load reaches neither malloc nor the kernel.
 *
 * The budget governs admission, not allocation. A receiver asks weir_pool_has_room before it takes
 * a message; admitted work then allocates what it needs from the headroom, and is never stalled. */
#pragma once

#include "base/macros.h"

enum { WEIR_POOL_CLASSES = 64 };

/* A zeroed pool is ready for use and has no budget. It must not move while it has blocks out. */
typedef struct weir_pool {
    size_t budget_bytes; /* 0 for none. */
    size_t used_bytes;
    size_t peak_bytes;

    /* If set, it is asked before each allocation, which fails when it returns true. */
    bool (*should_fail)(void *context);
    void *should_fail_context;

    size_t cached_bytes;
    struct weir_block *cache[WEIR_POOL_CLASSES];
} weir_pool;

/* Frees the cache. Every block must have been freed. */
void weir_pool_finish(weir_pool *pool);

/* Whether new work of this size may start. A nearly idle pool admits any size, so that a message
 * larger than the budget passes alone instead of never. */
bool weir_pool_has_room(const weir_pool *pool, size_t bytes);

/* These return memory aligned to 16 bytes, or NULL. A size of 0 is allowed. */
WEIR_NODISCARD void *weir_alloc(weir_pool *pool, size_t size);
WEIR_NODISCARD void *weir_alloc_zeroed(weir_pool *pool, size_t count, size_t size);
/* `block` may be NULL. On failure it is left as it was. */
WEIR_NODISCARD void *weir_realloc(weir_pool *pool, void *block, size_t size);
/* Accepts NULL. */
void weir_free(void *block);
/* The bytes that may be used, which can be more than were asked for. */
size_t weir_block_size(const void *block);

#define WEIR_NEW(pool, type) ((type *)weir_alloc_zeroed(pool, 1, sizeof(type)))

/* Makes the array `items`, which has room for `capacity` elements, hold at least `count`. Both
 * are lvalues, and `capacity` is a size_t. False if memory ran out; the array is then unchanged. */
#define WEIR_RESERVE(pool, items, capacity, count) \
    (WEIR_LIKELY((size_t)(count) <= (capacity)) || \
     weir_grow_array(pool, &(items), &(capacity), count, sizeof *(items)))

WEIR_NODISCARD bool weir_grow_array(weir_pool *pool, void *items_at, size_t *capacity, size_t count,
                                    size_t size);
