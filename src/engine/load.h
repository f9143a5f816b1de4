/* Loads a configuration, for the commands that take one and for libweir. */
#pragma once

#include "engine/blueprint.h"

/* Reads, substitutes and checks `source`, which is in either form, and logs its warnings. The
 * caller owns `*out`. */
WEIR_NODISCARD weir_status weir_load_blueprint(const char *source,
                                               const weir_blueprint_options *options,
                                               weir_blueprint **out, weir_error *err);
