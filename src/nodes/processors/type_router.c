/* processor:type_router. Its query has a `route_to` for each signal whose port is connected. */
#include "nodes/common/conditions.h"
#include "nodes/common/query_node.h"

static const weir_option options[] = {WEIR_ADMISSION_POLICY, {0}};

/* The data is not at fault, so its sender or a disk buffer should keep it. */
static const weir_outcome no_port = {
    .verdict = WEIR_RETRYABLE,
    .cause = WEIR_CAUSE_UNAVAILABLE,
    .reason = "the type_router has no port for this signal, and no default port",
};

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    weir_query_config *config = component->config;
    if (weir_component_need_default_port(component, NULL) != WEIR_OK) config->refusal = &no_port;

    weir_writer query = weir_writer_on(reader->arena->pool);
    weir_write_text(&query, "signals | where true");
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        const char *port = weir_signal_name(signal);
        if (weir_component_port(component, weir_str_of(port)) != WEIR_NO_PORT)
            weir_write_format(&query, " | if (%s) { route_to \"%s\" }", weir_signal_test(signal),
                              port);
    }
    return weir_query_node_compile_written(component, reader, &query, err);
}

const weir_node_type weir_type_router_processor = {
    .urn = "urn:otel:processor:type_router",
    .summary = "Sends each signal to the port `logs`, `traces` or `metrics`, or to the default "
               "port if that one is not connected.",
    .options = options,
    .config_size = sizeof(weir_query_config),
    .check = check,
    WEIR_QUERY_NODE,
};
