/* Turns settings into OPL text, for the nodes that write their own queries. Whatever a user wrote
 * goes in as a literal, so it cannot change the shape of the query. */
#pragma once

#include "config/option.h"
#include "opl/opl.h"

/* A scalar as YAML types it: unless it is quoted, true, 7 and 0.5 are not strings. A null is
 * WEIR_TYPE_EMPTY, and a list or a map is WEIR_TYPE_MISSING. */
weir_value weir_yaml_value(const weir_yaml *node);
/* An option's `check`, for a YAML option that must be one value. */
WEIR_NODISCARD weir_status weir_check_scalar(const void *member, weir_error *err);

/* "is Log", "is Span" or "is Metric". */
static inline const char *weir_signal_test(weir_signal signal)
{
    return signal == WEIR_LOGS ? "is Log" : signal == WEIR_TRACES ? "is Span" : "is Metric";
}

/* Appends `owner["key"]`, where `owner` is "attributes", "resource.attributes" or the like. */
void weir_write_attribute(weir_writer *query, const char *owner, const char *key);

/* Appends a test of the field or attribute `subject`. With `regexp`, a string is a pattern. */
void weir_write_match(weir_writer *query, weir_str subject, weir_value value, bool regexp);

typedef struct weir_attribute_match {
    const char *key;
    const weir_yaml *value;
} weir_attribute_match;

typedef WEIR_LIST_OF(weir_attribute_match) weir_attribute_matches;

extern const weir_option weir_attribute_match_options[];

/* Appends a test of each of one or more attributes, with `joiner` ("and" or "or") between. */
void weir_write_attribute_matches(weir_writer *query, const char *owner,
                                  weir_attribute_matches matches, const char *joiner, bool regexp);

typedef struct weir_severity_match {
    int64_t min;
    bool match_undefined;
} weir_severity_match;

extern const weir_option weir_severity_match_options[];

/* Appends a test of a log's severity number. */
void weir_write_severity_match(weir_writer *query, weir_severity_match match);
