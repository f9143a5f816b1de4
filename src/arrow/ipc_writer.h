/* Writes the messages of an Arrow IPC stream: V5, little-endian, padded to 8. Failures are
 * remembered in the weir_writer. */
#pragma once

#include "arrow/ipc_schema.h"

/* What has been learnt of how best to compress a field's buffers. It starts out zeroed. */
typedef struct weir_ipc_habits {
    struct weir_ipc_habit {
        bool needs_search;    /* libzstd did clearly better than a frame of runs. */
        uint8_t uses_left;    /* Until both are tried again. */
        uint32_t tried_bytes; /* The size of the buffer on which they were last tried. */
    } column[WEIR_BUFFER_COUNT], dictionary[WEIR_BUFFER_COUNT];
} weir_ipc_habits;

typedef struct weir_ipc_writer {
    weir_writer *out;
    weir_codecs *codecs;
    weir_codec codec;        /* None, zstd or LZ4. A buffer is compressed only where that pays. */
    weir_ipc_habits *habits; /* One for each field. */
} weir_ipc_writer;

void weir_ipc_write_schema(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                           size_t count);

/* Writes the dictionary of the field at `index`: plain entries, or NULL for none. */
void weir_ipc_write_dictionary(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                               size_t index, const weir_array *entries, bool is_delta);

/* `arrays` has one for each field. A leaf's is NULL if it is all nulls; of one with a dictionary
 * only the keys are written, and they must fit the field. A struct's is NULL, as it has no nulls.
 * A list's is the list, and its descendants' are the items. */
void weir_ipc_write_record(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                           const weir_array *const *arrays, size_t count, uint32_t rows);
