/* UTF-8 as Unicode defines it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "base/writer.h"

enum { WEIR_UTF8_MAX_BYTES = 4 };

#define WEIR_UTF8_REPLACEMENT "\xef\xbf\xbd" /* U+FFFD */
#define WEIR_UTF8_BOM "\xef\xbb\xbf"

/* The text after its byte order mark, if it starts with one. */
static inline weir_str weir_utf8_skip_bom(weir_str text)
{
    weir_str mark = WEIR_STR(WEIR_UTF8_BOM);
    return weir_str_starts_with(text, mark) ? weir_str_skip(text, mark.len) : text;
}

/* The length of the longest prefix that is valid. */
size_t weir_utf8_valid_prefix(weir_str text);
/* The same without vector instructions, for CPUs that lack them. */
size_t weir_utf8_valid_prefix_portable(weir_str text);

static inline bool weir_utf8_is_valid(weir_str text)
{
    return weir_utf8_valid_prefix(text) == text.len;
}

/* The length of the character that starts `text`, which is not empty. If there is none, minus the
 * number of bytes that one U+FFFD should replace. */
int weir_utf8_measure(weir_str text);

/* Appends `text` with U+FFFD in place of each invalid sequence, so at most three times its size. */
void weir_utf8_write_repaired(weir_writer *writer, weir_str text);

/* Stores a Unicode scalar value, and returns the byte after it. */
char *weir_utf8_put(char *at, uint32_t code_point);
