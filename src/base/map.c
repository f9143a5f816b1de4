/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "base/map.h"

#include "base/hash.h"

enum { FIRST_CAPACITY = 16 };

typedef struct weir_map_slot {
    const char *key;
    uint32_t length;
    uint32_t hash;
    void *value; /* NULL in a free slot. */
} slot;

/* The slot that holds the key, or the free one where it belongs. */
static slot *find(const weir_map *map, weir_str key, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        slot *s = &map->slots[i & (map->capacity - 1)];
        if (s->value == NULL) return s;
        if (s->hash == hash && weir_str_equal(key, (weir_str){s->key, s->length})) return s;
    }
}

static bool grow(weir_map *map)
{
    weir_map larger = *map;
    larger.capacity = WEIR_MAX(map->capacity * 2, FIRST_CAPACITY);
    larger.slots = weir_alloc_zeroed(map->pool, larger.capacity, sizeof(slot));
    if (larger.slots == NULL) return false;

    for (size_t i = 0; i < map->capacity; i++) {
        const slot *s = &map->slots[i];
        if (s->value != NULL) *find(&larger, (weir_str){s->key, s->length}, s->hash) = *s;
    }
    weir_free(map->slots);
    *map = larger;
    return true;
}

void weir_map_release(weir_map *map)
{
    weir_free(map->slots);
    *map = weir_map_on(map->pool);
}

void *weir_map_get(const weir_map *map, weir_str key)
{
    return map->count > 0 ? find(map, key, (uint32_t)weir_hash(key))->value : NULL;
}

bool weir_map_put(weir_map *map, weir_str key, void *value)
{
    WEIR_ASSERT(value != NULL && key.len <= UINT32_MAX);
    if (map->count >= map->capacity / 4 * 3 && !grow(map)) return false;

    uint32_t hash = (uint32_t)weir_hash(key);
    slot *s = find(map, key, hash);
    map->count += s->value == NULL;
    *s = (slot){key.ptr, (uint32_t)key.len, hash, value};
    return true;
}

void *weir_map_remove(weir_map *map, weir_str key)
{
    if (map->count == 0) return NULL;
    slot *found = find(map, key, (uint32_t)weir_hash(key));
    void *value = found->value;
    if (value == NULL) return NULL;

    size_t mask = map->capacity - 1, gap = found - map->slots;
    for (size_t i = (gap + 1) & mask; map->slots[i].value != NULL; i = (i + 1) & mask) {
        bool probe_crosses_gap = ((i - map->slots[i].hash) & mask) >= ((i - gap) & mask);
        if (probe_crosses_gap) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap].value = NULL;
    map->count--;
    return value;
}

void *weir_map_next(const weir_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value != NULL) return value;
    }
    return NULL;
}
