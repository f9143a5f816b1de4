/* Evaluates expressions over all the rows of a piece at once.
 *
 * An `active` mask says which rows are being asked about. Only those can fault, and the results of
 * the others mean nothing: that is how `and` and `or` stop early for each row on its own. */
#pragma once

#include "opl/piece.h"

/* The rows that an expression is evaluated over. Its piece must hold the columns that the
 * expression reads, and must not settle while the frame or its results are in use. */
typedef struct opl_frame {
    opl_piece *piece;
    opl_rows rows;
    uint32_t count;
    weir_arena *arena;        /* For results. */
    weir_vector keys, values; /* If the rows are attributes. */
    uint8_t *faulted;         /* A mask, or NULL while no row has. */
    uint32_t *zeros;          /* The keys of a constant, made when first needed. */
} opl_frame;

WEIR_NODISCARD weir_status weir_opl_frame_open(opl_piece *piece, opl_rows rows, weir_arena *arena,
                                               opl_frame *out);
size_t weir_opl_frame_faults(const opl_frame *frame);

WEIR_NODISCARD weir_status weir_opl_value_of(opl_frame *frame, const opl_expr *expr,
                                             const uint8_t *active, weir_vector *out);
/* Sets `*out` to a new mask of the active rows for which `expr` is true. */
WEIR_NODISCARD weir_status weir_opl_test(opl_frame *frame, const opl_expr *expr,
                                         const uint8_t *active, uint8_t **out);
