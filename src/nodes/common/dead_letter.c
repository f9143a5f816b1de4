#include "nodes/common/dead_letter.h"

#include "base/utf8.h"

weir_status weir_dead_letter_check(const weir_component *component, weir_error *err)
{
    WEIR_TRY(weir_component_need_default_port(component, err));
    if (component->spec->default_port != weir_dead_letter_port(component)) return WEIR_OK;
    return weir_fail_at(err, component->spec->position,
                        "%s would send live data to its " WEIR_DEAD_LETTER_PORT
                        " port; connect its default port too",
                        component->spec->id);
}

static weir_status add_reason(weir_batch *batch, const char *reason, weir_arena *arena,
                              weir_batch **out, weir_error *err)
{
    weir_rows resources;
    WEIR_TRY(weir_batch_rows(batch, WEIR_LEVEL_RESOURCE, arena, &resources, err));
    weir_edit edit = {
        .kind = WEIR_EDIT_SET,
        .path = {WEIR_LEVEL_RESOURCE, WEIR_FIELD_ATTRIBUTE, WEIR_STR("weir.dead_letter.reason")},
    };
    weir_str text = weir_str_of(reason);
    text.len = weir_utf8_valid_prefix(text); /* It may have been cut inside a character. */

    if (!weir_vector_create(arena, resources.count, &edit.values)) return weir_fail_memory(err);
    for (uint32_t row = 0; row < resources.count; row++)
        weir_vector_set(&edit.values, row, weir_value_bytes(WEIR_TYPE_STRING, text));
    return weir_batch_edit(batch, &edit, 1, out, err);
}

size_t weir_dead_letter_mark(const weir_node *node, weir_batch **batch, const char *reason)
{
    weir_arena arena = weir_arena_on(node->pool);
    weir_batch *marked;
    /* If the reason cannot be added, the data is still worth more than it. */
    if (add_reason(*batch, reason, &arena, &marked, NULL) == WEIR_OK) {
        weir_batch_unref(*batch);
        *batch = marked;
    }
    weir_arena_release(&arena);
    return weir_dead_letter_port(node->component);
}
