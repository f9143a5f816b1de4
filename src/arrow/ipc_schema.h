/* An Arrow schema, as a list of fields in which each is followed by its descendants. */
#pragma once

#include "arrow/array.h"
#include "arrow/flatbuffer.h"

enum { WEIR_IPC_MAX_FIELDS = 128, WEIR_IPC_MAX_DEPTH = 8 };

typedef struct weir_ipc_field {
    weir_str name;
    weir_arrow_type type; /* Of the values, with a dictionary too. */
    uint8_t depth;        /* 0 at the top level. */
    uint8_t key_bytes;    /* 0 without a dictionary. */
    bool is_nullable;

    /* The rest is not written to IPC. */
    bool has_signed_keys;
    uint8_t buffer_count; /* In a record batch. */
    int64_t dictionary_id;
    weir_str encoding; /* Its metadata by that name. */
} weir_ipc_field;

/* Reads a Schema table into room for WEIR_IPC_MAX_FIELDS, which then points into the buffer. */
WEIR_NODISCARD weir_status weir_ipc_schema_read(weir_flat_reader *reader, weir_flat_table schema,
                                                weir_ipc_field *fields, size_t *count,
                                                weir_error *err);
/* Writes a Schema table. A dictionary's id is its field's index, and timestamps are in UTC. */
void weir_ipc_schema_write(const weir_flat_writer *writer, size_t link,
                           const weir_ipc_field *fields, size_t count);

/* Such as "uint16". */
const char *weir_arrow_type_name(weir_arrow_type type);
