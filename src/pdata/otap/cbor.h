/* Maps and arrays, which OTAP holds as CBOR (RFC 8949) and OTLP as nested AnyValues. */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

enum { WEIR_CBOR_MAX_DEPTH = 1024 }; /* Of maps and arrays, whatever limit the caller gives. */

/* Checks that `cbor` is empty, or one item that OTLP can hold, nested at most `max_depth` deep. */
WEIR_NODISCARD weir_status weir_cbor_check(weir_str cbor, uint32_t max_depth, weir_error *err);
/* WEIR_TOO_LARGE if checked `cbor` is too deep or wide for the Collector, which would drop its
 * batch, yet answer OK. */
WEIR_NODISCARD weir_status weir_cbor_check_portable(weir_str cbor, weir_error *err);

/* Appends the fields of the AnyValue that `cbor` stands for, which has passed weir_cbor_check. */
void weir_cbor_to_any_value(weir_str cbor, weir_writer *out);

/* Whether every string in `cbor` is valid UTF-8. */
bool weir_cbor_has_valid_text(weir_str cbor);

/* Appends `value` as CBOR. Unless `repairs` is NULL, invalid UTF-8 is repaired and counted there.
 * False if the value is nested deeper than WEIR_CBOR_MAX_DEPTH. */
WEIR_NODISCARD bool weir_cbor_from_value(weir_value value, weir_repairs *repairs, weir_writer *out);
