/* What the fuzzers of both forms of configuration hold a native document to. */
#pragma once

#include "config/config.h"

static inline void check_same(const weir_yaml *a, const weir_yaml *b)
{
    WEIR_ASSERT(a->kind == b->kind && a->count == b->count);
    WEIR_ASSERT(weir_str_equal(weir_str_of(a->text), weir_str_of(b->text)));
    WEIR_ASSERT(weir_str_equal(weir_str_of(a->key), weir_str_of(b->key)));
    WEIR_ASSERT(weir_yaml_locate(a, 2, 3).line >= a->position.line);
    for (a = a->first, b = b->first; a != NULL; a = a->next, b = b->next)
        check_same(a, b);
}

static inline void check_printing(const weir_yaml *root, weir_arena *arena)
{
    weir_writer out = weir_writer_on(arena->pool);
    weir_yaml_print(root, &out);
    weir_yaml *again;
    WEIR_ASSERT(!out.failed);
    WEIR_ASSERT(weir_yaml_parse(weir_writer_str(&out), "again", arena, &again, NULL) == WEIR_OK);
    WEIR_ASSERT(weir_yaml_substitute(again, WEIR_YAML_NATIVE, arena, NULL) == WEIR_OK);
    check_same(root, again);
    weir_writer_release(&out);
}

static inline void check_graph(const weir_pipeline_config *pipeline)
{
    for (size_t n = 0; n < pipeline->nodes.count; n++) {
        const weir_node_config *node = &pipeline->nodes.items[n];
        size_t edges = 0;
        for (size_t p = 0; p < node->ports.count; p++) {
            const weir_port_config *port = &node->ports.items[p];
            for (size_t t = 0; t < port->targets.count; t++, edges++)
                WEIR_ASSERT(port->targets.items[t] > n &&
                            port->targets.items[t] < pipeline->nodes.count);
        }
        WEIR_ASSERT((edges == 0) == (node->kind == WEIR_EXPORTER));
        WEIR_ASSERT(node->default_port == WEIR_NO_PORT || node->default_port < node->ports.count);
    }
}

/* A finding must not depend on this machine's files. */
static inline bool reads_a_file(const weir_yaml *node)
{
    for (const weir_yaml *item = node->first; item != NULL; item = item->next)
        if (reads_a_file(item)) return true;
    if (node->text == NULL) return false;
    bool is_path = weir_str_is(weir_str_of(node->key), "file") ||
                   weir_str_is(weir_str_of(node->key), "filename");
    return is_path ? strcmp(node->text, "/dev/null") != 0 : strstr(node->text, "${file:") != NULL;
}

/* What passes the checks must be a graph that the engine can trust. */
static inline void check_document(const weir_yaml *root, weir_arena *arena)
{
    weir_config config;
    weir_error err;
    check_printing(root, arena);
    if (weir_config_read(&(weir_option_reader){arena}, root, &config, &err) != WEIR_OK) return;
    for (size_t i = 0; i < config.pipelines.count; i++)
        check_graph(&config.pipelines.items[i]);
}
