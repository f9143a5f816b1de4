/* What a query does with a batch of tables: the operations of pdata/batch_ops.h by these names.
 *
 * Points and exemplars have several tables each, whose rows follow in the order of their ids. */
#pragma once

#include "pdata/batch.h"

WEIR_NODISCARD weir_status weir_otap_rows(weir_batch *batch, weir_level level, weir_arena *arena,
                                          weir_rows *out, weir_error *err);
WEIR_NODISCARD weir_status weir_otap_project(weir_batch *batch, const weir_path *paths,
                                             size_t count, weir_arena *arena, weir_vector *out,
                                             weir_error *err);
WEIR_NODISCARD weir_status weir_otap_attributes(weir_batch *batch, weir_level level,
                                                weir_arena *arena, weir_attributes *out,
                                                weir_error *err);
WEIR_NODISCARD weir_status weir_otap_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                                          weir_batch **out, weir_error *err);
