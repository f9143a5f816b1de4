/* The part of MessagePack (https://msgpack.org) that frames use, read in order. Writers give the
 * shortest forms, as Rust's rmp-serde does. */
#pragma once

#include "base/writer.h"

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
