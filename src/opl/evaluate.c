/* One device does most of the saving here: a vector with keys. A dictionary column arrives as one;
 * a constant is one entry with every key 0; and the value of a resource, seen from its records, is
 * keyed by their parents. A function whose arguments share their keys runs once for each entry
 * instead of once for each row, and its result keeps those keys. */
#include "opl/evaluate.h"

#include "base/kernels.h"
#include "opl/functions.h"

static weir_error *error_of(const opl_frame *frame)
{
    return frame->piece->run->err;
}

static weir_status new_mask(opl_frame *frame, uint32_t count, uint8_t value, uint8_t **out)
{
    return opl_new_mask(frame->arena, count, value, out, error_of(frame));
}

weir_status weir_opl_frame_open(opl_piece *piece, opl_rows rows, weir_arena *arena, opl_frame *out)
{
    *out = (opl_frame){piece, rows, piece->batch->records, arena};
    if (rows.attributes) {
        const weir_attributes *attributes;
        WEIR_TRY(weir_opl_piece_attributes(piece, rows.level, &attributes));
        out->count = attributes->rows.count;
        out->keys = attributes->keys;
        out->values = attributes->values;
    } else if (rows.level != WEIR_LEVEL_RECORD) {
        weir_rows found;
        WEIR_TRY(weir_opl_piece_rows(piece, rows, &found));
        out->count = found.count;
    }
    return WEIR_OK;
}

size_t weir_opl_frame_faults(const opl_frame *frame)
{
    return frame->faulted != NULL ? weir_kernels->mask_count(frame->faulted, frame->count) : 0;
}

/* Turns a mask over `size` entries into one over the active rows. It may reuse `entries`. */
static weir_status spread(opl_frame *frame, uint8_t *entries, uint32_t size, const uint32_t *keys,
                          const uint8_t *active, uint8_t **out)
{
    *out = entries;
    if (keys != NULL) {
        WEIR_TRY(new_mask(frame, frame->count, 0, out));
        weir_kernels->gather_u8(*out, entries, size, keys, frame->count);
    }
    weir_kernels->mask_and(*out, *out, active, frame->count);
    return WEIR_OK;
}

/* The opposite: which of `size` entries one of `count` chosen rows has as its key. */
static weir_status collect(opl_frame *frame, const uint8_t *mask, uint32_t count,
                           const uint32_t *keys, uint32_t size, uint8_t **out)
{
    WEIR_TRY(new_mask(frame, size, 0, out));
    for (uint32_t i = 0; i < count; i++)
        if (mask[i]) (*out)[keys[i]] = 1;
    return WEIR_OK;
}

/* `entries` is a mask of those that faulted, or NULL. */
static weir_status note_faults(opl_frame *frame, uint8_t *entries, uint32_t size,
                               const uint32_t *keys, const uint8_t *active)
{
    if (entries == NULL) return WEIR_OK;
    uint8_t *rows;
    WEIR_TRY(spread(frame, entries, size, keys, active, &rows));
    if (frame->faulted != NULL) weir_kernels->mask_or(rows, rows, frame->faulted, frame->count);
    frame->faulted = rows;
    return WEIR_OK;
}

/* ---- Other tiers ---- */

static bool is_above(const opl_frame *frame, const opl_expr *expr)
{
    return expr->tier > 0 && expr->tier < opl_tier(frame->rows);
}

/* The frame one tier up, with all of its rows active. */
typedef struct opl_above {
    opl_frame frame;
    uint8_t *active;
    const uint32_t *parents;
} opl_above;

static weir_status open_above(opl_frame *frame, opl_above *out)
{
    weir_rows rows;
    WEIR_TRY(weir_opl_piece_rows(frame->piece, frame->rows, &rows));
    out->parents = rows.parents;
    WEIR_TRY(
        weir_opl_frame_open(frame->piece, opl_parent_rows(frame->rows), frame->arena, &out->frame));
    return new_mask(frame, out->frame.count, 1, &out->active);
}

static weir_status value_from_above(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                                    weir_vector *out)
{
    opl_above above;
    WEIR_TRY(open_above(frame, &above));
    WEIR_TRY(weir_opl_value_of(&above.frame, expr, above.active, out));
    out->rows = frame->count;
    if (out->keys == NULL) {
        out->keys = above.parents;
    } else {
        uint32_t *keys = WEIR_ARENA_ARRAY(frame->arena, uint32_t, frame->count);
        if (keys == NULL) return weir_fail_memory(error_of(frame));
        for (uint32_t i = 0; i < frame->count; i++)
            keys[i] = out->keys[above.parents[i]];
        out->keys = keys;
    }
    return note_faults(frame, above.frame.faulted, above.frame.count, above.parents, active);
}

static weir_status test_from_above(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                                   uint8_t **out)
{
    opl_above above;
    uint8_t *passed;
    WEIR_TRY(open_above(frame, &above));
    WEIR_TRY(weir_opl_test(&above.frame, expr, above.active, &passed));
    WEIR_TRY(spread(frame, passed, above.frame.count, above.parents, active, out));
    return note_faults(frame, above.frame.faulted, above.frame.count, above.parents, active);
}

static weir_status test_any(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                            uint8_t **out)
{
    opl_piece *piece = frame->piece;
    opl_frame below;
    weir_rows rows;
    uint8_t *asked, *passed, *faulted;
    WEIR_TRY(weir_opl_frame_open(piece, expr->rows, frame->arena, &below));
    WEIR_TRY(weir_opl_piece_rows(piece, expr->rows, &rows));
    WEIR_TRY(new_mask(frame, rows.count, 0, &asked));
    weir_kernels->gather_u8(asked, active, frame->count, rows.parents, rows.count);
    if (expr->rows.level == WEIR_LEVEL_POINT && !expr->rows.attributes &&
        piece->live_points != NULL)
        weir_kernels->mask_and(asked, asked, piece->live_points, rows.count);

    WEIR_TRY(weir_opl_test(&below, expr->args[0], asked, &passed));
    WEIR_TRY(collect(frame, passed, rows.count, rows.parents, frame->count, out));
    if (below.faulted == NULL) return WEIR_OK;
    WEIR_TRY(collect(frame, below.faulted, rows.count, rows.parents, frame->count, &faulted));
    return note_faults(frame, faulted, frame->count, NULL, active);
}

/* ---- Values ---- */

static bool is_uniform(const weir_vector *vector)
{
    return vector->keys != NULL && vector->size == 1;
}

static weir_status new_vector(opl_frame *frame, uint32_t size, const uint32_t *keys,
                              weir_vector *out)
{
    if (!weir_vector_create(frame->arena, size, out)) return weir_fail_memory(error_of(frame));
    out->rows = frame->count;
    out->keys = keys;
    return WEIR_OK;
}

static weir_status new_uniform(opl_frame *frame, weir_vector *out)
{
    if (frame->zeros == NULL)
        frame->zeros = weir_arena_zeroed(frame->arena, frame->count, sizeof *frame->zeros);
    if (frame->zeros == NULL) return weir_fail_memory(error_of(frame));
    return new_vector(frame, 1, frame->zeros, out);
}

/* Makes the result of a call, with the keys that its arguments share, if they do. */
static weir_status new_result(opl_frame *frame, const opl_expr *expr, const weir_vector *args,
                              weir_vector *out)
{
    const weir_vector *lead = NULL;
    bool shared = (expr->function->traits & OPL_PER_ROW) == 0;
    for (uint32_t i = 0; i < expr->count; i++) {
        if (is_uniform(&args[i])) continue;
        if (lead == NULL) lead = &args[i];
        shared &= args[i].keys != NULL && args[i].keys == lead->keys;
    }
    if (!shared) return new_vector(frame, frame->count, NULL, out);
    return lead != NULL ? new_vector(frame, lead->size, lead->keys, out) : new_uniform(frame, out);
}

static weir_value call_once(opl_call *call, const opl_types *parameters, const weir_value *values)
{
    const opl_function *function = call->expr->function;
    for (uint32_t i = 0; i < call->expr->count; i++) {
        if (WEIR_LIKELY(opl_is(values[i], parameters[i]))) continue;
        if (!opl_is(values[i], OPL_NULL)) return opl_fault(call);
        return function->result == OPL_BOOL ? opl_boolean(false) : OPL_NULL_VALUE;
    }
    return function->apply(call, values);
}

/* Applies a function to each entry of its result that an active row uses. */
static WEIR_NOINLINE weir_status map(opl_frame *frame, const opl_expr *expr,
                                     const weir_vector *args, const uint8_t *active,
                                     weir_vector *out)
{
    WEIR_TRY(new_result(frame, expr, args, out));
    const uint8_t *needed = active;
    if (out->keys != NULL) {
        uint8_t *used;
        WEIR_TRY(collect(frame, active, frame->count, out->keys, out->size, &used));
        needed = used;
    }

    weir_value values[OPL_MAX_ARGUMENTS];
    opl_types parameters[OPL_MAX_ARGUMENTS];
    uint8_t varying[OPL_MAX_ARGUMENTS];
    uint32_t varying_count = 0;
    for (uint32_t i = 0; i < expr->count; i++) {
        parameters[i] = opl_parameter(expr->function, i);
        if (is_uniform(&args[i]))
            values[i] = weir_vector_entry(&args[i], 0);
        else
            varying[varying_count++] = (uint8_t)i;
    }

    opl_call call = {frame->piece->run, expr, frame->arena};
    uint8_t *faults = NULL;
    for (uint32_t entry = 0; entry < out->size; entry++) {
        if (!needed[entry]) continue;
        for (uint32_t i = 0; i < varying_count; i++) {
            const weir_vector *argument = &args[varying[i]];
            values[varying[i]] = out->keys != NULL ? weir_vector_entry(argument, entry)
                                                   : weir_vector_row(argument, entry);
        }
        weir_vector_set(out, entry, call_once(&call, parameters, values));
        WEIR_TRY(call.status);
        if (WEIR_LIKELY(!call.faulted)) continue;
        if (faults == NULL) WEIR_TRY(new_mask(frame, out->size, 0, &faults));
        faults[entry] = 1;
        call.faulted = false;
    }
    return note_faults(frame, faults, out->size, out->keys, active);
}

/* The active rows whose value has one of the `types`. */
static weir_status rows_of_type(opl_frame *frame, const weir_vector *vector, opl_types types,
                                const uint8_t *active, uint8_t **out)
{
    uint8_t *entries;
    WEIR_TRY(new_mask(frame, vector->size, 0, &entries));
    weir_kernels->in_set_u8(entries, vector->types, vector->size, types);
    return spread(frame, entries, vector->size, vector->keys, active, out);
}

static weir_status arguments_of(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                                weir_vector **out)
{
    WEIR_TRY(weir_opl_run_afford(frame->piece->run, 0));
    weir_vector *args = *out = WEIR_ARENA_ARRAY(frame->arena, weir_vector, expr->count);
    if (args == NULL) return weir_fail_memory(error_of(frame));
    for (uint32_t i = 0; i < expr->count; i++) {
        if (i > 0 && (expr->function->traits & OPL_LAZY) != 0) {
            uint8_t *still_null;
            WEIR_TRY(rows_of_type(frame, &args[i - 1], OPL_NULL, active, &still_null));
            active = still_null;
        }
        WEIR_TRY(weir_opl_value_of(frame, expr->args[i], active, &args[i]));
    }
    return WEIR_OK;
}

static weir_status value_of_test(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                                 weir_vector *out)
{
    uint8_t *passed;
    WEIR_TRY(weir_opl_test(frame, expr, active, &passed));
    WEIR_TRY(new_vector(frame, frame->count, NULL, out));
    for (uint32_t i = 0; i < frame->count; i++)
        weir_vector_set(out, i, opl_boolean(passed[i]));
    return WEIR_OK;
}

weir_status weir_opl_value_of(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                              weir_vector *out)
{
    if (frame->count == 0) return new_vector(frame, 0, NULL, out);
    if (is_above(frame, expr)) return value_from_above(frame, expr, active, out);

    weir_vector *args;
    switch (expr->kind) {
    case OPL_LITERAL:
        WEIR_TRY(new_uniform(frame, out));
        weir_vector_set(out, 0, expr->literal);
        return WEIR_OK;
    case OPL_READ: *out = frame->piece->columns[expr->slot]; return WEIR_OK;
    case OPL_KEY: *out = frame->keys; return WEIR_OK;
    case OPL_VALUE: *out = frame->values; return WEIR_OK;
    case OPL_CALL:
        WEIR_TRY(arguments_of(frame, expr, active, &args));
        return map(frame, expr, args, active, out);
    default: return value_of_test(frame, expr, active, out);
    }
}

/* ---- Conditions ---- */

/* Null is not true. Neither is a value of another type than boolean, and that is a fault. */
static weir_status truth_of(opl_frame *frame, const weir_vector *vector, const uint8_t *active,
                            uint8_t **out)
{
    uint8_t *truths, *odd;
    WEIR_TRY(new_mask(frame, vector->size, 0, &truths));
    WEIR_TRY(new_mask(frame, vector->size, 0, &odd));
    weir_kernels->in_set_u8(odd, vector->types, vector->size, OPL_ANYTHING & ~OPL_NULL & ~OPL_BOOL);
    if (weir_kernels->mask_count(odd, vector->size) > 0)
        WEIR_TRY(note_faults(frame, odd, vector->size, vector->keys, active));
    for (uint32_t i = 0; i < vector->size; i++)
        truths[i] = vector->types[i] == WEIR_TYPE_BOOL && vector->words[i].integer != 0;
    return spread(frame, truths, vector->size, vector->keys, active, out);
}

/* Whether the kernels can compare each entry with the constant. */
static bool has_kernel(unsigned outcomes, const weir_vector *vector, weir_value constant)
{
    if (opl_is(constant, OPL_NULL | OPL_STRING)) return outcomes == WEIR_EQUAL;
    return opl_is(constant, OPL_WHOLE) &&
           memchr(vector->types, WEIR_TYPE_DOUBLE, vector->size) == NULL;
}

static weir_status compare_with_constant(opl_frame *frame, unsigned outcomes,
                                         const weir_vector *vector, weir_value constant,
                                         const uint8_t *active, uint8_t **out)
{
    if (opl_is(constant, OPL_NULL)) return rows_of_type(frame, vector, OPL_NULL, active, out);

    uint32_t size = vector->size;
    bool text = constant.type == WEIR_TYPE_STRING;
    uint8_t *passed, *typed;
    WEIR_TRY(new_mask(frame, size, 0, &passed));
    WEIR_TRY(new_mask(frame, size, 0, &typed));
    if (text)
        weir_kernels->equal_u32(passed, vector->lengths, size, constant.length);
    else
        weir_kernels->compare_i64(passed, &vector->words->integer, size, constant.word.integer,
                                  outcomes);
    weir_kernels->in_set_u8(typed, vector->types, size, text ? OPL_STRING : OPL_WHOLE);
    weir_kernels->mask_and(passed, passed, typed, size);

    if (text && constant.length > 0)
        for (uint32_t i = 0; i < size; i++)
            if (passed[i])
                passed[i] = memcmp(vector->words[i].ptr, constant.word.ptr, constant.length) == 0;
    return spread(frame, passed, size, vector->keys, active, out);
}

static weir_status test_call(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                             uint8_t **out)
{
    weir_vector *args, result;
    WEIR_TRY(arguments_of(frame, expr, active, &args));
    unsigned outcomes = expr->function->traits & OPL_COMPARES ? expr->function->variant : 0;
    if (outcomes != 0 && is_uniform(&args[1])) {
        weir_value constant = weir_vector_entry(&args[1], 0);
        if (has_kernel(outcomes, &args[0], constant))
            return compare_with_constant(frame, outcomes, &args[0], constant, active, out);
    }
    WEIR_TRY(map(frame, expr, args, active, &result));
    return truth_of(frame, &result, active, out);
}

/* Keeps in `undecided` only the rows for which `operand` has the value `truth`. It works in an
 * arena of its own, so that a chain of a thousand operands takes no more memory than one. */
static weir_status narrow(opl_frame *frame, const opl_expr *operand, bool truth, uint8_t *undecided)
{
    weir_arena arena = weir_arena_on(frame->arena->pool);
    opl_frame inner = *frame;
    inner.arena = &arena;
    inner.faulted = NULL;

    uint8_t *passed;
    weir_status status = weir_opl_test(&inner, operand, undecided, &passed);
    if (status == WEIR_OK && inner.faulted != NULL && frame->faulted == NULL)
        status = new_mask(frame, frame->count, 0, &frame->faulted);
    if (status == WEIR_OK) {
        (truth ? weir_kernels->mask_and : weir_kernels->mask_and_not)(undecided, undecided, passed,
                                                                      frame->count);
        if (inner.faulted != NULL)
            weir_kernels->mask_or(frame->faulted, frame->faulted, inner.faulted, frame->count);
    }
    weir_arena_release(&arena);
    return status;
}

/* `and` goes on with the rows that pass each operand; `or` and `not` with those that fail it. */
static weir_status test_logic(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                              uint8_t **out)
{
    WEIR_TRY(new_mask(frame, frame->count, 0, out));
    memcpy(*out, active, frame->count);
    for (uint32_t i = 0; i < expr->count; i++)
        WEIR_TRY(narrow(frame, expr->args[i], expr->kind == OPL_AND, *out));
    if (expr->kind == OPL_OR) weir_kernels->mask_and_not(*out, active, *out, frame->count);
    return WEIR_OK;
}

weir_status weir_opl_test(opl_frame *frame, const opl_expr *expr, const uint8_t *active,
                          uint8_t **out)
{
    if (memchr(active, 1, frame->count) == NULL) return new_mask(frame, frame->count, 0, out);
    if (is_above(frame, expr)) return test_from_above(frame, expr, active, out);

    weir_vector value;
    switch (expr->kind) {
    case OPL_AND:
    case OPL_OR:
    case OPL_NOT: return test_logic(frame, expr, active, out);
    case OPL_ANY: return test_any(frame, expr, active, out);
    case OPL_CALL: return test_call(frame, expr, active, out);
    default:
        WEIR_TRY(weir_opl_value_of(frame, expr, active, &value));
        return truth_of(frame, &value, active, out);
    }
}
