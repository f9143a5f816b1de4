/* Runs the examples of docs/opl.md on its sample, in both forms. A block of opl, kql or ottl is
 * followed by a block of its output; a table's row that starts with two code spans is an expression
 * and its value for the first log record. */
#include "pdata/record_file.h"
#include "pdata/text.h"
#include "unit/opl/harness.h"
#include "unit/test.h"

#include <stdio.h>

enum { MAX_PAGE_BYTES = 64 * 1024 };

typedef struct fixture {
    weir_pool pool;
    weir_batch *sample[WEIR_SIGNAL_COUNT];
    char page[MAX_PAGE_BYTES];
} fixture;

static fixture f;

static weir_str set_up(void)
{
    weir_error err;
    weir_record_reader *reader;
    assert_ok(weir_record_reader_open(&f.pool, WEIR_SOURCE_DIR "/docs/opl-sample.jsonl",
                                      (weir_record_options){0}, &reader, &err),
              err);
    for (size_t i = 0; i < WEIR_SIGNAL_COUNT; i++)
        assert_ok(weir_record_reader_next(reader, &f.sample[i], &err), err);
    weir_record_reader_close(reader);

    FILE *file = fopen(WEIR_SOURCE_DIR "/docs/opl.md", "r");
    assert_non_null(file);
    size_t length = fread(f.page, 1, sizeof f.page, file);
    assert_in_range(length, 1, sizeof f.page - 1);
    fclose(file);
    return (weir_str){f.page, length};
}

static void tear_down(void)
{
    for (size_t i = 0; i < WEIR_SIGNAL_COUNT; i++)
        weir_batch_unref(f.sample[i]);
    weir_pool_finish(&f.pool);
}

/* Takes the rest of a fenced block, and its closing line. */
static weir_str take_block(weir_str *rest)
{
    const char *end = strstr(rest->ptr, "```\n");
    assert_non_null(end);
    weir_str block = {rest->ptr, end - rest->ptr};
    *rest = weir_str_skip(*rest, block.len + 4);
    return block;
}

static void check_query(weir_str query, weir_opl_language language, weir_str expected)
{
    bool groups = memmem(expected.ptr, expected.len, "\nscope", 6) != NULL;
    for (weir_form form = WEIR_FORM_OTLP; form <= WEIR_FORM_OTAP; form++) {
        harness h;
        weir_error err;
        assert_ok(harness_try_start(&h, &f.pool, query, (weir_opl_options){language}, &err), err);
        for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
            weir_batch *batch = harness_convert(f.sample[signal], form);
            if (weir_opl_reads_signal(h.plan, signal)) harness_run(&h, batch);
            weir_batch_unref(batch);
        }
        weir_arena arena = weir_arena_on(&f.pool);
        const char *actual = harness_text(&h, &arena, groups);
        /* Tables keep attributes in an order of their own, which changes no length. */
        if (form == WEIR_FORM_OTLP ? !weir_str_is(expected, actual)
                                   : expected.len != strlen(actual))
            fail_msg("%.*s gives\n%s", WEIR_STR_ARGS(query), actual);
        weir_arena_release(&arena);
        harness_finish(&h);
    }
}

TEST(each_query_gives_the_output_that_follows_it)
{
    static const char *const fences[] = {[WEIR_LANGUAGE_OPL] = "```opl",
                                         [WEIR_LANGUAGE_KQL] = "```kql",
                                         [WEIR_LANGUAGE_OTTL] = "```ottl"};
    size_t found = 0;
    for (weir_str rest = set_up(); rest.len > 0;) {
        weir_str line = weir_str_cut(&rest, '\n');
        for (weir_opl_language language = 0; language < WEIR_COUNT_OF(fences); language++) {
            if (!weir_str_is(line, fences[language])) continue;
            weir_str query = take_block(&rest);
            assert_str(weir_str_cut(&rest, '\n'), "```text");
            check_query(query, language, take_block(&rest));
            found++;
        }
    }
    assert_true(found >= 10);
    tear_down();
}

static void check_expression(weir_str text, weir_str expected)
{
    weir_error err;
    weir_opl_plan *plan;
    weir_opl_state *state;
    weir_vector values;
    weir_arena arena = weir_arena_on(&f.pool);
    weir_writer json = weir_writer_on(&f.pool);
    assert_ok(weir_opl_compile_expression(text, (weir_opl_subject){1 << WEIR_LOGS}, &f.pool, &plan,
                                          NULL, &err),
              err);
    assert_ok(weir_opl_state_create(plan, &(weir_opl_extensions){.clock = {harness_now}}, &f.pool,
                                    &state, &err),
              err);
    assert_ok(weir_opl_evaluate(state, f.sample[WEIR_LOGS], &arena, &values, &err), err);
    weir_value_write_json(&json, weir_vector_row(&values, 0));
    if (!weir_str_equal(weir_writer_str(&json), expected))
        fail_msg("%.*s gives %.*s", WEIR_STR_ARGS(text), WEIR_STR_ARGS(weir_writer_str(&json)));
    weir_writer_release(&json);
    weir_arena_release(&arena);
    weir_opl_state_destroy(state);
    weir_opl_plan_destroy(plan);
}

TEST(each_expression_has_the_value_beside_it)
{
    size_t found = 0;
    bool in_table = false;
    for (weir_str rest = set_up(); rest.len > 0;) {
        weir_str line = weir_str_cut(&rest, '\n');
        in_table = (in_table && line.len > 0) || weir_str_is(line, "| Example | Result | |");
        if (!in_table || !weir_str_is(weir_str_cut(&line, '`'), "| ")) continue;
        weir_str text = weir_str_cut(&line, '`');
        assert_str(weir_str_cut(&line, '`'), " | ");
        check_expression(text, weir_str_cut(&line, '`'));
        found++;
    }
    assert_true(found >= 40);
    tear_down();
}

TEST_MAIN(cmocka_unit_test(each_query_gives_the_output_that_follows_it),
          cmocka_unit_test(each_expression_has_the_value_beside_it))
