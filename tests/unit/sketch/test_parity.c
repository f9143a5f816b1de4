/* Frames and estimates against those of the crate asap_sketchlib. The committed vectors come from
 * tests/peers/sketch_vectors; other files of the same form are checked where they exist. */
#include "base/encoding.h"
#include "base/json_reader.h"
#include "base/random.h"
#include "sketch/sketch.h"
#include "unit/corpus.h"
#include "unit/test.h"

#include <math.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

static const double quantiles[] = {0, 0.25, 0.5, 0.9, 0.99, 1};
static const char *const frame_names[] = {"proto_full", "proto_delta", "msgpack_full",
                                          "msgpack_delta"};
static weir_pool pool;
static weir_arena arena = {.pool = &pool};
static weir_str case_name;

typedef weir_json_value json;

/* The member `name` of an object, or element `index` of an array; null if there is none. */
static json child(json parent, const char *name, size_t index)
{
    weir_json_reader reader = weir_json_reader_on(parent.text, 8);
    json key = {0}, value;
    if (parent.kind < WEIR_JSON_ARRAY || !weir_json_read(&reader, &value)) return (json){0};
    while (name != NULL ? weir_json_next_member(&reader, &key, &value)
                        : weir_json_next_element(&reader, &value)) {
        weir_json_skip(&reader, &value);
        if (name != NULL ? weir_str_is(key.text, name) : index-- == 0) return value;
    }
    return (json){0};
}

static json member(json object, const char *name)
{
    return child(object, name, 0);
}

static json element(json array, size_t index)
{
    return child(array, NULL, index);
}

static bool present(json value)
{
    return value.kind != WEIR_JSON_NULL;
}

static double number(json value)
{
    double result = NAN;
    assert_true(!present(value) || weir_json_to_double(&value, &result));
    return result;
}

static uint64_t whole(json value)
{
    uint64_t result = 0;
    assert_true(!present(value) || weir_json_to_u64(&value, &result));
    return result;
}

static weir_sketch_params params_of(json vector)
{
    json given = member(vector, "params");
    weir_sketch_params params = {
        .relative_accuracy = number(member(given, "relative_accuracy")),
        .seed = whole(member(given, "rng_state")),
        .k = (uint32_t)whole(member(given, "k")),
        .precision = (uint32_t)whole(member(given, "precision")),
        .width = (uint32_t)whole(member(given, "width")),
        .depth = (uint32_t)whole(member(given, "depth")),
    };
    if (present(member(given, "seed")))
        memcpy(&params.seed, &(double){number(member(given, "seed"))}, sizeof params.seed);
    assert_true(weir_sketch_type_parse(member(vector, "type").text, &params.type));
    return params;
}

static weir_sketch *sketch_of(const weir_sketch_params *params, json input)
{
    weir_sketch *sketch = weir_sketch_create(&pool, params);
    weir_str rule = member(input, "rule").text;
    json items = member(input, "items");
    size_t listed = 0, count = whole(member(input, "count"));
    while (present(element(items, listed)))
        listed++;
    if (weir_str_is(rule, "list")) count = listed;
    weir_random random = {whole(member(input, "seed"))};
    double first = number(member(input, "first"));
    bool takes_items = weir_sketch_has_frequencies(params->type);

    for (size_t i = 0; i < count; i++) {
        char text[32];
        weir_str item = {text};
        double value = first + (double)i;
        if (weir_str_is(rule, "seeded")) {
            uint64_t x = weir_random_next(&random);
            value = (double)((x >> 44) + 1) / (double)(UINT64_C(1) << (x & 31));
            item.len = snprintf(text, sizeof text, "item-%u", (unsigned)(x >> 48 >> (x & 15)));
        } else if (listed > 0) {
            item = element(items, i % listed).text;
            if (!takes_items) value = strtod(weir_arena_copy(&arena, item), NULL);
        } else if (!weir_str_is(rule, "range")) {
            value = (double)((i * 7919 + 5000) % 10007 + 1) / 16;
            item.len = snprintf(text, sizeof text, "id=%zu;", count / (i + 1));
        }
        if (takes_items)
            weir_sketch_add_items(sketch, &item, NULL, 1);
        else
            assert_true(weir_sketch_add_numbers(sketch, &value, 1));
    }
    return sketch;
}

static void expect_near(double actual, double expected)
{
    if (fabs(actual - expected) <= 1e-12 * fabs(expected) || (isnan(actual) && isnan(expected)))
        return;
    fail_msg("%.*s: estimated %.17g, not %.17g", WEIR_STR_ARGS(case_name), actual, expected);
}

static void expect_estimates(const weir_sketch *sketch, json vector)
{
    json estimates = member(vector, "estimates"), keys = member(vector, "keys");
    weir_sketch_type type = sketch->params.type;
    if (type == WEIR_HLL)
        expect_near(weir_sketch_cardinality(sketch), number(member(estimates, "cardinality")));
    for (size_t i = 0; present(element(keys, i)); i++)
        expect_near(weir_sketch_frequency(sketch, element(keys, i).text),
                    number(element(member(estimates, "counts"), i)));
    /* The crate drops what is not positive, and we count it. */
    if (!weir_sketch_has_quantiles(type) || weir_sketch_unwritable(sketch) > 0) return;

    weir_distribution distribution;
    assert_true(weir_sketch_distribution(sketch, &arena, &distribution));
    json expected = member(estimates, type == WEIR_KLL ? "quantiles" : "quantiles_0_3_0");
    for (size_t i = 0; i < WEIR_COUNT_OF(quantiles); i++)
        expect_near(weir_distribution_quantile(&distribution, quantiles[i]),
                    number(element(expected, i)));
    if (type == WEIR_KLL) assert_int_equal(distribution.weight, whole(member(estimates, "weight")));
}

static weir_str unhex(json text)
{
    char *bytes = weir_arena_alloc(&arena, text.text.len, 1);
    assert_true(weir_hex_decode(text.text, bytes));
    return (weir_str){bytes, text.text.len / 2};
}

static void expect_bytes(weir_str frame, json expected, weir_sketch_encoding encoding)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)frame.ptr, frame.len, digest);
    bool same = present(member(expected, "hex"))
                    ? weir_str_equal(frame, unhex(member(expected, "hex")))
                    : weir_str_equal((weir_str){(char *)digest, sizeof digest},
                                     unhex(member(expected, "sha256")));
    if (!same) fail_msg("%.*s: %s differs", WEIR_STR_ARGS(case_name), frame_names[encoding]);
}

/* Frames that weir reads but never writes: Go's forms, and deltas from an earlier state. */
static bool is_foreign(json vector, weir_sketch_encoding encoding)
{
    return member(vector, "read_only").kind == WEIR_JSON_TRUE || present(member(vector, "base")) ||
           (encoding == WEIR_PROTO_FULL && present(member(member(vector, "params"), "variant")));
}

static void expect_same_state(const weir_sketch *actual, const weir_sketch *expected)
{
    weir_writer found = weir_writer_on(&pool), wanted = weir_writer_on(&pool);
    weir_sketch_write(actual, WEIR_PROTO_FULL, 0, &found);
    weir_sketch_write(expected, WEIR_PROTO_FULL, 0, &wanted);
    if (!weir_str_equal(weir_writer_str(&found), weir_writer_str(&wanted)))
        fail_msg("%.*s: the frame gives another sketch", WEIR_STR_ARGS(case_name));
    weir_writer_release(&found);
    weir_writer_release(&wanted);
}

static void check_frame(json vector, json expected, weir_sketch_encoding encoding)
{
    weir_sketch_params params = params_of(vector);
    weir_sketch *sketch = sketch_of(&params, member(vector, "input")), *read;
    weir_sketch *base = sketch_of(&params, member(vector, "base"));
    expect_estimates(sketch, vector);

    uint64_t threshold = whole(member(vector, "threshold"));
    weir_writer writer = weir_writer_on(&pool);
    weir_sketch_write(sketch, encoding, threshold, &writer);
    bool foreign = is_foreign(vector, encoding);
    weir_str frame = foreign ? unhex(member(expected, "hex")) : weir_writer_str(&writer);
    expect_bytes(frame, expected, encoding);

    weir_error err;
    assert_ok(weir_sketch_read(&pool, &params, encoding, frame, &read, &err), err);
    assert_ok(weir_sketch_merge(base, read, &err), err);
    bool is_full = encoding == WEIR_PROTO_FULL || encoding == WEIR_MSGPACK_FULL;
    if (is_full || threshold <= 1) expect_estimates(base, vector);
    /* One KLL frame lacks the state of its coin. */
    if (foreign && params.type != WEIR_KLL) expect_same_state(base, sketch);
    if (!foreign && is_full) { /* Passing through a gateway changes nothing. */
        writer.len = 0;
        weir_sketch_write(base, encoding, 0, &writer);
        expect_bytes(weir_writer_str(&writer), expected, encoding);
    }
    weir_writer_release(&writer);
    weir_sketch_destroy(read);
    weir_sketch_destroy(base);
    weir_sketch_destroy(sketch);
}

static size_t check_vectors(json vectors)
{
    size_t frames = 0;
    weir_json_reader reader = weir_json_reader_on(vectors.text, 8);
    json vector;
    if (!present(vectors) || !weir_json_read(&reader, &vector)) return 0;
    while (weir_json_next_element(&reader, &vector)) {
        weir_json_skip(&reader, &vector);
        case_name = member(vector, "name").text;
        for (weir_sketch_encoding encoding = 0; encoding < WEIR_SKETCH_ENCODING_COUNT; encoding++) {
            json expected = member(member(vector, "frames"), frame_names[encoding]);
            if (present(expected)) check_frame(vector, expected, encoding);
            frames += present(expected);
        }
        weir_arena_release(&arena);
    }
    return frames;
}

/* Returns how many frames it checked: none, if there is no such file. */
static size_t check_file(const char *path)
{
    FILE *file = path != NULL ? fopen(path, "r") : NULL;
    if (file == NULL) return 0;
    char *text = NULL;
    ssize_t length = getdelim(&text, &(size_t){0}, '\0', file);
    assert_true(length > 0 && fclose(file) == 0);
    json top = {.kind = WEIR_JSON_OBJECT, .text = {text, (size_t)length}};
    size_t frames = check_vectors(member(top, "cases")) + check_vectors(member(top, "goldens"));
    free(text);
    weir_pool_finish(&pool);
    print_message("%zu frames match\n", frames);
    assert_true(frames > 0);
    return frames;
}

TEST(committed_vectors_are_reproduced)
{
    assert_int_equal(check_file(WEIR_SOURCE_DIR "/tests/fixtures/sketch-vectors.json"), 360);
}

TEST(shared_vectors_and_upstream_goldens_are_reproduced)
{
    if (check_file(corpus_path("sketches/vectors.json")) == 0) skip();
}

TEST(vectors_named_by_the_environment_are_reproduced)
{
    if (check_file(getenv("WEIR_SKETCH_VECTORS")) == 0) skip();
}

TEST_MAIN(cmocka_unit_test(committed_vectors_are_reproduced),
          cmocka_unit_test(shared_vectors_and_upstream_goldens_are_reproduced),
          cmocka_unit_test(vectors_named_by_the_environment_are_reproduced))
