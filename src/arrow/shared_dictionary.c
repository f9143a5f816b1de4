#include "arrow/shared_dictionary.h"

#include "arrow/scan.h"
#include "arrow/select.h"

enum {
    /* Past either of these the dictionary starts afresh. Peers copy all of it at each delta. */
    MAX_KEPT_BYTES = 256 << 10,
    MAX_KEPT_ENTRIES = 8192,
    /* In a smaller column, leaving out what the peer has saves more than reusing frames. */
    MIN_FORWARDED_BYTES = 1024,
    /* If the peer holds this many entries and a batch repeats almost none, hashing is given up for
     * a while. */
    MIN_JUDGED_ENTRIES = 1024,
    MIN_REPEAT_PERCENT = 5,
    WHOLE_BATCHES = 64,
};

_Static_assert(MAX_KEPT_ENTRIES * 2 <= WEIR_DICTIONARY_MAX_ENTRIES, "keys must fit 16 bits");

void weir_shared_dictionary_forget(weir_shared_dictionary *shared)
{
    weir_interner_release(&shared->entries);
}

static bool is_worth_forwarding(const weir_array *column, weir_codec codec)
{
    const weir_array *dictionary = column->dictionary;
    size_t content = weir_arrow_has_bytes(column->type) ? WEIR_BUFFER_BYTES : WEIR_BUFFER_VALUES;
    const weir_arrived *arrived = &dictionary->arrived[content];
    return codec != WEIR_CODEC_NONE && arrived->codec == codec &&
           arrived->raw.len + column->values.len >= MIN_FORWARDED_BYTES;
}

/* Gives `column` the keys `new_keys`, and keeps those under nulls 0. */
static weir_array *rekey(weir_pool *pool, const weir_array *column, const uint16_t *new_keys)
{
    weir_array *keyed = weir_array_clone(pool, column);
    uint16_t *to =
        keyed != NULL ? weir_array_buffer(pool, column->values.len, &keyed->values) : NULL;
    if (to == NULL) {
        weir_array_unref(keyed);
        return NULL;
    }
    const uint16_t *from = weir_array_keys(column);
    for (size_t word = 0; word < weir_bitmap_words(column->length); word++, from += 64, to += 64) {
        uint64_t valid = weir_bitmap_word(column->validity.ptr, column->length, word);
        if (valid == UINT64_MAX) {
#pragma GCC unroll 8
            for (size_t i = 0; i < 64; i++)
                to[i] = new_keys[from[i]];
            continue;
        }
        memset(to, 0, WEIR_MIN(column->length - word * 64, 64) * sizeof *to);
        for (; valid != 0; valid &= valid - 1)
            to[__builtin_ctzll(valid)] = new_keys[from[__builtin_ctzll(valid)]];
    }
    return keyed;
}

/* `added` and `new_keys` have room for each of the column's entries. */
static weir_status merge(weir_shared_dictionary *shared, weir_array *column, uint32_t *added,
                         uint16_t *new_keys, weir_dictionary_update *out, weir_error *err)
{
    weir_interner *known = &shared->entries;
    weir_array *dictionary = column->dictionary;
    uint32_t before = known->count, moved = 0;
    weir_interner_reserve(known, before + dictionary->length);
    for (uint32_t entry = 0; entry < dictionary->length; entry++) {
        added[known->count - before] = entry;
        new_keys[entry] = (uint16_t)weir_interner_add(known, weir_array_entry(dictionary, entry));
        moved |= new_keys[entry] ^ entry;
    }
    if (known->failed) return weir_fail_memory(err);

    uint32_t count = known->count - before, repeats = dictionary->length - count;
    if (before >= MIN_JUDGED_ENTRIES && repeats * 100 < dictionary->length * MIN_REPEAT_PERCENT)
        shared->whole_batches = WHOLE_BATCHES;
    out->is_delta = before > 0;
    out->size = known->count;
    out->keys = moved != 0 ? rekey(known->bytes.pool, column, new_keys) : weir_array_ref(column);
    if (out->keys == NULL) return weir_fail_memory(err);
    if (repeats > 0)
        return weir_array_take(known->bytes.pool, dictionary, added, count, &out->entries, err);
    out->entries = weir_array_ref(dictionary);
    return WEIR_OK;
}

weir_status weir_shared_dictionary_update(weir_shared_dictionary *shared, weir_array *column,
                                          weir_codec codec, weir_dictionary_update *out,
                                          weir_error *err)
{
    *out = (weir_dictionary_update){0};
    weir_interner *known = &shared->entries;
    weir_array *dictionary = column->dictionary;
    bool is_too_large =
        dictionary->length > MAX_KEPT_ENTRIES || dictionary->bytes.len > MAX_KEPT_BYTES;
    if (is_too_large || shared->whole_batches > 0 || is_worth_forwarding(column, codec)) {
        shared->whole_batches -= shared->whole_batches > 0;
        weir_shared_dictionary_forget(shared);
        *out = (weir_dictionary_update){weir_array_ref(column), weir_array_ref(dictionary),
                                        .size = dictionary->length};
        return WEIR_OK;
    }
    if (known->count > MAX_KEPT_ENTRIES || known->bytes.len > MAX_KEPT_BYTES)
        weir_shared_dictionary_forget(shared);

    uint32_t *added =
        weir_alloc(known->bytes.pool, dictionary->length * (sizeof(uint32_t) + sizeof(uint16_t)));
    if (added == NULL) return weir_fail_memory(err);
    weir_status status =
        merge(shared, column, added, (uint16_t *)(added + dictionary->length), out, err);
    weir_free(added);
    return status;
}
