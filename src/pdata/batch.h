/* A batch: one signal's records, as OTLP bytes or as OTAP tables.
 *
 * It is immutable and counted, so keeping it or sending it twice copies nothing, and it stays on
 * the core that made it. Both forms offer the operations below with the same results, so callers
 * never ask which form they have. An operation that makes a batch returns a new reference in
 * `*out`, which may be to its input, or sets `*out` to NULL and fails.
 *
 * The rows of each level are numbered from 0. A mask has a byte for each row of a level, 1 where
 * the row is chosen and 0 elsewhere. */
#pragma once

#include "base/buf.h"
#include "base/status.h"
#include "pdata/fields.h"
#include "pdata/value.h"

typedef enum weir_form { WEIR_FORM_OTLP, WEIR_FORM_OTAP } weir_form;

enum { WEIR_DEFAULT_MAX_DEPTH = 64 }; /* Of maps and arrays within a value. */

/* Each form's own structure begins with this one. */
typedef struct weir_batch {
    const struct weir_batch_ops *ops;
    weir_pool *pool;
    uint32_t refs;
    weir_form form;
    weir_signal signal;
    uint32_t records;
    uint32_t items; /* What OTLP's partial success counts: points for metrics, otherwise records. */
    size_t bytes;   /* The size as OTLP, or of the tables' own buffers before compression. */
    /* Set where that is known, to spare OTLP bytes a search through every point. */
    bool lacks_exemplars;
} weir_batch;

static inline weir_batch *weir_batch_ref(weir_batch *batch)
{
    batch->refs++;
    return batch;
}

/* Accepts NULL. */
void weir_batch_unref(weir_batch *batch);

/* Makes a batch of an Export request, after checking its whole structure. Shares the buffer. */
WEIR_NODISCARD weir_status weir_batch_from_otlp(weir_pool *pool, weir_signal signal,
                                                weir_slice request, uint32_t max_depth,
                                                weir_batch **out, weir_error *err);
/* The batch as an Export request, converted if need be. The caller releases `*out`. */
WEIR_NODISCARD weir_status weir_batch_to_otlp(weir_batch *batch, weir_slice *out, weir_error *err);

/* ---- Reading. Results point into the batch and the arena, and last while both do. ---- */

/* The rows of a level, and for each the row of its parent, which for resources is NULL. A resource
 * or scope may have no records. Children need not be in their parents' order. */
typedef struct weir_rows {
    uint32_t count;
    const uint32_t *parents;
} weir_rows;

WEIR_NODISCARD weir_status weir_batch_rows(weir_batch *batch, weir_level level, weir_arena *arena,
                                           weir_rows *out, weir_error *err);

/* Reads `count` paths, each over the rows of its own level; paths of one level share a pass.
 * A vector has at most one entry more than it has rows. */
WEIR_NODISCARD weir_status weir_batch_project(weir_batch *batch, const weir_path *paths,
                                              size_t count, weir_arena *arena, weir_vector *out,
                                              weir_error *err);

/* Every attribute of a level's rows, in no particular order. */
typedef struct weir_attributes {
    weir_rows rows; /* An attribute's parent is the row that has it. */
    weir_vector keys;
    weir_vector values;
} weir_attributes;

WEIR_NODISCARD weir_status weir_batch_attributes(weir_batch *batch, weir_level level,
                                                 weir_arena *arena, weir_attributes *out,
                                                 weir_error *err);

/* ---- Reshaping. Nothing that was left out or overwritten can be sent on from the result. ---- */

/* Keeps the chosen rows of WEIR_LEVEL_RECORD or WEIR_LEVEL_POINT in order, with their children.
 * Parents that lose their last child go too; a metric that had no points stays. */
WEIR_NODISCARD weir_status weir_batch_take(weir_batch *batch, weir_level level, const uint8_t *mask,
                                           weir_batch **out, weir_error *err);

/* Keeps every record, but no resource or scope that has none. */
WEIR_NODISCARD weir_status weir_batch_drop_empty_groups(weir_batch *batch, weir_batch **out,
                                                        weir_error *err);

/* Joins one or more batches of one signal in order. The result has the form of the first, or is
 * OTLP bytes where tables could not number that many rows. */
WEIR_NODISCARD weir_status weir_batch_concat(weir_batch *const *batches, size_t count,
                                             weir_batch **out, weir_error *err);

typedef enum weir_edit_kind {
    /* Sets `path` from `values`. A missing or empty value empties an attribute and clears a field.
     * A field is given only its own type, within its range. */
    WEIR_EDIT_SET,
    WEIR_EDIT_REMOVE, /* Removes every attribute with the key `path.key`. */
    WEIR_EDIT_RENAME, /* Renames `path.key` to `text`, replacing any that has that key. */
    /* In these two, `mask` and `values` have the rows of weir_batch_attributes. */
    WEIR_EDIT_SET_EACH,
    WEIR_EDIT_REMOVE_EACH,
    /* Multiplies a metric's values, exemplars, sums, extremes, bounds and quantile values by
     * `factor`, which is finite. Integers truncate and saturate. Exponential histograms are left
     * alone. */
    WEIR_EDIT_SCALE,
} weir_edit_kind;

typedef struct weir_edit {
    weir_edit_kind kind;
    weir_path path;
    const uint8_t *mask; /* The rows of `path.level` to edit; NULL for all. */
    weir_vector values;
    weir_str text;
    double factor;
} weir_edit;

/* Applies edits in order, in one pass where it can. The rows of every level keep their numbers.
 * An edit of the kinds *_EACH or SCALE must come alone. */
WEIR_NODISCARD weir_status weir_batch_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                                           weir_batch **out, weir_error *err);

/* Counts what a conversion changed so that one bad record would not cost the others. */
typedef struct weir_repairs {
    uint64_t invalid_utf8; /* Strings in which U+FFFD replaced something. */
    uint64_t invalid_ids;  /* Trace and span ids of the wrong length, which were cleared. */
} weir_repairs;

/* Adds to `*repairs`, which may be NULL. Fails with WEIR_TOO_LARGE if tables could not number the
 * batch's rows: split it and try again. */
WEIR_NODISCARD weir_status weir_batch_convert(weir_batch *batch, weir_form form,
                                              weir_repairs *repairs, weir_batch **out,
                                              weir_error *err);
