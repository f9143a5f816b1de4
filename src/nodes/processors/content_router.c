/* processor:content_router. The routes are the arms of one `if`, so a mixed batch is split. */
#include "nodes/common/conditions.h"
#include "nodes/common/query_node.h"

typedef struct router_config {
    weir_query_config query;
    const char *key;
    weir_string_map routes;
    const char *default_output;
    bool case_sensitive;
} router_config;

static const weir_option key_options[] = {
    {"resource_attribute", WEIR_FIELD(STRING, router_config, key), .required = true,
     .help = "The key of a resource attribute whose value is a string."},
    {0},
};

static const weir_option options[] = {
    {"routing_key", .kind = WEIR_OPTION_BLOCK, .table = key_options, .required = true,
     .help = "What to route by."},
    {"routes", WEIR_FIELD(STRING_MAP, router_config, routes), .required = true,
     .help = "The port for each value."},
    {"default_output", WEIR_FIELD(STRING, router_config, default_output),
     .help = "The port for records that match no route. Without it they are rejected for good."},
    {"case_sensitive", WEIR_FIELD(BOOL, router_config, case_sensitive), .default_text = "true",
     .help = "Whether the case of a value matters."},
    WEIR_ADMISSION_POLICY,
    {0},
};

static const weir_outcome no_route = {
    .verdict = WEIR_PERMANENT,
    .cause = WEIR_CAUSE_INVALID,
    .reason = "a resource matches no route of the content_router, which has no default_output",
};

static void write_route(weir_writer *query, const char *port)
{
    weir_write_text(query, " { route_to ");
    weir_opl_write_string(query, weir_str_of(port));
    weir_write_text(query, " }\n");
}

static void write_query(weir_writer *query, const router_config *config)
{
    for (size_t i = 0; i < config->routes.count; i++) {
        weir_write_text(query, i == 0 ? "signals | if (" : "else if (");
        weir_write_attribute(query, "resource.attributes", config->key);
        if (!config->case_sensitive) {
            weir_write_text(query, " is String and ");
            weir_write_attribute(query, "resource.attributes", config->key);
        }
        weir_write_text(query, config->case_sensitive ? " == " : " =~ ");
        weir_opl_write_string(query, weir_str_of(config->routes.items[i].key));
        weir_write_byte(query, ')');
        write_route(query, config->routes.items[i].value);
    }
    if (config->default_output == NULL) return;
    weir_write_text(query, "else");
    write_route(query, config->default_output);
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    router_config *config = component->config;
    size_t port;
    if (config->routes.count == 0)
        return weir_component_fail(err, component, "routes", "give at least one route");
    for (size_t i = 0; i < config->routes.count; i++)
        WEIR_TRY(weir_component_need_port(component, "routes", config->routes.items[i].value, &port,
                                          err));
    if (config->default_output != NULL)
        WEIR_TRY(weir_component_need_port(component, "default_output", config->default_output,
                                          &port, err));

    config->query.refusal = &no_route;
    weir_writer query = weir_writer_on(reader->arena->pool);
    write_query(&query, config);
    return weir_query_node_compile_written(component, reader, &query, err);
}

const weir_node_type weir_content_router_processor = {
    .urn = "urn:otel:processor:content_router",
    .summary = "Sends records to a port by the value of a resource attribute.",
    .options = options,
    .config_size = sizeof(router_config),
    .check = check,
    WEIR_QUERY_NODE,
};
