/* An `include` or `exclude` block as the Collector's processors have it: a record matches if it
 * passes every key that is written. */
#pragma once

#include "nodes/common/conditions.h"

typedef struct weir_selection {
    enum { WEIR_MATCH_STRICT, WEIR_MATCH_REGEXP } match_type;
    weir_strings services, span_names, metric_names, log_bodies, log_severity_texts;
    uint32_t span_kinds;
    weir_severity_match severity;
    bool has_severity;
    weir_attribute_matches attributes, resources;
} weir_selection;

extern const weir_option weir_selection_options[];
/* The block's `check`. */
WEIR_NODISCARD weir_status weir_check_selection(const void *member, weir_error *err);

/* Appends an OPL condition in parentheses. */
void weir_write_selection(weir_writer *query, const weir_selection *selection);
