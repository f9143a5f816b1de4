/* The identity of a series, as bytes that can be compared, hashed and taken apart again:
 *
 *     origin, resource, metric   each with its length before it
 *     labels                     sorted by name, to the end
 *
 * Every part carries its length and every value its type, so different series never share a key.
 * Keys never leave the process. */
#pragma once

#include "base/bytes.h"
#include "base/writer.h"

enum { WEIR_KEY_MAX_BYTES = 64 * 1024, WEIR_KEY_MAX_LABELS = 256 };

typedef struct weir_label {
    weir_str name;
    weir_str value;
    uint8_t type; /* The caller's own code for how to read the value. */
} weir_label;

typedef struct weir_key_parts {
    weir_str origin;   /* Whose data it is. Opaque. */
    weir_str resource; /* Labels. */
    weir_str metric;
    weir_str labels;
} weir_key_parts;

/* Sorts by name and keeps the last of equal names. Returns how many are left. */
size_t weir_labels_sort(weir_label *labels, size_t count);
void weir_labels_write(weir_writer *writer, const weir_label *labels, size_t count);
/* Takes the first label from written ones. False if there is none. */
bool weir_labels_next(weir_str *labels, weir_label *out);

/* More labels may be written after this. */
void weir_key_write(weir_writer *writer, const weir_key_parts *parts);
weir_key_parts weir_key_split(weir_str key);

/* What a series cap turns away is summarised under the same origin and metric, with no resource and
 * no labels. */
void weir_key_write_overflow(weir_writer *writer, weir_str key);
bool weir_key_is_overflow(weir_str key);
