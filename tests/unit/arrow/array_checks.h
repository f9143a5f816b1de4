/* What tests and fuzzers ask of any array. These abort when it is not so. */
#pragma once

#include "arrow/array.h"

/* Every guarantee of arrow/array.h holds. Accepts NULL. */
void check_array(const weir_array *array);

/* Two rows are both null, or hold the same value, whatever their layouts. */
void check_same_row(const weir_array *a, uint32_t a_row, const weir_array *b, uint32_t b_row);
