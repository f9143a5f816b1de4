/* The stages that change rows instead of moving them. Each works on one part, and counts its own
 * faults. One that edits a resource or scope may move the part to a new piece. */
#pragma once

#include "opl/evaluate.h"
#include "opl/part.h"

/* Opens a frame on a part, after reading what it needs. */
WEIR_NODISCARD weir_status weir_opl_part_frame(const opl_part *part, opl_rows rows,
                                               const opl_reads *reads, weir_arena *arena,
                                               opl_frame *out);

/* set, remove and rename. */
WEIR_NODISCARD weir_status weir_opl_edit(const opl_stage *stage, opl_part *part);
/* scale_metric, on the metrics that it can scale. */
WEIR_NODISCARD weir_status weir_opl_scale(const opl_stage *stage, opl_part *part);

/* `apply`: the first gives the children or attributes of a part, which go through the stage's body.
 * The second is given those that did not come out, and makes the body's changes. */
WEIR_NODISCARD weir_status weir_opl_apply_begin(const opl_stage *stage, opl_part *part,
                                                opl_part **out);
WEIR_NODISCARD weir_status weir_opl_apply_end(const opl_stage *stage, opl_part *part,
                                              const opl_part *dropped);
