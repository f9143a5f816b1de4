/* Conversion between the two forms of a batch. Each is the `convert` operation of the form that it
 * starts from, and has the contract of weir_batch_convert. */
#pragma once

#include "pdata/batch.h"

/* Dictionaries let small tables stand for a huge request; a larger one is WEIR_TOO_LARGE. */
#define WEIR_OTAP_MAX_OTLP_BYTES (256 * WEIR_MIB)

WEIR_NODISCARD weir_status weir_otap_from_otlp(weir_batch *batch, weir_repairs *repairs,
                                               weir_batch **out, weir_error *err);
WEIR_NODISCARD weir_status weir_otap_to_otlp(weir_batch *batch, weir_repairs *repairs,
                                             weir_batch **out, weir_error *err);
