#include "base/compress.h"
#include "base/random.h"
#include "unit/test.h"

#include <zlib.h>

static weir_pool pool;
static weir_codecs codecs;
static weir_error err;
static char text[300000];

static int set_up(void **state WEIR_UNUSED)
{
    weir_random random = {1};
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)(i % 500 < 490 ? 'a' + i % 7 : weir_random_next(&random));
    return 0;
}

static int tear_down(void **state WEIR_UNUSED)
{
    weir_codecs_release(&codecs);
    weir_pool_finish(&pool);
    return 0;
}

static weir_slice packed(weir_codec codec, size_t size)
{
    weir_slice parts[] = {{.ptr = text, .len = size / 3},
                          {.ptr = text + size / 3, .len = size - size / 3}};
    weir_slice out;
    assert_ok(weir_compress(&codecs, codec, 0, parts, 2, &pool, &out, &err), err);
    return out;
}

static weir_status unpack(weir_codec codec, weir_str input, size_t max_bytes, weir_str expected)
{
    weir_slice out;
    weir_status status = weir_decompress(&codecs, codec, input, (weir_decompress_limits){max_bytes},
                                         &pool, &out, &err);
    if (status == WEIR_OK) assert_true(weir_str_equal(weir_slice_str(out), expected));
    weir_slice_release(&out);
    return status;
}

TEST(the_limit_admits_its_own_size_and_no_more)
{
    const size_t sizes[] = {0, 1, 1000, sizeof text};
    for (weir_codec codec = 0; codec <= WEIR_CODEC_LZ4; codec++) {
        for (size_t i = 0; i < WEIR_COUNT_OF(sizes); i++) {
            weir_str plain = {text, sizes[i]};
            weir_slice input = packed(codec, plain.len);
            if (plain.len > 0)
                assert_int_equal(unpack(codec, weir_slice_str(input), plain.len - 1, plain),
                                 WEIR_TOO_LARGE);
            assert_ok(unpack(codec, weir_slice_str(input), plain.len, plain), err);
            weir_slice_release(&input);
        }
    }
}

TEST(truncated_input_and_trailing_bytes_are_invalid)
{
    for (weir_codec codec = WEIR_CODEC_GZIP; codec <= WEIR_CODEC_LZ4; codec++) {
        weir_slice input = packed(codec, 2000);
        input.buf->data[input.len] = 'x';
        for (size_t len = 0; len <= input.len + 1; len++)
            assert_int_equal(
                unpack(codec, (weir_str){input.ptr, len}, WEIR_MIB, (weir_str){text, 2000}),
                len == input.len ? WEIR_OK : WEIR_INVALID);
        weir_slice_release(&input);
    }
}

TEST(members_and_frames_are_joined)
{
    const weir_codec joinable[] = {WEIR_CODEC_GZIP, WEIR_CODEC_ZSTD, WEIR_CODEC_LZ4};
    static char room[2 * sizeof text];
    for (size_t i = 0; i < WEIR_COUNT_OF(joinable); i++) {
        size_t len = 0, size;
        for (size_t at = 0; at < sizeof text; at += sizeof text / 10, len += size)
            assert_ok(weir_compress_into(&codecs, joinable[i], 0,
                                         (weir_str){text + at, sizeof text / 10}, room + len,
                                         sizeof room - len, &size, &err),
                      err);
        weir_str plain = {text, sizeof text};
        assert_ok(unpack(joinable[i], (weir_str){room, len}, WEIR_MIB, plain), err);
    }
}

TEST(deflate_reads_what_zlib_writes_with_or_without_its_wrapper)
{
    static char room[sizeof text];
    uLongf len = sizeof room;
    assert_int_equal(compress((Bytef *)room, &len, (const Bytef *)text, sizeof text), Z_OK);
    weir_str plain = {text, sizeof text};
    assert_ok(unpack(WEIR_CODEC_DEFLATE, (weir_str){room, len}, WEIR_MIB, plain), err);
    assert_ok(unpack(WEIR_CODEC_DEFLATE, (weir_str){room + 2, len - 6}, WEIR_MIB, plain), err);
}

TEST(a_declared_size_must_be_exact)
{
    char room[1001];
    for (weir_codec codec = 0; codec <= WEIR_CODEC_LZ4; codec++) {
        weir_slice input = packed(codec, 1000);
        for (size_t size = 999; size <= 1001; size++)
            assert_int_equal(
                weir_decompress_exact(&codecs, codec, weir_slice_str(input), room, size, &err),
                size == 1000 ? WEIR_OK : WEIR_INVALID);
        assert_memory_equal(room, text, 1000);
        weir_slice_release(&input);
    }
}

TEST(snappy_is_read_bare_or_framed_and_damage_is_found)
{
    /* A literal, a copy of each kind, and a literal. */
    const weir_str block = WEIR_STR("\16\4ab\5\2\12\7\0\13\1\0\0\0\0c"),
                   plain = WEIR_STR("abababaabaaaac");
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, block, plain.len, plain), WEIR_OK);
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, block, plain.len - 1, plain), WEIR_TOO_LARGE);
    for (size_t kept = 0; kept < block.len; kept++)
        assert_int_equal(unpack(WEIR_CODEC_SNAPPY, weir_str_head(block, kept), 99, plain),
                         WEIR_INVALID);
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, WEIR_STR("\6\4ab\1\3"), 99, plain), WEIR_INVALID);

    /* The checksum is the published CRC-32C of these digits, 0xe3069283, masked. */
    char framed[] = "\377\6\0\0sNaPpY\376\1\0\0\0\1\15\0\0\345\260\212\307"
                    "123456789";
    const weir_str stream = {framed, sizeof framed - 1}, digits = WEIR_STR("123456789");
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, stream, 9, digits), WEIR_OK);
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, stream, 8, digits), WEIR_TOO_LARGE);
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, weir_str_head(stream, stream.len - 1), 9, digits),
                     WEIR_INVALID);
    framed[stream.len - 2] ^= 1;
    assert_int_equal(unpack(WEIR_CODEC_SNAPPY, stream, 9, digits), WEIR_INVALID);
}

static bool has_no_room(void *asked, size_t bytes)
{
    *(size_t *)asked = bytes;
    return false;
}

TEST(room_is_asked_for_before_it_is_taken)
{
    weir_slice input = packed(WEIR_CODEC_GZIP, sizeof text), out;
    size_t asked = 0;
    weir_decompress_limits limits = {WEIR_MIB, has_no_room, &asked};
    assert_int_equal(
        weir_decompress(&codecs, WEIR_CODEC_GZIP, weir_slice_str(input), limits, &pool, &out, &err),
        WEIR_FULL);
    assert_int_equal(asked, sizeof text);
    weir_slice_release(&input);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
TEST_MAIN(CASE(the_limit_admits_its_own_size_and_no_more),
          CASE(truncated_input_and_trailing_bytes_are_invalid), CASE(members_and_frames_are_joined),
          CASE(deflate_reads_what_zlib_writes_with_or_without_its_wrapper),
          CASE(snappy_is_read_bare_or_framed_and_damage_is_found),
          CASE(a_declared_size_must_be_exact), CASE(room_is_asked_for_before_it_is_taken))
