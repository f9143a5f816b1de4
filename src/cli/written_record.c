/* Prints records and compares them: two fields are equal if they print the same. */
#include "cli/written_record.h"

#include "base/json_writer.h"
#include "cli/written_fields.h"
#include "pdata/any_value.h"
#include "pdata/otlp/otlp_batch.h"
#include "pdata/text.h"

#include <stdio.h>
#include <stdlib.h>

enum { PATH_SIZE = 256 };

/* ---- Printing ---- */

static bool next_of(weir_pb_reader *reader, const weir_otlp_field *field, weir_pb_field *out)
{
    while (weir_pb_next(reader, out))
        if (out->tag == field->tag) return true;
    *out = (weir_pb_field){0};
    return false;
}

/* Zeroed if the message lacks it. */
static weir_pb_field first_of(weir_str message, const weir_otlp_field *field)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    weir_pb_field found;
    next_of(&reader, field, &found);
    return found;
}

static size_t count_of(weir_str message, const weir_otlp_field *field)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    size_t count = 0;
    for (weir_pb_field each; next_of(&reader, field, &each);)
        count++;
    return count;
}

static void print_separator(weir_writer *out)
{
    weir_str text = weir_writer_str(out);
    if (!weir_str_ends_with(text, WEIR_STR("[")) && !weir_str_ends_with(text, WEIR_STR("{")))
        weir_write_text(out, ", ");
}

typedef struct pair {
    weir_str key;
    weir_value value;
} pair;

static int compare_pairs(const void *a, const void *b)
{
    return weir_str_compare(((const pair *)a)->key, ((const pair *)b)->key);
}

static void print_value(weir_writer *out, weir_value value);

/* In the order of their keys. */
static void print_pairs(weir_writer *out, weir_str message, const weir_otlp_field *field)
{
    size_t count = 0;
    pair *pairs = weir_alloc(out->pool, count_of(message, field) * sizeof *pairs);
    if (pairs == NULL) {
        out->failed = true;
        return;
    }
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field each; next_of(&reader, field, &each); count++)
        pairs[count].value = weir_key_value_read(each.bytes, &pairs[count].key);
    qsort(pairs, count, sizeof *pairs, compare_pairs);

    weir_write_byte(out, '{');
    for (size_t i = 0; i < count; i++) {
        print_separator(out);
        weir_json_write_string(out, pairs[i].key);
        weir_write_text(out, ": ");
        print_value(out, pairs[i].value);
    }
    weir_write_byte(out, '}');
    weir_free(pairs);
}

static void print_value(weir_writer *out, weir_value value)
{
    if (value.type == WEIR_TYPE_MAP) {
        const weir_otlp_message *map = weir_otlp_any_value.fields[WEIR_ANY_MAP].message;
        print_pairs(out, weir_value_str(value), &map->fields[WEIR_LIST_VALUES]);
    } else if (value.type == WEIR_TYPE_ARRAY) {
        weir_write_byte(out, '[');
        weir_pb_reader reader = weir_pb_reader_on(weir_value_str(value));
        for (weir_value member; weir_elements_next(&reader, &member);) {
            print_separator(out);
            print_value(out, member);
        }
        weir_write_byte(out, ']');
    } else {
        size_t start = out->len;
        weir_value_write_json(out, value);
        int64_t whole; /* The double 3 must not pass for the integer. */
        if (value.type == WEIR_TYPE_DOUBLE &&
            weir_str_to_i64(weir_str_skip(weir_writer_str(out), start), &whole))
            weir_write_text(out, ".0");
    }
}

static void print_number(weir_writer *out, const weir_otlp_field *field, uint64_t bits)
{
    bits = weir_otlp_decode(field->kind, bits);
    if (field->kind == WEIR_OTLP_DOUBLE)
        weir_json_write_double(out, weir_load_double(&bits));
    else if (field->kind == WEIR_OTLP_BOOL)
        weir_json_write_bool(out, bits != 0);
    else if (is_time(field) && bits > 0 && bits <= INT64_MAX)
        weir_value_write_json(out, weir_value_integer(WEIR_TYPE_TIMESTAMP, (int64_t)bits));
    else if (field->kind == WEIR_OTLP_UINT64 || field->kind == WEIR_OTLP_FIXED64)
        weir_json_write_u64(out, bits);
    else
        weir_json_write_i64(out, (int64_t)bits);
}

static void print_members(weir_writer *out, const weir_otlp_message *message, weir_str bytes);

static void print_one(weir_writer *out, const weir_otlp_field *field, weir_pb_field one)
{
    if (field->message == &weir_otlp_any_value) {
        print_value(out, weir_any_value_read(one.bytes));
    } else if (field->message != NULL) {
        weir_write_byte(out, '{');
        print_members(out, field->message, one.bytes);
        weir_write_byte(out, '}');
    } else if (field->kind == WEIR_OTLP_STRING) {
        weir_json_write_string(out, one.bytes);
    } else if (field->kind > WEIR_OTLP_STRING) {
        weir_json_write_hex(out, one.bytes);
    } else {
        print_number(out, field, one.value);
    }
}

static void print_field(weir_writer *out, const weir_otlp_field *field, weir_str message)
{
    weir_pb_field one = first_of(message, field);
    if (field->message == &weir_otlp_key_value) {
        print_pairs(out, message, field);
    } else if (field->label >= WEIR_OTLP_REPEATED) {
        weir_write_byte(out, '[');
        weir_pb_reader reader = weir_pb_reader_on(message);
        while (field->label == WEIR_OTLP_REPEATED && next_of(&reader, field, &one)) {
            print_separator(out);
            print_one(out, field, one);
        }
        for (uint64_t bits; field->label == WEIR_OTLP_PACKED &&
                            weir_otlp_next_packed(field->kind, &one.bytes, &bits);) {
            print_separator(out);
            print_number(out, field, bits);
        }
        weir_write_byte(out, ']');
    } else if (one.tag == 0 && field->label != WEIR_OTLP_SINGLE) {
        weir_write_text(out, "null");
    } else {
        print_one(out, field, one);
    }
}

/* Leaves out a field that has its default. */
static void print_member(weir_writer *out, const weir_otlp_field *field, weir_str message)
{
    weir_pb_field one = first_of(message, field);
    bool is_zero = field->kind >= WEIR_OTLP_STRING ? one.bytes.len == 0 : one.value == 0;
    if (one.tag == 0 || (field->label == WEIR_OTLP_SINGLE && is_zero)) return;
    char name[NAME_SIZE];
    print_separator(out);
    weir_write_format(out, "%s: ", name_of(field, name));
    print_field(out, field, message);
}

static void print_members(weir_writer *out, const weir_otlp_message *message, weir_str bytes)
{
    for (const weir_otlp_field *f = message->fields; f <= &message->fields[WEIR_OTLP_MAX_NUMBER];
         f++)
        if (f->tag != 0) print_member(out, f, bytes);
}

/* The messages around a batch's only record, and that. */
typedef struct nest {
    weir_str resource_group, scope_group, record;
} nest;

static nest nest_of(const weir_batch *batch, envelope e)
{
    nest n;
    weir_pb_reader resources = weir_pb_reader_on(weir_slice_str(weir_otlp_batch_bytes(batch)));
    for (weir_pb_field resource; next_of(&resources, e.resources, &resource);) {
        weir_pb_reader scopes = weir_pb_reader_on(n.resource_group = resource.bytes);
        for (weir_pb_field scope; next_of(&scopes, e.scopes, &scope);) {
            weir_pb_field record = first_of(n.scope_group = scope.bytes, e.records);
            n.record = record.bytes;
            if (record.tag != 0) return n;
        }
    }
    return (nest){0};
}

void weir_written_record_print(const weir_batch *batch, weir_writer *out)
{
    envelope e = envelope_of(batch->signal);
    nest n = nest_of(batch, e);
    weir_write_byte(out, '{');
    print_members(out, e.records->message, n.record);
    print_member(out, e.scope, n.scope_group);
    print_member(out, e.resource, n.resource_group);
    weir_write_byte(out, '}');
}

/* ---- Comparing. `path` leads to the message, and is empty or ends in a dot. ---- */

/* Whether it is a message with fields to name, and not an attribute or a value. */
static bool is_structure(const weir_otlp_field *field)
{
    return field->message != NULL && field->message != &weir_otlp_any_value &&
           field->message != &weir_otlp_key_value;
}

static void compare_field(weir_writer *report, const char *path, const weir_otlp_field *field,
                          const weir_yaml *node, weir_str expected, weir_str actual);

static void compare_message(weir_writer *report, const char *path, const weir_otlp_message *message,
                            const weir_yaml *map, weir_str expected, weir_str actual)
{
    for (const weir_yaml *item = map->first; item != NULL; item = item->next)
        if (!is_of_envelope(message, item->key))
            compare_field(report, path, field_named(message, item->key), item, expected, actual);
}

static void compare_whole(weir_writer *report, const char *path, const weir_otlp_field *field,
                          const weir_yaml *node, weir_str expected, weir_str actual)
{
    size_t start = report->len;
    weir_write_format(report, "      %s%s\n        expected ", path, node->key);
    size_t first = report->len;
    print_field(report, field, expected);
    size_t length = report->len - first;
    weir_write_text(report, "\n        got      ");
    size_t second = report->len;
    print_field(report, field, actual);

    weir_str text = weir_writer_str(report);
    if (weir_str_equal(weir_str_head(weir_str_skip(text, first), length),
                       weir_str_skip(text, second)))
        report->len = start;
    else
        weir_write_byte(report, '\n');
}

static void compare_field(weir_writer *report, const char *path, const weir_otlp_field *field,
                          const weir_yaml *node, weir_str expected, weir_str actual)
{
    if (node == NULL) return;
    if (!is_structure(field) || node->kind == WEIR_YAML_NULL ||
        (field->label != WEIR_OTLP_SINGLE &&
         count_of(expected, field) != count_of(actual, field))) {
        compare_whole(report, path, field, node, expected, actual);
        return;
    }
    char inner[PATH_SIZE];
    if (field->label != WEIR_OTLP_REPEATED) {
        snprintf(inner, sizeof inner, "%s%s.", path, node->key);
        compare_message(report, inner, field->message, node, first_of(expected, field).bytes,
                        first_of(actual, field).bytes);
        return;
    }
    weir_pb_reader wanted = weir_pb_reader_on(expected), found = weir_pb_reader_on(actual);
    const weir_yaml *item = node->first;
    weir_pb_field a, b;
    for (size_t i = 0; next_of(&wanted, field, &a) && next_of(&found, field, &b); i++) {
        snprintf(inner, sizeof inner, "%s%s[%zu].", path, node->key, i);
        compare_message(report, inner, field->message, item, a.bytes, b.bytes);
        item = item->next;
    }
}

bool weir_written_record_matches(const weir_yaml *record, const weir_batch *expected,
                                 const weir_batch *actual, weir_writer *report)
{
    WEIR_ASSERT(expected->signal == actual->signal);
    envelope e = envelope_of(expected->signal);
    nest a = nest_of(expected, e), b = nest_of(actual, e);
    size_t start = report->len;
    compare_message(report, "", e.records->message, record, a.record, b.record);
    compare_field(report, "", e.scope, weir_yaml_get(record, "scope"), a.scope_group,
                  b.scope_group);
    compare_field(report, "", e.resource, weir_yaml_get(record, "resource"), a.resource_group,
                  b.resource_group);
    return report->len == start && !report->failed;
}
