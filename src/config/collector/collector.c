/* The top of a Collector's file, and its `service`. */
#include "config/collector/collector.h"

#include "config/collector/translator.h"
#include "config/layout.h"

static const weir_rule service_rules[] = {
    {"extensions", WEIR_PASS},
    {"pipelines", WEIR_PASS},
    {"telemetry", WEIR_FLATTEN(weir_telemetry_rules)},
    {0},
};

static const weir_rule root_rules[] = {
    {"receivers", WEIR_PASS},
    {"processors", WEIR_PASS},
    {"exporters", WEIR_PASS},
    {"connectors", WEIR_PASS},
    {"extensions", WEIR_PASS},
    {"service", WEIR_FLATTEN(service_rules)},
    {0},
};

bool weir_is_collector_form(const weir_yaml *root)
{
    return weir_yaml_get(root, "groups") == NULL &&
           (weir_yaml_get(root, "service") != NULL || weir_yaml_get(root, "receivers") != NULL);
}

weir_status weir_collector_translate(weir_option_reader *reader, weir_yaml *root,
                                     weir_translation *out, weir_error *err)
{
    weir_translator t = {reader, reader->arena, root, .position = root->position};
    t.document = weir_make(&t, WEIR_YAML_MAP);
    t.captured = weir_make(&t, WEIR_YAML_MAP);
    weir_put_text(&t, t.document, "version", WEIR_CONFIG_VERSION);
    weir_substitute(&t, weir_yaml_get(root, "service"));
    weir_apply_rules(&t, root_rules, root, t.document);

    const weir_yaml *extensions = weir_setting(root, "service/extensions");
    if (weir_expect(&t, extensions, WEIR_YAML_LIST)) {
        for (const weir_yaml *id = extensions->first; id != NULL; id = id->next)
            weir_use_part(&t, WEIR_EXTENSION, id);
    }
    out->waits = weir_translate_pipelines(&t, weir_setting(root, "service/pipelines"));
    out->document = t.document;
    return weir_report_problems(&t, err);
}
