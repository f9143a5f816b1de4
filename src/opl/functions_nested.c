/* Maps and arrays, which a query holds in OTLP's encoding: reading and changing their members, and
 * making them from JSON. No result is nested deeper than a receiver would accept by default. */
#include "base/json_reader.h"
#include "opl/functions.h"
#include "opl/run.h"
#include "pdata/any_value.h"

static weir_value member_of(weir_value container, weir_value step)
{
    return step.type == WEIR_TYPE_STRING ? weir_key_values_get(container, weir_value_str(step))
                                         : weir_array_get(container, step.word.integer);
}

static weir_value follow(weir_value value, const weir_value *steps, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        value = member_of(value, steps[i]);
    return value;
}

static weir_value get_nested(opl_call *call, const weir_value *args)
{
    return follow(args[0], call->expr->list, call->expr->list_count);
}

static bool next_member(weir_pb_reader *reader, weir_type type, weir_str *key, weir_value *value)
{
    return type == WEIR_TYPE_MAP ? weir_key_values_next(reader, key, value)
                                 : weir_array_next(reader, value);
}

static bool is_deeper_than(weir_value value, int64_t depth)
{
    if (!opl_is(value, OPL_CONTAINER)) return depth < 0;
    if (depth < 1) return true;
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(value));
    weir_str key;
    for (weir_value member; next_member(&reader, value.type, &key, &member);)
        if (is_deeper_than(member, depth - 1)) return true;
    return false;
}

/* A member that is being written, whose AnyValue is still open. */
typedef struct opl_member {
    size_t entry, value; /* Marks for weir_pb_end. Only a map's member has an entry. */
} opl_member;

static void end_member(weir_writer *writer, opl_member member)
{
    weir_pb_end(writer, member.value);
    if (member.entry != 0) weir_pb_end(writer, member.entry);
}

static size_t begin_container(weir_writer *writer, weir_type type)
{
    return weir_pb_begin(writer, type == WEIR_TYPE_MAP ? WEIR_ANY_MAP : WEIR_ANY_ARRAY);
}

static void write_member(weir_writer *writer, weir_type container, weir_str key, weir_value value)
{
    if (container == WEIR_TYPE_MAP)
        weir_key_value_write(writer, WEIR_LIST_VALUES, key, value);
    else
        weir_any_value_write(writer, WEIR_LIST_VALUES, value);
}

static void write_changed(weir_writer *writer, weir_value container, const weir_value *steps,
                          uint32_t count, const weir_value *replacement);

/* Writes the member that the first step names, as the rest of the steps change it. */
static void write_changed_member(weir_writer *writer, weir_value container, const weir_value *steps,
                                 uint32_t count, const weir_value *replacement)
{
    weir_str key = container.type == WEIR_TYPE_MAP ? weir_value_str(*steps) : WEIR_STR("");
    if (count == 1) {
        if (replacement != NULL) write_member(writer, container.type, key, *replacement);
        return;
    }
    opl_member member = {.value = weir_pb_begin(writer, WEIR_LIST_VALUES)};
    if (container.type == WEIR_TYPE_MAP) {
        member.entry = member.value;
        weir_pb_write_bytes(writer, WEIR_KEY_VALUE_KEY, key);
        member.value = weir_pb_begin(writer, WEIR_KEY_VALUE_VALUE);
    }
    weir_value inner = member_of(container, *steps);
    size_t mark = begin_container(writer, inner.type);
    write_changed(writer, inner, steps + 1, count - 1, replacement);
    weir_pb_end(writer, mark);
    end_member(writer, member);
}

/* Writes the members of `container` with the one at `steps` replaced, or removed if there is no
 * replacement. Of equal keys along the way only one is kept, so that no old value survives. */
static void write_changed(weir_writer *writer, weir_value container, const weir_value *steps,
                          uint32_t count, const weir_value *replacement)
{
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(container));
    weir_str key = {0};
    weir_value member;
    bool written = false;
    for (int64_t index = 0; next_member(&reader, container.type, &key, &member); index++) {
        bool named = container.type == WEIR_TYPE_MAP ? weir_str_equal(key, weir_value_str(*steps))
                                                     : index == steps->word.integer;
        if (!named)
            write_member(writer, container.type, key, member);
        else if (!written)
            write_changed_member(writer, container, steps, count, replacement);
        written |= named;
    }
    if (!written) write_changed_member(writer, container, steps, count, replacement);
}

static weir_value change_nested(opl_call *call, const weir_value *args)
{
    const weir_value *steps = call->expr->list, *replacement = NULL;
    uint32_t count = call->expr->list_count;
    if (call->expr->count > 1) replacement = &args[1];

    weir_value parent = follow(args[0], steps, count - 1), last = steps[count - 1];
    bool adds =
        replacement != NULL && parent.type == WEIR_TYPE_MAP && last.type == WEIR_TYPE_STRING;
    if (!adds && member_of(parent, last).type == WEIR_TYPE_MISSING) return (weir_value){0};

    weir_value null = OPL_NULL_VALUE;
    if (replacement != NULL && is_deeper_than(*replacement, WEIR_DEFAULT_MAX_DEPTH - (int)count)) {
        call->faulted = true;
        replacement = &null;
    }
    write_changed(weir_opl_start_writing(call), args[0], steps, count, replacement);
    return weir_opl_finish_writing(call, args[0].type);
}

const opl_function weir_opl_get_nested = {"[]", 1, 1, {OPL_ANYTHING}, OPL_STORED, get_nested};
const opl_function weir_opl_set_nested = {"set", 2, 2, {OPL_ANYTHING}, OPL_STORED, change_nested};
const opl_function weir_opl_remove_nested = {"remove",       1,          1,
                                             {OPL_ANYTHING}, OPL_STORED, change_nested};

/* ---- JSON ---- */

/* A value that is not a string, array or object. An integer too large for 64 bits is a double. */
static weir_value json_scalar(const weir_json_value *json)
{
    int64_t integer;
    double real;
    if (json->kind == WEIR_JSON_TRUE || json->kind == WEIR_JSON_FALSE)
        return opl_boolean(json->kind == WEIR_JSON_TRUE);
    if (json->kind == WEIR_JSON_NULL) return OPL_NULL_VALUE;
    if (json->integral && weir_json_to_i64(json, &integer))
        return weir_value_integer(WEIR_TYPE_INT, integer);
    return weir_json_to_double(json, &real) ? weir_value_double(real) : OPL_NULL_VALUE;
}

static weir_type json_type(const weir_json_value *json)
{
    switch (json->kind) {
    case WEIR_JSON_STRING: return WEIR_TYPE_STRING;
    case WEIR_JSON_ARRAY: return WEIR_TYPE_ARRAY;
    case WEIR_JSON_OBJECT: return WEIR_TYPE_MAP;
    default: return WEIR_TYPE_EMPTY;
    }
}

static void write_json_content(weir_writer *writer, weir_json_reader *reader,
                               const weir_json_value *json);

/* Writes an AnyValue as field `number`. */
static void write_json_value(weir_writer *writer, uint32_t number, weir_json_reader *reader,
                             const weir_json_value *json)
{
    weir_type type = json_type(json);
    if (type == WEIR_TYPE_EMPTY) {
        weir_any_value_write(writer, number, json_scalar(json));
        return;
    }
    size_t outer = weir_pb_begin(writer, number);
    size_t inner = type == WEIR_TYPE_STRING ? weir_pb_begin(writer, WEIR_ANY_STRING)
                                            : begin_container(writer, type);
    write_json_content(writer, reader, json);
    weir_pb_end(writer, inner);
    weir_pb_end(writer, outer);
}

/* Writes a string's bytes, or the members of an array or object. */
static void write_json_content(weir_writer *writer, weir_json_reader *reader,
                               const weir_json_value *json)
{
    weir_json_value key, member;
    if (json->kind == WEIR_JSON_STRING) weir_json_write_unescaped(writer, json);
    while (json->kind == WEIR_JSON_ARRAY && weir_json_next_element(reader, &member))
        write_json_value(writer, WEIR_LIST_VALUES, reader, &member);
    while (json->kind == WEIR_JSON_OBJECT && weir_json_next_member(reader, &key, &member)) {
        size_t entry = weir_pb_begin(writer, WEIR_LIST_VALUES);
        size_t name = weir_pb_begin(writer, WEIR_KEY_VALUE_KEY);
        weir_json_write_unescaped(writer, &key);
        weir_pb_end(writer, name);
        write_json_value(writer, WEIR_KEY_VALUE_VALUE, reader, &member);
        weir_pb_end(writer, entry);
    }
}

static weir_value parse_json(opl_call *call, const weir_value *args)
{
    weir_json_reader reader = weir_json_reader_on(weir_value_str(args[0]), WEIR_DEFAULT_MAX_DEPTH);
    weir_json_value json;
    if (args[0].length > WEIR_OPL_MAX_VALUE_BYTES || !weir_json_read(&reader, &json))
        return opl_fault(call);
    write_json_content(weir_opl_start_writing(call), &reader, &json);
    if (weir_json_more(&reader) || reader.fault != NULL) return opl_fault(call);
    weir_type type = json_type(&json);
    return type == WEIR_TYPE_EMPTY ? json_scalar(&json) : weir_opl_finish_writing(call, type);
}

const opl_function weir_opl_nested_functions[] = {
    {"parse_json", 1, 1, {OPL_STRING}, OPL_STORED & ~OPL_BYTES, parse_json},
    {0},
};
