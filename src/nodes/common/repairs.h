/* The metrics of an exporter that converts, and so may repair. They come first in its list. */
#pragma once

#include "engine/node.h"

enum { WEIR_METRIC_REPAIRED_STRINGS, WEIR_METRIC_REPAIRED_IDS, WEIR_REPAIR_METRIC_COUNT };

#define WEIR_REPAIR_METRICS                                                            \
    [WEIR_METRIC_REPAIRED_STRINGS] = {"repaired_strings",                              \
                                      "Strings in which invalid UTF-8 was replaced."}, \
    [WEIR_METRIC_REPAIRED_IDS] = {"repaired_ids",                                      \
                                  "Trace and span ids of the wrong length, which were cleared."}

static inline void weir_count_repairs(const weir_node *node, const weir_repairs *repairs)
{
    weir_counter_add(weir_node_metric(node, WEIR_METRIC_REPAIRED_STRINGS), repairs->invalid_utf8);
    weir_counter_add(weir_node_metric(node, WEIR_METRIC_REPAIRED_IDS), repairs->invalid_ids);
}
