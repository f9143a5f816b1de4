/* Prints a tree in block style, through libyaml's emitter, which knows what needs quotes. */
#include "config/text.h"

#include <yaml.h>

typedef struct printer {
    yaml_emitter_t yaml;
    weir_writer *out;
    weir_writer escaped;
} printer;

static int write_output(void *out, unsigned char *bytes, size_t count)
{
    weir_write(out, bytes, count);
    return 1;
}

static bool print_text(printer *p, weir_str text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text.ptr,
                                        (int)text.len, 1, 1, style) &&
           yaml_emitter_emit(&p->yaml, &event);
}

/* Beyond what libyaml quotes, so is what our parser would take for null, a merge or a slip. */
static bool print_string(printer *p, weir_str text, bool quoted)
{
    if (memchr(text.ptr, '\n', text.len) != NULL)
        return print_text(p, text, YAML_LITERAL_SCALAR_STYLE);
    quoted = quoted || weir_yaml_text_is_null(text) || weir_str_is(text, "<<") ||
             weir_str_starts_with(text, WEIR_STR("// ")) ||
             memmem(text.ptr, text.len, "\u00A0", 2) != NULL;
    return print_text(p, text, quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

/* A dollar sign that substitution would act on is doubled. */
static bool print_scalar(printer *p, const weir_yaml *node)
{
    if (node->unexpanded != NULL)
        return print_string(p, weir_str_of(node->unexpanded), node->quoted);
    p->escaped.len = 0;
    for (const char *c = node->text; *c != '\0'; c++) {
        if (c[0] == '$' && (c[1] == '$' || c[1] == '{')) weir_write_byte(&p->escaped, '$');
        weir_write_byte(&p->escaped, *c);
    }
    return !p->escaped.failed && print_string(p, weir_writer_str(&p->escaped), node->quoted);
}

static bool print_node(printer *p, const weir_yaml *node)
{
    if (node->kind == WEIR_YAML_NULL)
        return print_text(p, WEIR_STR("null"), YAML_PLAIN_SCALAR_STYLE);
    if (node->kind == WEIR_YAML_SCALAR) return print_scalar(p, node);

    bool map = node->kind == WEIR_YAML_MAP;
    yaml_event_t event;
    if (map)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_SEQUENCE_STYLE);
    if (!yaml_emitter_emit(&p->yaml, &event)) return false;

    for (const weir_yaml *item = node->first; item != NULL; item = item->next) {
        if (map && !print_string(p, weir_str_of(item->key), false)) return false;
        if (!print_node(p, item)) return false;
    }
    if (map)
        yaml_mapping_end_event_initialize(&event);
    else
        yaml_sequence_end_event_initialize(&event);
    return yaml_emitter_emit(&p->yaml, &event);
}

static bool print_document(printer *p, const weir_yaml *root)
{
    yaml_emitter_set_output(&p->yaml, write_output, p->out);
    yaml_emitter_set_unicode(&p->yaml, 1);
    yaml_emitter_set_width(&p->yaml, -1);
    yaml_event_t event;
    return yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
           yaml_emitter_emit(&p->yaml, &event) &&
           yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
           yaml_emitter_emit(&p->yaml, &event) && print_node(p, root) &&
           yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&p->yaml, &event);
}

void weir_yaml_print(const weir_yaml *root, weir_writer *out)
{
    printer p = {.out = out, .escaped = weir_writer_on(out->pool)};
    if (!yaml_emitter_initialize(&p.yaml) || !print_document(&p, root)) out->failed = true;
    yaml_emitter_delete(&p.yaml);
    weir_writer_release(&p.escaped);
}
