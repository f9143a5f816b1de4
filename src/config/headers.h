/* Which request headers a receiver keeps with a batch, and which of those an exporter sends on. */
#pragma once

#include "config/option.h"

typedef struct weir_capture_rule {
    weir_strings match_names;
    const char *store_as; /* NULL to store a header under the name that matched, in lower case. */
} weir_capture_rule;

typedef struct weir_header_capture {
    WEIR_LIST_OF(weir_capture_rule) rules; /* With none, nothing is captured. */
    /* A header past one of these limits is skipped. */
    size_t max_entries;
    size_t max_name_bytes;
    size_t max_value_bytes;
} weir_header_capture;

typedef enum weir_header_selector {
    WEIR_HEADERS_NONE,
    WEIR_HEADERS_ALL,
    WEIR_HEADERS_NAMED,
} weir_header_selector;

typedef enum weir_header_action { WEIR_HEADER_PROPAGATE, WEIR_HEADER_DROP } weir_header_action;

typedef enum weir_header_naming {
    WEIR_HEADER_NAME_INHERITED,
    WEIR_HEADER_NAME_PRESERVED,
    WEIR_HEADER_NAME_STORED,
} weir_header_naming;

typedef struct weir_header_override {
    weir_strings stored_names;
    weir_header_action action;
    weir_header_naming naming;
} weir_header_override;

typedef struct weir_header_setter {
    const char *name, *from;
    const char *fallback; /* Or NULL. */
} weir_header_setter;

typedef WEIR_LIST_OF(weir_header_setter) weir_header_setters;

/* A zeroed policy sends nothing. */
typedef struct weir_header_propagation {
    weir_header_selector selector;
    weir_strings named;
    weir_header_action action;
    weir_header_naming naming;
    WEIR_LIST_OF(weir_header_override) overrides;
    weir_header_setters setters;
} weir_header_propagation;

extern const weir_option weir_header_capture_options[];
extern const weir_option weir_header_propagation_options[];

/* The first rule that captures a header, or NULL. In both calls, names match in any case. */
const weir_capture_rule *weir_header_capture_rule(const weir_header_capture *capture,
                                                  weir_str wire_name);
/* The name to send a captured header under: one of the two given, or empty to leave it out. */
weir_str weir_header_outbound_name(const weir_header_propagation *propagation, weir_str wire_name,
                                   weir_str stored_name);
