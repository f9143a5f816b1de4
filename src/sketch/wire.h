/* The two codecs of frames. Frames are small messages around long lists of numbers, so protobuf is
 * read by asking for each field, and MessagePack (https://msgpack.org) in order. Writers give the
 * bytes that Rust's prost and rmp-serde do: shortest forms, and no zero scalar or empty list. */
#pragma once

#include "base/protobuf.h"

/* ---- Protobuf. After weir_wire_check, the rest can trust the message's framing. ---- */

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

/* ---- MessagePack ---- */

/* The first fault is kept, and makes every later read give zero. */
typedef struct weir_msgpack {
    const char *at, *end;
    bool malformed;
} weir_msgpack;

static inline weir_msgpack weir_msgpack_on(weir_str bytes)
{
    const char *start = bytes.ptr != NULL ? bytes.ptr : "";
    return (weir_msgpack){start, start + bytes.len};
}

/* The length of an array, which is never more than the bytes that are left. */
size_t weir_msgpack_array(weir_msgpack *reader);
/* It is a fault if the array has another length. */
void weir_msgpack_expect_array(weir_msgpack *reader, size_t length);
uint64_t weir_msgpack_unsigned(weir_msgpack *reader);
int64_t weir_msgpack_signed(weir_msgpack *reader);
/* Takes an integer too. */
double weir_msgpack_double(weir_msgpack *reader);
weir_str weir_msgpack_string(weir_msgpack *reader);
/* Passes over an array of `length` numbers, and returns a reader of those. */
weir_msgpack weir_msgpack_numbers(weir_msgpack *reader, size_t *length);
/* WEIR_INVALID if there was a fault, or if bytes are left. */
WEIR_NODISCARD weir_status weir_msgpack_finish(const weir_msgpack *reader, weir_error *err);

void weir_msgpack_write_array(weir_writer *writer, size_t length);
void weir_msgpack_write_unsigned(weir_writer *writer, uint64_t value);
void weir_msgpack_write_signed(weir_writer *writer, int64_t value);
void weir_msgpack_write_double(weir_writer *writer, double value);
/* Of at most 31 bytes. */
void weir_msgpack_write_name(weir_writer *writer, const char *name);
