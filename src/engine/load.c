#include "engine/load.h"

#include "config/collector/collector.h"

static weir_status load(weir_blueprint *blueprint, const char *source,
                        const weir_blueprint_options *options, weir_error *err)
{
    weir_yaml *document;
    WEIR_TRY(weir_yaml_load(source, &blueprint->arena, &document, err));
    if (weir_is_collector_form(document)) {
        weir_translation translation;
        WEIR_TRY(weir_collector_translate(&blueprint->reader, document, &translation, err));
        document = translation.document;
        blueprint->waits = translation.waits;
    } else {
        WEIR_TRY(weir_yaml_substitute(document, WEIR_YAML_NATIVE, &blueprint->arena, err));
    }
    return weir_blueprint_bind(blueprint, document, options, err);
}

weir_status weir_load_blueprint(const char *source, const weir_blueprint_options *options,
                                weir_blueprint **out, weir_error *err)
{
    *out = NULL;
    weir_blueprint *blueprint = weir_blueprint_create();
    if (blueprint == NULL) return weir_fail_memory(err);

    weir_status status = load(blueprint, source, options, err);
    /* What is wrong with the first file is said in the format that it asks for. */
    if (options->generation == 0 && blueprint->config.yaml != NULL)
        weir_log_configure(WEIR_LOG_INFO, blueprint->config.engine.log_json);
    if (status != WEIR_OK) {
        weir_blueprint_destroy(blueprint);
        return status;
    }
    for (const weir_warning *w = blueprint->reader.warnings; w != NULL; w = w->next)
        weir_log(WEIR_LOG_WARN, NULL, "%s", w->message);
    *out = blueprint;
    return WEIR_OK;
}
