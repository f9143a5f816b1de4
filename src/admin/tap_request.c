#include "admin/tap_request.h"

#include "net/url.h"

typedef struct parameters {
    const char *node, *port, *where;
    weir_text_style style;
    size_t rate, count;
} parameters;

static const weir_option parameter_table[] = {
    {"node", WEIR_FIELD(STRING, parameters, node)},
    {"port", WEIR_FIELD(STRING, parameters, port)},
    {"where", WEIR_FIELD(STRING, parameters, where)},
    {"format", WEIR_FIELD(ENUM, parameters, style), .default_text = "record_json",
     WEIR_CHOICES({"pretty", WEIR_TEXT_PRETTY}, {"record_json", WEIR_TEXT_JSON})},
    {"rate", WEIR_FIELD(COUNT, parameters, rate), .default_text = "20", .min = "1", .max = "1000"},
    {"count", WEIR_FIELD(COUNT, parameters, count)},
    {0},
};

static weir_status read_parameters(weir_str query, weir_arena *arena, parameters *out,
                                   weir_error *err)
{
    for (const weir_option *option = parameter_table; option->name != NULL; option++) {
        const char *text = option->default_text;
        weir_str encoded;
        if (weir_url_query_find(query, option->name, &encoded) && encoded.len > 0) {
            weir_writer decoded = weir_writer_on(arena->pool);
            weir_url_decode(&decoded, encoded, true);
            text = decoded.failed ? NULL : weir_arena_copy(arena, weir_writer_str(&decoded));
            weir_writer_release(&decoded);
            if (text == NULL) return weir_fail_memory(err);
        }
        if (text != NULL) WEIR_TRY(weir_option_parse_text(option, text, out, err));
    }
    return WEIR_OK;
}

/* The node that the log calls `name`, or else the only one that it could mean. */
static const weir_component *find_node(const weir_blueprint *blueprint, const char *name,
                                       weir_error *err)
{
    const weir_component *only = NULL;
    size_t matches = 0;
    char choices[WEIR_ERROR_SIZE / 2] = "";
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = 0; j < pipeline->spec->nodes.count; j++) {
            const weir_component *node = &pipeline->components[j];
            if (strcmp(node->name, name) == 0) return node;
            if (weir_node_is_named(pipeline->spec, node->spec, name) && matches++ == 0) only = node;
            weir_append_name(choices, sizeof choices, node->name);
        }
    }
    if (matches == 1) return only;
    weir_fail(err, WEIR_INVALID, "%s named '%.100s'; choose from: %s",
              matches == 0 ? "no node is" : "several nodes are", name, choices);
    return NULL;
}

static bool has_port(const weir_component *node, const char *name)
{
    return name == NULL || weir_component_port(node, weir_str_of(name)) != WEIR_NO_PORT;
}

static weir_status fail_port(const weir_component *node, const char *name, weir_error *err)
{
    char choices[WEIR_ERROR_SIZE / 2] = "";
    for (size_t i = 0; i < node->spec->ports.count; i++) {
        const weir_port_config *port = &node->spec->ports.items[i];
        if (port->targets.count > 0) weir_append_name(choices, sizeof choices, port->name);
    }
    return weir_fail(err, WEIR_INVALID, "%s has no connected port '%.100s'%s%s", node->name, name,
                     choices[0] != '\0' ? "; it has: " : "", choices);
}

weir_status weir_tap_request_read(weir_str query, const weir_blueprint *blueprint,
                                  weir_arena *arena, weir_tap_request *out, weir_error *err)
{
    *out = (weir_tap_request){0};
    parameters given = {.node = ""};
    WEIR_TRY(read_parameters(query, arena, &given, err));
    const weir_component *node = find_node(blueprint, given.node, err);
    if (node == NULL) return WEIR_INVALID;
    if (!has_port(node, given.port)) return fail_port(node, given.port, err);

    *out = (weir_tap_request){
        .group = weir_arena_copy(arena, weir_str_of(node->pipeline->spec->group)),
        .pipeline = weir_arena_copy(arena, weir_str_of(node->pipeline->spec->id)),
        .node = weir_arena_copy(arena, weir_str_of(node->spec->id)),
        .port = given.port,
        .style = given.style,
        .rate = given.rate,
        .count = given.count,
    };
    if (out->group == NULL || out->pipeline == NULL || out->node == NULL)
        return weir_fail_memory(err);
    if (given.where == NULL) return WEIR_OK;
    weir_opl_subject subject = {.signals = WEIR_OPL_ALL_SIGNALS, .condition = true};
    return weir_opl_compile_expression(weir_str_of(given.where), subject, arena->pool, &out->filter,
                                       NULL, err);
}

static bool names(const weir_tap_request *request, const weir_component *node)
{
    const weir_pipeline_config *pipeline = node->pipeline->spec;
    return strcmp(node->spec->id, request->node) == 0 &&
           strcmp(pipeline->id, request->pipeline) == 0 &&
           strcmp(pipeline->group, request->group) == 0;
}

bool weir_tap_request_fits(const weir_tap_request *request, const weir_blueprint *blueprint)
{
    for (size_t i = 0; i < blueprint->config.pipelines.count; i++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[i];
        for (size_t j = 0; j < pipeline->spec->nodes.count; j++) {
            const weir_component *node = &pipeline->components[j];
            if (names(request, node)) return has_port(node, request->port);
        }
    }
    return false;
}

bool weir_tap_request_covers(const weir_tap_request *request, const weir_component *from,
                             size_t port, const weir_component *to)
{
    if (to->spec->kind == WEIR_EXPORTER && names(request, to)) return true;
    return names(request, from) && (request->port == NULL ||
                                    strcmp(from->spec->ports.items[port].name, request->port) == 0);
}
