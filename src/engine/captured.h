/* The request headers that a ticket carries from a receiver to the exporters: a tenant, say.
 * They are immutable and counted, and stay on one core. NULL stands for none. */
#pragma once

#include "base/pool.h"
#include "base/str.h"

typedef struct weir_captured_header {
    weir_str name;      /* What the configuration calls it. */
    weir_str wire_name; /* What the sender called it. */
    weir_str value;
} weir_captured_header;

typedef struct weir_captured {
    size_t refs;
    size_t count;
    weir_captured_header items[];
} weir_captured;

/* Copies the items and their text. Returns NULL if memory ran out. */
WEIR_NODISCARD weir_captured *weir_captured_create(weir_pool *pool,
                                                   const weir_captured_header *items, size_t count);
weir_captured *weir_captured_ref(weir_captured *headers);
void weir_captured_unref(weir_captured *headers);
bool weir_captured_equal(const weir_captured *a, const weir_captured *b);
