/* processor:transform. It runs the user's own query, in whichever of the three languages. */
#include "nodes/common/query_node.h"

typedef struct ottl_config {
    weir_strings log_statements;
} ottl_config;

typedef struct transform_config {
    weir_query_config query;
    const char *opl, *kql;
    ottl_config ottl;
    bool has_ottl;
    bool keys_case_sensitive;
} transform_config;

static const weir_option ottl_options[] = {
    {"log_statements", WEIR_FIELD(STRINGS, ottl_config, log_statements),
     .help = "Statements of the form set(target, value), run in order on each log record."},
    {0},
};

static const weir_option options[] = {
    {"opl_query", WEIR_FIELD(STRING, transform_config, opl),
     .help = "The query, in OPL. Give this, kql_query or ottl."},
    {"kql_query", WEIR_FIELD(STRING, transform_config, kql),
     .help = "The query, in a subset of KQL."},
    {"ottl", WEIR_FIELD(BLOCK, transform_config, ottl), .table = ottl_options,
     WEIR_PRESENT(transform_config, has_ottl), .help = "The query, in a subset of OTTL."},
    {"filter_attribute_keys_case_sensitive",
     WEIR_FIELD(BOOL, transform_config, keys_case_sensitive), .default_text = "true",
     .help = "If false, reading an attribute ignores the case of its key. Edits never do."},
    {"inbound_request_limit", WEIR_IGNORED("the byte budget bounds the requests in flight")},
    {"outbound_request_limit", WEIR_IGNORED("the byte budget bounds the requests in flight")},
    {"skip_sanitize_result", WEIR_IGNORED("weir never sends what a query has removed")},
    {0},
};

/* Each statement is first compiled alone, so that an error points into it. */
static weir_status compile_statements(weir_component *component, weir_option_reader *reader,
                                      weir_query_source source, weir_error *err)
{
    const transform_config *config = component->config;
    const weir_yaml *list =
        weir_yaml_get(weir_yaml_get(component->spec->config, "ottl"), "log_statements");
    source.language = WEIR_LANGUAGE_OTTL;
    source.yaml = list != NULL && list->kind == WEIR_YAML_LIST ? list->first : list;

    weir_writer all = weir_writer_on(reader->arena->pool);
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < config->ottl.log_statements.count && status == WEIR_OK; i++) {
        source.text = weir_str_of(config->ottl.log_statements.items[i]);
        status = weir_query_node_compile(component, reader, &source, err);
        weir_write_str(&all, source.text);
        weir_write_byte(&all, '\n');
        if (source.yaml != NULL) source.yaml = source.yaml->next;
    }

    source.text = weir_writer_str(&all);
    source.yaml = NULL;
    if (status == WEIR_OK && all.failed) status = weir_fail_memory(err);
    if (status == WEIR_OK) status = weir_query_node_compile(component, reader, &source, err);
    weir_writer_release(&all);
    return status;
}

static weir_status check(weir_component *component, weir_option_reader *reader, weir_error *err)
{
    const transform_config *config = component->config;
    if ((config->opl != NULL) + (config->kql != NULL) + config->has_ottl != 1)
        return weir_fail_at(err, component->spec->position,
                            "%s needs exactly one of opl_query, kql_query and ottl",
                            component->spec->id);

    weir_query_source source = {.keys_ignore_case = !config->keys_case_sensitive};
    if (config->has_ottl) return compile_statements(component, reader, source, err);
    bool opl = config->opl != NULL;
    source.language = opl ? WEIR_LANGUAGE_OPL : WEIR_LANGUAGE_KQL;
    source.text = weir_str_of(opl ? config->opl : config->kql);
    source.yaml = weir_yaml_get(component->spec->config, opl ? "opl_query" : "kql_query");
    return weir_query_node_compile(component, reader, &source, err);
}

const weir_node_type weir_transform_processor = {
    .urn = "urn:otel:processor:transform",
    .summary = "Filters, edits and routes records with a query.",
    .options = options,
    .config_size = sizeof(transform_config),
    .check = check,
    WEIR_QUERY_NODE,
};
