/* Makes a table's cells fit to leave the process. */
#pragma once

#include "pdata/otap/tables.h"

typedef struct weir_otap_cleaning {
    weir_arena *arena;
    bool is_portable;     /* A value that the Collector cannot read is WEIR_TOO_LARGE. */
    weir_repairs repairs; /* Added to. */
    weir_error *err;
} weir_otap_cleaning;

/* Replaces columns of an unshared table, where need be, so that a value is in the cell that its
 * type selects and in no other, required cells and lists are not null, other ids are not zeros, a
 * dictionary has only entries in use, and all text is valid. */
WEIR_NODISCARD weir_status weir_otap_clean_cells(weir_otap_cleaning *cleaning,
                                                 const weir_otap_table_schema *schema,
                                                 weir_otap_table *table);

/* Rebuilds a column's dictionary with no two entries equal. The result may be plain. */
WEIR_NODISCARD weir_status weir_otap_intern_column(weir_pool *pool, weir_array **column,
                                                   weir_error *err);
