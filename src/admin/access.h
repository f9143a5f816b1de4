/* Who may use the routes that show more than probes and metrics do. */
#pragma once

#include "config/config.h"
#include "net/http_server.h"

/* Returns true, or answers the request with 401 or 403. `address` is the port's own. */
WEIR_NODISCARD bool weir_access_admit(weir_http_request *request, const weir_address *address,
                                      const weir_engine_config *settings);
