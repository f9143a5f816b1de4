#include "engine/outcome.h"

#include <stdarg.h>
#include <stdio.h>

const weir_outcome weir_acked = {.verdict = WEIR_ACK};

weir_outcome weir_nack(weir_verdict verdict, const char *format, ...)
{
    WEIR_ASSERT(verdict != WEIR_ACK);
    weir_outcome outcome = {
        .verdict = verdict,
        .cause = verdict == WEIR_RETRYABLE ? WEIR_CAUSE_UNAVAILABLE : WEIR_CAUSE_INVALID,
    };
    va_list args;
    va_start(args, format);
    vsnprintf(outcome.reason, sizeof outcome.reason, format, args);
    va_end(args);
    return outcome;
}

weir_outcome weir_nack_for(weir_cause cause, const char *reason)
{
    weir_outcome outcome = weir_nack(WEIR_RETRYABLE, "%s", reason);
    outcome.cause = cause;
    return outcome;
}

weir_outcome weir_nack_of(weir_status status, const weir_error *err)
{
    if (!weir_status_is_transient(status)) return weir_nack(WEIR_PERMANENT, "%s", err->message);
    return weir_nack_for(status == WEIR_UNAVAILABLE ? WEIR_CAUSE_UNAVAILABLE : WEIR_CAUSE_FULL,
                         err->message);
}

void weir_outcome_add(weir_outcome *whole, const weir_outcome *part)
{
    if (part->verdict > whole->verdict) {
        *whole = *part;
    } else if (part->verdict == whole->verdict) {
        whole->retry_after_ns = WEIR_MAX(whole->retry_after_ns, part->retry_after_ns);
        if (__builtin_add_overflow(whole->rejected, part->rejected, &whole->rejected))
            whole->rejected = UINT64_MAX;
    }
}

const char *weir_cause_name(weir_cause cause)
{
    static const char *const names[WEIR_CAUSE_COUNT] = {
        [WEIR_CAUSE_UNAVAILABLE] = "unavailable",
        [WEIR_CAUSE_INVALID] = "invalid",
        [WEIR_CAUSE_FULL] = "full",
        [WEIR_CAUSE_EXPIRED] = "expired",
        [WEIR_CAUSE_SHUTDOWN] = "shutdown",
    };
    return names[cause];
}
