/* OTLP's JSON encoding (https://opentelemetry.io/docs/specs/otlp/#json-protobuf-encoding). */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

/* Appends a batch of either form as an Export request, on one line and with no newline. It has the
 * keys and values that the Collector writes. Invalid UTF-8 becomes U+FFFD, and ids of the wrong
 * length are left out; both are added to `*repairs`, which may be NULL. */
WEIR_NODISCARD weir_status weir_batch_write_json(weir_batch *batch, weir_writer *writer,
                                                 weir_repairs *repairs, weir_error *err);

/* Makes a batch of an Export request. Beyond the specification it takes what SDKs really write:
 * numbers quoted or not, nulls, snake_case keys and the names of enum values. An error names the
 * field. Text that is only white space is an empty request. Unknown keys are skipped, unless one
 * holds a list of objects and there are no records. */
WEIR_NODISCARD weir_status weir_batch_from_json(weir_pool *pool, weir_signal signal, weir_str text,
                                                uint32_t max_depth, weir_batch **out,
                                                weir_error *err);

/* Tells a request's signal from its keys. False if it names none. */
WEIR_NODISCARD bool weir_otlp_json_signal(weir_str text, weir_signal *out);
