/* Protobuf as frames use it. They are small messages around long lists of numbers, so they are read
 * by asking for each field. Writers give the bytes that Rust's prost does: shortest forms, and no
 * zero scalar or empty list. */
#pragma once

#include "base/protobuf.h"

/* After this, the rest can trust the message's framing. */
WEIR_NODISCARD weir_status weir_wire_check(weir_str message, weir_error *err);
bool weir_wire_has(weir_str message, uint32_t tag);
/* The last field with this number, or zero. */
uint64_t weir_wire_varint(weir_str message, uint32_t number);
double weir_wire_double(weir_str message, uint32_t number);
weir_str weir_wire_bytes(weir_str message, uint32_t number);

/* Reads a repeated field of varints or doubles, packed or not. A copy can look ahead. */
typedef struct weir_wire_list {
    weir_pb_reader fields;
    uint32_t number;
    weir_pb_type type;
    const char *at, *end; /* The rest of a packed run. */
    bool malformed;
} weir_wire_list;

static inline weir_wire_list weir_wire_list_on(weir_str message, uint32_t number, weir_pb_type type)
{
    return (weir_wire_list){weir_pb_reader_on(message), number, type};
}

static inline bool weir_wire_next(weir_wire_list *list, uint64_t *out)
{
    while (list->at == list->end) {
        weir_pb_field field;
        if (!weir_pb_next(&list->fields, &field)) return false;
        if (field.tag == WEIR_PB_TAG(list->number, list->type)) {
            *out = field.value;
            return true;
        }
        if (field.tag == WEIR_PB_TAG(list->number, WEIR_PB_BYTES)) {
            list->at = field.bytes.ptr;
            list->end = list->at + field.bytes.len;
        }
    }
    const char *after = NULL;
    if (list->type == WEIR_PB_VARINT) {
        after = weir_pb_read_varint(list->at, list->end, out);
    } else if (list->end - list->at >= 8) {
        *out = weir_load_u64(list->at);
        after = list->at + 8;
    }
    list->malformed = after == NULL;
    if (after != NULL) list->at = after;
    return after != NULL;
}

/* How many numbers the list has left, or SIZE_MAX if it is malformed. */
size_t weir_wire_count(weir_wire_list list);

/* Packed lists of uint64 and of sint64. */
void weir_wire_write_unsigned_list(weir_writer *writer, uint32_t number, const uint64_t *values,
                                   size_t count);
void weir_wire_write_signed_list(weir_writer *writer, uint32_t number, const int64_t *values,
                                 size_t count);

static inline void weir_wire_write_varint(weir_writer *writer, uint32_t number, uint64_t value)
{
    if (value != 0) weir_pb_write_varint(writer, number, value);
}

/* Ends a packed list that weir_pb_begin began, or takes it back if it is empty. Its field number is
 * below 16. */
static inline void weir_wire_end_list(weir_writer *writer, size_t mark)
{
    if (writer->len == mark && !writer->failed)
        writer->len -= 2;
    else
        weir_pb_end(writer, mark);
}
