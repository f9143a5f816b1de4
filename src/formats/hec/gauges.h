/* Turns the `fields` of a metric event into gauges. */
#pragma once

#include "formats/hec/grouper.h"

/* The key of the single form, whose value is in "_value", and the prefix of the other's keys. */
#define WEIR_HEC_METRIC_NAME "metric_name"

static inline bool weir_hec_names_metric(weir_str key)
{
    size_t length = sizeof WEIR_HEC_METRIC_NAME - 1;
    return key.len >= length && memcmp(key.ptr, WEIR_HEC_METRIC_NAME, length) == 0 &&
           (key.len == length || key.ptr[length] == ':');
}

/* `fields` is a log record's encoded attributes. Writes a metric to `out->records` for each
 * measurement among them, with the others as its point's attributes. WEIR_INVALID if one has no
 * name or no number; what was written is then the caller's to take back. */
WEIR_NODISCARD weir_status weir_hec_write_gauges(weir_str fields, uint64_t time_ns,
                                                 weir_writer *scratch, weir_hec_grouper *out,
                                                 weir_error *err);
