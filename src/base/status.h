/* How a call fails: it returns a status, and writes the cause to its caller's weir_error. */
#pragma once

#include "base/macros.h"

typedef enum weir_status {
    WEIR_OK = 0,
    WEIR_INVALID,     /* The input is at fault, and would fail again. */
    WEIR_TOO_LARGE,   /* The input passes a named limit; a smaller part of it might not. */
    WEIR_NO_MEMORY,   /* An allocation failed. */
    WEIR_FULL,        /* There is no room now. */
    WEIR_UNAVAILABLE, /* The system or a peer failed. */
} weir_status;

enum { WEIR_ERROR_SIZE = 1024 };

/* Written only on failure, so it needs no initialising. A longer message is cut. */
typedef struct weir_error {
    char message[WEIR_ERROR_SIZE];
} weir_error;

/* Sets the message and returns `status`. In all of these, `err` may be NULL. */
WEIR_COLD WEIR_PRINTF(3, 4) weir_status
    weir_fail(weir_error *err, weir_status status, const char *format, ...);

/* Puts "context: " before the message that a lower layer wrote, and returns `status`. */
WEIR_COLD WEIR_PRINTF(3, 4) weir_status
    weir_fail_within(weir_error *err, weir_status status, const char *format, ...);

/* Fails with WEIR_UNAVAILABLE and the message "context: " plus the text of errno. */
WEIR_COLD WEIR_PRINTF(2, 3) weir_status weir_fail_errno(weir_error *err, const char *format, ...);

static inline weir_status weir_fail_memory(weir_error *err)
{
    weir_fail(err, WEIR_NO_MEMORY, "out of memory");
    return WEIR_NO_MEMORY;
}

/* True when the same input might succeed later. */
static inline bool weir_status_is_transient(weir_status status)
{
    return status >= WEIR_NO_MEMORY;
}

/* Returns the status of a failed call. Only for functions that have nothing to clean up. */
#define WEIR_TRY(call)                                       \
    do {                                                     \
        weir_status tried_ = (call);                         \
        if (WEIR_UNLIKELY(tried_ != WEIR_OK)) return tried_; \
    } while (0)
