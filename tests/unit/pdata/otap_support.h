/* What the tests of the OTAP form share. These fail the running test if anything goes wrong. */
#pragma once

#include "pdata/batch.h"

/* A new reference to the batch in that form. */
weir_batch *converted(weir_batch *batch, weir_form form);

/* The same tables with no dictionaries, as a peer may send them. */
weir_batch *without_dictionaries(weir_batch *tables);

/* The batch as it arrives at the end of a new stream. */
weir_batch *through_stream(weir_batch *batch);

/* Runs `operation` with its first allocation failing, then its second, and so on until it succeeds.
 * Each failure must be reported as such and leak nothing. Returns the batch made by the success. */
weir_batch *survive_failed_allocations(weir_batch *batch,
                                       weir_status (*operation)(weir_batch *batch,
                                                                const void *context,
                                                                weir_batch **out),
                                       const void *context);
