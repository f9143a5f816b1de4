/* What a client of the tap asks for, and which edges that means. */
#pragma once

#include "engine/blueprint.h"
#include "opl/opl.h"
#include "pdata/text.h"

typedef struct weir_tap_request {
    const char *group, *pipeline, *node;
    const char *port; /* Or NULL for all. An exporter has none: it is tapped for what it gets. */
    weir_opl_plan *filter; /* Or NULL. */
    weir_text_style style;
    size_t rate;  /* Records a second. */
    size_t count; /* Records in all, or 0 for no end. */
} weir_tap_request;

/* Reads a query string. Names go into the arena. The caller destroys `filter`, on failure too. */
WEIR_NODISCARD weir_status weir_tap_request_read(weir_str query, const weir_blueprint *blueprint,
                                                 weir_arena *arena, weir_tap_request *out,
                                                 weir_error *err);

/* Whether the blueprint has the node and the port. */
bool weir_tap_request_fits(const weir_tap_request *request, const weir_blueprint *blueprint);
bool weir_tap_request_covers(const weir_tap_request *request, const weir_component *from,
                             size_t port, const weir_component *to);
