#include "base/protobuf.h"
#include "unit/test.h"

TEST(a_length_gets_its_shortest_form_whatever_was_expected)
{
    static const struct {
        size_t size;
        const char *prefix;
    } fields[] = {{1, "\x82\1\1"},
                  {127, "\x82\1\x7f"},
                  {128, "\x82\1\x80\1"},
                  {16383, "\x82\1\xff\x7f"},
                  {16384, "\x82\1\x80\x80\1"}};
    static char content[16384];
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = (char)(i % 251);

    weir_pool pool = {0};
    for (size_t actual = 0; actual < WEIR_COUNT_OF(fields); actual++) {
        for (size_t expected = 0; expected < WEIR_COUNT_OF(fields); expected++) {
            weir_writer out = weir_writer_on(&pool);
            size_t mark = weir_pb_begin_expecting(&out, 16, fields[expected].size);
            weir_write(&out, content, fields[actual].size);
            weir_pb_end(&out, mark);

            size_t prefix_bytes = strlen(fields[actual].prefix);
            assert_int_equal(out.len, prefix_bytes + fields[actual].size);
            assert_memory_equal(out.buf->data, fields[actual].prefix, prefix_bytes);
            assert_memory_equal(out.buf->data + prefix_bytes, content, fields[actual].size);
            weir_writer_release(&out);
        }
    }
    weir_pool_finish(&pool);
}

TEST_MAIN(cmocka_unit_test(a_length_gets_its_shortest_form_whatever_was_expected))
