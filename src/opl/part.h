/* What flows from stage to stage is a list of parts: some rows of a piece, as a mask. A list has at
 * most one part of each piece, in the pieces' order, and none that is empty. Parts and their masks
 * are in the run's arena, and belong to one list at a time. */
#pragma once

#include "opl/piece.h"

typedef struct opl_part {
    struct opl_part *next;
    opl_piece *piece;
    uint8_t *mask;
    uint32_t rows;
    uint32_t chosen;
} opl_part;

/* Copies `mask`, or chooses all the rows if it is NULL. The part is in no list. */
WEIR_NODISCARD weir_status weir_opl_part_create(opl_piece *piece, const uint8_t *mask,
                                                uint32_t rows, opl_part **out);
/* Unchooses the rows of `mask`. */
void weir_opl_part_subtract(opl_part *part, const uint8_t *mask);

/* Moves `more` into `list`, leaving out empty parts. No row is in both. */
void weir_opl_parts_merge(opl_part **list, opl_part *more);
/* Makes a list of parts that have lost rows or moved to new pieces a proper list again. */
void weir_opl_parts_tidy(opl_part **list);
uint64_t weir_opl_parts_chosen(const opl_part *list);

/* The records of a list that is not empty as one batch, which the caller owns. */
WEIR_NODISCARD weir_status weir_opl_parts_take(const opl_part *list, weir_batch **out);
/* Moves those records to a new piece that has no others. `list` becomes its only part. */
WEIR_NODISCARD weir_status weir_opl_parts_isolate(opl_part *list);
