/* One core's copy of one pipeline: its nodes, their inboxes and their ledger. */
#pragma once

#include "engine/node.h"

typedef struct weir_port {
    size_t sent;
    bool congested; /* A send left it full, and its node has not run since. */
} weir_port;

typedef enum weir_graph_phase {
    WEIR_GRAPH_RUNNING,
    WEIR_GRAPH_DRAINING,  /* Finishing what is in flight. */
    WEIR_GRAPH_STOPPING,  /* Nacking the rest. */
    WEIR_GRAPH_ANSWERING, /* Letting receivers write their last answers. */
    WEIR_GRAPH_CLOSING,   /* Stopping receivers and extensions. */
    WEIR_GRAPH_FINISHED,
} weir_graph_phase;

typedef struct weir_graph {
    const weir_pipeline *pipeline;
    weir_node *nodes; /* One for each component. */
    weir_ledger ledger;
    weir_graph_phase phase;
    weir_timer phase_deadline;
    weir_timer sweep; /* Runs while messages wait in inboxes. */
    weir_arena arena;
    weir_link link; /* In its core's list. */
} weir_graph;

/* `core` is the index among the pipeline's cores. Returns NULL if memory ran out. */
WEIR_NODISCARD weir_graph *weir_graph_create(const weir_pipeline *pipeline, size_t core,
                                             weir_host *host, weir_timers *timers);
/* After a failure the graph must still be drained. */
WEIR_NODISCARD weir_status weir_graph_start(weir_graph *graph, weir_error *err);
/* Delivers messages and outcomes until nothing can move, and says whether anything did. */
bool weir_graph_run(weir_graph *graph);
/* Begins the way to WEIR_GRAPH_FINISHED. A second call can only bring the deadline forward. */
void weir_graph_drain(weir_graph *graph, uint64_t timeout_ns);
/* The graph has finished. */
void weir_graph_destroy(weir_graph *graph);
