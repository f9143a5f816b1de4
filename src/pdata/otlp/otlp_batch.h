/* The batch as OTLP bytes: one Export request.
 *
 * The bytes of such a batch are always *plain*. Nearly every encoder writes plain bytes, and a
 * request that is not is rewritten once, when it is checked. So a reader may rely on this:
 *   - Every message is well-formed, and each field of proto.h has the wire type given there.
 *   - A singular field appears at most once, and so does a oneof, whichever its member.
 *   - Repeated numbers are packed, in a single field that holds whole numbers.
 *   - Tags have their shortest form, and scopes are never in their legacy field.
 *   - WEIR_BUF_PADDING bytes past the end can be read.
 * But it must still expect:
 *   - Fields in any order, with the members of a repeated field not next to each other.
 *   - Unknown fields, defaults that are written out, and padded lengths and varints.
 *   - 32-bit varints with higher bits set, which mean nothing.
 *   - Invalid UTF-8, ids of any length, and attributes with equal keys.
 *
 * What is taken from a batch may be kept as parts of that batch's bytes. They are joined, once,
 * when something has to read them, so a batch that goes straight to a socket is not copied. */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

/* Rows and offsets are numbered in 32 bits. */
#define WEIR_OTLP_MAX_BYTES ((size_t)INT32_MAX)

/* Makes a batch, unchecked, of plain bytes that weir wrote itself. Takes them from the writer and
 * empties it, on failure too; a writer that ran out of memory fails here. */
WEIR_NODISCARD weir_status weir_otlp_batch_finish(weir_writer *request, weir_signal signal,
                                                  weir_batch **out, weir_error *err);

/* As weir_otlp_batch_finish, for a caller that already knows the counts. */
WEIR_NODISCARD weir_status weir_otlp_batch_finish_counted(weir_writer *request, weir_signal signal,
                                                          uint32_t records, uint32_t items,
                                                          weir_batch **out, weir_error *err);

/* These take a batch whose form is WEIR_FORM_OTLP. */

/* Its bytes in one or more parts, borrowed until the next operation on it. */
const weir_slice *weir_otlp_batch_parts(const weir_batch *batch, size_t *count);
/* Makes them one part, as weir_batch_convert does. */
WEIR_NODISCARD weir_status weir_otlp_batch_join(weir_batch *batch, weir_error *err);
/* The bytes of a batch that has one part, borrowed. */
weir_slice weir_otlp_batch_bytes(const weir_batch *batch);
