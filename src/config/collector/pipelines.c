/* All of the Collector's pipelines become one graph, since they share receivers and exporters:
 *
 *     receiver/ID
 *       -> signals/ID            a type_router
 *       -> logs_of/ID            a fanout to the pipelines of that signal
 *       -> PIPELINE:ID ...       the processors
 *       -> exporters/PIPELINE    a fanout
 *       -> exporter/ID
 *
 * A router or a fanout with only one way to go is left out. Each pipeline has its own processors,
 * as in the Collector. The graph is built from its end, so each step knows the id it leads to. */
#include "config/collector/translator.h"

enum { MAX_PIPELINES = 256, MAX_LIST_PARTS = 64 }; /* A fanout has at most 64 ports. */

typedef struct part_list {
    weir_part *items[MAX_LIST_PARTS];
    size_t count;
} part_list;

typedef struct pipeline {
    const weir_yaml *yaml;
    weir_signal signal;
    part_list receivers, processors, exporters;
    const char *entry; /* The id of its first node. */
} pipeline;

typedef struct graph {
    weir_translator *t;
    pipeline *pipelines;
    size_t count;
    weir_yaml *nodes, *connections;
} graph;

static bool has_part(const part_list *list, const weir_part *part)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == part) return true;
    return false;
}

static void read_list(weir_translator *t, const pipeline *p, weir_node_kind kind, part_list *out)
{
    const char *key = weir_words(t, "%ss", weir_node_kind_name(kind));
    const weir_yaml *ids = weir_setting(p->yaml, key);
    if (ids == NULL && kind != WEIR_PROCESSOR)
        weir_problem(t, p->yaml->key_position, "the pipeline %.100s has no %s", p->yaml->key, key);
    if (!weir_expect(t, ids, WEIR_YAML_LIST)) return;
    if (ids->count > MAX_LIST_PARTS) {
        weir_problem(t, ids->key_position, "a pipeline has at most %d %s", MAX_LIST_PARTS, key);
        return;
    }
    for (const weir_yaml *id = ids->first; id != NULL; id = id->next) {
        weir_part *part = weir_use_part(t, kind, id);
        if (part == NULL || part->type == NULL) continue;
        part->signals |= 1U << p->signal;
        if (part->type->signals != 0 && (part->type->signals & 1U << p->signal) == 0)
            weir_problem(t, id->position, "the receiver %.100s has no %s", part->id,
                         weir_signal_name(p->signal));
        if (!has_part(out, part))
            out->items[out->count++] = part;
        else if (kind == WEIR_PROCESSOR)
            weir_problem(t, id->position, "the processor %.100s is listed twice", part->id);
    }
}

static void read_pipeline(weir_translator *t, const weir_yaml *yaml, pipeline *p)
{
    weir_str id = weir_str_of(yaml->key), name = weir_str_cut(&id, '/');
    p->yaml = yaml;
    weir_check_name(t, yaml);
    while (p->signal < WEIR_SIGNAL_COUNT && !weir_str_is(name, weir_signal_name(p->signal)))
        p->signal++;
    if (p->signal == WEIR_SIGNAL_COUNT) {
        weir_problem(t, yaml->key_position,
                     "the pipeline %.100s is not supported: weir carries logs, traces and metrics",
                     yaml->key);
        return;
    }
    weir_apply_rules(
        t,
        WEIR_RULES({"receivers", WEIR_PASS}, {"processors", WEIR_PASS}, {"exporters", WEIR_PASS}),
        yaml, NULL);
    read_list(t, p, WEIR_RECEIVER, &p->receivers);
    read_list(t, p, WEIR_PROCESSOR, &p->processors);
    read_list(t, p, WEIR_EXPORTER, &p->exporters);
}

/* ---- Nodes and connections ---- */

/* `port` is NULL for the default one. */
static void add_connection(graph *g, const char *from, const char *port, const char *to)
{
    weir_translator *t = g->t;
    weir_yaml *connection = weir_push(t, g->connections, weir_make(t, WEIR_YAML_MAP));
    weir_put_text(t, connection, "from", port ? weir_words(t, "%s[\"%s\"]", from, port) : from);
    weir_put_text(t, connection, "to", to);
}

/* Adds a node that leads to `next`, unless that is NULL, and returns its id. */
static const char *add_node(graph *g, const char *id, const weir_yaml *node, const char *next)
{
    if (node == NULL) return id;
    if (weir_yaml_get(g->nodes, id) != NULL)
        weir_problem(g->t, node->position, "two nodes would be named %.100s; rename one", id);
    if (g->nodes->count <= WEIR_MAX_PIPELINE_NODES) weir_put_key(g->t, g->nodes, id, node);
    if (next != NULL) add_connection(g, id, NULL, next);
    return id;
}

static const char *add_row(graph *g, const weir_part *part, const weir_yaml *stage,
                           const char *next)
{
    if (stage == NULL) return next;
    next = add_row(g, part, stage->next, next);
    return add_node(g, weir_words(g->t, "%s/%s", stage->key, part->id), stage, next);
}

static void add_part(graph *g, weir_part *part, const char *next)
{
    const char *id = weir_words(g->t, "%s/%s", weir_node_kind_name(part->kind), part->id);
    add_node(g, id, part->node, add_row(g, part, weir_first(part->after), next));
    part->entry = add_row(g, part, weir_first(part->before), id);
}

static weir_yaml *make_node(weir_translator *t, const char *type)
{
    weir_yaml *node = weir_make(t, WEIR_YAML_MAP);
    weir_put_text(t, node, "type", type);
    return node;
}

/* `targets` maps port names to ids. Returns the id of a node that leads to them. */
static const char *add_splitter(graph *g, const char *id, weir_yaml *node, const weir_yaml *targets)
{
    weir_translator *t = g->t;
    for (const weir_yaml *target = weir_first(targets); target != NULL; target = target->next) {
        weir_push(t, weir_open(t, node, "outputs", WEIR_YAML_LIST), weir_make_text(t, target->key));
        add_connection(g, id, target->key, target->text);
    }
    return add_node(g, id, node, NULL);
}

static const char *add_fanout(graph *g, const char *id, const weir_yaml *targets)
{
    weir_translator *t = g->t;
    if (weir_first(targets) == NULL) return NULL;
    if (targets->count == 1) return targets->first->text;
    weir_yaml *node = make_node(t, "processor:fanout");
    weir_yaml *destinations = weir_open(t, node, "config/destinations", WEIR_YAML_LIST);
    for (const weir_yaml *target = targets->first; target != NULL; target = target->next)
        weir_put_text(t, weir_push(t, destinations, weir_make(t, WEIR_YAML_MAP)), "port",
                      target->key);
    return add_splitter(g, id, node, targets);
}

static void add_pipeline(graph *g, pipeline *p)
{
    weir_translator *t = g->t;
    t->position = p->yaml->key_position;
    weir_yaml *targets = weir_make(t, WEIR_YAML_MAP);
    for (size_t i = 0; i < p->exporters.count; i++) {
        const weir_part *exporter = p->exporters.items[i];
        weir_put_key(t, targets, exporter->id, weir_make_text(t, exporter->entry));
    }
    p->entry = add_fanout(g, weir_words(t, "exporters/%s", p->yaml->key), targets);
    for (size_t i = p->processors.count; i-- > 0;) {
        const weir_part *processor = p->processors.items[i];
        if (processor->type->native != NULL)
            p->entry = add_node(g, weir_words(t, "%s:%s", p->yaml->key, processor->id),
                                processor->node, p->entry);
    }
}

static const char *add_way_for_signal(graph *g, const weir_part *receiver, weir_signal signal)
{
    weir_translator *t = g->t;
    const char *name = weir_signal_name(signal);
    weir_yaml *targets = weir_make(t, WEIR_YAML_MAP);
    for (const pipeline *p = g->pipelines; p < g->pipelines + g->count; p++) {
        if (p->signal == signal && has_part(&p->receivers, receiver) && p->entry != NULL)
            weir_put_key(t, targets, p->yaml->key, weir_make_text(t, p->entry));
    }
    const char *id = weir_words(t, "%s_of/%s", name, receiver->id);
    if (weir_first(targets) != NULL) return add_fanout(g, id, targets);

    weir_yaml *refusal = make_node(t, "exporter:error");
    weir_put_text(t, refusal, "config/message", weir_words(t, "no pipeline takes %s", name));
    weir_put_text(t, refusal, "config/permanent", "true");
    return add_node(g, id, refusal, NULL);
}

static void add_receiver(graph *g, weir_part *receiver)
{
    weir_translator *t = g->t;
    t->position = receiver->settings->key_position;
    weir_yaml *targets = weir_make(t, WEIR_YAML_MAP);
    const char *next = NULL;
    bool one_way = true;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (((receiver->signals | receiver->type->signals) & 1U << signal) == 0) continue;
        const char *way = add_way_for_signal(g, receiver, signal);
        one_way &= next == NULL || strcmp(next, way) == 0;
        next = way;
        weir_put_text(t, targets, weir_signal_name(signal), way);
    }
    if (!one_way)
        next = add_splitter(g, weir_words(t, "signals/%s", receiver->id),
                            make_node(t, "processor:type_router"), targets);
    add_part(g, receiver, next);
}

/* So that the printed graph reads in the direction of the data. */
static void reverse(weir_yaml *parent)
{
    weir_yaml *rest = parent->first;
    parent->last = rest;
    parent->first = NULL;
    while (rest != NULL) {
        weir_yaml *item = rest;
        rest = item->next;
        item->next = parent->first;
        parent->first = item;
    }
}

static bool needs_node(const weir_part *part, weir_node_kind kind)
{
    return part->kind == kind && part->type->native != NULL;
}

static void build(graph *g)
{
    weir_translator *t = g->t;
    t->position = t->root->position;
    weir_yaml *native = weir_open(t, t->document, "groups/collector/pipelines/main", WEIR_YAML_MAP);
    for (const weir_part *part = t->parts; part != NULL; part = part->next) {
        if (needs_node(part, WEIR_EXTENSION))
            weir_put_key(t, weir_open(t, native, "extensions", WEIR_YAML_MAP), part->id,
                         part->node);
    }
    g->nodes = weir_open(t, native, "nodes", WEIR_YAML_MAP);
    g->connections = weir_open(t, native, "connections", WEIR_YAML_LIST);
    if (t->out_of_memory) return;

    for (weir_part *part = t->parts; part != NULL; part = part->next)
        if (needs_node(part, WEIR_EXPORTER)) add_part(g, part, NULL);
    for (size_t i = 0; i < g->count; i++)
        add_pipeline(g, &g->pipelines[i]);
    for (weir_part *part = t->parts; part != NULL; part = part->next)
        if (needs_node(part, WEIR_RECEIVER)) add_receiver(g, part);
    reverse(g->nodes);
    reverse(g->connections);
}

static const char *describe_waits(const graph *g)
{
    weir_writer text = weir_writer_on(g->t->arena->pool);
    for (const weir_part *receiver = g->t->parts; receiver != NULL; receiver = receiver->next) {
        if (!needs_node(receiver, WEIR_RECEIVER)) continue;
        weir_write_format(&text, "# receiver %s: %s\n", receiver->id,
                          receiver->type->waiter ? receiver->type->waiter : "senders wait for");
        for (const pipeline *p = g->pipelines; p < g->pipelines + g->count; p++) {
            if (!has_part(&p->receivers, receiver)) continue;
            weir_write_format(&text, "#   %s:", p->yaml->key);
            for (size_t i = 0; i < p->exporters.count; i++)
                weir_write_format(&text, "%s %s%s", i > 0 ? "," : "", p->exporters.items[i]->id,
                                  p->exporters.items[i]->stores ? " (only its disk buffer)" : "");
            weir_write_byte(&text, '\n');
        }
    }
    return weir_keep_text(g->t, &text);
}

const char *weir_translate_pipelines(weir_translator *t, const weir_yaml *pipelines)
{
    graph g = {t};
    size_t count = weir_expect(t, pipelines, WEIR_YAML_MAP) ? pipelines->count : 0;
    if (count == 0 || count > MAX_PIPELINES) {
        weir_problem(t, t->root->position, "service.pipelines needs from 1 to %d pipelines",
                     MAX_PIPELINES);
    } else {
        g.pipelines = weir_arena_zeroed(t->arena, count, sizeof *g.pipelines);
        t->out_of_memory |= g.pipelines == NULL;
        for (const weir_yaml *yaml = pipelines->first; yaml && g.pipelines; yaml = yaml->next)
            read_pipeline(t, yaml, &g.pipelines[g.count++]);
    }
    weir_translate_parts(t);
    if (t->problems != NULL || t->out_of_memory) return "";
    build(&g);
    return describe_waits(&g);
}
