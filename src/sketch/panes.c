#include "sketch/panes.h"

#include "base/hash.h"

#include <stdlib.h>

/* ---- Series ---- */

static weir_series *series_of(weir_link *link)
{
    return WEIR_CONTAINER_OF(link, weir_series, link);
}

static void remove_series(weir_pane *pane, weir_series *series)
{
    pane->ordinary_count -= !weir_key_is_overflow(series->key);
    weir_map_remove(&pane->by_key, series->key);
    weir_memo_clear(&pane->memo);
    weir_list_remove(&series->link);
    weir_sketch_destroy(series->sketch);
    weir_free(series);
}

static weir_series *add_series(weir_pane *pane, weir_str key)
{
    weir_series *series = weir_alloc(pane->panes->pool, sizeof *series + key.len);
    if (series == NULL) return NULL;
    *series = (weir_series){.key = {series->key_bytes, key.len}};
    memcpy(series->key_bytes, key.ptr, key.len);
    if (!weir_map_put(&pane->by_key, series->key, series)) {
        weir_free(series);
        return NULL;
    }
    bool is_overflow = weir_key_is_overflow(key);
    weir_list_append(is_overflow ? &pane->overflow : &pane->ordinary, &series->link);
    pane->ordinary_count += !is_overflow;
    return series;
}

static bool give_sketch(weir_panes *panes, weir_series *series)
{
    if (series->sketch != NULL) return true;
    weir_sketch_params params = panes->config->sketch;
    params.only_merged = panes->only_moved;
    if (params.seed == 0) params.seed = weir_random_next(&panes->random);
    series->sketch = weir_sketch_create(panes->pool, &params);
    return series->sketch != NULL;
}

weir_series *weir_pane_find(weir_pane *pane, weir_str key)
{
    weir_series *series = weir_map_get(&pane->by_key, key);
    if (series != NULL && pane->panes->config->evict && !weir_key_is_overflow(key)) {
        weir_list_remove(&series->link);
        weir_list_append(&pane->ordinary, &series->link);
    }
    return series;
}

/* Where series are evicted, only weir_pane_find may find them, since it keeps their order. */
void weir_pane_remember(weir_pane *pane, weir_fingerprint fingerprint, weir_series *series)
{
    enum { FINGERPRINTS_PER_SERIES = 8 }; /* Attributes may come in any order. */
    if (!pane->panes->config->evict &&
        pane->memo.count < FINGERPRINTS_PER_SERIES * pane->ordinary_count)
        weir_memo_put(&pane->memo, pane->panes->pool, fingerprint, series);
}

static bool is_short_of_memory(const weir_panes *panes)
{
    return panes->pool->used_bytes >= panes->config->max_bytes;
}

static bool has_room(const weir_pane *pane, weir_str key)
{
    if (weir_key_is_overflow(key)) /* Its mark can make it a byte longer than the key it is for. */
        return pane->by_key.count - pane->ordinary_count < pane->max_overflow_series &&
               key.len <= WEIR_KEY_MAX_BYTES + 1;
    return pane->ordinary_count < pane->panes->config->max_series &&
           key.len <= WEIR_KEY_MAX_BYTES && !is_short_of_memory(pane->panes);
}

static weir_status find_or_add(weir_pane *pane, weir_str key, weir_series **out)
{
    *out = weir_pane_find(pane, key);
    if (*out != NULL) return WEIR_OK;
    if (!has_room(pane, key)) return WEIR_FULL;
    *out = add_series(pane, key);
    return *out != NULL ? WEIR_OK : WEIR_NO_MEMORY;
}

weir_status weir_pane_reserve(weir_pane *pane, weir_str key)
{
    return find_or_add(pane, key, &(weir_series *){0});
}

static weir_status own_series(weir_pane *pane, weir_str key, weir_series **out)
{
    WEIR_TRY(find_or_add(pane, key, out));
    if ((*out)->sketch == NULL && is_short_of_memory(pane->panes) && !weir_key_is_overflow(key))
        return WEIR_FULL;
    return give_sketch(pane->panes, *out) ? WEIR_OK : WEIR_NO_MEMORY;
}

weir_status weir_pane_overflow(weir_pane *pane, weir_str key, weir_series **out)
{
    weir_writer overflow = weir_writer_on(pane->panes->pool);
    weir_key_write_overflow(&overflow, key);
    weir_status status =
        overflow.failed ? WEIR_NO_MEMORY : own_series(pane, weir_writer_str(&overflow), out);
    weir_writer_release(&overflow);
    return status;
}

weir_status weir_series_merge(weir_series *series, const weir_sketch *sketch, uint64_t samples,
                              weir_error *err)
{
    WEIR_TRY(weir_sketch_merge(series->sketch, sketch, err));
    series->samples += samples;
    return WEIR_OK;
}

static weir_status evict(weir_pane *pane)
{
    weir_series *oldest = series_of(pane->ordinary.next), *overflow;
    if (oldest->sketch != NULL) {
        WEIR_TRY(weir_pane_overflow(pane, oldest->key, &overflow));
        WEIR_TRY(weir_series_merge(overflow, oldest->sketch, oldest->samples, NULL));
    }
    remove_series(pane, oldest);
    pane->panes->evictions++;
    return WEIR_OK;
}

weir_status weir_pane_series(weir_pane *pane, weir_str key, weir_series **out)
{
    weir_status status = own_series(pane, key, out);
    if (status != WEIR_FULL || weir_key_is_overflow(key)) return status;
    if (pane->panes->config->evict && pane->ordinary_count > 0 && key.len <= WEIR_KEY_MAX_BYTES &&
        evict(pane) == WEIR_OK)
        status = own_series(pane, key, out);
    return status == WEIR_FULL ? weir_pane_overflow(pane, key, out) : status;
}

/* ---- Panes ---- */

static weir_pane *create_pane(weir_panes *panes, uint64_t start_ns)
{
    weir_pane *pane = weir_alloc(panes->pool, sizeof *pane);
    if (pane == NULL) return NULL;
    *pane = (weir_pane){panes, start_ns, .by_key = weir_map_on(panes->pool),
                        .max_overflow_series = WEIR_PANE_MAX_OVERFLOW_SERIES};
    weir_list_init(&pane->ordinary);
    weir_list_init(&pane->overflow);
    return pane;
}

static void destroy_pane(weir_pane *pane)
{
    if (pane == NULL) return;
    size_t cursor = 0;
    for (weir_series *series; (series = weir_map_next(&pane->by_key, &cursor)) != NULL;) {
        weir_sketch_destroy(series->sketch);
        weir_free(series);
    }
    weir_map_release(&pane->by_key);
    weir_memo_clear(&pane->memo);
    weir_free(pane);
}

/* How many panes start before this time. */
static size_t count_before(const weir_panes *panes, uint64_t time_ns)
{
    size_t low = 0, high = panes->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (panes->items[middle]->start_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void drop_oldest(weir_panes *panes, size_t count)
{
    if (count == 0) return;
    for (size_t i = 0; i < count; i++)
        destroy_pane(panes->items[i]);
    panes->count -= count;
    memmove(panes->items, panes->items + count, panes->count * sizeof(weir_pane *));
}

void weir_panes_release(weir_panes *panes)
{
    drop_oldest(panes, panes->count);
    weir_free(panes->items);
    weir_free(panes->last_keys);
}

weir_pane *weir_panes_find(const weir_panes *panes, uint64_t start_ns)
{
    size_t at = count_before(panes, start_ns);
    return at < panes->count && panes->items[at]->start_ns == start_ns ? panes->items[at] : NULL;
}

weir_pane *weir_panes_open(weir_panes *panes, uint64_t start_ns)
{
    weir_pane *pane = weir_panes_find(panes, start_ns);
    if (pane != NULL) return pane;
    if (!WEIR_RESERVE(panes->pool, panes->items, panes->capacity, panes->count + 1)) return NULL;
    pane = create_pane(panes, start_ns);
    if (pane == NULL) return NULL;
    size_t at = count_before(panes, start_ns);
    memmove(panes->items + at + 1, panes->items + at, (panes->count++ - at) * sizeof(weir_pane *));
    return panes->items[at] = pane;
}

static bool move_series(weir_pane *into, weir_pane *from, weir_link *list)
{
    WEIR_LIST_EACH (link, list) {
        weir_series *series = series_of(link), *target;
        if (series->sketch != NULL &&
            (weir_pane_series(into, series->key, &target) != WEIR_OK ||
             weir_series_merge(target, series->sketch, series->samples, NULL) != WEIR_OK))
            return false;
        remove_series(from, series);
    }
    return true;
}

/* What is in `from` was accepted, so it may take `into` past its limit of overflow series. */
static bool move_pane(weir_pane *into, weir_pane *from)
{
    into->max_overflow_series = SIZE_MAX;
    bool moved =
        move_series(into, from, &from->overflow) && move_series(into, from, &from->ordinary);
    into->max_overflow_series = WEIR_PANE_MAX_OVERFLOW_SERIES;
    return moved;
}

bool weir_panes_move(weir_panes *into, weir_panes *from, uint64_t end_ns)
{
    size_t due = count_before(from, end_ns), moved = 0;
    for (; moved < due; moved++) {
        weir_pane *source = from->items[moved], *target = weir_panes_open(into, source->start_ns);
        if (target == NULL || !move_pane(target, source)) break;
    }
    drop_oldest(from, moved);
    return moved == due;
}

/* ---- Windows ---- */

static uint64_t start_of_window(const weir_panes *panes, uint64_t end_ns)
{
    return end_ns - WEIR_MIN(panes->config->size_ns, end_ns);
}

uint64_t weir_panes_next_window(const weir_panes *panes, uint64_t after_ns)
{
    uint64_t slide_ns = panes->config->slide_ns;
    size_t at = count_before(panes, start_of_window(panes, after_ns + slide_ns));
    if (at == panes->count) return WEIR_NEVER;
    return WEIR_MAX(panes->items[at]->start_ns, after_ns) + slide_ns;
}

/* The cap is for each pane, so the result may have more series than that. */
static bool merge_pane(weir_pane *into, const weir_pane *from)
{
    size_t cursor = 0;
    for (const weir_series *series; (series = weir_map_next(&from->by_key, &cursor)) != NULL;) {
        if (series->sketch == NULL) continue;
        weir_series *target = weir_map_get(&into->by_key, series->key);
        if (target == NULL) target = add_series(into, series->key);
        if (target == NULL || !give_sketch(into->panes, target) ||
            weir_series_merge(target, series->sketch, series->samples, NULL) == WEIR_NO_MEMORY)
            return false;
    }
    return true;
}

static int compare_series(const void *a, const void *b)
{
    return weir_str_compare((*(const weir_series *const *)a)->key,
                            (*(const weir_series *const *)b)->key);
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

bool weir_window_gather(weir_panes *panes, uint64_t end_ns, weir_window *out)
{
    *out = (weir_window){start_of_window(panes, end_ns), end_ns, .panes = panes};
    size_t first = count_before(panes, out->start_ns), end = count_before(panes, end_ns);
    WEIR_ASSERT(first < end);
    const weir_pane *whole = panes->items[first];
    if (end - first > 1) {
        whole = out->merged = create_pane(panes, out->start_ns);
        if (whole == NULL) return false;
        for (size_t i = first; i < end; i++)
            if (!merge_pane(out->merged, panes->items[i])) return false;
    }

    out->series = weir_alloc(panes->pool, whole->by_key.count * sizeof(weir_series *));
    out->keys = weir_alloc(panes->pool, whole->by_key.count * sizeof *out->keys);
    if (out->series == NULL || out->keys == NULL) return false;
    size_t cursor = 0;
    for (const weir_series *series; (series = weir_map_next(&whole->by_key, &cursor)) != NULL;) {
        if (series->sketch == NULL || series->sketch->count + series->samples == 0) continue;
        out->keys[out->count] = weir_hash(series->key);
        out->series[out->count++] = series;
    }
    qsort(out->series, out->count, sizeof(weir_series *), compare_series);
    qsort(out->keys, out->count, sizeof *out->keys, compare_hashes);
    return true;
}

bool weir_window_continues(const weir_window *window, const weir_series *series)
{
    const weir_panes *panes = window->panes;
    uint64_t hash = weir_hash(series->key);
    return panes->last_key_count > 0 && bsearch(&hash, panes->last_keys, panes->last_key_count,
                                                sizeof hash, compare_hashes) != NULL;
}

void weir_window_finish(weir_window *window)
{
    weir_panes *panes = window->panes;
    weir_free(panes->last_keys);
    panes->last_keys = window->keys;
    panes->last_key_count = window->count;
    window->keys = NULL;
    uint64_t next_start_ns = start_of_window(panes, window->end_ns + panes->config->slide_ns);
    drop_oldest(panes, count_before(panes, next_start_ns));
}

void weir_window_release(weir_window *window)
{
    destroy_pane(window->merged);
    weir_free(window->series);
    weir_free(window->keys);
}
