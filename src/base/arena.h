/* Many allocations that are freed together: those of a request, a query run or a configuration. */
#pragma once

#include "base/pool.h"
#include "base/str.h"

typedef struct weir_arena {
    weir_pool *pool;
    struct weir_chunk *chunks;
    char *next; /* The unused part of the newest chunk. */
    size_t room;
    size_t chunk_bytes;
} weir_arena;

/* Allocates nothing until first used. */
static inline weir_arena weir_arena_on(weir_pool *pool)
{
    return (weir_arena){.pool = pool};
}

/* Frees everything. The arena can be used again. */
void weir_arena_release(weir_arena *arena);

/* Room for `count` elements of `size` bytes, aligned to 16, or NULL. */
WEIR_NODISCARD void *weir_arena_alloc(weir_arena *arena, size_t count, size_t size);
WEIR_NODISCARD void *weir_arena_zeroed(weir_arena *arena, size_t count, size_t size);
/* A copy with a terminator, or NULL. */
WEIR_NODISCARD char *weir_arena_copy(weir_arena *arena, weir_str text);
WEIR_NODISCARD WEIR_PRINTF(2, 3) char *weir_arena_format(weir_arena *arena, const char *format,
                                                         ...);

/* A zeroed object, and an array that is not zeroed. */
#define WEIR_ARENA_NEW(arena, type) ((type *)weir_arena_zeroed(arena, 1, sizeof(type)))
#define WEIR_ARENA_ARRAY(arena, type, count) ((type *)weir_arena_alloc(arena, count, sizeof(type)))
