/* The series that a row belongs to, and the item that it counts. */
#pragma once

#include "nodes/processors/asap_sketches/rows.h"

typedef struct weir_naming {
    const weir_asap_config *config;
    const weir_asap_rows *rows;
    weir_str origin;

    weir_writer key, resource, text;
    /* Rows come in runs that share the start of their keys, so that is kept. */
    const weir_plan *plan;
    uint32_t resource_row;
    weir_str metric;
    size_t prefix_bytes;
    weir_label labels[WEIR_KEY_MAX_LABELS + WEIR_MAX_GROUPINGS + 1];
} weir_naming;

void weir_naming_init(weir_naming *naming, weir_pool *pool, const weir_asap_config *config,
                      const weir_asap_rows *rows, weir_str origin);
void weir_naming_release(weir_naming *naming);

/* Each result lasts until the next call of that function. False if memory ran out. A row with too
 * many labels gets its overflow key. */
WEIR_NODISCARD bool weir_naming_key(weir_naming *naming, const weir_plan *plan, uint32_t row,
                                    bool is_envelope, weir_str *out);
WEIR_NODISCARD bool weir_naming_item(weir_naming *naming, const weir_plan *plan, uint32_t row,
                                     weir_str *out);
/* A label's value as text. It shares its room with weir_naming_item. */
WEIR_NODISCARD bool weir_naming_text(weir_naming *naming, const weir_label *label, weir_str *out);
