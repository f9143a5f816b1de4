/* What every part of the public API uses: pools, bytes and outcomes. */
#include "api/handles.h"

#include <stdio.h>
#include <stdlib.h>

const char *libweir_version(void)
{
    return WEIR_VERSION;
}

libweir_pool *libweir_pool_create(void)
{
    return calloc(1, sizeof(weir_pool));
}

libweir_status libweir_pool_destroy(libweir_pool *pool, libweir_error *err)
{
    weir_pool *own = (weir_pool *)pool;
    if (own == NULL) return LIBWEIR_OK;
    if (own->used_bytes > 0)
        return weir_refuse(err, "%zu bytes of the pool are still in use", own->used_bytes);
    weir_pool_finish(own);
    free(own);
    return LIBWEIR_OK;
}

libweir_status weir_public_bytes(weir_writer *writer, weir_status status, libweir_bytes *out,
                                 libweir_error *err)
{
    weir_slice slice = {0};
    if (status == WEIR_OK) status = weir_writer_finish(writer, &slice, weir_error_of(err));
    weir_writer_release(writer);
    *out = (libweir_bytes){slice.ptr, slice.len, slice.buf};
    return weir_public(status);
}

void libweir_bytes_release(libweir_bytes *bytes)
{
    if (bytes == NULL) return;
    weir_buf_unref(bytes->owner);
    *bytes = (libweir_bytes){0};
}

static const libweir_verdict public_verdicts[] = {
    [WEIR_ACK] = LIBWEIR_ACK,
    [WEIR_PARTIAL] = LIBWEIR_PARTIAL,
    [WEIR_PERMANENT] = LIBWEIR_PERMANENT,
    [WEIR_RETRYABLE] = LIBWEIR_RETRYABLE,
};

libweir_outcome weir_public_outcome(const weir_outcome *outcome)
{
    libweir_outcome out = {
        .verdict = public_verdicts[outcome->verdict],
        .rejected = outcome->rejected,
        .retry_after_ms = outcome->retry_after_ns / WEIR_MILLISECOND_NS,
    };
    snprintf(out.reason, sizeof out.reason, "%s", outcome->reason);
    return out;
}

weir_outcome weir_outcome_of(const libweir_outcome *outcome)
{
    weir_verdict verdict = WEIR_ACK;
    while (verdict < WEIR_RETRYABLE && public_verdicts[verdict] != outcome->verdict)
        verdict++;
    if (verdict == WEIR_ACK) return weir_acked;

    weir_outcome out = weir_nack(verdict, "%.*s", (int)sizeof outcome->reason, outcome->reason);
    if (verdict == WEIR_PARTIAL) out.rejected = outcome->rejected;
    if (verdict == WEIR_RETRYABLE)
        out.retry_after_ns = WEIR_MIN(outcome->retry_after_ms, UINT32_MAX) * WEIR_MILLISECOND_NS;
    return out;
}
