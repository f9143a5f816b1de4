/* The dictionary of one column as the peer of an IPC stream holds it, and how to bring it up to
 * date for the next batch. Entries that recur are sent once; where they hardly ever do, or where a
 * dictionary can go on in the frames that it arrived in, each batch replaces it whole. */
#pragma once

#include "arrow/builder.h"

typedef struct weir_shared_dictionary {
    weir_interner entries;  /* The peer's, or none if it holds one that was sent whole. */
    uint32_t whole_batches; /* How many more to send whole before looking for repeats again. */
    uint32_t misses; /* Rises with each batch that the dictionary did not help, else falls. */
} weir_shared_dictionary;

typedef struct weir_dictionary_update {
    weir_array *keys;    /* The column, with the peer's keys. Its own dictionary means nothing. */
    weir_array *entries; /* To send first; NULL if the peer needs none. */
    bool is_delta;
    uint32_t size; /* Of the peer's dictionary, afterwards. */
} weir_dictionary_update;

static inline weir_shared_dictionary weir_shared_dictionary_on(weir_pool *pool,
                                                               weir_arrow_type type)
{
    return (weir_shared_dictionary){.entries = weir_interner_on(pool, type)};
}

/* Forgets what the peer holds, and frees the memory. It can be used again. */
void weir_shared_dictionary_forget(weir_shared_dictionary *shared);

/* Whether the column would be smaller without a dictionary: its values have a fixed width, so zstd
 * finds their repeats too, and most batches pay for a message of new entries besides their keys. */
bool weir_shared_dictionary_is_futile(const weir_shared_dictionary *shared);

/* `column` has a dictionary, of which it uses every entry. `codec` is the stream's. The caller
 * releases the arrays in `*out`, and after a failure must forget. */
WEIR_NODISCARD weir_status weir_shared_dictionary_update(weir_shared_dictionary *shared,
                                                         weir_array *column, weir_codec codec,
                                                         weir_dictionary_update *out,
                                                         weir_error *err);
