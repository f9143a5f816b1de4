/* A node's counters over all cores and generations, for the thread that owns the engine.
 *
 * A reload makes new counters, while the old ones go on counting until their generation has
 * drained. They are then folded into the same node of the newest generation, so a total never goes
 * down for as long as the node keeps its pipeline, id and type. */
#pragma once

#include "engine/engine.h"

/* The generation that runs or, during shutdown, the last that ran. NULL once all have gone. */
const weir_blueprint *weir_engine_newest(const weir_engine *engine);

/* For a component of the newest generation. The result is in the arena, or NULL. */
WEIR_NODISCARD const weir_node_stats *
weir_engine_totals(const weir_engine *engine, const weir_component *component, weir_arena *arena);

/* Passes on the counts of a generation that has drained, and has left the engine's list. */
void weir_engine_inherit(weir_engine *engine, const weir_blueprint *drained);
