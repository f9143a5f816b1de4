#include "opl/edits.h"

#include "base/kernels.h"
#include "opl/names.h"

weir_status weir_opl_part_frame(const opl_part *part, opl_rows rows, const opl_reads *reads,
                                weir_arena *arena, opl_frame *out)
{
    WEIR_TRY(weir_opl_piece_read(part->piece, reads));
    WEIR_TRY(weir_opl_frame_open(part->piece, rows, arena, out));
    if (rows.attributes) out->values = part->piece->applied_values;
    return WEIR_OK;
}

/* Chooses the resources or scopes whose records are all in the part. `*whole` says whether that
 * covers the part, which it does not if one of them also has a record elsewhere. */
static weir_status choose_groups(const opl_part *part, weir_level level, opl_part **out,
                                 bool *whole)
{
    opl_piece *piece = part->piece;
    weir_rows groups, scopes, records;
    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){level}, &groups));
    WEIR_TRY(weir_opl_part_create(piece, NULL, groups.count, out));
    *whole = true;
    if (part->chosen == part->rows) return WEIR_OK;

    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){WEIR_LEVEL_SCOPE}, &scopes));
    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){WEIR_LEVEL_RECORD}, &records));
    uint8_t *mask = (*out)->mask;
    for (uint8_t inside = 0; inside <= 1; inside++) {
        for (uint32_t i = 0; i < records.count; i++) {
            if (part->mask[i] != inside) continue;
            uint32_t scope = records.parents[i];
            uint32_t group = level == WEIR_LEVEL_SCOPE ? scope : scopes.parents[scope];
            if (inside)
                *whole &= mask[group];
            else
                mask[group] = 0;
        }
    }
    return WEIR_OK;
}

/* The rows of `level` that editing a part means, with a mask of their own. Records that share a
 * resource or scope with others first move to a piece where they do not. */
static weir_status rows_to_edit(opl_part *part, weir_level level, opl_part **out)
{
    if (level >= WEIR_LEVEL_RECORD)
        return weir_opl_part_create(part->piece, part->mask, part->rows, out);
    bool whole;
    WEIR_TRY(choose_groups(part, level, out, &whole));
    if (whole) return WEIR_OK;

    opl_part *next = part->next;
    part->next = NULL;
    weir_status status = weir_opl_parts_isolate(part);
    part->next = next;
    WEIR_TRY(status);
    return choose_groups(part, level, out, &whole);
}

/* The value to set on the chosen rows. A nested edit unchooses those where it has nothing to do. */
static weir_status compute(const opl_stage *stage, const opl_action *action, opl_rows rows,
                           opl_part *chosen, weir_vector *out)
{
    opl_piece *piece = chosen->piece;
    opl_frame frame;
    WEIR_TRY(weir_opl_part_frame(chosen, rows, &action->reads, piece->arena, &frame));
    WEIR_TRY(weir_opl_value_of(&frame, action->value, chosen->mask, out));
    piece->run->counters[stage->number].faulted += weir_opl_frame_faults(&frame);
    if (action->nested)
        for (uint32_t i = 0; i < chosen->rows; i++)
            chosen->mask[i] &= weir_vector_row(out, i).type != WEIR_TYPE_MISSING;
    return WEIR_OK;
}

static weir_status edit_column(const opl_stage *stage, const opl_action *action, opl_part *part)
{
    const opl_expr *target = action->target;
    if (target->field != NULL && (target->field->signals >> part->piece->run->signal & 1) == 0)
        return WEIR_OK;

    opl_part *chosen;
    weir_edit edit = {action->kind, target->column.path};
    WEIR_TRY(rows_to_edit(part, edit.path.level, &chosen));
    opl_piece *piece = chosen->piece;
    edit.mask = chosen->mask;
    if (action->kind == WEIR_EDIT_SET)
        WEIR_TRY(compute(stage, action, (opl_rows){edit.path.level}, chosen, &edit.values));
    if (action->kind == WEIR_EDIT_RENAME) {
        edit.text = action->value->column.path.key;
        piece->freshness[action->value->slot] = OPL_STALE;
    }
    piece->freshness[target->slot] = OPL_STALE;
    return weir_opl_piece_edit(piece, &edit);
}

/* `set value`, inside `apply`. */
static weir_status edit_applied(const opl_stage *stage, const opl_action *action,
                                const opl_part *part)
{
    opl_piece *piece = part->piece;
    opl_part *chosen;
    weir_vector values, merged;
    WEIR_TRY(weir_opl_part_create(piece, part->mask, part->rows, &chosen));
    WEIR_TRY(compute(stage, action, stage->rows, chosen, &values));
    weir_kernels->mask_or(piece->applied_mask, piece->applied_mask, chosen->mask, part->rows);
    if (weir_kernels->mask_count(chosen->mask, part->rows) == part->rows) {
        piece->applied_values = values;
        return WEIR_OK;
    }

    if (!weir_vector_create(piece->arena, part->rows, &merged))
        return weir_fail_memory(piece->run->err);
    for (uint32_t i = 0; i < part->rows; i++)
        weir_vector_set(&merged, i,
                        weir_vector_row(chosen->mask[i] ? &values : &piece->applied_values, i));
    piece->applied_values = merged;
    return WEIR_OK;
}

weir_status weir_opl_edit(const opl_stage *stage, opl_part *part)
{
    WEIR_TRY(weir_opl_piece_read(part->piece, &stage->reads));
    for (const opl_action *action = stage->actions; action != NULL; action = action->next) {
        WEIR_TRY(stage->rows.attributes ? edit_applied(stage, action, part)
                                        : edit_column(stage, action, part));
    }
    return WEIR_OK;
}

/* For the kinds of edit that must come alone. The piece has settled. */
static weir_status edit_alone(opl_piece *piece, const weir_edit *edit)
{
    WEIR_TRY(weir_opl_piece_edit(piece, edit));
    return weir_opl_piece_settle(piece);
}

weir_status weir_opl_scale(const opl_stage *stage, opl_part *part)
{
    weir_edit edit = {WEIR_EDIT_SCALE, {WEIR_LEVEL_RECORD}, part->mask, .factor = stage->factor};
    WEIR_TRY(weir_opl_piece_settle(part->piece));
    WEIR_TRY(edit_alone(part->piece, &edit));
    return stage->actions != NULL ? edit_column(stage, stage->actions, part) : WEIR_OK;
}

weir_status weir_opl_apply_begin(const opl_stage *stage, opl_part *part, opl_part **out)
{
    opl_rows rows = stage->body_rows;
    opl_part *owners = part;
    if (rows.attributes) {
        WEIR_TRY(rows_to_edit(part, rows.level, &owners));
        WEIR_TRY(weir_opl_piece_settle(part->piece));
    }

    opl_piece *piece = part->piece;
    weir_rows children;
    WEIR_TRY(weir_opl_piece_rows(piece, rows, &children));
    WEIR_TRY(weir_opl_part_create(piece, NULL, children.count, out));
    uint8_t *mask = (*out)->mask;
    weir_kernels->gather_u8(mask, owners->mask, owners->rows, children.parents, children.count);
    if (!rows.attributes && rows.level == WEIR_LEVEL_POINT && piece->live_points != NULL)
        weir_kernels->mask_and(mask, mask, piece->live_points, children.count);
    (*out)->chosen = (uint32_t)weir_kernels->mask_count(mask, children.count);

    if (!rows.attributes) return WEIR_OK;
    piece->applied_values = piece->attributes[rows.level]->values;
    return opl_new_mask(piece->arena, children.count, 0, &piece->applied_mask, piece->run->err);
}

/* A metric that loses its last point leaves the part. */
static weir_status drop_points(opl_part *metrics, const opl_part *dropped)
{
    opl_piece *piece = metrics->piece;
    opl_part *live;
    weir_rows points;
    uint8_t *emptied;
    WEIR_TRY(weir_opl_part_create(piece, piece->live_points, dropped->rows, &live));
    weir_opl_part_subtract(live, dropped->mask);
    piece->live_points = live->mask;

    WEIR_TRY(weir_opl_piece_rows(piece, (opl_rows){WEIR_LEVEL_POINT}, &points));
    WEIR_TRY(opl_new_mask(piece->arena, metrics->rows, 0, &emptied, piece->run->err));
    for (uint32_t i = 0; i < points.count; i++)
        emptied[points.parents[i]] |= dropped->mask[i];
    for (uint32_t i = 0; i < points.count; i++)
        if (live->mask[i]) emptied[points.parents[i]] = 0;
    weir_opl_part_subtract(metrics, emptied);
    return WEIR_OK;
}

weir_status weir_opl_apply_end(const opl_stage *stage, opl_part *part, const opl_part *dropped)
{
    if (!stage->body_rows.attributes)
        return dropped->chosen > 0 ? drop_points(part, dropped) : WEIR_OK;

    opl_piece *piece = part->piece;
    weir_path path = {stage->body_rows.level, WEIR_FIELD_ATTRIBUTE};
    weir_edit set = {WEIR_EDIT_SET_EACH, path, piece->applied_mask, piece->applied_values};
    if (memchr(set.mask, 1, dropped->rows) != NULL) WEIR_TRY(edit_alone(piece, &set));
    if (dropped->chosen == 0) return WEIR_OK;
    return edit_alone(piece, &(weir_edit){WEIR_EDIT_REMOVE_EACH, path, dropped->mask});
}
