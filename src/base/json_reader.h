/* A pull reader for JSON (RFC 8259) that builds no objects and allocates nothing.
 *
 *     weir_json_reader reader = weir_json_reader_on(text, max_depth);
 *     weir_json_value top, key, value;
 *     if (weir_json_read(&reader, &top) && top.kind == WEIR_JSON_OBJECT)
 *         while (weir_json_next_member(&reader, &key, &value))
 *             weir_json_skip(&reader, &value);
 *     return weir_json_finish(&reader, err);
 *
 * Reading an array or object only opens it: the caller then either reads all its members or skips
 * it. The first fault is kept and makes every later call return false, so one check at the end is
 * enough. Bytes that are not UTF-8 pass through strings unchanged. A reader is a plain value, and
 * a copy of it can look ahead. */
#pragma once

#include "base/writer.h"

typedef enum weir_json_kind {
    WEIR_JSON_NULL,
    WEIR_JSON_FALSE,
    WEIR_JSON_TRUE,
    WEIR_JSON_NUMBER,
    WEIR_JSON_STRING,
    WEIR_JSON_ARRAY,
    WEIR_JSON_OBJECT,
} weir_json_kind;

typedef struct weir_json_value {
    weir_json_kind kind;
    bool escaped;  /* A string that has a backslash, so that `text` is not yet its content. */
    bool integral; /* A number with no fraction or exponent. */
    /* As written: a number's digits (see base/number.h), or a string without its quotes. Of an
     * array or object it is the opening bracket, or after weir_json_skip the whole value. */
    weir_str text;
} weir_json_value;

typedef struct weir_json_reader {
    const char *start, *at, *end;
    const char *fault; /* Why reading stopped at `at`, or NULL. */
    uint32_t depth;    /* The arrays and objects that are open. */
    uint32_t max_depth;
    bool opened; /* The innermost has had no member yet. */
} weir_json_reader;

static inline weir_json_reader weir_json_reader_on(weir_str text, uint32_t max_depth)
{
    const char *start = text.ptr != NULL ? text.ptr : "";
    return (weir_json_reader){
        .start = start, .at = start, .end = start + text.len, .max_depth = max_depth};
}

/* Reads a value at the top level. Several may follow each other, with or without white space. */
bool weir_json_read(weir_json_reader *reader, weir_json_value *value);
/* Between values, skips white space and says whether anything follows. */
bool weir_json_more(weir_json_reader *reader);

/* Each reads the next member of the innermost open value, or closes it and returns false. */
bool weir_json_next_member(weir_json_reader *reader, weir_json_value *key, weir_json_value *value);
bool weir_json_next_element(weir_json_reader *reader, weir_json_value *value);

/* Checks and passes over the array or object that was just opened. Does nothing for a scalar. */
void weir_json_skip(weir_json_reader *reader, weir_json_value *value);

/* WEIR_INVALID, with the line, column and cause, if the reader has met a fault. */
WEIR_NODISCARD weir_status weir_json_status(const weir_json_reader *reader, weir_error *err);
/* The same, and it is a fault if more than white space is left. */
WEIR_NODISCARD weir_status weir_json_finish(weir_json_reader *reader, weir_error *err);

/* "a string", "an array" and so on, for messages. */
const char *weir_json_kind_name(weir_json_kind kind);

/* Stores the content of a string value in at most text.len bytes, and returns its length. Half a
 * surrogate pair becomes U+FFFD. */
size_t weir_json_unescape(const weir_json_value *string, char *out);
/* Appends that content. */
void weir_json_write_unescaped(weir_writer *writer, const weir_json_value *string);

/* These read a number, or a string that holds one. An integer may be written as 1e3 or 5.0, and
 * is exact; false if it has a fraction or is out of range. */
WEIR_NODISCARD bool weir_json_to_i64(const weir_json_value *value, int64_t *out);
WEIR_NODISCARD bool weir_json_to_u64(const weir_json_value *value, uint64_t *out);
WEIR_NODISCARD bool weir_json_to_double(const weir_json_value *value, double *out);
