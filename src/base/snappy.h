/* Reads Snappy, which some senders use and weir never writes. libsnappy is not used: it lacks the
 * framing, and would bring the C++ runtime into every process. */
#pragma once

#include "base/status.h"
#include "base/str.h"

/* Takes one bare block or a framed stream, and sets `*size`. WEIR_TOO_LARGE if it does not fit in
 * `capacity`, and WEIR_INVALID if it is damaged or cut short. */
WEIR_NODISCARD weir_status weir_snappy_read(weir_str input, char *room, size_t capacity,
                                            size_t *size);
