/* What the node needs of a batch, as columns. A row is a metric's point, a log record or a span.
 * The attributes that settings name are columns too, so the others are decoded only if needed. */
#pragma once

#include "nodes/processors/asap_sketches/carrier.h"
#include "nodes/processors/asap_sketches/parts.h"
#include "pdata/batch.h"

/* The attributes that a plan names, for each row. */
typedef struct weir_plan_columns {
    const weir_plan *plan;
    const weir_vector *kept;    /* Those of aggregate_by. */
    const weir_vector *matched; /* One for each matcher that names an attribute. */
} weir_plan_columns;

typedef struct weir_asap_rows {
    weir_batch *batch;
    weir_arena *arena;
    weir_level level;
    uint32_t count;
    const uint32_t *records; /* The record of each row; NULL if the rows are records. */
    weir_rows scopes, all_records;
    uint32_t resource_count;

    weir_vector names, temporalities;              /* For each record. */
    weir_vector time;                              /* For each row. */
    weir_vector values, frames;                    /* Only for points. A frame marks an envelope. */
    weir_vector other_time;                        /* Only for the rest. */
    weir_vector expressions[WEIR_MAX_EXPRESSIONS]; /* Those that the node has. */
    weir_plan_columns by_shard[WEIR_MAX_TERMS];
    weir_row_labels resource_labels;
    weir_row_labels labels; /* Read if the settings or a cumulative sum need them. */
} weir_asap_rows;

/* The result points into the batch and the arena. */
WEIR_NODISCARD weir_status weir_asap_rows_read(weir_node *node, weir_batch *batch,
                                               weir_arena *arena, weir_asap_rows *out,
                                               weir_error *err);
/* Reads the labels, unless that has been done. */
WEIR_NODISCARD weir_status weir_asap_rows_read_labels(weir_asap_rows *rows, weir_error *err);

static inline uint32_t weir_row_record(const weir_asap_rows *rows, uint32_t row)
{
    return rows->records != NULL ? rows->records[row] : row;
}

static inline uint32_t weir_row_resource(const weir_asap_rows *rows, uint32_t row)
{
    return rows->scopes.parents[rows->all_records.parents[weir_row_record(rows, row)]];
}

static inline weir_str weir_row_name(const weir_asap_rows *rows, uint32_t row)
{
    return weir_value_str(weir_vector_row(&rows->names, weir_row_record(rows, row)));
}

/* A point's time, a log record's or else when it was observed, or a span's end. 0 if unknown. */
static inline uint64_t weir_row_time(const weir_asap_rows *rows, uint32_t row)
{
    uint64_t time_ns = (uint64_t)weir_vector_row(&rows->time, row).word.integer;
    weir_signal signal = rows->batch->signal;
    if (signal == WEIR_METRICS || (signal == WEIR_LOGS && time_ns != 0)) return time_ns;
    return time_ns + (uint64_t)weir_vector_row(&rows->other_time, row).word.integer;
}

static inline bool weir_metric_is_cumulative(const weir_asap_rows *rows, uint32_t record)
{
    enum { CUMULATIVE = 2 };
    return weir_vector_row(&rows->temporalities, record).word.integer == CUMULATIVE;
}

static inline bool weir_row_is_cumulative(const weir_asap_rows *rows, uint32_t row)
{
    return rows->level == WEIR_LEVEL_POINT && weir_metric_is_cumulative(rows, rows->records[row]) &&
           weir_vector_row(&rows->values, row).type != WEIR_TYPE_MISSING;
}

/* ---- These need the labels. ---- */

/* For each point, all of a weir_total but its value. `origin` tells tenants' streams apart. */
WEIR_NODISCARD weir_status weir_asap_rows_totals(const weir_asap_rows *rows, weir_str origin,
                                                 weir_total **out, weir_error *err);
/* What tells the points that are not `passing` from those of any other request, however either is
 * encoded. It is 0 unless they all have a request id. */
WEIR_NODISCARD weir_status weir_asap_rows_fingerprint(const weir_asap_rows *rows, weir_str origin,
                                                      const uint8_t *passing, uint64_t *out,
                                                      weir_error *err);
