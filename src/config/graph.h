/* Turns a pipeline's nodes and connections into a checked graph. Private to this folder. */
#pragma once

#include "config/layout.h"

/* Checks the value of `groups`, `pipelines`, `nodes` or `extensions`, which may be NULL: it is a
 * map, and its keys are fit to name things in logs and metrics. */
WEIR_NODISCARD weir_status weir_check_ids(const weir_yaml *map, weir_error *err);

/* Sets the nodes and extensions of `out`, whose names and position are set already. The block's
 * policies are those that the pipeline ends up with. */
WEIR_NODISCARD weir_status weir_graph_read(weir_option_reader *reader,
                                           const weir_pipeline_block *block,
                                           weir_pipeline_config *out, weir_error *err);
