/* Values as a query sees them, whichever form their batch has. */
#pragma once

#include "base/arena.h"

typedef enum weir_type {
    WEIR_TYPE_MISSING, /* No such attribute, or an unset field. */
    WEIR_TYPE_EMPTY,   /* An AnyValue with nothing in it. */
    WEIR_TYPE_BOOL,    /* `integer` is 0 or 1. */
    WEIR_TYPE_INT,
    WEIR_TYPE_DOUBLE,
    WEIR_TYPE_TIMESTAMP, /* `integer` is Unix nanoseconds. */
    WEIR_TYPE_DURATION,  /* `integer` is nanoseconds. */
    WEIR_TYPE_STRING,    /* From here on, `ptr` and a length. A string may be invalid UTF-8. */
    WEIR_TYPE_BYTES,
    WEIR_TYPE_ARRAY, /* A well-formed OTLP ArrayValue message. */
    WEIR_TYPE_MAP,   /* A well-formed OTLP KeyValueList message. */
} weir_type;

typedef union weir_word {
    int64_t integer;
    double real;
    const char *ptr;
} weir_word;

/* It borrows its bytes. A zeroed value is missing. */
typedef struct weir_value {
    weir_type type;
    uint32_t length;
    weir_word word;
} weir_value;

static inline weir_value weir_value_integer(weir_type type, int64_t integer)
{
    return (weir_value){.type = type, .word.integer = integer};
}

static inline weir_value weir_value_double(double real)
{
    return (weir_value){.type = WEIR_TYPE_DOUBLE, .word.real = real};
}

static inline weir_value weir_value_bytes(weir_type type, weir_str bytes)
{
    return (weir_value){.type = type, .length = (uint32_t)bytes.len, .word.ptr = bytes.ptr};
}

static inline weir_str weir_value_str(weir_value value)
{
    return (weir_str){value.word.ptr, value.length};
}

/* One value for each of `rows` rows, held as `size` entries in three parallel arrays. With `keys`,
 * row i has entry keys[i], so a test on the entries serves all rows; without, it has entry i.
 * An entry that no row uses is still well-formed. `lengths` is 0 for the types that have none. */
typedef struct weir_vector {
    uint32_t rows;
    uint32_t size;
    const uint32_t *keys;
    uint8_t *types;
    uint32_t *lengths;
    weir_word *words;
} weir_vector;

/* A vector of `size` missing values and no keys. False if memory ran out. */
WEIR_NODISCARD static inline bool weir_vector_create(weir_arena *arena, uint32_t size,
                                                     weir_vector *out)
{
    weir_word *words = weir_arena_zeroed(arena, size, sizeof *words + sizeof(uint32_t) + 1);
    if (words == NULL) return false;
    uint32_t *lengths = (uint32_t *)(words + size);
    *out = (weir_vector){size, size, NULL, (uint8_t *)(lengths + size), lengths, words};
    return true;
}

static inline weir_value weir_vector_entry(const weir_vector *vector, uint32_t entry)
{
    return (weir_value){vector->types[entry], vector->lengths[entry], vector->words[entry]};
}

static inline weir_value weir_vector_row(const weir_vector *vector, uint32_t row)
{
    return weir_vector_entry(vector, vector->keys != NULL ? vector->keys[row] : row);
}

static inline void weir_vector_set(weir_vector *vector, uint32_t entry, weir_value value)
{
    vector->types[entry] = (uint8_t)value.type;
    vector->lengths[entry] = value.length;
    vector->words[entry] = value.word;
}
