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

/* For the few events that scripts wait for, such as being ready: never filtered or folded. */
WEIR_PRINTF(2, 3) void weir_log_always(weir_log_level level, const char *format, ...);

/* Until this is called, lines are plain text from WEIR_LOG_INFO up. */
void weir_log_configure(weir_log_level least, bool json);
bool weir_log_is_json(void);
/* Reports the repeats that have been folded and not yet reported. */
void weir_log_flush(void);

enum { WEIR_LOG_PROBLEMS = 16 };

/* A warning or an error with its repeats, as it last occurred. Long text is cut. */
typedef struct weir_log_problem {
    weir_log_level level;
    int64_t unix_ns;
    uint64_t count;
    char source[128];
    char message[384];
} weir_log_problem;

/* Copies the latest problems, newest first, and returns how many there are. */
size_t weir_log_problems(weir_log_problem out[WEIR_LOG_PROBLEMS]);
