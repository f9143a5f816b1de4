/* Records as a person writes them in YAML, for `weir test`.
 *
 * A record has the fields of its OTLP message in snake case, and beside them its `resource` and
 * `scope`. Attributes are a map, a body is any YAML value, and a time may be RFC 3339:
 *
 *     {severity_text: ERROR, body: failed, attributes: {user: 7}, resource: {attributes: {a: b}}}
 */
#pragma once

#include "config/yaml.h"
#include "pdata/batch.h"

/* Makes a batch of the one record. An error says where in the file the fault is. */
WEIR_NODISCARD weir_status weir_written_record_read(const weir_yaml *record, weir_signal signal,
                                                    weir_pool *pool, weir_batch **out,
                                                    weir_error *err);

/* Whether two batches of one record, as OTLP bytes, agree in every field that is written in
 * `record`, from which `expected` was read. Attributes and values are compared whole. Appends a
 * line to `report` for each difference; that is also where a failed allocation shows. */
bool weir_written_record_matches(const weir_yaml *record, const weir_batch *expected,
                                 const weir_batch *actual, weir_writer *report);

/* Appends such a batch's record on one line, as it would be written. */
void weir_written_record_print(const weir_batch *batch, weir_writer *out);
