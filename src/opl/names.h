/* The names that a query has for the fields of the data model. */
#pragma once

#include "opl/tree.h"

typedef struct opl_field {
    const char *name;
    weir_level level;
    unsigned signals;
    weir_field field;
    opl_types types;
    /* The most that it can be set to: an integer's value, or an id's exact length. */
    int64_t limit;
    bool read_only;
} opl_field;

/* What `name` means to rows of `level`, which is the record or one of its children, in one of the
 * `signals`. A child's field hides its record's. NULL, with a suggestion, if there is none. */
const opl_field *weir_opl_field_named(weir_str name, weir_level level, unsigned signals,
                                      weir_suggestion *suggestion);

/* The same for what `apply` and `any` go through. False if there is none. */
bool weir_opl_rows_named(weir_str name, weir_level level, unsigned signals,
                         weir_suggestion *suggestion, opl_rows *out);
