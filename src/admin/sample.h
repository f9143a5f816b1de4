/* The part of a tap that runs on a core: a few of a batch's records, as text. */
#pragma once

#include "opl/opl.h"
#include "pdata/text.h"

/* A sample is cut down until it is this small, so a larger record is never shown. */
enum { WEIR_MAX_SAMPLE_BYTES = 64 * 1024 };

/* Writes up to `most` of the records for which `filter` is true, or of all if it is NULL, and says
 * in `*written` how many. Of metrics it counts points. It borrows the batch and keeps nothing. */
WEIR_NODISCARD weir_status weir_sample_write(weir_batch *batch, const weir_opl_plan *filter,
                                             uint32_t most, weir_text_style style, weir_writer *out,
                                             uint32_t *written);
