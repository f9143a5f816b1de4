/* Bytes as text: hex and base64 (RFC 4648). Each function fills room that the caller provides,
 * and adds no terminator. */
#pragma once

#include "base/str.h"

/* The value of a hex digit of either case, or -1. */
static inline int weir_hex_digit(char c)
{
    if (c >= '0' && c <= '9') return c - '0';
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* Stores 2 * bytes.len lower-case digits. */
void weir_hex_encode(weir_str bytes, char *out);
/* Stores text.len / 2 bytes; `out` may be text.ptr. False unless `text` is an even number of hex
 * digits. */
WEIR_NODISCARD bool weir_hex_decode(weir_str text, char *out);

static inline size_t weir_base64_size(size_t bytes)
{
    return (bytes + 2) / 3 * 4;
}

/* Stores weir_base64_size(bytes.len) characters of the standard alphabet, with padding. */
void weir_base64_encode(weir_str bytes, char *out);
/* Reads the standard or the URL alphabet, padded or not. Stores `*length` bytes, which is at most
 * text.len; `out` may be text.ptr. */
WEIR_NODISCARD bool weir_base64_decode(weir_str text, char *out, size_t *length);
