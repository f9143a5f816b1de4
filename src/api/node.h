/* A program's own node types, as types that the engine can run. */
#pragma once

#include "api/handles.h"
#include "engine/node.h"

/* Checks and copies `custom`. `*out` is in the arena. */
WEIR_NODISCARD weir_status weir_custom_type_create(const libweir_node_type *custom,
                                                   weir_arena *arena, const weir_node_type **out,
                                                   weir_error *err);

/* WEIR_FULL unless a receiver may take a request that needs `bytes` more of its pool. */
WEIR_NODISCARD weir_status weir_node_admit(const weir_node *node, size_t bytes, weir_error *err);
/* Submits a batch, which it borrows. After WEIR_OK `answer` is called once. */
WEIR_NODISCARD weir_status weir_node_submit_for(weir_node *node, weir_batch *batch,
                                                uint32_t timeout_ms, libweir_answer *answer,
                                                void *context, weir_error *err);
