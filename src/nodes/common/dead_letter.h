/* The optional port that gets what has failed for good. */
#pragma once

#include "engine/node.h"

#define WEIR_DEAD_LETTER_PORT "dead_letter"

/* The port's index if it is connected, or WEIR_NO_PORT. */
static inline size_t weir_dead_letter_port(const weir_component *component)
{
    return weir_component_port(component, WEIR_STR(WEIR_DEAD_LETTER_PORT));
}

/* For `check`: fails unless live data has a connected port other than this one. */
WEIR_NODISCARD weir_status weir_dead_letter_check(const weir_component *component, weir_error *err);

/* Replaces `*batch` by one with `reason` in the resource attribute `weir.dead_letter.reason`, and
 * returns the port to send it to. */
size_t weir_dead_letter_mark(const weir_node *node, weir_batch **batch, const char *reason);
