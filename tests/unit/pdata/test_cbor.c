/* The CBOR here follows the examples in appendix A of RFC 8949, and what both peers write. */
#include "pdata/any_value.h"
#include "pdata/otap/cbor.h"
#include "unit/test.h"

static weir_pool pool;

static void assert_bytes(weir_str actual, weir_str expected)
{
    assert_int_equal(actual.len, expected.len);
    assert_memory_equal(actual.ptr, expected.ptr, expected.len);
}

static void assert_decodes(weir_str cbor, weir_str any_value)
{
    weir_error err;
    assert_ok(weir_cbor_check(cbor, WEIR_DEFAULT_MAX_DEPTH, &err), err);
    weir_writer out = weir_writer_on(&pool);
    weir_cbor_to_any_value(cbor, &out);
    assert_bytes(weir_writer_str(&out), any_value);
    weir_writer_release(&out);
}

#define DECODES(cbor, any_value) assert_decodes(WEIR_STR(cbor), WEIR_STR(any_value))

TEST(scalars_of_every_width_are_read)
{
    DECODES("", "");
    DECODES("\xf6", "");
    DECODES("\xf7", "");
    DECODES("\xf4", "\x10\x00");
    DECODES("\xf5", "\x10\x01");
    DECODES("\x17", "\x18\x17");
    DECODES("\x18\x64", "\x18\x64");
    DECODES("\x19\x03\xe8", "\x18\xe8\x07");
    DECODES("\x1a\x00\x0f\x42\x40", "\x18\xc0\x84\x3d");
    DECODES("\x1b\x7f\xff\xff\xff\xff\xff\xff\xff", "\x18\xff\xff\xff\xff\xff\xff\xff\xff\x7f");
    DECODES("\x20", "\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    DECODES("\x39\x03\xe7", "\x18\x98\xf8\xff\xff\xff\xff\xff\xff\xff\x01");
    DECODES("\x3b\x7f\xff\xff\xff\xff\xff\xff\xff", "\x18\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");
    DECODES("\xf9\x3e\x00", "\x21\0\0\0\0\0\0\xf8\x3f");           /* 1.5 as a half. */
    DECODES("\xf9\x00\x01", "\x21\0\0\0\0\0\0\x70\x3e");           /* The smallest half. */
    DECODES("\xf9\x80\x00", "\x21\0\0\0\0\0\0\0\x80");             /* -0.0 */
    DECODES("\xf9\xfc\x00", "\x21\0\0\0\0\0\0\xf0\xff");           /* Minus infinity. */
    DECODES("\xfa\x47\xc3\x50\x00", "\x21\0\0\0\0\0\x6a\xf8\x40"); /* 100000.0 */
    DECODES("\xfb\x3f\xf1\x99\x99\x99\x99\x99\x9a", "\x21\x9a\x99\x99\x99\x99\x99\xf1\x3f");
}

TEST(definite_and_indefinite_lengths_read_alike)
{
    DECODES("\x62hi", "\x0a\x02hi");
    DECODES("\x7f\x61h\x60\x61i\xff", "\x0a\x02hi");
    DECODES("\x5f\x41h\x41i\xff", "\x3a\x02hi");
    DECODES("\x80", "\x2a\x00");
    DECODES("\x82\x01\xf6", "\x2a\x06\x0a\x02\x18\x01\x0a\x00");
    DECODES("\x9f\x01\xf6\xff", "\x2a\x06\x0a\x02\x18\x01\x0a\x00");
    DECODES("\xa1\x61k\x80", "\x32\x09\x0a\x07\x0a\x01k\x12\x02\x2a\x00");
    DECODES("\xbf\x61k\x9f\xff\xff", "\x32\x09\x0a\x07\x0a\x01k\x12\x02\x2a\x00");
    DECODES("\xa1\xf6\x01", "\x32\x06\x0a\x04\x12\x02\x18\x01"); /* A null key is an empty one. */
}

TEST(what_otlp_cannot_hold_is_refused_with_its_cause)
{
    static const struct {
        weir_str cbor;
        const char *cause;
    } cases[] = {
        {WEIR_STR_INIT("\x9f\x01"), "cut short"},
        {WEIR_STR_INIT("\x82\x01"), "cut short"},
        {WEIR_STR_INIT("\xa1\x61k"), "cut short"},
        {WEIR_STR_INIT("\x63hi"), "cut short"},
        {WEIR_STR_INIT("\x7b\xff\xff\xff\xff\xff\xff\xff\xff"), "cut short"},
        {WEIR_STR_INIT("\x5b\xff\xff\xff\xff\xff\xff\xff\xf8"), "cut short"},
        {WEIR_STR_INIT("\x9b\xff\xff\xff\xff\xff\xff\xff\xff"), "cut short"},
        {WEIR_STR_INIT("\x80\x00"), "bytes follow"},
        {WEIR_STR_INIT("\xff"), "a break"},
        {WEIR_STR_INIT("\x81\xff"), "a break"},
        {WEIR_STR_INIT("\xbf\x61k\xff"), "a break"},
        {WEIR_STR_INIT("\xa1\x01\x01"), "key that is not text"},
        {WEIR_STR_INIT("\x7f\x41h\xff"), "another type"},
        {WEIR_STR_INIT("\xd8\x20\x60"), "tagged"},
        {WEIR_STR_INIT("\x1c"), "unknown type"},
        {WEIR_STR_INIT("\x1b\x80\0\0\0\0\0\0\0"), "64 bits"},
        {WEIR_STR_INIT("\x3b\x80\0\0\0\0\0\0\0"), "64 bits"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_error err;
        assert_int_equal(weir_cbor_check(cases[i].cbor, WEIR_DEFAULT_MAX_DEPTH, &err),
                         WEIR_INVALID);
        assert_contains(err.message, cases[i].cause);
    }
}

static weir_str nested_arrays(size_t depth)
{
    static char bytes[WEIR_CBOR_MAX_DEPTH + 1];
    memset(bytes, 0x81, depth);
    bytes[depth - 1] = (char)0x80;
    return (weir_str){bytes, depth};
}

TEST(depth_stops_at_the_callers_limit_and_at_our_own)
{
    weir_error err;
    assert_ok(weir_cbor_check(nested_arrays(32), 32, &err), err);
    assert_int_equal(weir_cbor_check(nested_arrays(33), 32, &err), WEIR_INVALID);
    assert_contains(err.message, "nested more than 32 deep");
    assert_ok(weir_cbor_check(nested_arrays(WEIR_CBOR_MAX_DEPTH), UINT32_MAX, &err), err);
    assert_int_equal(weir_cbor_check(nested_arrays(WEIR_CBOR_MAX_DEPTH + 1), UINT32_MAX, &err),
                     WEIR_INVALID);

    weir_writer any_value = weir_writer_on(&pool), cbor = weir_writer_on(&pool);
    weir_cbor_to_any_value(nested_arrays(WEIR_CBOR_MAX_DEPTH), &any_value);
    weir_value deepest = weir_any_value_read(weir_writer_str(&any_value));
    assert_true(weir_cbor_from_value(deepest, &(weir_repairs){0}, &cbor));

    weir_writer members = weir_writer_on(&pool);
    weir_any_value_write(&members, WEIR_LIST_VALUES, deepest);
    weir_value deeper = weir_value_bytes(WEIR_TYPE_ARRAY, weir_writer_str(&members));
    assert_false(weir_cbor_from_value(deeper, &(weir_repairs){0}, &cbor));
    weir_writer_release(&members);
    weir_writer_release(&any_value);
    weir_writer_release(&cbor);
}

TEST(values_are_written_in_order_with_their_text_repaired)
{
    weir_writer map = weir_writer_on(&pool), cbor = weir_writer_on(&pool);
    weir_key_value_write(&map, WEIR_LIST_VALUES, WEIR_STR("z"),
                         weir_value_integer(WEIR_TYPE_INT, -1000));
    weir_key_value_write(&map, WEIR_LIST_VALUES, WEIR_STR("z"), weir_value_double(1.5));
    weir_key_value_write(&map, WEIR_LIST_VALUES, WEIR_STR("\xff"),
                         weir_value_bytes(WEIR_TYPE_BYTES, WEIR_STR("\xff")));
    weir_key_value_write(&map, WEIR_LIST_VALUES, WEIR_STR(""),
                         (weir_value){.type = WEIR_TYPE_EMPTY});

    weir_repairs repairs = {0};
    assert_true(weir_cbor_from_value(weir_value_bytes(WEIR_TYPE_MAP, weir_writer_str(&map)),
                                     &repairs, &cbor));
    assert_bytes(weir_writer_str(&cbor),
                 WEIR_STR("\xbf\x61z\x39\x03\xe7\x61z\xfb\x3f\xf8\0\0\0\0\0\0"
                          "\x63\xef\xbf\xbd\x41\xff\x60\xf6\xff"));
    assert_int_equal(repairs.invalid_utf8, 1);
    weir_writer_release(&map);
    weir_writer_release(&cbor);
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(scalars_of_every_width_are_read),
          cmocka_unit_test(definite_and_indefinite_lengths_read_alike),
          cmocka_unit_test(what_otlp_cannot_hold_is_refused_with_its_cause),
          cmocka_unit_test(depth_stops_at_the_callers_limit_and_at_our_own),
          cmocka_unit_test(values_are_written_in_order_with_their_text_repaired))
