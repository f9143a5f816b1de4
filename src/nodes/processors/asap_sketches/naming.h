/* The series that a row belongs to, and the item that it counts. */
#pragma once

#include "nodes/processors/asap_sketches/rows.h"

typedef struct weir_naming {
    const weir_asap_config *config;
    const weir_asap_rows *rows;
    weir_str origin;

    weir_writer resource, text;
    /* Rows come in runs that share the start of their keys, so that is kept. */
    weir_writer prefix;
    const weir_plan *plan;
    uint32_t resource_row;
    weir_str metric;
    const weir_plan *printed_plan; /* And so is its fingerprint. */
    uint32_t printed_run;
    weir_fingerprint prefix_print;
    weir_label labels[WEIR_KEY_MAX_LABELS + WEIR_MAX_GROUPINGS + 1];
} weir_naming;

void weir_naming_init(weir_naming *naming, weir_pool *pool, const weir_asap_config *config,
                      const weir_asap_rows *rows, weir_str origin);
void weir_naming_release(weir_naming *naming);

/* Fingerprints the listed rows. Those that are not envelopes have the same key if they have the
 * same fingerprint. */
void weir_naming_fingerprints(weir_naming *naming, const weir_plan_columns *columns,
                              const uint32_t *rows, size_t count, weir_fingerprint *out);
/* These append to `out`. A row with too many labels gets its overflow key. */
void weir_naming_key(weir_naming *naming, const weir_plan_columns *columns, uint32_t row,
                     bool is_envelope, weir_writer *out);
void weir_naming_item(weir_naming *naming, const weir_plan *plan, uint32_t row, weir_writer *out);
/* True if the item is a string of the batch, and so need not be written. */
static inline bool weir_naming_borrow_item(const weir_naming *naming, uint32_t row, weir_str *out)
{
    if (naming->config->item == NULL) return false;
    weir_value item = weir_vector_row(&naming->rows->expressions[WEIR_EXPRESSION_ITEM], row);
    *out = weir_value_str(item);
    return item.type == WEIR_TYPE_STRING;
}

/* A label's value as text, which lasts until the next call. False if memory ran out. */
WEIR_NODISCARD bool weir_naming_text(weir_naming *naming, const weir_label *label, weir_str *out);
