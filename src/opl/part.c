#include "opl/part.h"

#include "base/kernels.h"

weir_status weir_opl_part_create(opl_piece *piece, const uint8_t *mask, uint32_t rows,
                                 opl_part **out)
{
    opl_run *run = piece->run;
    opl_part *part = *out = WEIR_ARENA_NEW(&run->arena, opl_part);
    if (part == NULL) return weir_fail_memory(run->err);
    *part = (opl_part){.piece = piece, .rows = rows, .chosen = rows};
    WEIR_TRY(opl_new_mask(&run->arena, rows, 1, &part->mask, run->err));
    if (mask != NULL) {
        memcpy(part->mask, mask, rows);
        part->chosen = (uint32_t)weir_kernels->mask_count(mask, rows);
    }
    return WEIR_OK;
}

void weir_opl_part_subtract(opl_part *part, const uint8_t *mask)
{
    weir_kernels->mask_and_not(part->mask, part->mask, mask, part->rows);
    part->chosen = (uint32_t)weir_kernels->mask_count(part->mask, part->rows);
}

void weir_opl_parts_merge(opl_part **list, opl_part *more)
{
    for (opl_part *part = more; part != NULL; part = more) {
        more = part->next;
        if (part->chosen == 0) continue;
        opl_part **at = list;
        while (*at != NULL && (*at)->piece->number < part->piece->number)
            at = &(*at)->next;
        if (*at != NULL && (*at)->piece == part->piece) {
            weir_kernels->mask_or((*at)->mask, (*at)->mask, part->mask, part->rows);
            (*at)->chosen += part->chosen;
        } else {
            part->next = *at;
            *at = part;
        }
    }
}

void weir_opl_parts_tidy(opl_part **list)
{
    opl_part *parts = *list;
    *list = NULL;
    weir_opl_parts_merge(list, parts);
}

uint64_t weir_opl_parts_chosen(const opl_part *list)
{
    uint64_t total = 0;
    for (; list != NULL; list = list->next)
        total += list->chosen;
    return total;
}

weir_status weir_opl_parts_take(const opl_part *list, weir_batch **out)
{
    if (list->next == NULL) return weir_opl_piece_take(list->piece, list->mask, list->chosen, out);

    opl_run *run = list->piece->run;
    size_t count = 0, bytes = 0;
    for (const opl_part *part = list; part != NULL; part = part->next)
        count++;
    *out = NULL;
    weir_batch **batches = weir_arena_zeroed(&run->arena, count, sizeof *batches);
    if (batches == NULL) return weir_fail_memory(run->err);

    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++, list = list->next) {
        status = weir_opl_piece_take(list->piece, list->mask, list->chosen, &batches[i]);
        if (status == WEIR_OK) bytes += batches[i]->bytes;
    }
    if (status == WEIR_OK) status = weir_opl_run_afford(run, bytes);
    if (status == WEIR_OK) status = weir_batch_concat(batches, count, out, run->err);
    for (size_t i = 0; i < count; i++)
        weir_batch_unref(batches[i]);
    return status;
}

weir_status weir_opl_parts_isolate(opl_part *list)
{
    weir_batch *batch;
    opl_piece *piece;
    opl_part *whole;
    WEIR_TRY(weir_opl_parts_take(list, &batch));
    weir_status status = weir_opl_piece_create(list->piece->run, batch, &piece);
    weir_batch_unref(batch);
    WEIR_TRY(status);
    WEIR_TRY(weir_opl_part_create(piece, NULL, piece->batch->records, &whole));
    *list = *whole;
    return WEIR_OK;
}
