#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

WEIR_PRINTF(3, 0)
static void compose(weir_error *err, const char *cause, const char *format, va_list args)
{
    weir_error composed; /* The cause and the arguments may point into `err`. */
    size_t used = vsnprintf(composed.message, WEIR_ERROR_SIZE, format, args);
    if (cause != NULL && used + sizeof ": " < WEIR_ERROR_SIZE) {
        int room = (int)(WEIR_ERROR_SIZE - used - sizeof ": ");
        snprintf(composed.message + used, WEIR_ERROR_SIZE - used, ": %.*s", room, cause);
    }
    memcpy(err->message, composed.message, strlen(composed.message) + 1);
}

weir_status weir_fail(weir_error *err, weir_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (err != NULL) compose(err, NULL, format, args);
    va_end(args);
    return status;
}

weir_status weir_fail_within(weir_error *err, weir_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (err != NULL) compose(err, err->message, format, args);
    va_end(args);
    return status;
}

weir_status weir_fail_errno(weir_error *err, const char *format, ...)
{
    char text[128];
    const char *cause = strerror_r(errno, text, sizeof text);
    va_list args;
    va_start(args, format);
    if (err != NULL) compose(err, cause, format, args);
    va_end(args);
    return WEIR_UNAVAILABLE;
}

void weir_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "weir: %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}
