/* A processor that runs a query plan: it sends each port its records, and the sender hears back
 * once all have answered. Such a type needs only its options, and a `check` that compiles a query,
 * which it may write itself with weir_opl_write_string:
 *
 *     typedef struct filter_config { weir_query_config query; ... } filter_config;
 *     const weir_node_type weir_filter_processor = {..., .check = check, WEIR_QUERY_NODE};
 */
#pragma once

#include "engine/node.h"
#include "opl/opl.h"

/* The first member of the type's config. */
typedef struct weir_query_config {
    weir_opl_plan *plan;
    const size_t *ports; /* The node's port for each of the plan's. */
    /* A router may set this before compiling. Records that reach the end of the query are then
     * nacked with it, and the node needs no default port. */
    const weir_outcome *refusal;
} weir_query_config;

/* The type's state, or the first member of it. */
typedef struct weir_query_state {
    weir_node *node;
    weir_opl_state *opl;
    weir_opl_sequence sequence; /* What sequence() gives next. */
    weir_message *message;      /* The one that the query is running on. */
} weir_query_state;

typedef struct weir_query_source {
    weir_str text;
    /* The scalar that holds the text, so that errors point into it. If the type wrote the text this
     * is NULL, and they point at the node. */
    const weir_yaml *yaml;
    weir_opl_language language;
    bool keys_ignore_case;
    bool written_by_host;
} weir_query_source;

/* For `check`: compiles the config's plan, in place of any that it has, against the node's
 * connected ports. It fails if records can reach a default port that is not connected. */
WEIR_NODISCARD weir_status weir_query_node_compile(weir_component *component,
                                                   weir_option_reader *reader,
                                                   const weir_query_source *source,
                                                   weir_error *err);

/* The same for OPL that the type wrote itself. It releases the writer. */
WEIR_NODISCARD weir_status weir_query_node_compile_written(weir_component *component,
                                                           weir_option_reader *reader,
                                                           weir_writer *query, weir_error *err);

/* An entry for the option table of each of df_engine's routers. */
#define WEIR_ADMISSION_POLICY \
    {"admission_policy", WEIR_IGNORED("a full port holds senders back, and refuses nothing")}

extern const weir_metric weir_query_node_metrics[];
void weir_query_node_release(void *config);
WEIR_NODISCARD weir_status weir_query_node_start(weir_node *node, weir_error *err);
void weir_query_node_receive(weir_node *node, weir_message message);
void weir_query_node_stop(weir_node *node);

/* The rest of a weir_node_type that adds nothing of its own to running the plan. */
#define WEIR_QUERY_NODE                                                         \
    .metrics = weir_query_node_metrics, .state_size = sizeof(weir_query_state), \
    .release = weir_query_node_release, .start = weir_query_node_start,         \
    .receive = weir_query_node_receive, .stop = weir_query_node_stop
