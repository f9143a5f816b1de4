/* Lays arranged tables out as the fields of one Arrow record batch. */
#pragma once

#include "arrow/ipc_schema.h"
#include "pdata/otap/tables.h"

/* A slot is a column that a payload can have: one of its table's, an id, or for the root one of its
 * resources' or scopes'. The members of a struct are adjacent. */
enum { WEIR_OTAP_MAX_SLOTS = 32, WEIR_OTAP_MAX_FIELDS = 2 * WEIR_OTAP_MAX_SLOTS };

typedef struct weir_otap_slot {
    const char *group;
    const char *name;
    weir_arrow_type type;
    uint8_t flags;         /* As in weir_otap_column_schema. */
    uint8_t min_key_bytes; /* That peers accept; 0 if it must be plain. */
    weir_array *array;     /* A reference, or NULL if it is all nulls. */
} weir_otap_slot;

/* Lists the slots of payload `id`, always in the same order, with their arrays from `tables`, which
 * weir_otap_arrange made. The caller releases the arrays, even after a failure. */
WEIR_NODISCARD weir_status weir_otap_list_slots(weir_pool *pool, const weir_otap_table *tables,
                                                weir_otap_table_id id, bool has_whole_ids,
                                                weir_otap_slot *slots, size_t *count,
                                                weir_error *err);

typedef struct weir_otap_record {
    size_t count;
    weir_ipc_field fields[WEIR_OTAP_MAX_FIELDS];
    const weir_array *arrays[WEIR_OTAP_MAX_FIELDS];
    const char *open_group;
} weir_otap_record;

/* Appends a slot, after the struct or list that it opens, and returns the index of its leaf. */
size_t weir_otap_record_add(weir_otap_record *record, const weir_otap_slot *slot,
                            uint8_t key_bytes);
