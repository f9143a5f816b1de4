/* The process's own log: one line for each event on standard error. Any thread may write to it.
 * Control characters in a message are escaped, and repeats of one message are folded. */
#pragma once

#include "base/macros.h"

typedef enum weir_log_level {
    WEIR_LOG_DEBUG,
    WEIR_LOG_INFO,
    WEIR_LOG_WARN,
    WEIR_LOG_ERROR,
} weir_log_level;

/* `source` names who speaks, such as a node, and may be NULL. */
WEIR_PRINTF(3, 4) void weir_log(weir_log_level level, const char *source, const char *format, ...);
