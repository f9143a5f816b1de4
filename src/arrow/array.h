/* Arrow arrays (https://arrow.apache.org/docs/format/Columnar.html) over counted slices.
 *
 * An array is filled by whoever creates it, and is immutable once shared. Input is checked and
 * normalised where it enters, so whoever reads an array may rely on these, and whoever fills one
 * must keep them:
 *
 *  - Buffers are aligned to 8 and have their exact size, with WEIR_BUF_PADDING readable past it.
 *  - `validity` is empty exactly when `null_count` is 0, and its bits past `length` are 0.
 *  - The slot of a null is zero: 0, false, no bytes, no items, or the key 0.
 *  - Offsets start at 0, never fall, and end at the size of `bytes` or the length of `items`.
 *  - Keys are 16 bits wide and below the dictionary's length, under nulls too.
 *  - Dictionaries and items are plain and have no nulls.
 *
 * A dictionary may hold entries that no row uses, and equal entries. Text may be invalid UTF-8. */
#pragma once

#include "base/buf.h"
#include "base/bytes.h"
#include "base/compress.h"

typedef enum weir_arrow_type {
    WEIR_ARROW_BOOL,
    WEIR_ARROW_U8,
    WEIR_ARROW_U16,
    WEIR_ARROW_U32,
    WEIR_ARROW_U64,
    WEIR_ARROW_I32,
    WEIR_ARROW_I64,
    WEIR_ARROW_F64,
    WEIR_ARROW_TIMESTAMP, /* Nanoseconds, as is a duration. */
    WEIR_ARROW_DURATION,
    WEIR_ARROW_FIXED8, /* Fixed-size binary. */
    WEIR_ARROW_FIXED16,
    WEIR_ARROW_UTF8,
    WEIR_ARROW_BINARY,
    WEIR_ARROW_LIST,
    WEIR_ARROW_STRUCT, /* Only in schemas: a struct's children are arrays of their own. */
    WEIR_ARROW_OTHER,  /* Only in schemas: a type that we can skip but not read. */
} weir_arrow_type;

enum {
    WEIR_DICTIONARY_MAX_ENTRIES = UINT16_MAX,
    WEIR_ARRAY_MAX_BYTES = 256 << 20, /* Of text or items, which repeated rows can multiply. */
};

/* The compressed form in which a buffer arrived. It is a hint, and may be stale: a writer sends
 * `frame` only after seeing that `raw` equals the bytes that it means to send. */
typedef struct weir_arrived {
    weir_slice raw;
    weir_slice frame;
    weir_codec codec;
} weir_arrived;

enum { WEIR_BUFFER_VALIDITY, WEIR_BUFFER_VALUES, WEIR_BUFFER_BYTES, WEIR_BUFFER_COUNT };

typedef struct weir_array {
    uint32_t refs;
    weir_arrow_type type; /* Of the values, with a dictionary too. */
    uint32_t length;
    uint32_t null_count;
    weir_slice validity;           /* A bit for each row, 1 where it is not null. */
    weir_slice values;             /* Keys, or else bits, values, or `length` + 1 offsets. */
    weir_slice bytes;              /* Of plain text or binary. */
    struct weir_array *dictionary; /* A snapshot: a later delta does not change it. */
    struct weir_array *items;      /* Of a list. */
    weir_arrived arrived[WEIR_BUFFER_COUNT];
} weir_array;

/* The bytes in each value, or 0 for the types that are not so laid out. */
static inline size_t weir_arrow_width(weir_arrow_type type)
{
    static const uint8_t widths[WEIR_ARROW_OTHER + 1] = {0, 1, 2, 4, 8, 4, 8, 8, 8, 8, 8, 16};
    return widths[type];
}

static inline bool weir_arrow_has_bytes(weir_arrow_type type)
{
    return type == WEIR_ARROW_UTF8 || type == WEIR_ARROW_BINARY;
}

static inline size_t weir_bitmap_size(size_t bits)
{
    return (bits + 7) / 8;
}

static inline bool weir_bit(const void *bitmap, size_t index)
{
    return ((const uint8_t *)bitmap)[index / 8] >> (index % 8) & 1;
}

static inline void weir_bit_set(void *bitmap, size_t index)
{
    ((uint8_t *)bitmap)[index / 8] |= (uint8_t)(1U << (index % 8));
}

/* ---- Making. These return a new reference, or NULL if memory ran out. ---- */

/* An array with no buffers yet. It will release the slices and arrays that are put in it. */
WEIR_NODISCARD weir_array *weir_array_new(weir_pool *pool, weir_arrow_type type, uint32_t length);
/* A fixed-width array without nulls, whose values the caller must fill through `*values`. */
WEIR_NODISCARD weir_array *weir_array_fixed(weir_pool *pool, weir_arrow_type type, uint32_t length,
                                            void **values);
/* A new array that shares everything with `array`, so that one part can be replaced. */
WEIR_NODISCARD weir_array *weir_array_clone(weir_pool *pool, const weir_array *array);
/* Makes `*slice`, which it first releases, a new buffer of `size` bytes, and returns those to be
 * filled. */
WEIR_NODISCARD void *weir_array_buffer(weir_pool *pool, size_t size, weir_slice *slice);
/* Gives an unshared array, which has none, the compressed forms that `from` arrived in. */
void weir_array_share_arrived(weir_array *array, const weir_array *from);
/* Takes `*bitmap` as the validity of an unshared array, and counts the nulls. */
void weir_array_set_validity(weir_array *array, weir_slice *bitmap);

/* Both accept NULL. */
static inline weir_array *weir_array_ref(weir_array *array)
{
    if (array != NULL) array->refs++;
    return array;
}

void weir_array_unref(weir_array *array);

/* Releases `*array`, and puts the reference `with` in its place. Either may be NULL. */
static inline void weir_array_replace(weir_array **array, weir_array *with)
{
    weir_array_unref(*array);
    *array = with;
}

/* Replaces a plain array of numbers by a copy, and returns its slots to be changed, or NULL. */
WEIR_NODISCARD void *weir_array_unshare(weir_pool *pool, weir_array **array);

/* Fails with WEIR_TOO_LARGE, for a column past WEIR_ARRAY_MAX_BYTES. */
weir_status weir_array_fail_too_large(weir_error *err);

/* The bytes in its buffers. Of a dictionary longer than the array, only a like share counts. */
size_t weir_array_size(const weir_array *array);

/* ---- Reading. A null row, and every row of a NULL array, reads as zero or as empty. ---- */

static inline const uint16_t *weir_array_keys(const weir_array *array)
{
    return (const uint16_t *)array->values.ptr;
}

static inline const uint32_t *weir_array_offsets(const weir_array *array)
{
    return (const uint32_t *)array->values.ptr;
}

static inline bool weir_array_is_valid(const weir_array *array, uint32_t row)
{
    return array != NULL && (array->null_count == 0 || weir_bit(array->validity.ptr, row));
}

/* The bytes of an entry of a plain array of text, binary or any fixed width. */
static inline weir_str weir_array_entry(const weir_array *plain, uint32_t entry)
{
    size_t width = weir_arrow_width(plain->type);
    if (width != 0) return (weir_str){plain->values.ptr + entry * width, width};
    const uint32_t *offsets = weir_array_offsets(plain) + entry;
    return (weir_str){plain->bytes.ptr + offsets[0], offsets[1] - offsets[0]};
}

static inline weir_str weir_array_str(const weir_array *array, uint32_t row)
{
    if (!weir_array_is_valid(array, row)) return (weir_str){0};
    if (array->dictionary == NULL) return weir_array_entry(array, row);
    return weir_array_entry(array->dictionary, weir_array_keys(array)[row]);
}

/* A bool, or the bits of a value of up to 8 bytes. An I32 is sign-extended. */
static inline uint64_t weir_array_word(const weir_array *array, uint32_t row)
{
    if (!weir_array_is_valid(array, row)) return 0;
    if (array->dictionary != NULL) {
        row = weir_array_keys(array)[row];
        array = array->dictionary;
    }
    const void *values = array->values.ptr;
    switch (array->type) {
    case WEIR_ARROW_BOOL: return weir_bit(values, row);
    case WEIR_ARROW_U8: return ((const uint8_t *)values)[row];
    case WEIR_ARROW_U16: return ((const uint16_t *)values)[row];
    case WEIR_ARROW_U32: return ((const uint32_t *)values)[row];
    case WEIR_ARROW_I32: return (uint64_t)(int64_t)((const int32_t *)values)[row];
    default: return weir_load_u64((const char *)values + (size_t)row * 8);
    }
}

/* A row of a list of fixed-width items, as the bytes of those items. */
static inline weir_str weir_array_list(const weir_array *list, uint32_t row)
{
    if (list == NULL) return (weir_str){0};
    const uint32_t *offsets = weir_array_offsets(list) + row;
    size_t width = weir_arrow_width(list->items->type);
    return (weir_str){list->items->values.ptr + offsets[0] * width,
                      (offsets[1] - offsets[0]) * width};
}
