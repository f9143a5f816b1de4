/* Edits rows by cutting out the fields that the edits name and copying the rest.
 *
 * Each key that the edits name has a slot. A walk over a row fills the slots from its attributes,
 * the edits then act on the slots alone, and each slot that is still full is written once: where
 * its attribute was, or else at the end. So a key that was edited cannot appear twice. */
#include "pdata/otlp/internal.h"

#define BIT(field) WEIR_FIELD_BIT(WEIR_FIELD_##field)

/* What a slot holds, if it is not the attribute that was at one of the cuts. */
enum { NOTHING = -1, ADDED = -2 };

typedef struct slot {
    weir_str key;
    ptrdiff_t holds;
    const weir_vector *new_values; /* If its value was set. */
} slot;

/* A field that is not copied as it is. */
typedef struct cut {
    const char *start, *end;
    const weir_otlp_field *part; /* If it is one, whose `content` is edited in turn. */
    weir_str content;
    const slot *replacement;
} cut;

typedef struct step {
    const weir_edit *edit;
    slot *slot, *target;
} step;

/* All the edits of one level. */
typedef struct editor {
    const weir_otlp_batch *batch;
    weir_level level;
    step *steps;
    size_t step_count;
    slot *slots;
    size_t slot_count;
    uint64_t key_lengths;
    cut *cuts; /* Those of the row, then those of the part that is being edited. */
    size_t cut_count, cut_capacity;

    uint32_t row;
    uint32_t touched; /* The fields that this row's edits name. */
    weir_value values[WEIR_FIELD_COUNT];
} editor;

static WEIR_ALWAYS_INLINE void copy(weir_writer *writer, const char *from, const char *to)
{
    weir_write(writer, from, (size_t)(to - from));
}

static bool applies(const weir_edit *edit, uint32_t row)
{
    return edit->mask == NULL || edit->mask[row];
}

/* ---- Attributes ---- */

static WEIR_ALWAYS_INLINE slot *find_slot(const editor *e, weir_str key)
{
    for (size_t i = 0; i < e->slot_count; i++)
        if (weir_str_equal(e->slots[i].key, key)) return &e->slots[i];
    return NULL;
}

static slot *add_slot(editor *e, weir_str key)
{
    slot *found = find_slot(e, key);
    if (found != NULL) return found;
    e->key_lengths |= weir_otlp_length_bit(key.len);
    e->slots[e->slot_count] = (slot){.key = key};
    return &e->slots[e->slot_count++];
}

static void edit_slots(editor *e)
{
    for (const step *s = e->steps; s < e->steps + e->step_count; s++) {
        if (s->slot == NULL || !applies(s->edit, e->row)) continue;
        slot *named = s->slot;
        if (s->edit->kind == WEIR_EDIT_SET) {
            if (named->holds == NOTHING) named->holds = ADDED;
            named->new_values = &s->edit->values;
        } else if (named->holds != NOTHING && s->target != named) {
            if (s->target != NULL)
                *s->target = (slot){s->target->key, named->holds, named->new_values};
            named->holds = NOTHING;
        }
    }
    for (const slot *s = e->slots; s < e->slots + e->slot_count; s++)
        if (s->holds >= 0) e->cuts[s->holds].replacement = s;
}

static WEIR_ALWAYS_INLINE void write_renamed(weir_writer *writer, uint32_t number, weir_str key,
                                             weir_str old)
{
    const char *old_key = weir_otlp_short_key(old);
    if (WEIR_UNLIKELY(old_key == NULL)) {
        weir_key_value_write(writer, number, key, weir_key_value_read(old, &(weir_str){0}));
        return;
    }

    /* The new key, then whatever was before and after the old one. */
    size_t old_key_bytes = 2u + (uint8_t)old_key[1];
    size_t length = weir_pb_field_size(key.len) + old.len - old_key_bytes;
    char *room = weir_writer_reserve(writer, 1 + WEIR_PB_MAX_VARINT + length), *at = room;
    if (room == NULL) return;
    *at++ = (char)WEIR_PB_TAG(number, WEIR_PB_BYTES);
    at = weir_pb_put_varint(at, length);
    *at++ = WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES);
    writer->len += (size_t)(weir_pb_put_varint(at, key.len) - room);
    weir_write_str(writer, key);
    copy(writer, old.ptr, old_key);
    copy(writer, old_key + old_key_bytes, old.ptr + old.len);
}

static void write_slot(const editor *e, weir_writer *writer, uint32_t number, const slot *s)
{
    if (s->new_values != NULL)
        weir_key_value_write(writer, number, s->key, weir_vector_row(s->new_values, e->row));
    else
        write_renamed(writer, number, s->key, e->cuts[s->holds].content);
}

/* ---- Other fields ---- */

static void write_value(weir_writer *writer, const weir_otlp_field *known, weir_value value)
{
    if (value.type <= WEIR_TYPE_EMPTY) return;
    if (known->kind == WEIR_OTLP_MESSAGE) {
        weir_any_value_write(writer, weir_otlp_number(known), value);
    } else if (known->kind >= WEIR_OTLP_STRING) {
        if (value.length > 0)
            weir_pb_write_bytes(writer, weir_otlp_number(known), weir_value_str(value));
    } else if (known->label == WEIR_OTLP_ONEOF
                   ? (known->kind == WEIR_OTLP_DOUBLE) == (value.type == WEIR_TYPE_DOUBLE)
                   : value.word.integer != 0) {
        weir_otlp_write_field(writer, (weir_pb_field){known->tag, (uint64_t)value.word.integer});
    }
}

static uint64_t new_time(const editor *e, weir_field field, uint64_t old)
{
    if ((e->touched & WEIR_FIELD_BIT(field)) == 0) return old;
    return e->values[field].type <= WEIR_TYPE_EMPTY ? 0 : (uint64_t)e->values[field].word.integer;
}

static void write_span_times(const editor *e, weir_writer *writer, weir_str span)
{
    uint64_t start = 0, end = 0;
    weir_pb_reader reader = weir_pb_reader_on(span);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag >> 3 == WEIR_SPAN_START_TIME) start = field.value;
        if (field.tag >> 3 == WEIR_SPAN_END_TIME) end = field.value;
    }
    uint64_t duration = new_time(e, WEIR_FIELD_DURATION, end - start);
    start = new_time(e, WEIR_FIELD_START_TIME, start);
    if (start != 0) weir_pb_write_fixed64(writer, WEIR_SPAN_START_TIME, start);
    if (start + duration != 0) weir_pb_write_fixed64(writer, WEIR_SPAN_END_TIME, start + duration);
}

static void edit_message(editor *e, weir_writer *writer, const weir_otlp_message *message,
                         weir_str bytes);

static void write_part(editor *e, weir_writer *writer, const weir_otlp_field *part, weir_str bytes)
{
    size_t mark = weir_pb_begin_expecting(writer, weir_otlp_number(part), bytes.len);
    edit_message(e, writer, part->message, bytes);
    weir_pb_end(writer, mark);
}

/* Appends the fields that were set, and the parts that they need, but never a metric's data. */
static void write_new_fields(editor *e, weir_writer *writer, const weir_otlp_message *message,
                             weir_str bytes, uint32_t parts_seen)
{
    for (uint32_t number = 1; number <= WEIR_OTLP_MAX_NUMBER; number++) {
        const weir_otlp_field *known = &message->fields[number];
        if ((known->serves & e->touched) == 0 || number == message->attributes) continue;
        if (known->serves == WEIR_OTLP_SPAN_TIMES) {
            if (number == WEIR_SPAN_START_TIME) write_span_times(e, writer, bytes);
        } else if (!weir_otlp_is_part(known)) {
            write_value(writer, known, e->values[__builtin_ctz(known->serves)]);
        } else if ((known->once & parts_seen) == 0 && known->label != WEIR_OTLP_ONEOF) {
            write_part(e, writer, known, weir_str_head(bytes, 0));
        }
    }
}

/* ---- Rows ---- */

/* False if memory ran out. */
static WEIR_ALWAYS_INLINE bool find_cuts(editor *e, const weir_otlp_message *message,
                                         weir_str bytes)
{
    uint32_t touched = e->touched;
    for (const char *at = bytes.ptr, *end = at + bytes.len; at < end;) {
        const char *start = at;
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & touched) == 0) continue;
        const char *after = at;
        if (known->message == &weir_otlp_key_value) {
            at = weir_otlp_skip_attributes(at, end, message->attributes, e->key_lengths);
            slot *named = find_slot(e, weir_otlp_key(field.bytes));
            if (named == NULL) continue;
            named->holds = (ptrdiff_t)e->cut_count;
            named->new_values = NULL;
        }
        if (!WEIR_RESERVE(e->batch->base.pool, e->cuts, e->cut_capacity, e->cut_count + 1))
            return false;
        e->cuts[e->cut_count++] =
            (cut){start, after, weir_otlp_is_part(known) ? known : NULL, field.bytes};
    }
    return true;
}

static void edit_message(editor *e, weir_writer *writer, const weir_otlp_message *message,
                         weir_str bytes)
{
    bool edits_attributes = message->attributes != 0 && (e->touched & BIT(ATTRIBUTE));
    for (size_t i = 0; edits_attributes && i < e->slot_count; i++)
        e->slots[i].holds = NOTHING;
    size_t first_cut = e->cut_count;
    if (!find_cuts(e, message, bytes)) {
        e->cut_count = first_cut;
        writer->failed = true;
        return;
    }
    if (edits_attributes) edit_slots(e);

    const char *from = bytes.ptr;
    uint32_t parts_seen = 0;
    for (size_t i = first_cut; i < e->cut_count; i++) {
        cut here = e->cuts[i];
        copy(writer, from, here.start);
        from = here.end;
        if (here.replacement != NULL) write_slot(e, writer, message->attributes, here.replacement);
        if (here.part == NULL) continue;
        parts_seen |= here.part->once;
        write_part(e, writer, here.part, here.content);
    }
    copy(writer, from, bytes.ptr + bytes.len);
    e->cut_count = first_cut;

    for (const slot *s = e->slots; edits_attributes && s < e->slots + e->slot_count; s++)
        if (s->holds == ADDED) write_slot(e, writer, message->attributes, s);
    if (!edits_attributes || e->touched != BIT(ATTRIBUTE))
        write_new_fields(e, writer, message, bytes, parts_seen);
}

static void edit_row(void *context, uint32_t row, weir_writer *writer)
{
    editor *e = context;
    e->row = row;
    e->touched = 0;
    for (const step *s = e->steps; s < e->steps + e->step_count; s++) {
        if (!applies(s->edit, row)) continue;
        weir_field field = s->slot != NULL ? WEIR_FIELD_ATTRIBUTE : s->edit->path.field;
        e->touched |= WEIR_FIELD_BIT(field);
        if (s->slot == NULL) e->values[field] = weir_vector_row(&s->edit->values, row);
    }
    weir_str bytes = weir_otlp_row_bytes(e->batch, e->level, row);
    if (e->touched == 0)
        weir_write_str(writer, bytes);
    else
        edit_message(e, writer, weir_otlp_row_message(e->batch, e->level, row), bytes);
}

/* A lone rename or removal, of rows that hold their attributes directly. It needs the slots only in
 * a row where the new key is taken or the old one repeats. */
static void rekey_row(void *context, uint32_t row, weir_writer *writer)
{
    editor *e = context;
    uint32_t number = weir_otlp_row_message(e->batch, e->level, row)->attributes;
    weir_str bytes = weir_otlp_row_bytes(e->batch, e->level, row);
    const char *end = bytes.ptr + bytes.len;
    cut found = {end, end};
    for (const char *at = bytes.ptr, *start; at < end;) {
        weir_pb_field field;
        at = weir_otlp_read(start = at, &field);
        if (field.tag != WEIR_PB_TAG(number, WEIR_PB_BYTES)) continue;
        const slot *named = find_slot(e, weir_otlp_key(field.bytes));
        if (named != NULL && (named != e->steps->slot || found.start != end)) {
            edit_row(e, row, writer);
            return;
        }
        if (named != NULL) found = (cut){start, at, .content = field.bytes};
        at = weir_otlp_skip_attributes(at, end, number, e->key_lengths);
    }
    copy(writer, bytes.ptr, found.start);
    if (found.start != end && e->steps->target != NULL)
        write_renamed(writer, number, e->steps->target->key, found.content);
    copy(writer, found.end, end);
}

static weir_status edit_level(weir_otlp_batch *batch, weir_level level, const weir_edit *edits,
                              size_t count, weir_batch **out, weir_error *err)
{
    weir_arena arena = weir_arena_on(batch->base.pool);
    editor e = {.batch = batch,
                .level = level,
                .steps = WEIR_ARENA_ARRAY(&arena, step, count),
                .slots = WEIR_ARENA_ARRAY(&arena, slot, 2 * count)};
    if (e.steps == NULL || e.slots == NULL) {
        weir_arena_release(&arena);
        return weir_fail_memory(err);
    }
    const uint8_t *shared_mask = edits->mask;
    for (const weir_edit *edit = edits; edit < edits + count; edit++) {
        if (edit->path.level != level) continue;
        WEIR_ASSERT(edit->kind <= WEIR_EDIT_RENAME);
        step *s = &e.steps[e.step_count++];
        *s = (step){.edit = edit};
        if (edit->kind != WEIR_EDIT_SET || edit->path.field == WEIR_FIELD_ATTRIBUTE)
            s->slot = add_slot(&e, edit->path.key);
        if (edit->kind == WEIR_EDIT_RENAME) s->target = add_slot(&e, edit->text);
        if (edit->mask != shared_mask) shared_mask = NULL;
    }
    bool only_rekeys = e.step_count == 1 && edits->kind != WEIR_EDIT_SET &&
                       batch->tiers[level].message->attributes != 0;
    weir_status status = weir_otlp_rewrite(batch, level, shared_mask,
                                           only_rekeys ? rekey_row : edit_row, &e, out, err);
    weir_free(e.cuts);
    weir_arena_release(&arena);
    return status;
}

/* ---- Edits of each attribute ---- */

typedef struct each_editor {
    const weir_otlp_batch *batch;
    const weir_edit *edit;
    uint32_t next_attribute; /* They come in the order of weir_otlp_attributes. */
} each_editor;

static void edit_each(each_editor *e, weir_writer *writer, const weir_otlp_message *message,
                      weir_str bytes)
{
    const char *from = bytes.ptr, *end = from + bytes.len;
    for (const char *at = from; at < end;) {
        const char *start = at;
        weir_pb_field field;
        at = weir_otlp_read(at, &field);
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        if ((known->serves & BIT(ATTRIBUTE)) == 0) continue;
        if (!weir_otlp_is_part(known) && !applies(e->edit, e->next_attribute++)) continue;

        copy(writer, from, start);
        from = at;
        if (weir_otlp_is_part(known)) {
            size_t mark = weir_pb_begin_expecting(writer, weir_otlp_number(known), field.bytes.len);
            edit_each(e, writer, known->message, field.bytes);
            weir_pb_end(writer, mark);
        } else if (e->edit->kind == WEIR_EDIT_SET_EACH) {
            weir_key_value_write(writer, message->attributes, weir_otlp_key(field.bytes),
                                 weir_vector_row(&e->edit->values, e->next_attribute - 1));
        }
    }
    copy(writer, from, end);
}

static void edit_each_in_row(void *context, uint32_t row, weir_writer *writer)
{
    each_editor *e = context;
    weir_level level = e->edit->path.level;
    edit_each(e, writer, weir_otlp_row_message(e->batch, level, row),
              weir_otlp_row_bytes(e->batch, level, row));
}

/* Applies those edits that have the level of the first. */
static weir_status edit_first_level(weir_batch *base, const weir_edit *edits, size_t count,
                                    weir_batch **out, weir_error *err)
{
    weir_otlp_batch *batch = weir_otlp_batch_of(base);
    weir_level level = edits->path.level;
    WEIR_TRY(weir_otlp_index(batch, level, err));
    if (batch->tiers[level].count == 0) {
        *out = weir_batch_ref(base);
        return WEIR_OK;
    }
    if (edits->kind <= WEIR_EDIT_RENAME) return edit_level(batch, level, edits, count, out, err);
    WEIR_ASSERT(count == 1);
    if (edits->kind == WEIR_EDIT_SCALE) return weir_otlp_scale(batch, edits, out, err);
    return weir_otlp_rewrite(batch, level, NULL, edit_each_in_row, &(each_editor){batch, edits},
                             out, err);
}

/* Edits of different levels cannot affect each other, so each level has one pass. */
weir_status weir_otlp_edit(weir_batch *batch, const weir_edit *edits, size_t count,
                           weir_batch **out, weir_error *err)
{
    *out = weir_batch_ref(batch);
    uint32_t levels_done = 0;
    for (size_t i = 0; i < count; i++) {
        if (levels_done >> edits[i].path.level & 1) continue;
        levels_done |= 1u << edits[i].path.level;
        weir_batch *before = *out;
        *out = NULL;
        weir_status status = edit_first_level(before, edits + i, count - i, out, err);
        weir_batch_unref(before);
        if (status != WEIR_OK) return status;
    }
    return WEIR_OK;
}
