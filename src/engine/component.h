/* Node types, and components: a component is one node of a configuration, checked and ready to
 * run. All cores share it and none changes it. Each core runs it as a weir_node (engine/node.h). */
#pragma once

#include "config/config.h"
#include "engine/ledger.h"
#include "store/disk.h"

typedef struct weir_component weir_component;
typedef struct weir_node weir_node;

/* One of a type's own metrics. The cores' values are added up. */
typedef struct weir_metric {
    const char *name; /* In snake case, with no prefix and no "_total". */
    const char *help;
    bool is_gauge;
} weir_metric;

/* Every function is optional, except `receive` in a processor or an exporter. */
typedef struct weir_node_type {
    const char *urn;     /* "urn:otel:processor:retry" */
    const char *summary; /* One sentence. */
    bool is_absent;      /* This build lacks it, and the summary says why. */
    const weir_option *options;
    const weir_metric *metrics;                  /* Ends with {0}. */
    size_t config_size, shared_size, state_size; /* The engine allocates these, zeroed. */

    /* An extension offers an interface under a name; see weir_component_extension. */
    const char *offers;
    const void *interface;

    /* At load, also for --validate-and-exit, once `options` has filled `component->config`. It
     * checks what a table cannot and compiles what cores will share, but changes nothing outside
     * the process. `release` frees what is not in the reader's arena, also after a failed check. */
    weir_status (*check)(weir_component *component, weir_option_reader *reader, weir_error *err);
    void (*release)(void *config);

    /* Before any core starts: sets up the state that must be whole across cores, which brings its
     * own lock. `pool` is that state's alone. The state outlives a reload while the component's
     * `share_key` stays the same, so it must not point into the component. `unshare` is called
     * only if `share` succeeded. */
    weir_status (*share)(void *shared, weir_pool *pool, const weir_component *component,
                         weir_error *err);
    void (*unshare)(void *shared);

    /* The rest run on the node's core. A node starts after those it sends to. */
    weir_status (*start)(weir_node *node, weir_error *err);
    /* Is given a message, which it must in the end send on or settle. */
    void (*receive)(weir_node *node, weir_message message);
    /* Answers weir_node_wake. */
    void (*wake)(weir_node *node);
    /* Shutdown or a reload has begun: a receiver takes no more, and others stop holding data back.
     * Messages, outcomes and timers still arrive, until no ticket is open and no node is `busy`
     * (with answers left to write, say), or until the deadline. */
    void (*drain)(weir_node *node);
    bool (*busy)(const weir_node *node);
    /* Nacks what the node holds, stops its timers and frees its memory. It sends nothing. Its
     * jobs are done, and what it sent has been answered. Also called after a failed `start`. */
    void (*stop)(weir_node *node);
} weir_node_type;

/* What one core counts for one component. */
typedef struct weir_node_stats {
    weir_counter tally[WEIR_SIGNAL_COUNT][WEIR_TALLY_COUNT];
    weir_counter queued;                   /* Batches in the node's inbox. */
    weir_flow (*flows)[WEIR_SIGNAL_COUNT]; /* For each port. */
    weir_counter *metrics;                 /* For each of the type's own. */
} weir_node_stats;

/* One pipeline of a configuration. */
typedef struct weir_pipeline {
    const weir_pipeline_config *spec;
    struct weir_blueprint *blueprint;
    weir_component *components; /* The spec's nodes, then its extensions. */
    size_t component_count;
    const unsigned *cpus; /* One for each core that runs it. */
    size_t core_count;
    bool pinned; /* The configuration named these CPUs. */
} weir_pipeline;

struct weir_component {
    const weir_node_type *type;
    const weir_node_config *spec; /* Its id, ports, header policies and YAML. */
    const weir_pipeline *pipeline;
    const char *name;    /* For logs: its id, after its pipeline's if there are several. */
    uint64_t generation; /* Counts reloads, from 0. */
    weir_disk *disk;
    void *config;

    /* By default its place in the file and all of its settings, so never log it. `check` may put
     * the name of what the state stands for, such as a directory. */
    const char *share_key;
    void *shared;

    weir_node_stats **stats;    /* For each of the pipeline's cores. */
    weir_node_stats *inherited; /* What earlier generations counted: see engine/totals.h. */
};

/* For `check`: fails at the place of a key of the node's `config`, as weir_option_fail does. */
#define weir_component_fail(err, component, ...) \
    weir_option_fail(err, (component)->spec->config, __VA_ARGS__)

/* The index of the connected port with this name, or WEIR_NO_PORT. */
size_t weir_component_port(const weir_component *component, weir_str name);
/* The same for `check`, where `key` is the setting with the name. The error lists the ports. */
WEIR_NODISCARD weir_status weir_component_need_port(const weir_component *component,
                                                    const char *key, const char *name, size_t *port,
                                                    weir_error *err);
/* For `check`: fails unless the node has a default port that is connected. */
WEIR_NODISCARD weir_status weir_component_need_default_port(const weir_component *component,
                                                            weir_error *err);
/* For `check`: finds the extension `id` of this pipeline, which must offer `offers`. `key` is the
 * setting that names it. Every component's options are parsed before any is checked. Extensions are
 * checked, shared and started before nodes, and stopped after them. */
WEIR_NODISCARD weir_status weir_component_extension(const weir_component *component,
                                                    const char *key, const char *id,
                                                    const char *offers, const weir_component **out,
                                                    weir_error *err);
