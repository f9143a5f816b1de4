#include "unit/config/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *parse_error(weir_str text)
{
    weir_yaml *root;
    return failure(weir_yaml_parse(text, "t.yaml", &arena, &root, &err));
}

static const char *text_of(const weir_yaml *map, const char *key)
{
    assert_non_null(weir_yaml_get(map, key));
    return weir_yaml_get(map, key)->text;
}

static const char *place(weir_position position)
{
    return weir_arena_format(&arena, "%u:%u", position.line, position.column);
}

TEST(nodes_know_their_kind_and_place)
{
    weir_yaml *root = parse("é: 1\nlist:\n  - x\n  - 'null'\nnull: ~\n");
    assert_int_equal(root->count, 3);
    assert_string_equal(place(root->first->position), "1:4");
    const weir_yaml *list = weir_yaml_get(root, "list");
    assert_string_equal(place(list->key_position), "2:1");
    assert_string_equal(place(list->last->position), "4:5");
    assert_string_equal(list->last->text, "null");
    assert_int_equal(weir_yaml_get(root, "null")->kind, WEIR_YAML_NULL);
    assert_int_equal(parse("# Nothing.")->kind, WEIR_YAML_NULL);
}

TEST(written_keys_beat_merged_ones_and_earlier_merges_beat_later)
{
    weir_yaml *root = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}\n");
    const weir_yaml *c = weir_yaml_get(root, "c");
    assert_int_equal(c->count, 3);
    assert_string_equal(text_of(c, "x"), "3");
    assert_string_equal(text_of(c, "y"), "1");
    assert_string_equal(text_of(c, "z"), "2");
}

TEST(bad_documents_are_explained)
{
    static const struct {
        weir_str text;
        const char *message;
    } cases[] = {
        {WEIR_STR_INIT("a: 1\nb: 2\na: 3"),
         "t.yaml:3:1: duplicate key \"a\"; it is also on line 1"},
        {WEIR_STR_INIT("a:\n\tb: 1"), "indents with spaces only"},
        {WEIR_STR_INIT("a:\n\u00A0\u00A0b: 1"), "t.yaml:2:1: indent with plain spaces"},
        {WEIR_STR_INIT("a: 1\nb: caf\xE9 x\n"), "is not valid UTF-8"},
        {WEIR_STR_INIT("a: 1\n\x1A"),
         "t.yaml:2:1: YAML does not allow the control character U+001A"},
        {WEIR_STR_INIT("a: {b: ${env:X}}"), "put a ${...} value in quotes"},
        {WEIR_STR_INIT("a: &a [*a]"), "*a refers to no anchor"},
        {WEIR_STR_INIT("a: 1\n---\nb: 2"), "t.yaml:3:1: a second YAML document"},
        {WEIR_STR_INIT("a: \"\\0\""), "NUL"},
        {WEIR_STR_INIT("a: !secret x"), "tags are not supported"},
        {WEIR_STR_INIT("a:\u00A0b\nc: 1"), "U+00A0"},
        {WEIR_STR_INIT("a:\n  b:\u00A0c"), "t.yaml:2:3: put a plain space after the colon"},
        {WEIR_STR_INIT("```yaml\na: 1\n```"), "remove the Markdown fence"},
        {WEIR_STR_INIT("// Note.\n{\"a\":1}"), "a comment starts with #"},
        {WEIR_STR_INIT("<<: 1"), "<< takes a map"},
        {WEIR_STR_INIT("[a]: 1"), "expected a key, not a list"},
        {WEIR_STR_INIT("\xFF\xFE\0\0a\0\0\0"), "UTF-32"},
        {WEIR_STR_INIT("\xFF\xFEx\0:"), "cut short"},
        {WEIR_STR_INIT("\xFF\xFE\x00\xD8x\0"), "half a surrogate pair"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++)
        assert_contains(parse_error(cases[i].text), cases[i].message);
}

TEST(expansion_and_depth_are_limited)
{
    char text[1024] = "a0: &a0 [x]\n";
    for (int i = 1; i < 12; i++) {
        snprintf(text + strlen(text), sizeof text - strlen(text),
                 "a%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1, i - 1);
    }
    assert_contains(parse_error(weir_str_of(text)), "aliases expanded");

    memset(text, 0, sizeof text);
    memset(text, '[', WEIR_YAML_MAX_DEPTH);
    memset(text + WEIR_YAML_MAX_DEPTH, ']', WEIR_YAML_MAX_DEPTH);
    parse(text);
    assert_contains(parse_error(weir_str_of(weir_arena_format(&arena, "[%s]", text))), "64 deep");
}

TEST(a_file_loads_the_same_however_it_was_saved)
{
    static const weir_str forms[] = {
        WEIR_STR_INIT("a: 😀\nb: 2"),
        WEIR_STR_INIT("\xEF\xBB\xBF"
                      "a: 😀\r\nb: 2\r\n"),
        WEIR_STR_INIT("a:\t😀 \rb: 2\r---\r"),
        WEIR_STR_INIT("\xFF\xFE"
                      "a\0:\0 \0\x3D\xD8\x00\xDE\n\0b\0:\0 \0"
                      "2\0"),
        WEIR_STR_INIT("\xFE\xFF\0a\0:\0 \xD8\x3D\xDE\x00\0\n\0b\0:\0 \0"
                      "2"),
        WEIR_STR_INIT("a\0:\0 \0\x3D\xD8\x00\xDE\n\0b\0:\0 \0"
                      "2\0"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(forms); i++) {
        weir_yaml *root;
        assert_ok(weir_yaml_parse(forms[i], "t.yaml", &arena, &root, &err), err);
        assert_string_equal(text_of(root, "a"), "😀");
        assert_string_equal(place(root->first->position), "1:4");
        assert_string_equal(place(root->last->position), "2:4");
        assert_str(root->last->source, "2");
    }
}

static const char *expand(const char *value, weir_yaml_dialect dialect)
{
    weir_yaml *root = parse(weir_arena_format(&arena, "k: %s # ${env:WEIR_UNSET}", value));
    for (int pass = 0; pass < 2; pass++) {
        if (weir_yaml_substitute(root, dialect, &arena, &err) != WEIR_OK) return err.message;
    }
    return text_of(root, "k");
}

TEST(placeholders_are_replaced_once)
{
    setenv("WEIR_A", "x: \"${env:WEIR_B}$$", 1);
    setenv("WEIR_B", "", 1);
    assert_string_equal(expand("<${env:WEIR_A}>", WEIR_YAML_NATIVE), "<x: \"${env:WEIR_B}$$>");
    assert_string_equal(expand("${env:WEIR_B:-d}", WEIR_YAML_NATIVE), "");
    assert_string_equal(expand("${env:WEIR_UNSET:-a:-b}", WEIR_YAML_NATIVE), "a:-b");
    assert_string_equal(expand("$${env:WEIR_A} $1 ${WEIR_A} ${x", WEIR_YAML_NATIVE),
                        "${env:WEIR_A} $1 ${WEIR_A} ${x");
    assert_contains(expand("${env:WEIR_UNSET}", WEIR_YAML_NATIVE),
                    "t.yaml:1:4: the environment variable WEIR_UNSET is not set");
    assert_string_equal(expand("a${WEIR_B}${WEIR_UNSET:-b}", WEIR_YAML_COLLECTOR), "ab");
    assert_contains(expand("${vault:x}", WEIR_YAML_COLLECTOR), "cannot substitute ${vault}");
}

TEST(a_document_comes_from_a_file_a_variable_or_the_argument)
{
    char path[] = "/tmp/weir-yaml-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, "a: {b: '::1'}\n", 14), 14);
    close(fd);
    setenv("WEIR_DOCUMENT", "a: {b: '::1'}", 1);
    const char *sources[] = {path, weir_arena_format(&arena, "file:%s", path), "env:WEIR_DOCUMENT",
                             "yaml:a::b: '::1'", "yaml:{a: {b: '::1'}}"};
    weir_yaml *root;
    for (size_t i = 0; i < WEIR_COUNT_OF(sources); i++) {
        assert_ok(weir_yaml_load(sources[i], &arena, &root, &err), err);
        assert_string_equal(text_of(weir_yaml_get(root, "a"), "b"), "::1");
    }
    assert_string_equal(expand(weir_arena_format(&arena, "${file:%s}", path), WEIR_YAML_COLLECTOR),
                        "a: {b: '::1'}");
    unlink(path);
    assert_contains(failure(weir_yaml_load(path, &arena, &root, &err)), "No such file");
    assert_contains(failure(weir_yaml_load("env:WEIR_UNSET", &arena, &root, &err)), "is not set");
}

TEST(a_file_in_a_placeholder_reads_the_same_however_it_was_saved)
{
    static const weir_str forms[] = {
        WEIR_STR_INIT("xé"),
        WEIR_STR_INIT("\xEF\xBB\xBFxé\r\n"),
        WEIR_STR_INIT("\xFF\xFEx\0\xE9\0\r\0\n\0"),
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(forms); i++) {
        char path[] = "/tmp/weir-yaml-XXXXXX";
        int fd = mkstemp(path);
        assert_int_equal(write(fd, forms[i].ptr, forms[i].len), forms[i].len);
        close(fd);
        const char *value = expand(weir_arena_format(&arena, "${file:%s}", path), WEIR_YAML_NATIVE);
        unlink(path);
        assert_string_equal(value, "xé");
    }
}

TEST(a_character_of_a_value_is_found_in_the_file)
{
    static const struct {
        const char *document;
        uint32_t line, column; /* Of the X in the value. */
        const char *place;
    } cases[] = {
        {"q: ab X", 1, 4, "1:7"},
        {"q: ab\n   cd X", 1, 7, "2:7"},
        {"q: 'é''s X'", 1, 5, "1:10"},
        {"q: \"a\\\"\\n\\u00e9 X\"", 2, 3, "1:17"},
        {"q: \"a\\\n   X\"", 1, 2, "2:4"},
        {"q: &x | # Note.\r\n  a\r\n\r\n    b X\r\n", 3, 5, "4:7"},
        {"q: \"a\\rb\\r\\nc X\"", 3, 3, "1:15"},
        {"q: >-\n  a\n  X\n", 1, 3, "3:3"},
        {"q: |\n  X\n", 1, 1, "2:3"},
        {"q: a ${env:WEIR_UNSET:-bb} X", 1, 6, "1:6"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_yaml *root = parse(cases[i].document);
        assert_ok(weir_yaml_substitute(root, WEIR_YAML_NATIVE, &arena, &err), err);
        assert_string_equal(place(weir_yaml_locate(root->first, cases[i].line, cases[i].column)),
                            cases[i].place);
    }
}

TEST(printing_keeps_placeholders_and_quotes_what_needs_it)
{
    setenv("WEIR_A", "secret", 1);
    weir_yaml *root = parse("token: ${env:WEIR_A}\nnone:\n");
    assert_ok(weir_yaml_substitute(root, WEIR_YAML_NATIVE, &arena, &err), err);
    weir_yaml *list =
        weir_yaml_add(root, "list", weir_yaml_new(&arena, WEIR_YAML_LIST, root->position));
    const char *items[] = {"null", "a: b", "${env:X}", "one\ntwo\n"};
    for (size_t i = 0; i < WEIR_COUNT_OF(items); i++)
        weir_yaml_add(list, NULL, weir_yaml_new_scalar(&arena, items[i], root->position));

    weir_writer out = weir_writer_on(&pool);
    weir_yaml_print(root, &out);
    assert_str(weir_writer_str(&out), "token: ${env:WEIR_A}\nnone: null\nlist:\n- 'null'\n"
                                      "- 'a: b'\n- $${env:X}\n- |\n  one\n  two\n");
    weir_writer_release(&out);
}

TEST_MAIN(CASE(nodes_know_their_kind_and_place),
          CASE(written_keys_beat_merged_ones_and_earlier_merges_beat_later),
          CASE(bad_documents_are_explained), CASE(expansion_and_depth_are_limited),
          CASE(a_file_loads_the_same_however_it_was_saved), CASE(placeholders_are_replaced_once),
          CASE(a_document_comes_from_a_file_a_variable_or_the_argument),
          CASE(a_file_in_a_placeholder_reads_the_same_however_it_was_saved),
          CASE(a_character_of_a_value_is_found_in_the_file),
          CASE(printing_keeps_placeholders_and_quotes_what_needs_it))
