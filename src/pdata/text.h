/* Records as people and line-oriented tools read them. Both outputs are summaries: a span's events
 * and links, and a histogram's buckets, are only in OTLP JSON (pdata/otlp/json.h). */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

typedef enum weir_text_style {
    /* A line for each resource, scope, record and point, indented: name=value for what is set. */
    WEIR_TEXT_PRETTY,
    /* A JSON object on a line for each record or point, with its scope and resource. */
    WEIR_TEXT_JSON,
} weir_text_style;

/* Strings are quoted and escaped as in JSON, so no record can forge a line. */
WEIR_NODISCARD weir_status weir_batch_write_text(weir_batch *batch, weir_text_style style,
                                                 weir_writer *writer, weir_error *err);

/* A value as plain JSON. Bytes are hex, a timestamp is RFC 3339 and a duration is nanoseconds. */
void weir_value_write_json(weir_writer *writer, weir_value value);
