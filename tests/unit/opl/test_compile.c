/* What is refused at load, where, and in what words. */
#include "opl/opl.h"
#include "unit/test.h"

#include <stdio.h>

static weir_pool pool;
static const char *const ports[] = {"errors", "audit"};

static weir_status compile(weir_str text, weir_opl_language language, weir_opl_place *place,
                           weir_error *err)
{
    weir_opl_plan *plan;
    weir_opl_options options = {language, ports, WEIR_COUNT_OF(ports)};
    weir_status status = weir_opl_compile(text, &options, &pool, &plan, place, err);
    weir_opl_plan_destroy(plan);
    weir_pool_finish(&pool);
    return status;
}

/* A ^ in the query marks where the error must point. */
static void assert_refused_in(weir_opl_language language, const char *marked, const char *reason)
{
    char text[256];
    size_t column = strcspn(marked, "^");
    snprintf(text, sizeof text, "%.*s%s", (int)column, marked, marked + column + 1);
    weir_opl_place place;
    weir_error err;
    if (compile(weir_str_of(text), language, &place, &err) != WEIR_INVALID)
        fail_msg("%s was accepted", text);
    assert_contains(err.message, reason);
    if (place.column != column + 1) fail_msg("%s", err.message);
}

static void assert_refused(const char *marked, const char *reason)
{
    assert_refused_in(WEIR_LANGUAGE_OPL, marked, reason);
}

TEST(any_line_break_ends_a_comment_and_counts_once)
{
    const char *const queries[] = {"logs // All.\n| where severity\n| drop",
                                   "logs // All.\r\n| where severity\r\n| drop",
                                   "logs // All.\r| where severity\r| drop"};
    for (size_t i = 0; i < WEIR_COUNT_OF(queries); i++) {
        weir_opl_place place;
        weir_error err;
        assert_int_equal(compile(weir_str_of(queries[i]), WEIR_LANGUAGE_OPL, &place, &err),
                         WEIR_INVALID);
        assert_contains(err.message, "line 2, column 9");
        assert_contains(err.message, "\n  | where severity\n");
    }
}

TEST(an_error_shows_its_line_with_a_caret)
{
    weir_opl_place place;
    weir_error err;
    assert_int_equal(compile(WEIR_STR("logs |\r\n\twhere 'é' == severity\r\n| drop"),
                             WEIR_LANGUAGE_OPL, &place, &err),
                     WEIR_INVALID);
    assert_string_equal(err.message, "line 2, column 15: logs have no field \"severity\"; did you "
                                     "mean \"severity_text\"?\n"
                                     "   where 'é' == severity\n"
                                     "                ^");
    assert_int_equal(place.line, 2);
    assert_int_equal(place.column, 15);
}

TEST(syntax_errors_say_what_would_work)
{
    assert_refused("^", "expected logs, traces, metrics or signals");
    assert_refused("^log | drop", "did you mean \"logs\"");
    assert_refused("logs^", "expected \"|\"");
    assert_refused("logs | ^wher true", "did you mean \"where\"");
    assert_refused("logs | ^summarize", "the operators are where, drop");
    assert_refused("logs | where body ^= 'a'", "did you mean \"==\"");
    assert_refused("logs | where true ^&& true", "did you mean \"and\"");
    assert_refused("logs | where 1 < 2 ^< 3", "cannot be chained");
    assert_refused("logs | where body as Integer ^> 6", "in parentheses");
    assert_refused("logs | where body is ^string", "did you mean \"String\"");
    assert_refused("logs | where is ^Trace", "a record is a Log");
    assert_refused("logs | set body = body as ^Bytes", "cast to String");
    assert_refused("logs | where body == ^'a", "never closed");
    assert_refused("logs | drop ^/* a", "never closed");
    assert_refused("logs | where body == ^“a”", "straight quotes");
    assert_refused("logs | where matches(body, '^\\d')", "write r\"...\"");
    assert_refused("logs | where body == '^\\ud83d'", "the escapes are");
    assert_refused("logs | where body == ^x'a'", "tagged only");
    assert_refused("logs | where body == ^9223372036854775808", "64 bits");
    assert_refused("logs | where now() > timestamp^'2026-02-30'", "not a time");
    assert_refused("logs | if (true) { ^}", "expected an operator");
    assert_refused("logs | if (true) { drop^", "expected \"|\" or \"}\"");
    assert_refused("logs | ^rename 'a' as 'b'", "rename attributes");
    assert_refused("logs | where attributes[^body]", "a key in quotes");
    assert_refused("metrics | scale_metric ^0", "above 0");
    assert_refused("logs | where ^notbody", "no field \"notbody\"");
    assert_refused_in(WEIR_LANGUAGE_KQL, "logs | ^route_to 'errors'", "project-rename");
    assert_refused_in(WEIR_LANGUAGE_KQL, "logs | where now() > datetime(^x)", "not a time");
    assert_refused_in(WEIR_LANGUAGE_OTTL, "^delete_key(attributes, \"a\")", "use OPL");
}

TEST(names_and_types_are_checked)
{
    assert_refused("logs | where ^name == 'a'", "logs have no field");
    assert_refused("traces | where ^status == 2", "did you mean \"status.code\"");
    assert_refused("logs | where ^resource.attribute['a'] == 1", "\"resource.attributes\"?");
    assert_refused("logs | where ^attributes == 1", "say which attribute");
    assert_refused("logs | where attributes[^0] == 1", "must be written as a string");
    assert_refused("logs | where ^value == 1", "only inside apply");
    assert_refused("logs | where ^contain(body, 'a')", "did you mean \"contains\"");
    assert_refused("logs | where ^contains(body)", "takes 2 arguments, not 1");
    assert_refused("logs | where contains(^flags, 'a')", "needs a string here");
    assert_refused("logs | set body = substring(body, 0, ^-1)", "a number from 0 up");
    assert_refused("logs | set body = regexp_substr(body, 'a', ^0)", "a number from 1 up");
    assert_refused("logs | where ^severity_text", "needs a boolean");
    assert_refused("logs | where severity_text ^== 5", "cannot be compared");
    assert_refused("logs | where severity_text ^in ('a', 5)", "cannot be compared");
    assert_refused("logs | where body in (^body)", "only literals");
    assert_refused("logs | where trace_id ^== 'ab'", "encode(id");
    assert_refused("logs | where body ^< null", "null has no order");
    assert_refused("logs | where ^severity_text.a == 1", "a map or an array");
    assert_refused("logs | where matches(body, ^r'(')", "not valid");
    assert_refused("logs | where matches(body, ^body)", "a pattern must be written");
    assert_refused("logs | set body = regexp_capture(body, 'a', ^1)", "no such group");
    assert_refused("logs | set body = regexp_substr(body, 'a', 1, 1, ^'g')", "i, m and s");
    assert_refused("logs | set body = encode(body, ^'b64')", "no encoding");
    assert_refused("logs | set body = format_datetime(now(), ^'%Q')", "no directive %Q");
    assert_refused("logs | where any(^events, true)", "spans have events");
    assert_refused("logs | route_to ^'error'", "did you mean \"errors\"");
    assert_refused("logs | copy_to ^'elsewhere'", "choose from \"errors\", \"audit\"");
}

TEST(edits_are_checked)
{
    assert_refused("logs | set severity_number = ^'a'", "needs an integer");
    assert_refused("logs | set severity_number = ^2147483648", "from 0 to 2147483647");
    assert_refused("metrics | set ^metric_type = 1", "cannot be changed");
    assert_refused("logs | set resource.attributes['a'] = ^body", "no single value for a resource");
    assert_refused("logs | set resource.schema_url = ^schema_url", "belongs to a scope");
    assert_refused("logs | remove ^body", "set it to null");
    assert_refused("logs | rename attributes 'a' as ^'a'", "duplicate key");
    assert_refused("logs | rename attributes 'a' as 'b', 'b' as ^'c'", "duplicate key");
    assert_refused("logs | rename body ^'a' as 'b'", "only an attribute");
    assert_refused("logs | apply attributes { set ^key = 'a' }", "only \"value\"");
    assert_refused("logs | apply attributes { remove ^attributes['a'] }", "only \"value\"");
    assert_refused("logs | apply attributes { ^route_to 'errors' }", "whole records");
    assert_refused("logs | apply attributes { ^apply attributes { drop } }", "inside the other");
    assert_refused("logs | apply resource.attributes { where ^body == 1 }", "no single value");
    assert_refused("traces | apply events { ^drop }", "cannot be dropped");
    assert_refused("traces | apply links { set ^flags = 1 }", "only their attributes");
    assert_refused("traces | apply events { remove ^resource.attributes[\"k\"] }", "only their");
    assert_refused("metrics | apply data_points { set ^unit = 's' }", "only the point");
    assert_refused("metrics | apply data_points { apply ^exemplars { drop } }", "have no");
    assert_refused("logs | ^scale_metric 2", "only on metrics");
}

/* `before`, `count` times `open`, `middle`, and `count` times `close`. */
static weir_status compile_repeated(const char *before, const char *open, const char *middle,
                                    const char *close, size_t count, weir_error *err)
{
    weir_pool own = {0};
    weir_writer text = weir_writer_on(&own);
    weir_write_text(&text, before);
    for (size_t i = 0; i <= 2 * count; i++)
        weir_write_text(&text, i < count ? open : i == count ? middle : close);
    weir_status status = compile(weir_writer_str(&text), WEIR_LANGUAGE_OPL, NULL, err);
    weir_writer_release(&text);
    weir_pool_finish(&own);
    return status;
}

static void assert_limit(const char *before, const char *open, const char *middle,
                         const char *close, size_t most, const char *reason)
{
    weir_error err;
    assert_ok(compile_repeated(before, open, middle, close, most, &err), err);
    assert_int_equal(compile_repeated(before, open, middle, close, most + 1, &err), WEIR_INVALID);
    assert_contains(err.message, reason);
}

TEST(each_limit_is_exact)
{
    enum { DEPTH = WEIR_OPL_MAX_NESTING };
    assert_limit("logs | ", "if (true) {", "drop", "}", DEPTH, "nested");
    assert_limit("logs | where ", "(", "true", ")", DEPTH - 1, "nested");
    assert_limit("logs | where ", "not ", "true", "", DEPTH - 1, "nested");
    assert_limit("logs | set body = 1", "", "", " + 1", DEPTH, "nested");
    assert_limit("logs | set body = body", "", "", ".a", DEPTH, "nested");
    assert_limit("logs | set body = concat(1", ", 1", ")", "", 63, "0 to 64 arguments");
    assert_limit("logs | where matches(body, '", "(a)", "')", "", 63, "at most 63 groups");
    assert_limit("logs", " | fork { where true } { where true }", "", "", 4, "16 copies");
    assert_limit("logs", " | copy_to 'audit'", "", "", WEIR_OPL_MAX_COPIES - 1, "16 copies");
    assert_limit("logs | fork", " { drop }", "", "", WEIR_OPL_MAX_COPIES, "16 copies");
    assert_limit("logs | drop", " ", "", "", WEIR_OPL_MAX_TEXT_BYTES - 11, "passes the limit");

    weir_error err; /* Lists are not nesting, and arms that exclude each other do not add up. */
    assert_ok(compile_repeated("logs | where true", " or body == 1", "", "", 2000, &err), err);
    assert_ok(compile_repeated("logs | ", "if (true) { copy_to 'audit' } else ", "{ drop }", "",
                               100, &err),
              err);
}

TEST(a_host_may_write_twice_as_much)
{
    static char text[2 * WEIR_OPL_MAX_TEXT_BYTES + 1] = "logs | drop";
    memset(text + strlen(text), ' ', sizeof text - strlen(text));
    weir_opl_options options = {.written_by_host = true};
    for (size_t length = sizeof text - 1; length <= sizeof text; length++) {
        weir_opl_plan *plan;
        assert_int_equal(
            weir_opl_compile((weir_str){text, length}, &options, &pool, &plan, NULL, NULL),
            length < sizeof text ? WEIR_OK : WEIR_INVALID);
        weir_opl_plan_destroy(plan);
    }
    weir_pool_finish(&pool);
}

TEST(a_plan_describes_itself)
{
    weir_opl_plan *plan;
    weir_error err;
    weir_opl_options options = {.ports = ports, .port_count = 2};
    assert_ok(weir_opl_compile(WEIR_STR("\xef\xbb\xbf// Both\ngauges | if (unit == 's') {\n"
                                        "  route_to 'audit' } else { drop }"),
                               &options, &pool, &plan, NULL, &err),
              err);
    assert_true(weir_opl_is_deterministic(plan));
    assert_true(weir_opl_reads_signal(plan, WEIR_METRICS) && !weir_opl_reads_signal(plan, 0));
    assert_true(weir_opl_uses_port(plan, 1) && !weir_opl_uses_port(plan, 0));
    assert_true(weir_opl_uses_port(plan, WEIR_OPL_DEFAULT_PORT)); /* The other types of metric. */

    static const char *const texts[] = {"gauges", "if (unit == 's')", "route_to 'audit'", "else",
                                        "drop"};
    assert_int_equal(weir_opl_stage_count(plan), WEIR_COUNT_OF(texts));
    for (size_t i = 0; i < WEIR_COUNT_OF(texts); i++)
        assert_str(weir_opl_stage(plan, i).text, texts[i]);
    weir_opl_stage_info route = weir_opl_stage(plan, 2);
    assert_true(route.place.line == 3 && route.place.column == 3 && route.depth == 2);
    weir_opl_plan_destroy(plan);

    assert_ok(
        weir_opl_compile(WEIR_STR("logs | if (now() > 0) { drop } else { route_to 'errors' }"),
                         &options, &pool, &plan, NULL, &err),
        err);
    assert_false(weir_opl_is_deterministic(plan));
    assert_false(weir_opl_uses_port(plan, WEIR_OPL_DEFAULT_PORT));
    weir_opl_plan_destroy(plan);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(any_line_break_ends_a_comment_and_counts_once),
          cmocka_unit_test(an_error_shows_its_line_with_a_caret),
          cmocka_unit_test(syntax_errors_say_what_would_work),
          cmocka_unit_test(names_and_types_are_checked), cmocka_unit_test(edits_are_checked),
          cmocka_unit_test(each_limit_is_exact), cmocka_unit_test(a_host_may_write_twice_as_much),
          cmocka_unit_test(a_plan_describes_itself))
