#include "nodes/common/conditions.h"

#include "base/number.h"

#include <math.h>

weir_value weir_yaml_value(const weir_yaml *node)
{
    if (node->kind == WEIR_YAML_NULL) return (weir_value){.type = WEIR_TYPE_EMPTY};
    if (node->kind != WEIR_YAML_SCALAR) return (weir_value){.type = WEIR_TYPE_MISSING};

    weir_str text = weir_str_of(node->text);
    weir_value value = weir_value_bytes(WEIR_TYPE_STRING, text);
    if (node->quoted) return value;
    int64_t integer;
    double real;
    bool is_true = weir_str_equal_nocase(text, WEIR_STR("true"));
    if (is_true || weir_str_equal_nocase(text, WEIR_STR("false")))
        return weir_value_integer(WEIR_TYPE_BOOL, is_true);
    if (weir_str_to_i64(text, &integer)) return weir_value_integer(WEIR_TYPE_INT, integer);
    if (weir_parse_double(text, &real) && isfinite(real)) return weir_value_double(real);
    return value;
}

weir_status weir_check_scalar(const void *member, weir_error *err)
{
    const weir_yaml *node = *(const weir_yaml *const *)member;
    if (node->kind == WEIR_YAML_SCALAR) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "expected a string, a number or a boolean, not %s",
                     weir_yaml_kind_name(node->kind));
}

void weir_write_attribute(weir_writer *query, const char *owner, const char *key)
{
    weir_write_format(query, "%s[", owner);
    weir_opl_write_string(query, weir_str_of(key));
    weir_write_byte(query, ']');
}

/* A value that is no string does not match a pattern, and is no fault either. */
void weir_write_match(weir_writer *query, weir_str subject, weir_value value, bool regexp)
{
    if (regexp && value.type == WEIR_TYPE_STRING)
        weir_write_format(query, "(%.*s is String and matches(%.*s, ", WEIR_STR_ARGS(subject),
                          WEIR_STR_ARGS(subject));
    else
        weir_write_format(query, "(%.*s == (", WEIR_STR_ARGS(subject));
    weir_opl_write_value(query, value);
    weir_write_text(query, "))\n");
}

const weir_option weir_attribute_match_options[] = {
    {"key", WEIR_FIELD(STRING, weir_attribute_match, key), .required = true,
     .help = "The attribute's key, which is never a pattern."},
    {"value", WEIR_FIELD(YAML, weir_attribute_match, value), .required = true,
     .check = weir_check_scalar, .help = "A string, a number or a boolean."},
    {0},
};

void weir_write_attribute_matches(weir_writer *query, const char *owner,
                                  weir_attribute_matches matches, const char *joiner, bool regexp)
{
    weir_writer subject = weir_writer_on(query->pool);
    weir_write_byte(query, '(');
    for (size_t i = 0; i < matches.count; i++) {
        subject.len = 0;
        weir_write_attribute(&subject, owner, matches.items[i].key);
        if (i > 0) weir_write_format(query, "%s ", joiner);
        weir_write_match(query, weir_writer_str(&subject), weir_yaml_value(matches.items[i].value),
                         regexp);
    }
    weir_write_byte(query, ')');
    query->failed |= subject.failed;
    weir_writer_release(&subject);
}

const weir_option weir_severity_match_options[] = {
    {"min", WEIR_FIELD(INT64, weir_severity_match, min), .required = true,
     .help = "The lowest number that matches: 9 is INFO, 13 WARN and 17 ERROR."},
    {"match_undefined", WEIR_FIELD(BOOL, weir_severity_match, match_undefined),
     .default_text = "false", .help = "Whether a record with no severity number matches."},
    {0},
};

void weir_write_severity_match(weir_writer *query, weir_severity_match match)
{
    weir_write_text(query, "(severity_number >= ");
    weir_opl_write_value(query, weir_value_integer(WEIR_TYPE_INT, match.min));
    weir_write_text(query, match.match_undefined ? " or severity_number == null)" : ")");
}
