/* Rules out most text that a pattern cannot match, for a fraction of the cost of trying it.
 *
 * Every match of `[0-9]+[.][0-9]+` holds a digit, a dot and a digit, side by side. The prefilter
 * finds the rarest such window that a pattern requires, and looks for it with vector instructions.
 * It understands only the plain parts of a pattern, and gives up where it is not sure. */
#pragma once

#include "base/kernels.h"

typedef struct opl_prefilter {
    weir_window window; /* Of length 0 if nothing can be ruled out. */
    bool ascii_only;    /* It rules out only ASCII text, since \d has digits in other scripts. */
} opl_prefilter;

/* `pattern` is valid for PCRE2, and is compiled to respect case. */
opl_prefilter weir_opl_prefilter_for(weir_str pattern);

static inline bool opl_is_ascii(weir_str text)
{
    static const weir_window high_byte = {1, {0x80}, {0xff}};
    return !weir_kernels->has_window(text, &high_byte);
}

static inline bool opl_may_match(const opl_prefilter *prefilter, weir_str text)
{
    return prefilter->window.length == 0 || weir_kernels->has_window(text, &prefilter->window) ||
           (prefilter->ascii_only && !opl_is_ascii(text));
}
