#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void weir_log(weir_log_level level, const char *source, const char *format, ...)
{
    static const char *const names[] = {"debug", "info", "warn", "error"};
    if (level == WEIR_LOG_DEBUG) return;
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fprintf(stderr, "%s %s: %s\n", names[level], source != NULL ? source : "weir", message);
}
