/* A configuration that is bound to node types and checked in full: one generation of the engine.
 * The thread that loads it also destroys it, after every core has finished with it. */
#pragma once

#include "engine/cpus.h"
#include "engine/resend.h"

/* The node types that a configuration may name. */
typedef struct weir_registry {
    const weir_node_type *const *types;
    size_t count;
} weir_registry;

typedef struct weir_blueprint_options {
    weir_registry registry;
    const weir_cpus *cpus;             /* Those that the process may use. */
    const weir_core_allocation *cores; /* Replaces the file's root policy, unless it is NULL. */
    weir_disk *disk;
    uint64_t generation;
} weir_blueprint_options;

typedef struct weir_blueprint {
    weir_pool pool;
    weir_arena arena;
    weir_option_reader reader; /* On the arena. It holds the warnings. */
    weir_config config;
    const char *waits;        /* That of its weir_translation; NULL for the native form. */
    weir_pipeline *pipelines; /* One for each of the configuration's. */
    uint64_t generation;
    weir_resend_table resends;
    atomic_size_t graphs; /* That cores still run from it. */
    weir_link link;       /* For its owner. */
} weir_blueprint;

/* An empty blueprint, whose arena is there to hold a document, or NULL. */
WEIR_NODISCARD weir_blueprint *weir_blueprint_create(void);
/* Checks a substituted `otel_dataflow/v1` document, and every node in it. */
WEIR_NODISCARD weir_status weir_blueprint_bind(weir_blueprint *blueprint, const weir_yaml *document,
                                               const weir_blueprint_options *options,
                                               weir_error *err);
/* Accepts NULL. Its shared state must have been let go of (engine/shares.h). */
void weir_blueprint_destroy(weir_blueprint *blueprint);

/* Zeroed counters for the ports and metrics of a component, or NULL. */
WEIR_NODISCARD weir_node_stats *weir_node_stats_create(const weir_component *component,
                                                       weir_arena *arena);

/* The type with this full URN, or NULL. */
const weir_node_type *weir_registry_find(weir_registry registry, const char *urn);
