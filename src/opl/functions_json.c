/* parse_json, which writes OTLP's encoding as it reads. No result is nested deeper than a receiver
 * would accept by default. */
#include "base/json_reader.h"
#include "opl/functions.h"
#include "pdata/any_value.h"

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
    size_t inner = weir_pb_begin(writer, type == WEIR_TYPE_STRING ? WEIR_ANY_STRING
                                         : type == WEIR_TYPE_MAP  ? WEIR_ANY_MAP
                                                                  : WEIR_ANY_ARRAY);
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

const opl_function weir_opl_json_functions[] = {
    {"parse_json", 1, 1, {OPL_STRING}, OPL_STORED & ~OPL_BYTES, parse_json},
    {0},
};
