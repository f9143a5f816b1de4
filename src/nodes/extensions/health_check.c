/* extension:health_check. The cores that carry data answer, so it fails when they are stuck. */
#include "nodes/common/server.h"

typedef struct health_config {
    weir_server_settings server;
    const char *path, *body;
} health_config;

static const weir_option options[] = {
    {"listening_addr", WEIR_FIELD(STRING, health_config, server.address_text),
     .default_text = "127.0.0.1:13133", .help = "The address and port to listen on."},
    {"path", WEIR_FIELD(STRING, health_config, path), .default_text = "/", .check = weir_check_path,
     .help = "Where to answer. A path that ends with a slash includes those below it."},
    {"body", WEIR_FIELD(STRING, health_config, body),
     .help = "Text to answer with, in place of {\"status\":\"Server available\"}."},
    {WEIR_FIELD(SHARED, health_config, server), .table = weir_server_option_table},
    {0},
};

static void on_request(weir_server *server, weir_http_request *request)
{
    const health_config *config = server->node->config;
    weir_str path = weir_str_of(config->path);
    bool found = weir_str_ends_with(path, WEIR_STR("/")) ? weir_str_starts_with(request->path, path)
                                                         : weir_str_equal(request->path, path);
    weir_str body = !found                 ? WEIR_STR("No such path\n")
                    : config->body != NULL ? weir_str_of(config->body)
                                           : WEIR_STR("{\"status\":\"Server available\"}");
    bool is_json = found && config->body == NULL;
    weir_http_respond(request, &(weir_http_response){
                                   .status = found ? 200 : 404,
                                   .content_type = is_json ? "application/json" : "text/plain",
                                   .body = {.ptr = body.ptr, .len = body.len},
                               });
}

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    health_config *config = component->config;
    return weir_server_settings_check(&config->server, component->spec->config, "listening_addr",
                                      err);
}

static weir_status start(weir_node *node, weir_error *err)
{
    weir_server *server = node->state;
    server->on_request = on_request;
    return weir_server_start(server, node, &((const health_config *)node->config)->server, err);
}

static void drain(weir_node *node)
{
    weir_server_drain(node->state);
}

static bool busy(const weir_node *node)
{
    return weir_server_busy(node->state);
}

static void stop(weir_node *node)
{
    weir_server_stop(node->state);
}

const weir_node_type weir_health_check_extension = {
    .urn = "urn:otel:extension:health_check",
    .summary = "Answers 200 on a port of its own while the pipeline runs, for probes that were set "
               "up for the Collector.",
    .options = options,
    .config_size = sizeof(health_config),
    .state_size = sizeof(weir_server),
    .check = check,
    .start = start,
    .drain = drain,
    .busy = busy,
    .stop = stop,
};
