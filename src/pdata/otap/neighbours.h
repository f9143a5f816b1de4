/* Which rows give their parent's id as a delta from the row before, and which give it whole. That
 * depends on whether the two rows are equal, and upstream's implementations differ on equality. */
#pragma once

#include "pdata/otap/tables.h"

typedef enum weir_otap_rule {
    WEIR_OTAP_RULE_GO,    /* Compares values. A null equals zero or empty, and a NaN nothing. */
    WEIR_OTAP_RULE_RUST,  /* Compares keys and bits. A null attribute value equals nothing. */
    WEIR_OTAP_RULE_PLAIN, /* Every id is whole. */
} weir_otap_rule;

typedef struct weir_otap_deltas {
    uint64_t *bits; /* Bit i is set if row i + 1 has a delta. */
    /* A bit for each column in which Go's rule saw one value under two keys. */
    uint32_t ambiguous_columns;
} weir_otap_deltas;

/* For a table with rows, below the root. False if memory ran out. */
WEIR_NODISCARD bool weir_otap_find_deltas(weir_arena *arena, const weir_otap_table_schema *schema,
                                          const weir_otap_table *table, weir_otap_rule rule,
                                          weir_otap_deltas *out);

/* Sets a bit for each row whose value is in `column`, one of an AnyValue's, and returns whether
 * there is any. `types` is plain or NULL. `scratch` is as long as `bits`. */
bool weir_otap_select_values(const weir_array *types, unsigned column, uint64_t *bits,
                             uint64_t *scratch);

static inline bool weir_otap_is_exemplars(const weir_otap_table_schema *schema)
{
    return schema->kind == WEIR_OTAP_KIND_DETAILS &&
           weir_otap_schemas[schema->parent].kind == WEIR_OTAP_KIND_POINTS;
}
