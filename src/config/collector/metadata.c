/* With `include_metadata` the Collector keeps every header of a request. weir keeps those that a
 * processor or an exporter names. */
#include "config/collector/translator.h"

void weir_need_headers(weir_translator *t, const weir_yaml *names, WEIR_UNUSED weir_yaml *to)
{
    if (names == NULL) return;
    bool is_list = names->kind == WEIR_YAML_LIST;
    for (const weir_yaml *name = is_list ? names->first : names; name != NULL;
         name = is_list ? name->next : NULL) {
        if (weir_expect(t, name, WEIR_YAML_SCALAR)) weir_put_key(t, t->captured, name->text, name);
    }
}

void weir_forward_headers(weir_translator *t, const weir_yaml *names, WEIR_UNUSED weir_yaml *to)
{
    weir_need_headers(t, names, NULL);
    weir_put_text(t, t->part->node, "header_propagation/default/selector/type", "named");
    weir_put(t, t->part->node, "header_propagation/default/selector/named", names);
}

void weir_capture_needed_headers(weir_translator *t, weir_part *receiver)
{
    if (weir_first(t->captured) == NULL) return;
    weir_yaml *rules =
        weir_put(t, receiver->node, "header_capture/headers", weir_make(t, WEIR_YAML_LIST));
    for (const weir_yaml *name = t->captured->first; name != NULL; name = name->next) {
        weir_put(t, weir_push(t, rules, weir_make(t, WEIR_YAML_MAP)), "match_names", name);
    }
}
