/* Reads JSON and writes it again. The copy must be UTF-8, and must copy to itself. */
#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/time.h"
#include "base/utf8.h"
#include "fuzz/fuzz.h"

enum { MAX_DEPTH = 32 };

static void copy_string(const weir_json_value *value, weir_writer *out)
{
    weir_writer content = weir_writer_on(out->pool);
    weir_json_write_unescaped(&content, value);
    weir_str text = weir_writer_str(&content);
    WEIR_ASSERT(weir_utf8_valid_prefix(text) == weir_utf8_valid_prefix_portable(text));
    weir_json_write_string(out, text);

    int64_t unix_ns, again;
    char time[WEIR_TIME_SIZE];
    if (weir_time_parse(text, &unix_ns))
        WEIR_ASSERT(weir_time_parse((weir_str){time, weir_time_format(unix_ns, time)}, &again) &&
                    again == unix_ns);
    weir_writer_release(&content);
}

static void copy_value(weir_json_reader *reader, const weir_json_value *value, weir_writer *out)
{
    weir_json_value key, member;
    int64_t integer;
    double real;
    if (value->kind == WEIR_JSON_STRING) {
        copy_string(value, out);
    } else if (value->kind == WEIR_JSON_NUMBER) {
        WEIR_ASSERT(weir_json_to_double(value, &real));
        if (weir_json_to_i64(value, &integer)) WEIR_ASSERT((double)integer == real);
        weir_json_write_double(out, real);
    } else {
        weir_write_str(out, value->text);
    }
    if (value->kind < WEIR_JSON_ARRAY) return;

    bool is_object = value->kind == WEIR_JSON_OBJECT;
    while (is_object ? weir_json_next_member(reader, &key, &member)
                     : weir_json_next_element(reader, &member)) {
        weir_json_write_comma(out);
        if (is_object) copy_string(&key, out);
        if (is_object) weir_write_byte(out, ':');
        copy_value(reader, &member, out);
    }
    weir_write_byte(out, is_object ? '}' : ']');
}

static bool copy(weir_str text, weir_writer *out)
{
    weir_json_reader reader = weir_json_reader_on(text, MAX_DEPTH);
    for (weir_json_value value; weir_json_more(&reader) && weir_json_read(&reader, &value);) {
        copy_value(&reader, &value, out);
        weir_write_byte(out, '\n');
    }
    weir_error err;
    return weir_json_finish(&reader, &err) == WEIR_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    weir_pool pool = {0};
    weir_writer first = weir_writer_on(&pool), second = weir_writer_on(&pool);
    if (copy((weir_str){(const char *)data, size}, &first)) {
        WEIR_ASSERT(weir_utf8_is_valid(weir_writer_str(&first)) &&
                    copy(weir_writer_str(&first), &second));
        WEIR_ASSERT(weir_str_equal(weir_writer_str(&first), weir_writer_str(&second)));
    }
    weir_writer_release(&first);
    weir_writer_release(&second);
    weir_pool_finish(&pool);
    return 0;
}
