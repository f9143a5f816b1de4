/* Reads and changes the members of maps and arrays, which a query holds in OTLP's encoding. No
 * change nests a value deeper than a receiver would accept by default. */
#include "opl/functions.h"
#include "pdata/any_value.h"

static weir_value member_of(weir_value container, weir_value step)
{
    return step.type == WEIR_TYPE_STRING ? weir_key_values_get(container, weir_value_str(step))
                                         : weir_elements_get(container, step.word.integer);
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

static bool is_deeper_than(weir_value value, int64_t depth)
{
    if (!opl_is(value, OPL_CONTAINER)) return depth < 0;
    if (depth < 1) return true;
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(value));
    weir_str key;
    for (weir_value member; weir_members_next(&reader, value.type, &key, &member);)
        if (is_deeper_than(member, depth - 1)) return true;
    return false;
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
    bool in_map = container.type == WEIR_TYPE_MAP;
    size_t member = weir_pb_begin(writer, WEIR_LIST_VALUES);
    if (in_map) weir_pb_write_bytes(writer, WEIR_KEY_VALUE_KEY, key);
    size_t value = in_map ? weir_pb_begin(writer, WEIR_KEY_VALUE_VALUE) : 0;
    weir_value inner = member_of(container, *steps);
    size_t list =
        weir_pb_begin(writer, inner.type == WEIR_TYPE_MAP ? WEIR_ANY_MAP : WEIR_ANY_ARRAY);
    write_changed(writer, inner, steps + 1, count - 1, replacement);
    weir_pb_end(writer, list);
    if (in_map) weir_pb_end(writer, value);
    weir_pb_end(writer, member);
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
    for (int64_t index = 0; weir_members_next(&reader, container.type, &key, &member); index++) {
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
