/* The state that components share across cores. Two components of one type and share key have the
 * same state, which thus passes from one generation to the next. For the loading thread only. */
#pragma once

#include "engine/blueprint.h"

/* `shares` is a list that starts empty, and is empty again once every blueprint has let go. After a
 * failure the blueprint must still let go. */
WEIR_NODISCARD weir_status weir_shares_acquire(weir_link *shares, weir_blueprint *blueprint,
                                               weir_error *err);
void weir_shares_release(weir_blueprint *blueprint);
