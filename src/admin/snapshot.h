/* The engine's counters at one moment. It points into the newest generation, so it must be used
 * before the loop turns again. */
#pragma once

#include "engine/engine.h"

typedef struct weir_node_totals {
    const weir_component *component;
    const char *pipeline; /* "group:id" */
    const weir_node_stats *stats;
} weir_node_totals;

typedef struct weir_snapshot {
    const weir_engine *engine;
    const weir_blueprint *blueprint;
    weir_node_totals *nodes; /* The components of each pipeline in turn. */
    size_t node_count;
    size_t used_bytes, resident_bytes;
} weir_snapshot;

/* The engine must have a generation. False if memory ran out. */
WEIR_NODISCARD bool weir_snapshot_take(const weir_engine *engine, weir_arena *arena,
                                       weir_snapshot *out);

/* What the cores' pools have in use, which is what the byte budget counts. */
size_t weir_used_bytes(const weir_engine *engine);
/* A pipeline's name on the admin port, or NULL if memory ran out. */
const char *weir_pipeline_key(const weir_pipeline *pipeline, weir_arena *arena);
