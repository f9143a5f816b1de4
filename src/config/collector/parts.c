/* Finds the components that the service uses, and translates each by its type. The others are never
 * looked at, so not even their placeholders need a value. */
#include "config/collector/translator.h"
#include "config/text.h"

static const weir_part_type *const types_of[] = {
    [WEIR_RECEIVER] = weir_collector_receivers,
    [WEIR_PROCESSOR] = weir_collector_processors,
    [WEIR_EXPORTER] = weir_collector_exporters,
    [WEIR_EXTENSION] = weir_collector_extensions,
};

static weir_part *find_part(const weir_translator *t, weir_node_kind kind, const char *id)
{
    weir_part *part = t->parts;
    while (part != NULL && (part->kind != kind || strcmp(part->id, id) != 0))
        part = part->next;
    return part;
}

void weir_check_name(weir_translator *t, const weir_yaml *item)
{
    for (weir_str rest = weir_str_of(item->key); rest.len > 0; rest = weir_str_skip(rest, 1)) {
        if ((uint8_t)rest.ptr[0] > ' ' && !strchr("[]\"\x7F", rest.ptr[0]) &&
            weir_text_break_length(rest) == 0)
            continue;
        weir_problem(t, item->key_position,
                     "a name has no space, quote, bracket or control character");
        return;
    }
}

/* An id is TYPE or TYPE/NAME. */
static const weir_part_type *find_type(weir_translator *t, weir_node_kind kind,
                                       const weir_yaml *settings)
{
    weir_str id = weir_str_of(settings->key);
    weir_suggestion nearest = {.typed = weir_str_cut(&id, '/')};
    for (const weir_part_type *type = types_of[kind]; type->name != NULL; type++) {
        if (weir_str_is(nearest.typed, type->name)) return type;
        weir_suggestion_offer(&nearest, type->name);
    }
    weir_problem(t, settings->key_position, "the %s %.100s is not supported%s",
                 weir_node_kind_name(kind), settings->key,
                 nearest.best != NULL ? weir_words(t, "; did you mean %s?", nearest.best) : "");
    return NULL;
}

static weir_yaml *find_settings(weir_translator *t, weir_node_kind kind, const weir_yaml *id)
{
    const char *section = weir_words(t, "%ss", weir_node_kind_name(kind));
    weir_yaml *settings = weir_yaml_get(weir_yaml_get(t->root, section), id->text);
    if (settings != NULL) return settings;
    const weir_yaml *connector = weir_yaml_get(weir_yaml_get(t->root, "connectors"), id->text);
    if (connector != NULL)
        weir_problem(t, connector->key_position, "the connector %.100s is not supported", id->text);
    else
        weir_problem(t, id->position, "%.100s is not among the %s", id->text, section);
    return NULL;
}

weir_part *weir_use_part(weir_translator *t, weir_node_kind kind, const weir_yaml *id)
{
    if (!weir_expect(t, id, WEIR_YAML_SCALAR)) return NULL;
    weir_part *part = find_part(t, kind, id->text), **end = &t->parts;
    if (part != NULL) return part;
    weir_yaml *settings = find_settings(t, kind, id);
    if (settings == NULL) return NULL;
    weir_check_name(t, settings);

    size_t count = 0;
    for (; *end != NULL; end = &(*end)->next)
        count++;
    if (count == WEIR_MAX_PIPELINE_NODES) {
        weir_problem(t, t->root->position, "more than %zu components are in use", count);
        return NULL;
    }
    *end = part = WEIR_ARENA_NEW(t->arena, weir_part);
    t->out_of_memory |= part == NULL;
    if (part != NULL)
        *part = (weir_part){NULL, kind, settings->key, find_type(t, kind, settings), settings};
    return part;
}

const weir_part *weir_find_extension(weir_translator *t, const weir_yaml *id, const char *types)
{
    if (!weir_expect(t, id, WEIR_YAML_SCALAR)) return NULL;
    const weir_part *part = find_part(t, WEIR_EXTENSION, id->text);
    if (part == NULL) {
        weir_problem(t, id->position, "%.100s is not listed in service.extensions", id->text);
        return NULL;
    }
    if (part->type == NULL) return NULL;
    if (weir_is_among(weir_make_text(t, part->type->name), types)) return part;
    weir_problem(t, id->position, "%s: an extension of the type %s cannot serve here", id->key,
                 part->type->name);
    return NULL;
}

weir_yaml *weir_add_stage(weir_translator *t, weir_yaml *row, const char *role, const char *type)
{
    weir_yaml *node = weir_open(t, row, role, WEIR_YAML_MAP);
    weir_put_text(t, node, "type", type);
    return weir_open(t, node, "config", WEIR_YAML_MAP);
}

static void translate(weir_translator *t, weir_part *part)
{
    t->part = part;
    t->position = part->settings->key_position;
    part->node = weir_make(t, WEIR_YAML_MAP);
    part->before = weir_make(t, WEIR_YAML_MAP);
    part->after = weir_make(t, WEIR_YAML_MAP);
    if (part->type->native != NULL) weir_put_text(t, part->node, "type", part->type->native);
    part->config = weir_open(t, part->node, "config", WEIR_YAML_MAP);

    weir_substitute(t, part->settings);
    weir_apply_rules(t, part->type->rules, part->settings, part->config);
    if (part->type->finish != NULL && !t->out_of_memory) part->type->finish(t, part);
    t->part = NULL;
}

void weir_translate_parts(weir_translator *t)
{
    static const weir_node_kind order[] = {WEIR_EXTENSION, WEIR_EXPORTER, WEIR_PROCESSOR,
                                           WEIR_RECEIVER};
    for (size_t i = 0; i < WEIR_COUNT_OF(order); i++) {
        for (weir_part *part = t->parts; part != NULL; part = part->next)
            if (part->kind == order[i] && part->type != NULL) translate(t, part);
    }
}
