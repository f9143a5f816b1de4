/* Between the public types and our own. A pool, a batch, a sketch and a node are ours under another
 * name, so a handle costs nothing; statuses and errors have the same values and layout. */
#pragma once

#include "base/writer.h"
#include "engine/outcome.h"
#include "pdata/batch.h"

#include <weir/weir.h>

#define WEIR_SAME_VALUE(name) _Static_assert((int)LIBWEIR_##name == (int)WEIR_##name, #name)

WEIR_SAME_VALUE(OK);
WEIR_SAME_VALUE(INVALID);
WEIR_SAME_VALUE(TOO_LARGE);
WEIR_SAME_VALUE(NO_MEMORY);
WEIR_SAME_VALUE(FULL);
WEIR_SAME_VALUE(UNAVAILABLE);
_Static_assert(sizeof(libweir_error) == sizeof(weir_error), "an error is only its message");

static inline libweir_status weir_public(weir_status status)
{
    return (libweir_status)status;
}

static inline weir_error *weir_error_of(libweir_error *err)
{
    return (weir_error *)err;
}

/* Refuses a caller's argument. */
#define weir_refuse(err, ...) weir_public(weir_fail(weir_error_of(err), WEIR_INVALID, __VA_ARGS__))

/* Hands the caller what was written, or nothing if `status` is a failure. Empties the writer. */
WEIR_NODISCARD libweir_status weir_public_bytes(weir_writer *writer, weir_status status,
                                                libweir_bytes *out, libweir_error *err);

WEIR_NODISCARD weir_status weir_batch_from_request(weir_pool *pool, const libweir_request *request,
                                                   weir_batch **out, weir_error *err);

libweir_outcome weir_public_outcome(const weir_outcome *outcome);
/* An unknown verdict is a retryable nack. */
weir_outcome weir_outcome_of(const libweir_outcome *outcome);
