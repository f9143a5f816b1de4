/* The nodes are read in file order and the connections become a flat list of edges. The graph is
 * then sorted, which finds any cycle, pruned, and copied out with its nodes renumbered. */
#include "config/graph.h"

#include "config/option_keys.h"

enum { MAX_ID_BYTES = 200 };

typedef struct vertex {
    weir_node_config node;
    const weir_yaml *yaml;
    const char *default_output;
    bool ports_declared;
    weir_port_config *ports; /* What `node.ports` points to. */
    size_t port_capacity;

    enum { UNSEEN, VISITING, SORTED } state;
    const struct vertex *feeds; /* While VISITING: the node that the search came from. */
    size_t inputs, outputs;     /* Edges that have not been pruned. */
    bool pruned;
    size_t index; /* In the finished pipeline. */
} vertex;

typedef struct edge {
    vertex *from, *to;
    size_t port;
    weir_position position;
} edge;

typedef struct graph {
    weir_option_reader *reader;
    weir_arena *arena;
    weir_error *err;
    const weir_pipeline_block *block;
    weir_pipeline_config *pipeline;
    vertex *vertices;
    size_t vertex_count;
    edge *edges;
    size_t edge_count;
    vertex **sorted;
    size_t sorted_count;
} graph;

static weir_status check_id(const char *id, weir_position position, weir_error *err)
{
    size_t len = strlen(id);
    bool valid = len > 0 && len <= MAX_ID_BYTES;
    for (size_t i = 0; i < len; i++)
        valid &= (uint8_t)id[i] >= ' ' && !strchr("[]\x7F", id[i]);
    if (valid) return WEIR_OK;
    return weir_fail_at(err, position, "a name has 1 to %d bytes, and no [, ] or control character",
                        MAX_ID_BYTES);
}

weir_status weir_check_ids(const weir_yaml *map, weir_error *err)
{
    if (map == NULL) return WEIR_OK;
    if (map->kind != WEIR_YAML_MAP) {
        return weir_fail_at(err, map->key_position, "%s: expected a map by id, not %s", map->key,
                            weir_yaml_kind_name(map->kind));
    }
    for (const weir_yaml *item = map->first; item != NULL; item = item->next)
        WEIR_TRY(check_id(item->key, item->key_position, err));
    return WEIR_OK;
}

/* Finds `id` among the keys of `map`, which may be NULL. `what` is "node" or "extension". */
static weir_status find_id(const graph *g, const weir_yaml *map, const char *what, weir_str id,
                           weir_position position, size_t *index)
{
    const weir_yaml *first = map != NULL ? map->first : NULL;
    *index = 0;
    for (const weir_yaml *item = first; item != NULL; item = item->next, ++*index) {
        if (weir_str_is(id, item->key)) return WEIR_OK;
    }
    weir_suggestion nearest = {.typed = id};
    char ids[WEIR_ERROR_SIZE] = "";
    for (const weir_yaml *item = first; item != NULL; item = item->next) {
        weir_suggestion_offer(&nearest, item->key);
        weir_append_name(ids, sizeof ids, item->key);
    }
    if (nearest.best != NULL) {
        return weir_fail_at(g->err, position, "no %s is named \"%.*s\"; did you mean \"%s\"?", what,
                            WEIR_STR_ARGS(id), nearest.best);
    }
    return weir_fail_at(g->err, position, "no %s is named \"%.*s\"; this pipeline has: %s", what,
                        WEIR_STR_ARGS(id), first != NULL ? ids : "none");
}

/* Ports. */

static size_t find_port(const vertex *v, weir_str name)
{
    for (size_t i = 0; i < v->node.ports.count; i++) {
        if (weir_str_is(name, v->ports[i].name)) return i;
    }
    return WEIR_NO_PORT;
}

static weir_status add_port(graph *g, vertex *v, weir_str name, weir_position position)
{
    size_t count = v->node.ports.count;
    if (count == WEIR_MAX_PORTS)
        return weir_fail_at(g->err, position, "a node has at most %d ports", WEIR_MAX_PORTS);
    if (count == v->port_capacity) {
        v->port_capacity = 2 * count + 1;
        weir_port_config *ports = WEIR_ARENA_ARRAY(g->arena, weir_port_config, v->port_capacity);
        if (ports == NULL) return weir_fail_memory(g->err);
        if (count > 0) memcpy(ports, v->ports, count * sizeof *ports);
        v->node.ports.items = v->ports = ports;
    }
    v->ports[count] = (weir_port_config){weir_arena_copy(g->arena, name)};
    if (v->ports[count].name == NULL) return weir_fail_memory(g->err);
    v->node.ports.count++;
    return check_id(v->ports[count].name, position, g->err);
}

static weir_status fail_no_port(const graph *g, const vertex *v, weir_str name,
                                weir_position position)
{
    char names[WEIR_ERROR_SIZE] = "";
    for (size_t i = 0; i < v->node.ports.count; i++)
        weir_append_name(names, sizeof names, v->ports[i].name);
    return weir_fail_at(g->err, position, "\"%s\" has no port \"%.*s\"; its outputs are: %s",
                        v->node.id, WEIR_STR_ARGS(name), names);
}

/* This precedes pruning, so that data meant for a port that leads nowhere cannot take another. */
static weir_status choose_default_port(const graph *g, vertex *v)
{
    weir_str name = weir_str_of(v->default_output != NULL ? v->default_output : "default");
    v->node.default_port = find_port(v, name);
    if (v->node.default_port != WEIR_NO_PORT || v->outputs == 0) return WEIR_OK;
    if (v->default_output != NULL)
        return fail_no_port(g, v, name, weir_yaml_get(v->yaml, "default_output")->position);

    size_t connected = 0, last = 0;
    for (size_t i = 0; i < v->node.ports.count; i++) {
        if (v->ports[i].targets.count == 0) continue;
        connected++;
        last = i;
    }
    if (connected == 1) v->node.default_port = last;
    return WEIR_OK;
}

/* Nodes and extensions. */

static weir_status read_identity(graph *g, const weir_yaml *yaml, const weir_option *table,
                                 weir_node_block *block, weir_node_config *node)
{
    WEIR_TRY(weir_options_parse(g->reader, table, yaml, block, g->err));
    *node = (weir_node_config){.id = yaml->key,
                               .position = yaml->key_position,
                               .type_position = weir_yaml_get(yaml, "type")->position,
                               .config = block->config,
                               .default_port = WEIR_NO_PORT};
    if (node->config == NULL) {
        weir_yaml *none = weir_yaml_new(g->arena, WEIR_YAML_NULL, node->position);
        if (none == NULL) return weir_fail_memory(g->err);
        none->key = "config";
        node->config = none;
    }
    weir_status status = weir_urn_parse(block->type, g->arena, &node->urn, &node->kind, g->err);
    if (status != WEIR_OK) return weir_fail_within_position(g->err, status, node->type_position);
    bool is_extension = node->kind == WEIR_EXTENSION;
    if (is_extension == (table == weir_extension_options)) return WEIR_OK;
    return weir_fail_at(g->err, node->type_position, "%s belongs under `%s`", block->type,
                        is_extension ? "extensions" : "nodes");
}

static weir_status read_extensions(graph *g)
{
    const weir_yaml *map = g->block->extensions;
    if (map == NULL) return WEIR_OK;
    weir_node_config *extensions = WEIR_ARENA_ARRAY(g->arena, weir_node_config, map->count);
    if (extensions == NULL) return weir_fail_memory(g->err);
    g->pipeline->extensions.items = extensions;
    for (const weir_yaml *item = map->first; item != NULL; item = item->next) {
        weir_node_config *extension = &extensions[g->pipeline->extensions.count++];
        WEIR_TRY(read_identity(g, item, weir_extension_options, &(weir_node_block){0}, extension));
    }
    return WEIR_OK;
}

static weir_status read_capabilities(graph *g, vertex *v)
{
    const weir_yaml *map = weir_yaml_get(v->yaml, "capabilities");
    if (map == NULL) return WEIR_OK;
    weir_capability_config *items = WEIR_ARENA_ARRAY(g->arena, weir_capability_config, map->count);
    if (items == NULL) return weir_fail_memory(g->err);
    v->node.capabilities.items = items;
    for (const weir_yaml *item = map->first; item != NULL; item = item->next) {
        weir_capability_config *bound = &items[v->node.capabilities.count++];
        *bound = (weir_capability_config){item->key, .position = item->key_position};
        WEIR_TRY(find_id(g, g->block->extensions, "extension", weir_str_of(item->text),
                         item->position, &bound->extension));
    }
    return WEIR_OK;
}

static weir_status read_node(graph *g, const weir_yaml *yaml, vertex *v)
{
    weir_node_block block = {0};
    WEIR_TRY(read_identity(g, yaml, weir_node_options, &block, &v->node));
    v->yaml = yaml;
    v->default_output = block.default_output;
    v->ports_declared = block.outputs.count > 0;

    const weir_policies_block *policies = &g->block->policies;
    if (v->node.kind == WEIR_RECEIVER)
        v->node.header_capture = block.has_capture ? block.capture : policies->capture;
    else if (block.has_capture)
        return weir_option_fail(g->err, yaml, "header_capture", "only a receiver captures headers");
    if (v->node.kind == WEIR_EXPORTER)
        v->node.header_propagation =
            block.has_propagation ? block.propagation : policies->propagation;
    else if (block.has_propagation)
        return weir_option_fail(g->err, yaml, "header_propagation",
                                "only an exporter sends headers");

    if (v->node.kind == WEIR_EXPORTER && v->ports_declared)
        return weir_option_fail(g->err, yaml, "outputs", "an exporter has none");
    for (size_t i = 0; i < block.outputs.count; i++) {
        weir_str name = weir_str_of(block.outputs.items[i]);
        if (find_port(v, name) != WEIR_NO_PORT)
            return weir_option_fail(g->err, yaml, "outputs", "\"%s\" is listed twice", name.ptr);
        WEIR_TRY(add_port(g, v, name, weir_yaml_get(yaml, "outputs")->position));
    }
    return read_capabilities(g, v);
}

/* Connections. Either end is one value or a list. */

static const weir_yaml *first_end(const weir_yaml *ends)
{
    return ends->kind == WEIR_YAML_LIST ? ends->first : ends;
}

static const weir_yaml *next_end(const weir_yaml *ends, const weir_yaml *end)
{
    return end != ends ? end->next : NULL;
}

static weir_status count_ends(const graph *g, const weir_yaml *ends, size_t *count)
{
    *count = 0;
    for (const weir_yaml *end = first_end(ends); end != NULL; end = next_end(ends, end), ++*count) {
        if (end->kind != WEIR_YAML_SCALAR) {
            return weir_yaml_fail(g->err, end, "%s: expected a node's id, not %s", ends->key,
                                  weir_yaml_kind_name(end->kind));
        }
    }
    return *count > 0 ? WEIR_OK : weir_yaml_fail(g->err, ends, "%s is empty", ends->key);
}

static weir_status find_vertex(const graph *g, weir_str id, weir_position position, vertex **out)
{
    size_t index;
    WEIR_TRY(find_id(g, g->block->nodes, "node", id, position, &index));
    *out = &g->vertices[index];
    return WEIR_OK;
}

/* Reads `id` or `id["port"]` into the edge's `from` and `port`. */
static weir_status read_source(graph *g, const weir_yaml *source, edge *e)
{
    weir_str rest = weir_str_trim(weir_str_of(source->text));
    weir_str id = weir_str_trim(weir_str_cut(&rest, '[')), port = WEIR_STR("default");
    if (strchr(source->text, '[') != NULL) {
        if (rest.len < 3 || strchr("\"'", rest.ptr[0]) == NULL ||
            rest.ptr[rest.len - 2] != rest.ptr[0] || rest.ptr[rest.len - 1] != ']')
            return weir_yaml_fail(g->err, source, "name a port in quotes, as in %.*s[\"errors\"]",
                                  WEIR_STR_ARGS(id));
        port = (weir_str){rest.ptr + 1, rest.len - 3};
    }
    WEIR_TRY(find_vertex(g, id, source->position, &e->from));
    vertex *v = e->from;
    if (v->node.kind == WEIR_EXPORTER)
        return weir_yaml_fail(g->err, source, "\"%s\" is an exporter, so nothing can follow it",
                              v->node.id);

    e->port = find_port(v, port);
    if (e->port != WEIR_NO_PORT) return WEIR_OK;
    if (v->ports_declared) return fail_no_port(g, v, port, source->position);
    e->port = v->node.ports.count;
    return add_port(g, v, port, source->position);
}

static weir_status add_edge(graph *g, edge e, const weir_yaml *target)
{
    e.position = target->position;
    WEIR_TRY(find_vertex(g, weir_str_of(target->text), e.position, &e.to));
    if (e.to->node.kind == WEIR_RECEIVER)
        return weir_yaml_fail(g->err, target, "\"%s\" is a receiver, so no node can send to it",
                              target->text);
    for (const edge *other = g->edges; other < g->edges + g->edge_count; other++) {
        if (other->from == e.from && other->port == e.port && other->to == e.to)
            return weir_yaml_fail(g->err, target, "this connection is also on line %u",
                                  other->position.line);
    }
    e.from->ports[e.port].targets.count++;
    e.from->outputs++;
    e.to->inputs++;
    g->edges[g->edge_count++] = e;
    return WEIR_OK;
}

static weir_status reserve_edges(graph *g)
{
    size_t total = 0;
    for (size_t i = 0; i < g->block->connections.count; i++) {
        const weir_connection_block *c = &g->block->connections.items[i];
        size_t sources, targets;
        WEIR_TRY(count_ends(g, c->from, &sources));
        WEIR_TRY(count_ends(g, c->to, &targets));
        total += sources * targets;
        if (total > WEIR_MAX_PIPELINE_CONNECTIONS)
            return weir_yaml_fail(g->err, c->from, "a pipeline has at most %d connections",
                                  WEIR_MAX_PIPELINE_CONNECTIONS);
    }
    g->edges = WEIR_ARENA_ARRAY(g->arena, edge, total);
    return g->edges != NULL ? WEIR_OK : weir_fail_memory(g->err);
}

static weir_status read_connection(graph *g, const weir_connection_block *c)
{
    for (const weir_yaml *from = first_end(c->from); from != NULL; from = next_end(c->from, from)) {
        edge e = {0};
        WEIR_TRY(read_source(g, from, &e));
        for (const weir_yaml *to = first_end(c->to); to != NULL; to = next_end(c->to, to))
            WEIR_TRY(add_edge(g, e, to));
    }
    return WEIR_OK;
}

/* Several connections can add targets to one port, so this waits until all have been read. */
static weir_status check_broadcast(graph *g, const weir_connection_block *c)
{
    if (c->dispatch != WEIR_DISPATCH_BROADCAST) return WEIR_OK;
    for (const weir_yaml *from = first_end(c->from); from != NULL; from = next_end(c->from, from)) {
        edge e = {0};
        WEIR_TRY(read_source(g, from, &e));
        if (e.from->ports[e.port].targets.count > 1)
            return weir_yaml_fail(g->err, from,
                                  "a connection cannot broadcast; to send each batch to several "
                                  "nodes, use processor:fanout");
    }
    return WEIR_OK;
}

/* Order. */

static weir_status fail_cycle(const graph *g, const edge *closing)
{
    weir_writer path = weir_writer_on(g->arena->pool);
    for (const vertex *v = closing->to; v != closing->from; v = v->feeds)
        weir_write_format(&path, "%s -> ", v->node.id);
    weir_fail_at(g->err, closing->position, "the connections form a cycle: %.*s%s -> %s",
                 WEIR_STR_ARGS(weir_writer_str(&path)), closing->from->node.id,
                 closing->to->node.id);
    weir_writer_release(&path);
    return WEIR_INVALID;
}

/* Appends `v` to the order, after everything that sends to it. */
static weir_status sort_from(graph *g, vertex *v, const vertex *feeds)
{
    if (v->state == SORTED) return WEIR_OK;
    v->state = VISITING;
    v->feeds = feeds;
    for (const edge *e = g->edges; e < g->edges + g->edge_count; e++) {
        if (e->to != v) continue;
        if (e->from->state == VISITING) return fail_cycle(g, e);
        WEIR_TRY(sort_from(g, e->from, v));
    }
    v->state = SORTED;
    g->sorted[g->sorted_count++] = v;
    return WEIR_OK;
}

/* Drops `v` if it lacks an input or an output that it needs, and then looks at its neighbours. */
static weir_status prune_from(graph *g, vertex *v)
{
    bool unfed = v->node.kind != WEIR_RECEIVER && v->inputs == 0;
    bool dead_end = v->node.kind != WEIR_EXPORTER && v->outputs == 0;
    if (v->pruned || (!unfed && !dead_end)) return WEIR_OK;
    v->pruned = true;
    WEIR_TRY(weir_option_warn(g->reader, g->err, NULL, v->node.position, "\"%s\" is left out: %s",
                              v->node.id,
                              unfed ? "no receiver sends to it" : "it leads to no exporter"));
    for (const edge *e = g->edges; e < g->edges + g->edge_count; e++) {
        if (e->from == v) e->to->inputs--;
        if (e->to == v) e->from->outputs--;
        if (e->from == v || e->to == v) WEIR_TRY(prune_from(g, e->from == v ? e->to : e->from));
    }
    return WEIR_OK;
}

static weir_status fill_targets(graph *g, const vertex *v, size_t port_index)
{
    weir_port_config *port = &v->ports[port_index];
    size_t *targets = WEIR_ARENA_ARRAY(g->arena, size_t, port->targets.count), count = 0;
    if (targets == NULL) return weir_fail_memory(g->err);
    for (const edge *e = g->edges; e < g->edges + g->edge_count; e++) {
        if (e->from == v && e->port == port_index && !e->to->pruned)
            targets[count++] = e->to->index;
    }
    port->targets.items = targets;
    port->targets.count = count;
    return WEIR_OK;
}

static weir_status copy_out(graph *g)
{
    weir_pipeline_config *pipeline = g->pipeline;
    weir_node_config *nodes = WEIR_ARENA_ARRAY(g->arena, weir_node_config, g->vertex_count);
    if (nodes == NULL) return weir_fail_memory(g->err);
    pipeline->nodes.items = nodes;
    for (size_t i = 0; i < g->sorted_count; i++) {
        vertex *v = g->sorted[i];
        if (v->pruned) continue;
        v->index = pipeline->nodes.count++;
        nodes[v->index] = v->node;
    }
    if (pipeline->nodes.count == 0)
        return weir_fail_at(g->err, pipeline->position,
                            "pipeline \"%s\" has no path from a receiver to an exporter",
                            pipeline->id);
    for (const vertex *v = g->vertices; v < g->vertices + g->vertex_count; v++) {
        for (size_t port = 0; port < v->node.ports.count; port++)
            WEIR_TRY(fill_targets(g, v, port));
    }
    return WEIR_OK;
}

weir_status weir_graph_read(weir_option_reader *reader, const weir_pipeline_block *block,
                            weir_pipeline_config *out, weir_error *err)
{
    WEIR_TRY(weir_check_ids(block->nodes, err));
    WEIR_TRY(weir_check_ids(block->extensions, err));
    size_t count = block->nodes->count;
    if (count + (block->extensions != NULL ? block->extensions->count : 0) >
        WEIR_MAX_PIPELINE_NODES)
        return weir_fail_at(err, out->position, "a pipeline has at most %d nodes and extensions",
                            WEIR_MAX_PIPELINE_NODES);

    graph g = {reader, reader->arena, err, block, out};
    g.vertices = weir_arena_zeroed(g.arena, count, sizeof(vertex));
    g.sorted = WEIR_ARENA_ARRAY(g.arena, vertex *, count);
    if (g.vertices == NULL || g.sorted == NULL) return weir_fail_memory(err);

    WEIR_TRY(read_extensions(&g));
    for (const weir_yaml *item = block->nodes->first; item != NULL; item = item->next)
        WEIR_TRY(read_node(&g, item, &g.vertices[g.vertex_count++]));
    WEIR_TRY(reserve_edges(&g));
    for (size_t i = 0; i < block->connections.count; i++)
        WEIR_TRY(read_connection(&g, &block->connections.items[i]));
    for (size_t i = 0; i < block->connections.count; i++)
        WEIR_TRY(check_broadcast(&g, &block->connections.items[i]));
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(choose_default_port(&g, &g.vertices[i]));
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(sort_from(&g, &g.vertices[i], NULL));
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(prune_from(&g, &g.vertices[i]));
    return copy_out(&g);
}
