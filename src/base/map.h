/* A hash table from byte strings to pointers. It borrows its keys: each must stay unchanged while
 * it is in the table, which is easiest when the value holds it. Its order differs between runs. */
#pragma once

#include "base/pool.h"
#include "base/str.h"

typedef struct weir_map {
    weir_pool *pool;
    struct weir_map_slot *slots;
    size_t capacity;
    size_t count;
} weir_map;

/* Allocates nothing until first used. */
static inline weir_map weir_map_on(weir_pool *pool)
{
    return (weir_map){.pool = pool};
}

/* Frees the table, but not its keys or values. The map can be used again. */
void weir_map_release(weir_map *map);

/* Returns the key's value, or NULL. */
void *weir_map_get(const weir_map *map, weir_str key);
/* Adds or replaces. `value` is not NULL. False if memory ran out. */
WEIR_NODISCARD bool weir_map_put(weir_map *map, weir_str key, void *value);
/* Returns the value that was removed, or NULL. */
void *weir_map_remove(weir_map *map, weir_str key);
/* Returns each value in turn and then NULL. Start `*cursor` at 0, and leave the map unchanged. */
void *weir_map_next(const weir_map *map, size_t *cursor);
