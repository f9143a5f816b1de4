/* As much of FlatBuffers (https://flatbuffers.dev/internals/) as Arrow's metadata needs.
 *
 * The reader checks each access. One that falls outside the buffer sets `is_damaged` and yields an
 * absent table, an empty vector or the default, so a caller checks once, at its end. */
#pragma once

#include "base/writer.h"

typedef struct weir_flat_reader {
    weir_str bytes;
    bool is_damaged;
} weir_flat_reader;

/* A table is its position in the buffer, or 0 if it is absent. */
typedef size_t weir_flat_table;

typedef struct weir_flat_vector {
    const char *elements;
    uint32_t count;
} weir_flat_vector;

weir_flat_table weir_flat_root(weir_flat_reader *reader);
/* A scalar field of `size` bytes, without its sign extended. */
uint64_t weir_flat_scalar(weir_flat_reader *reader, weir_flat_table table, unsigned field,
                          size_t size, uint64_t fallback);
weir_flat_table weir_flat_child(weir_flat_reader *reader, weir_flat_table table, unsigned field);
weir_flat_vector weir_flat_elements(weir_flat_reader *reader, weir_flat_table table, unsigned field,
                                    size_t element_size);
weir_str weir_flat_string(weir_flat_reader *reader, weir_flat_table table, unsigned field);
/* An element of a vector of tables, whose elements take WEIR_FLAT_LINK_BYTES. */
weir_flat_table weir_flat_table_at(weir_flat_reader *reader, weir_flat_vector tables, size_t index);

enum { WEIR_FLAT_LINK_BYTES = 4, WEIR_FLAT_MAX_FIELDS = 6 };

/* The writer works front to back: a table leaves a blank link for each thing that it refers to, and
 * whatever is written later fills the link that it is given. Positions are those of the
 * weir_writer, in which the buffer starts at `start`. */
typedef struct weir_flat_writer {
    weir_writer *out;
    size_t start;
} weir_flat_writer;

typedef struct weir_flat_field {
    uint8_t size;   /* 0 to leave the field out. */
    uint64_t value; /* Once the table is written, the field's position: a link, for a blank one. */
} weir_flat_field;

#define WEIR_FLAT_BLANK ((weir_flat_field){WEIR_FLAT_LINK_BYTES, 0})

/* Starts a buffer, whose root's link is at `start`. */
weir_flat_writer weir_flat_begin(weir_writer *out);
/* Pads the buffer to a multiple of 8, and returns its size. */
size_t weir_flat_end(const weir_flat_writer *writer);
void weir_flat_write_table(const weir_flat_writer *writer, size_t link, weir_flat_field *fields,
                           size_t count);
/* Writes a vector of zeroed links or of structs, and returns the position of the first. */
size_t weir_flat_write_vector(const weir_flat_writer *writer, size_t link, size_t count,
                              size_t element_size);
void weir_flat_write_string(const weir_flat_writer *writer, size_t link, weir_str text);
