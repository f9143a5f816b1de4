/* The `core_allocation` block. Private to this folder. */
#pragma once

#include "config/config.h"

typedef struct weir_core_block {
    weir_core_allocation allocation;
    bool has_count;
} weir_core_block;

extern const weir_option weir_core_options[];

/* The `check` of a weir_core_block. */
weir_status weir_core_block_check(const void *member, weir_error *err);
