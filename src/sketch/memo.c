/* Open addressing, at most half full. Nothing is removed alone. */
#include "sketch/memo.h"

enum { FIRST_CAPACITY = 64 };

static weir_memo_slot *slot_of(const weir_memo *memo, weir_fingerprint wanted)
{
    for (size_t i = (size_t)wanted;; i++) {
        weir_memo_slot *slot = &memo->slots[i & (memo->capacity - 1)];
        if (slot->series == NULL || slot->fingerprint == wanted) return slot;
    }
}

static bool grow(weir_memo *memo, weir_pool *pool)
{
    weir_memo larger = {NULL, WEIR_MAX(2 * memo->capacity, FIRST_CAPACITY), memo->count};
    larger.slots = weir_alloc_zeroed(pool, larger.capacity, sizeof *larger.slots);
    if (larger.slots == NULL) return false;
    for (size_t i = 0; i < memo->capacity; i++)
        if (memo->slots[i].series != NULL)
            *slot_of(&larger, memo->slots[i].fingerprint) = memo->slots[i];
    weir_free(memo->slots);
    *memo = larger;
    return true;
}

void weir_memo_clear(weir_memo *memo)
{
    weir_free(memo->slots);
    *memo = (weir_memo){0};
}

void weir_memo_put(weir_memo *memo, weir_pool *pool, weir_fingerprint fingerprint,
                   struct weir_series *series)
{
    if (memo->count >= memo->capacity / 2 && !grow(memo, pool)) return;
    weir_memo_slot *slot = slot_of(memo, fingerprint);
    memo->count += slot->series == NULL;
    *slot = (weir_memo_slot){fingerprint, series};
}

void weir_memo_get(const weir_memo *memo, const weir_fingerprint *fingerprints, size_t count,
                   struct weir_series **out)
{
    for (size_t i = 0; memo->count > 0 && i < count; i++)
        __builtin_prefetch(&memo->slots[(size_t)fingerprints[i] & (memo->capacity - 1)]);
    for (size_t i = 0; i < count; i++) {
        out[i] = memo->count > 0 ? slot_of(memo, fingerprints[i])->series : NULL;
        __builtin_prefetch(out[i]);
    }
}
