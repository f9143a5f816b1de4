#include "arrow/shared_dictionary.h"

#include "arrow/scan.h"
#include "arrow/select.h"

enum {
    /* Past either of these the dictionary starts afresh. Peers copy all of it at each delta. */
    MAX_KEPT_BYTES = 1 << 20,
    MAX_KEPT_ENTRIES = WEIR_DICTIONARY_MAX_ENTRIES / 2,
    /* A smaller buffer is cheap to compress again, so its frame is not worth any bytes. */
    MIN_FORWARDED_BYTES = 1024,
    /* If the peer holds this many entries and a batch repeats almost none, hashing is given up for
     * a while. */
    MIN_JUDGED_ENTRIES = 1024,
    MIN_REPEAT_PERCENT = 5,
    WHOLE_BATCHES = 64,
    MAX_MISSES = 8,
};

void weir_shared_dictionary_forget(weir_shared_dictionary *shared)
{
    weir_interner_release(&shared->entries);
}

bool weir_shared_dictionary_is_futile(const weir_shared_dictionary *shared)
{
    return shared->misses >= MAX_MISSES;
}

/* The size of a dictionary's values if they arrived in a frame of this codec, or else 0. */
static size_t framed_entry_bytes(const weir_array *dictionary, weir_codec codec)
{
    size_t which = weir_arrow_has_bytes(dictionary->type) ? WEIR_BUFFER_BYTES : WEIR_BUFFER_VALUES;
    const weir_arrived *arrived = &dictionary->arrived[which];
    return arrived->codec == codec ? arrived->raw.len : 0;
}

static bool has_framed_keys(const weir_array *column, weir_codec codec)
{
    const weir_arrived *arrived = &column->arrived[WEIR_BUFFER_VALUES];
    return arrived->codec == codec && arrived->raw.len > 0;
}

/* Gives `column` the keys `new_keys`, and keeps those under nulls 0. */
static weir_array *rekey(weir_pool *pool, const weir_array *column, const uint16_t *new_keys)
{
    uint16_t *to;
    weir_array *keyed = weir_array_rekeyed(pool, column, &to);
    if (keyed == NULL) return NULL;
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

static void send_whole(weir_shared_dictionary *shared, weir_array *column,
                       weir_dictionary_update *out)
{
    shared->whole_batches -= shared->whole_batches > 0;
    weir_shared_dictionary_forget(shared);
    *out = (weir_dictionary_update){weir_array_ref(column), weir_array_ref(column->dictionary),
                                    .size = column->dictionary->length};
}

/* `added` and `new_keys` have room for each of the column's entries. */
static weir_status merge(weir_shared_dictionary *shared, weir_array *column, weir_codec codec,
                         uint32_t *added, uint16_t *new_keys, weir_dictionary_update *out,
                         weir_error *err)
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
    /* A sender that numbers its entries anew in each batch would cost each its keys' frame. */
    if (moved != 0 && has_framed_keys(column, codec) && column->values.len >= MIN_FORWARDED_BYTES) {
        shared->whole_batches = WHOLE_BATCHES;
        send_whole(shared, column, out);
        return WEIR_OK;
    }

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

static weir_status send_new_entries(weir_shared_dictionary *shared, weir_array *column,
                                    weir_codec codec, weir_dictionary_update *out, weir_error *err)
{
    weir_interner *known = &shared->entries;
    if (known->count > MAX_KEPT_ENTRIES || known->bytes.len > MAX_KEPT_BYTES)
        weir_shared_dictionary_forget(shared);

    uint32_t entries = column->dictionary->length;
    uint32_t *added =
        weir_alloc(known->bytes.pool, entries * (sizeof(uint32_t) + sizeof(uint16_t)));
    if (added == NULL) return weir_fail_memory(err);
    weir_status status =
        merge(shared, column, codec, added, (uint16_t *)(added + entries), out, err);
    weir_free(added);
    return status;
}

weir_status weir_shared_dictionary_update(weir_shared_dictionary *shared, weir_array *column,
                                          weir_codec codec, weir_dictionary_update *out,
                                          weir_error *err)
{
    *out = (weir_dictionary_update){0};
    const weir_array *dictionary = column->dictionary;
    if (dictionary->length > MAX_KEPT_ENTRIES || dictionary->bytes.len > MAX_KEPT_BYTES ||
        shared->whole_batches > 0 || framed_entry_bytes(dictionary, codec) >= MIN_FORWARDED_BYTES)
        send_whole(shared, column, out);
    else
        WEIR_TRY(send_new_entries(shared, column, codec, out, err));

    if (codec != WEIR_CODEC_ZSTD || weir_arrow_has_bytes(column->type)) return WEIR_OK;
    if (out->entries != NULL && !has_framed_keys(out->keys, codec))
        shared->misses++;
    else if (shared->misses > 0)
        shared->misses--;
    return WEIR_OK;
}
