/* Every edit makes new bytes, so a copy of a row is only a copy of the struct. The field numbers
 * are those of the OTLP protocol. */
#include "unit/opl/model.h"

#include "base/number.h"
#include "pdata/any_value.h"
#include "unit/test.h"

enum { MAX_COPIES = 16 };

typedef struct row {
    weir_str messages[WEIR_LEVEL_COUNT]; /* Those of the groups lack their children. */
    weir_str key;                        /* Of the attribute at hand. */
    weir_value value;
} row;

typedef struct rows {
    row items[MAX_COPIES];
    size_t count;
} rows;

typedef struct model {
    weir_arena *arena;
    weir_signal signal;
    weir_writer ports[MODEL_PORTS];
} model;

static const weir_value null = {WEIR_TYPE_EMPTY};

/* ---- Protobuf ---- */

#define EACH_FIELD(field, message, number)                                                      \
    for (weir_pb_reader field##_reader = weir_pb_reader_on(message); field##_reader.at != NULL; \
         field##_reader.at = NULL)                                                              \
        for (weir_pb_field(field); weir_pb_next(&field##_reader, &(field));)                    \
            if ((field).tag >> 3 == (number))

static weir_pb_field get(weir_str message, uint32_t number)
{
    weir_pb_field last = {0};
    EACH_FIELD(field, message, number) last = field;
    return last;
}

static weir_str keep(model *m, weir_writer *writer)
{
    weir_str kept = {weir_arena_copy(m->arena, weir_writer_str(writer)), writer->len};
    assert_non_null(kept.ptr);
    weir_writer_release(writer);
    return kept;
}

/* A writer that holds the message without that field. */
static weir_writer without(model *m, weir_str message, uint32_t number)
{
    weir_writer out = weir_writer_on(m->arena->pool);
    weir_pb_reader reader = weir_pb_reader_on(message);
    const char *start = reader.at;
    for (weir_pb_field field; weir_pb_next(&reader, &field); start = reader.at)
        if (field.tag >> 3 != number) weir_write(&out, start, reader.at - start);
    return out;
}

static weir_str with_bytes(model *m, weir_str message, uint32_t number, weir_str bytes)
{
    weir_writer out = without(m, message, number);
    weir_pb_write_bytes(&out, number, bytes);
    return keep(m, &out);
}

/* Where a repeated field is: field `number` of a row's message, or of its field `outer`. */
typedef struct spot {
    weir_level level;
    uint32_t outer, number;
} spot;

static weir_str holder(const row *r, spot at)
{
    return at.outer != 0 ? get(r->messages[at.level], at.outer).bytes : r->messages[at.level];
}

static void replace_holder(model *m, row *r, spot at, weir_writer *written)
{
    weir_str bytes = keep(m, written), *message = &r->messages[at.level];
    *message = at.outer != 0 ? with_bytes(m, *message, at.outer, bytes) : bytes;
}

enum { GAUGE = 5, SUM = 7, HISTOGRAM = 9, EXPONENTIAL = 10, SUMMARY = 11, NO_DATA = 100 };

static uint32_t data_of(const row *r)
{
    static const uint32_t kinds[] = {GAUGE, SUM, HISTOGRAM, EXPONENTIAL, SUMMARY};
    for (size_t i = 0; i < WEIR_COUNT_OF(kinds); i++)
        if (get(r->messages[WEIR_LEVEL_RECORD], kinds[i]).tag != 0) return kinds[i];
    return NO_DATA;
}

static spot attributes_of(const model *m, const row *r, weir_level level)
{
    static const uint32_t of_records[] = {[WEIR_LOGS] = 6, [WEIR_TRACES] = 9, [WEIR_METRICS] = 12};
    switch (level) {
    case WEIR_LEVEL_RESOURCE: return (spot){level, 1, 1};
    case WEIR_LEVEL_SCOPE: return (spot){level, 1, 3};
    case WEIR_LEVEL_RECORD: return (spot){level, 0, of_records[m->signal]};
    case WEIR_LEVEL_EVENT: return (spot){level, 0, 3};
    case WEIR_LEVEL_LINK: return (spot){level, 0, 4};
    default:
        return (spot){level, 0, data_of(r) == HISTOGRAM ? 9 : data_of(r) == EXPONENTIAL ? 1 : 7};
    }
}

static spot rows_of(const model *m, const row *r, const model_node *node)
{
    if (node->attributes) return attributes_of(m, r, node->level);
    if (node->level == WEIR_LEVEL_POINT) return (spot){WEIR_LEVEL_RECORD, data_of(r), 1};
    return (spot){WEIR_LEVEL_RECORD, 0, node->level == WEIR_LEVEL_EVENT ? 11 : 13};
}

static row enter(row r, const model_node *node, weir_str bytes)
{
    if (node->attributes)
        r.value = weir_key_value_read(bytes, &r.key);
    else
        r.messages[node->level] = bytes;
    return r;
}

/* ---- Expressions ---- */

static weir_value boolean(bool truth)
{
    return weir_value_integer(WEIR_TYPE_BOOL, truth);
}

static bool is_null(weir_value v)
{
    return v.type <= WEIR_TYPE_EMPTY;
}

static bool is_true(weir_value v)
{
    return v.type == WEIR_TYPE_BOOL && v.word.integer != 0;
}

static bool is_number(weir_value v)
{
    return v.type == WEIR_TYPE_INT || v.type == WEIR_TYPE_DOUBLE;
}

static long double number_of(weir_value v)
{
    return v.type == WEIR_TYPE_INT ? (long double)v.word.integer : v.word.real;
}

static bool is_less(weir_value a, weir_value b)
{
    if (is_number(a) && is_number(b)) return number_of(a) < number_of(b);
    if (a.type != b.type || is_null(a) || a.type >= WEIR_TYPE_ARRAY) return false;
    if (a.type == WEIR_TYPE_BOOL) return a.word.integer < b.word.integer;
    return weir_str_compare(weir_value_str(a), weir_value_str(b)) < 0;
}

static bool is_equal(weir_value a, weir_value b)
{
    if (is_null(a) || is_null(b)) return is_null(a) && is_null(b);
    if (is_number(a) && is_number(b)) return number_of(a) == number_of(b);
    if (a.type != b.type) return false;
    if (a.type < WEIR_TYPE_ARRAY) return !is_less(a, b) && !is_less(b, a);

    weir_pb_reader in_b = weir_pb_reader_on(weir_value_str(b));
    weir_pb_field y;
    EACH_FIELD(x, weir_value_str(a), 1)
    {
        weir_str x_key = {0}, y_key = {0};
        if (!weir_pb_next(&in_b, &y)) return false;
        bool map = a.type == WEIR_TYPE_MAP;
        if (!is_equal(map ? weir_key_value_read(x.bytes, &x_key) : weir_any_value_read(x.bytes),
                      map ? weir_key_value_read(y.bytes, &y_key) : weir_any_value_read(y.bytes)) ||
            !weir_str_equal(x_key, y_key))
            return false;
    }
    return !weir_pb_next(&in_b, &y);
}

static weir_value arithmetic(char sign, weir_value a, weir_value b)
{
    if (!is_number(a) || !is_number(b)) return null;
    if (a.type == WEIR_TYPE_DOUBLE || b.type == WEIR_TYPE_DOUBLE) {
        double x = (double)number_of(a), y = (double)number_of(b);
        return weir_value_double(sign == '+'   ? x + y
                                 : sign == '-' ? x - y
                                 : sign == '*' ? x * y
                                               : x / y);
    }
    __int128_t x = a.word.integer, y = b.word.integer;
    if (sign == '/' && y == 0) return null;
    return weir_value_integer(WEIR_TYPE_INT, (int64_t)(sign == '+'   ? x + y
                                                       : sign == '-' ? x - y
                                                       : sign == '*' ? x * y
                                                                     : x / y));
}

static weir_value concat(model *m, weir_value a, weir_value b)
{
    if (a.type > WEIR_TYPE_STRING || b.type > WEIR_TYPE_STRING) return null;
    weir_writer out = weir_writer_on(m->arena->pool);
    for (int i = 0; i < 2; i++, a = b) {
        char digits[WEIR_NUMBER_SIZE];
        if (a.type == WEIR_TYPE_STRING) weir_write_str(&out, weir_value_str(a));
        if (a.type == WEIR_TYPE_BOOL) weir_write_text(&out, is_true(a) ? "true" : "false");
        if (a.type == WEIR_TYPE_INT) weir_write_format(&out, "%lld", (long long)a.word.integer);
        if (a.type != WEIR_TYPE_DOUBLE) continue;
        weir_format_double(a.word.real, digits);
        weir_write_format(&out, "%s%s", digits, strpbrk(digits, ".eNI") != NULL ? "" : ".0");
    }
    return weir_value_bytes(WEIR_TYPE_STRING, keep(m, &out));
}

static weir_value search(bool anywhere, weir_value text, weir_value part)
{
    /* The first argument that is not a string decides: null is false, and the rest are faults. */
    weir_value odd = text.type != WEIR_TYPE_STRING ? text : part;
    if (odd.type != WEIR_TYPE_STRING) return is_null(odd) ? boolean(false) : null;
    for (size_t at = 0; at <= (anywhere ? text.length : 0); at++)
        if (weir_str_starts_with(weir_str_skip(weir_value_str(text), at), weir_value_str(part)))
            return boolean(true);
    return boolean(false);
}

static weir_value apply_word(model *m, weir_str word, weir_value a, weir_value b)
{
    bool ordered = !is_null(a) && a.type < WEIR_TYPE_ARRAY;
    if (weir_str_is(word, "==") || weir_str_is(word, "== null")) return boolean(is_equal(a, b));
    if (weir_str_is(word, "!=") || weir_str_is(word, "!= null")) return boolean(!is_equal(a, b));
    if (weir_str_is(word, "<")) return boolean(is_less(a, b));
    if (weir_str_is(word, ">=")) return boolean(is_less(b, a) || (ordered && is_equal(a, b)));
    if (weir_str_is(word, "is String")) return boolean(a.type == WEIR_TYPE_STRING);
    if (weir_str_is(word, "is Integer")) return boolean(a.type == WEIR_TYPE_INT);
    if (weir_str_is(word, "exists")) return boolean(a.type != WEIR_TYPE_MISSING);
    if (weir_str_is(word, "not")) return boolean(!is_true(a));
    if (weir_str_is(word, "and")) return boolean(is_true(a) && is_true(b));
    if (weir_str_is(word, "or")) return boolean(is_true(a) || is_true(b));
    if (weir_str_is(word, "coalesce")) return !is_null(a) ? a : !is_null(b) ? b : null;
    if (weir_str_is(word, "concat")) return concat(m, a, b);
    if (word.len > 1) return search(weir_str_is(word, "contains"), a, b);
    return arithmetic(word.ptr[0], a, b);
}

static weir_value read_field(const row *r, const model_field *field)
{
    weir_pb_field found = get(holder(r, (spot){field->level, field->outer}), field->number);
    if (field->type == WEIR_TYPE_MISSING) return weir_any_value_read(found.bytes);
    if (found.bytes.len > 0) return weir_value_bytes(WEIR_TYPE_STRING, found.bytes);
    if ((int32_t)found.value != 0) return weir_value_integer(WEIR_TYPE_INT, (int32_t)found.value);
    return (weir_value){0};
}

static weir_value read_attribute(const model *m, const row *r, weir_level level, weir_str wanted)
{
    weir_value last = {0};
    spot at = attributes_of(m, r, level);
    EACH_FIELD(field, holder(r, at), at.number)
    {
        weir_str key;
        weir_value value = weir_key_value_read(field.bytes, &key);
        if (weir_str_equal(key, wanted)) last = value;
    }
    return last;
}

static weir_value read_point_value(const row *r)
{
    weir_pb_field real = get(r->messages[WEIR_LEVEL_POINT], 4);
    weir_pb_field integer = get(r->messages[WEIR_LEVEL_POINT], 6);
    if (data_of(r) > SUM || (real.tag == 0 && integer.tag == 0)) return (weir_value){0};
    return real.tag != 0 ? weir_value_double(weir_load_double(&real.value))
                         : weir_value_integer(WEIR_TYPE_INT, (int64_t)integer.value);
}

static weir_value member_of(weir_value container, weir_value step)
{
    return step.type == WEIR_TYPE_INT ? weir_elements_get(container, step.word.integer)
                                      : weir_key_values_get(container, weir_value_str(step));
}

static weir_value evaluate(model *m, const row *r, const model_node *node)
{
    if (node == NULL) return null;
    switch (node->kind) {
    case MODEL_LITERAL: return node->value;
    case MODEL_FIELD: return read_field(r, node->field);
    case MODEL_ATTRIBUTE: return read_attribute(m, r, node->level, weir_value_str(node->value));
    case MODEL_MEMBER: return member_of(evaluate(m, r, node->a), node->value);
    case MODEL_KEY: return weir_value_bytes(WEIR_TYPE_STRING, r->key);
    case MODEL_VALUE: return r->value;
    case MODEL_POINT_VALUE: return read_point_value(r);
    case MODEL_CALL:
        return apply_word(m, weir_str_of(node->word), evaluate(m, r, node->a),
                          evaluate(m, r, node->b));
    default: break;
    }

    assert_int_equal(node->kind, MODEL_ANY);
    spot at = rows_of(m, r, node);
    EACH_FIELD(field, holder(r, at), at.number)
    {
        row inner = enter(*r, node, field.bytes);
        if (is_true(evaluate(m, &inner, node->a))) return boolean(true);
    }
    return boolean(false);
}

/* ---- Stages ---- */

/* A missing value removes the attribute. */
static void write_attribute(model *m, row *r, weir_level level, weir_str wanted, weir_value value)
{
    spot at = attributes_of(m, r, level);
    weir_writer out = without(m, holder(r, at), at.number);
    EACH_FIELD(field, holder(r, at), at.number)
    {
        weir_str key;
        weir_key_value_read(field.bytes, &key);
        if (!weir_str_equal(key, wanted)) weir_pb_write_bytes(&out, at.number, field.bytes);
    }
    if (value.type != WEIR_TYPE_MISSING) weir_key_value_write(&out, at.number, wanted, value);
    replace_holder(m, r, at, &out);
}

static void write_field(model *m, row *r, const model_field *field, weir_value value)
{
    spot at = {field->level, field->outer};
    weir_writer out = without(m, holder(r, at), field->number);
    if (field->type == WEIR_TYPE_MISSING)
        weir_any_value_write(&out, field->number, value);
    else if (value.type == field->type && value.type == WEIR_TYPE_STRING)
        weir_pb_write_bytes(&out, field->number, weir_value_str(value));
    else if (value.type == field->type && (uint64_t)value.word.integer <= INT32_MAX)
        weir_pb_write_varint(&out, field->number, value.word.integer);
    replace_holder(m, r, at, &out);
}

/* The container with a member changed, or removed if `value` is missing. */
static weir_value with_member(model *m, weir_value container, weir_value step, weir_value value)
{
    bool map = container.type == WEIR_TYPE_MAP, pending = value.type != WEIR_TYPE_MISSING;
    weir_writer out = weir_writer_on(m->arena->pool);
    int64_t index = 0;
    EACH_FIELD(field, weir_value_str(container), 1)
    {
        weir_str key;
        if (map) weir_key_value_read(field.bytes, &key);
        if (map ? !weir_str_equal(key, weir_value_str(step)) : index++ != step.word.integer) {
            weir_pb_write_bytes(&out, 1, field.bytes);
        } else if (pending) {
            map ? weir_key_value_write(&out, 1, key, value) : weir_any_value_write(&out, 1, value);
            pending = false;
        }
    }
    if (map && pending) weir_key_value_write(&out, 1, weir_value_str(step), value);
    return weir_value_bytes(container.type, keep(m, &out));
}

static void write_target(model *m, row *r, const model_node *target, weir_value value)
{
    if (target->kind == MODEL_VALUE) r->value = value;
    if (target->kind == MODEL_FIELD) write_field(m, r, target->field, value);
    if (target->kind == MODEL_ATTRIBUTE)
        write_attribute(m, r, target->level, weir_value_str(target->value), value);
    if (target->kind != MODEL_MEMBER) return;
    weir_value container = evaluate(m, r, target->a);
    if (container.type == (target->value.type == WEIR_TYPE_INT ? WEIR_TYPE_ARRAY : WEIR_TYPE_MAP))
        write_target(m, r, target->a, with_member(m, container, target->value, value));
}

static void send_to(model *m, const row *r, int64_t port)
{
    weir_str scope =
        with_bytes(m, r->messages[WEIR_LEVEL_SCOPE], 2, r->messages[WEIR_LEVEL_RECORD]);
    weir_pb_write_bytes(&m->ports[port], 1,
                        with_bytes(m, r->messages[WEIR_LEVEL_RESOURCE], 2, scope));
}

static void run(model *m, row r, const model_node *stage, rows *out);

/* False if the record is a metric that lost its last point. */
static bool apply(model *m, row *r, const model_node *stage)
{
    spot at = rows_of(m, r, stage);
    weir_writer written = without(m, holder(r, at), at.number);
    size_t before = 0, after = 0;
    EACH_FIELD(field, holder(r, at), at.number)
    {
        rows kept = {0};
        run(m, enter(*r, stage, field.bytes), stage->b, &kept);
        before++;
        after += kept.count;
        if (kept.count > 0 && stage->attributes)
            weir_key_value_write(&written, at.number, kept.items[0].key, kept.items[0].value);
        else if (kept.count > 0)
            weir_pb_write_bytes(&written, at.number, kept.items[0].messages[stage->level]);
    }
    if (before > 0) replace_holder(m, r, at, &written);
    weir_writer_release(&written);
    return stage->attributes || before == 0 || after > 0;
}

static void run_stage(model *m, row r, const model_node *stage, rows *out)
{
    weir_value value;
    switch (stage->kind) {
    case MODEL_IF: run(m, r, is_true(evaluate(m, &r, stage->a)) ? stage->b : stage->c, out); return;
    case MODEL_FORK:
        run(m, r, stage->b, out);
        run(m, r, stage->c, out);
        return;
    case MODEL_ROUTE: send_to(m, &r, stage->value.word.integer); return;
    case MODEL_COPY: send_to(m, &r, stage->value.word.integer); break;
    case MODEL_WHERE:
        if (!is_true(evaluate(m, &r, stage->a))) return;
        break;
    case MODEL_APPLY:
        if (!apply(m, &r, stage)) return;
        break;
    case MODEL_SET:
        value = evaluate(m, &r, stage->b);
        write_target(m, &r, stage->a, is_null(value) ? null : value);
        break;
    case MODEL_REMOVE: write_target(m, &r, stage->a, (weir_value){0}); break;
    case MODEL_RENAME:
        value = evaluate(m, &r, stage->a);
        if (value.type == WEIR_TYPE_MISSING) break;
        write_target(m, &r, stage->a, (weir_value){0});
        write_attribute(m, &r, stage->a->level, weir_value_str(stage->value), value);
        break;
    default: assert_int_equal(stage->kind, MODEL_DROP); return;
    }
    out->items[out->count++] = r;
}

static void run(model *m, row r, const model_node *stage, rows *out)
{
    if (stage == NULL) {
        out->items[out->count++] = r;
        return;
    }
    rows next = {0};
    run_stage(m, r, stage, &next);
    for (size_t i = 0; i < next.count; i++)
        run(m, next.items[i], stage->next, out);
}

static void run_group(model *m, row r, weir_level level, weir_str bytes, const model_node *stages)
{
    if (level == WEIR_LEVEL_RECORD) {
        rows left = {0};
        r.messages[level] = bytes;
        run(m, r, stages, &left);
        for (size_t i = 0; i < left.count; i++)
            send_to(m, &left.items[i], 0);
        return;
    }
    weir_writer head = without(m, bytes, 2);
    r.messages[level] = keep(m, &head);
    EACH_FIELD(child, bytes, 2) run_group(m, r, level + 1, child.bytes, stages);
}

void model_run(const model_query *query, weir_arena *arena, weir_batch *batch,
               weir_batch *out[MODEL_PORTS])
{
    model m = {arena, batch->signal};
    for (size_t i = 0; i < MODEL_PORTS; i++)
        m.ports[i] = weir_writer_on(arena->pool);

    weir_error err;
    weir_slice bytes;
    assert_ok(weir_batch_to_otlp(batch, &bytes, &err), err);
    EACH_FIELD(resource, weir_slice_str(bytes), 1)
    run_group(&m, (row){0}, WEIR_LEVEL_RESOURCE, resource.bytes, query->stages);
    weir_slice_release(&bytes);

    for (size_t i = 0; i < MODEL_PORTS; i++) {
        assert_ok(weir_writer_finish(&m.ports[i], &bytes, &err), err);
        assert_ok(weir_batch_from_otlp(arena->pool, m.signal, bytes, WEIR_DEFAULT_MAX_DEPTH,
                                       &out[i], &err),
                  err);
        weir_slice_release(&bytes);
    }
}
