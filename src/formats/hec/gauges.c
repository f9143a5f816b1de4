#include "formats/hec/gauges.h"

#include "base/number.h"
#include "pdata/any_value.h"

#define VALUE_KEY "_value"
#define MAX_EXACT_INTEGER (INT64_C(1) << 53) /* In a double. */

enum { MAX_QUOTED_NAME = 100 };

static bool next_field(weir_pb_reader *reader, weir_str *key, weir_value *value)
{
    weir_pb_field field;
    if (!weir_pb_next(reader, &field)) return false;
    *value = weir_key_value_read(field.bytes, key);
    return true;
}

/* A dimension is text in Splunk, so 1 and "1" are the same series. */
static void write_dimension(weir_writer *out, weir_str key, weir_value value)
{
    char digits[WEIR_NUMBER_SIZE];
    weir_str text = {digits, 0};
    if (value.type == WEIR_TYPE_EMPTY || key.len == 0) return;
    if (value.type == WEIR_TYPE_INT) text.len = weir_format_i64(value.word.integer, digits);
    if (value.type == WEIR_TYPE_DOUBLE) text.len = weir_format_double(value.word.real, digits);
    if (value.type == WEIR_TYPE_BOOL) text = weir_str_of(value.word.integer ? "true" : "false");
    if (text.len > 0) value = weir_value_bytes(WEIR_TYPE_STRING, text);
    weir_key_value_write(out, WEIR_NUMBER_POINT_ATTRIBUTES, key, value);
}

/* A double, so that a series keeps one type, unless that would round an integer. */
static bool to_number(weir_value *value)
{
    if (value->type == WEIR_TYPE_STRING) {
        weir_str text = weir_value_str(*value);
        if (weir_str_to_i64(text, &value->word.integer))
            value->type = WEIR_TYPE_INT;
        else if (weir_parse_double(text, &value->word.real))
            value->type = WEIR_TYPE_DOUBLE;
    }
    if (value->type == WEIR_TYPE_INT && value->word.integer >= -MAX_EXACT_INTEGER &&
        value->word.integer <= MAX_EXACT_INTEGER)
        *value = weir_value_double((double)value->word.integer);
    return value->type == WEIR_TYPE_INT || value->type == WEIR_TYPE_DOUBLE;
}

/* `shared` is the part of the point that all the event's measurements have. */
static weir_status write_gauge(weir_hec_grouper *to, weir_str name, weir_value value,
                               weir_str shared, weir_error *err)
{
    if (name.len == 0) return weir_fail(err, WEIR_INVALID, "a metric's name must be text");
    if (!to_number(&value))
        return weir_fail(err, WEIR_INVALID, "the value of metric '%.*s' is not a number",
                         WEIR_STR_ARGS(weir_str_head(name, MAX_QUOTED_NAME)));

    weir_writer *out = &to->records;
    size_t metric = weir_pb_begin(out, WEIR_SCOPE_GROUP_RECORDS);
    weir_pb_write_bytes(out, WEIR_METRIC_NAME, name);
    size_t gauge = weir_pb_begin(out, WEIR_METRIC_DATA_GAUGE);
    size_t point = weir_pb_begin(out, WEIR_DATA_POINTS);
    if (value.type == WEIR_TYPE_INT)
        weir_pb_write_fixed64(out, WEIR_NUMBER_POINT_AS_INT, (uint64_t)value.word.integer);
    else
        weir_pb_write_double(out, WEIR_NUMBER_POINT_AS_DOUBLE, value.word.real);
    weir_write_str(out, shared);
    weir_pb_end(out, point);
    weir_pb_end(out, gauge);
    weir_pb_end(out, metric);
    return weir_hec_grouper_check(to, err);
}

weir_status weir_hec_write_gauges(weir_str fields, uint64_t time_ns, weir_writer *scratch,
                                  weir_hec_grouper *out, weir_error *err)
{
    weir_str key;
    weir_value value, single_value = {0};
    scratch->len = 0;
    if (time_ns != 0) weir_pb_write_fixed64(scratch, WEIR_POINT_TIME, time_ns);
    for (weir_pb_reader reader = weir_pb_reader_on(fields); next_field(&reader, &key, &value);) {
        if (weir_str_is(key, VALUE_KEY))
            single_value = value;
        else if (!weir_hec_names_metric(key))
            write_dimension(scratch, key, value);
    }
    if (scratch->failed) return weir_fail_memory(err);

    for (weir_pb_reader reader = weir_pb_reader_on(fields); next_field(&reader, &key, &value);) {
        if (!weir_hec_names_metric(key)) continue;
        weir_str name = weir_str_skip(key, WEIR_STR(WEIR_HEC_METRIC_NAME ":").len);
        if (weir_str_is(key, WEIR_HEC_METRIC_NAME)) {
            if (value.type == WEIR_TYPE_STRING) name = weir_value_str(value);
            value = single_value;
        }
        WEIR_TRY(write_gauge(out, name, value, weir_writer_str(scratch), err));
    }
    return WEIR_OK;
}
