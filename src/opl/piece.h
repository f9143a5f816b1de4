/* A piece is a batch as a run sees it: one whose rows keep their numbers while it is edited.
 *
 * It puts work off. Columns are projected when a stage first needs them, and kept. Edits wait in a
 * queue until something reads what they change, so that independent edits, even those of different
 * branches, are applied in one pass. Dropped points are only marked. Most runs have one piece;
 * fork, copy_to and an edit of part of a resource make more. */
#pragma once

#include "opl/run.h"

typedef enum opl_freshness { OPL_UNREAD, OPL_FRESH, OPL_STALE } opl_freshness;

typedef struct opl_piece {
    struct opl_piece *older;
    opl_run *run;
    uint32_t number; /* Pieces are joined in the order of their making. */
    bool frozen;     /* Made by copy_to, so no stage will edit it. */
    weir_batch *batch;
    const uint8_t *live_points; /* NULL if none was dropped. It is replaced, never changed. */

    /* For what was read from this version of the batch, and the values of the waiting edits. */
    weir_arena *arena;
    weir_arena own_arena;
    weir_vector *columns; /* These two are indexed by slot. */
    uint8_t *freshness;
    weir_rows *rows[WEIR_LEVEL_COUNT];
    weir_attributes *attributes[WEIR_LEVEL_COUNT];

    weir_edit *edits;
    size_t edit_count, edit_capacity, edit_bytes;

    /* While `apply` goes through attributes: their values so far, and which have been set. */
    weir_vector applied_values;
    uint8_t *applied_mask;
} opl_piece;

/* The run owns the piece, which takes a reference to the batch. */
WEIR_NODISCARD weir_status weir_opl_piece_create(opl_run *run, weir_batch *batch, opl_piece **out);
/* A piece with the same rows and content, which later edits of either do not share. */
WEIR_NODISCARD weir_status weir_opl_piece_clone(opl_piece *piece, opl_piece **out);
void weir_opl_piece_release(opl_piece *piece);

/* Applies the waiting edits, if there are any. Whatever was read from the piece is then gone. */
WEIR_NODISCARD weir_status weir_opl_piece_settle(opl_piece *piece);
/* Makes `columns` hold everything in `reads`. It may settle the piece. */
WEIR_NODISCARD weir_status weir_opl_piece_read(opl_piece *piece, const opl_reads *reads);

/* Attributes are only right once the piece has settled. */
WEIR_NODISCARD weir_status weir_opl_piece_rows(opl_piece *piece, opl_rows rows, weir_rows *out);
WEIR_NODISCARD weir_status weir_opl_piece_attributes(opl_piece *piece, weir_level level,
                                                     const weir_attributes **out);

/* Queues an edit, whose mask and values must last until the piece settles. The caller marks the
 * columns that it changes as stale. */
WEIR_NODISCARD weir_status weir_opl_piece_edit(opl_piece *piece, const weir_edit *edit);

/* The `count` chosen records as a batch, which the caller owns. */
WEIR_NODISCARD weir_status weir_opl_piece_take(opl_piece *piece, const uint8_t *mask,
                                               uint32_t count, weir_batch **out);

/* A mask with every byte set to `value`. */
WEIR_NODISCARD static inline weir_status opl_new_mask(weir_arena *arena, uint32_t rows,
                                                      uint8_t value, uint8_t **out, weir_error *err)
{
    *out = weir_arena_alloc(arena, rows, 1);
    if (*out == NULL) return weir_fail_memory(err);
    memset(*out, value, rows);
    return WEIR_OK;
}
