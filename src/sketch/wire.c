#include "sketch/wire.h"

weir_status weir_wire_check(weir_str message, weir_error *err)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
    }
    return reader.fault == NULL ? WEIR_OK : weir_fail(err, WEIR_INVALID, "%s", reader.fault);
}

static weir_pb_field last_field(weir_str message, uint32_t tag)
{
    weir_pb_field found = {0};
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == tag) found = field;
    return found;
}

bool weir_wire_has(weir_str message, uint32_t tag)
{
    return last_field(message, tag).tag == tag;
}

uint64_t weir_wire_varint(weir_str message, uint32_t number)
{
    return last_field(message, WEIR_PB_TAG(number, WEIR_PB_VARINT)).value;
}

double weir_wire_double(weir_str message, uint32_t number)
{
    uint64_t bits = last_field(message, WEIR_PB_TAG(number, WEIR_PB_FIXED64)).value;
    return weir_load_double(&bits);
}

weir_str weir_wire_bytes(weir_str message, uint32_t number)
{
    return last_field(message, WEIR_PB_TAG(number, WEIR_PB_BYTES)).bytes;
}

size_t weir_wire_count(weir_wire_list list)
{
    size_t count = 0;
    for (uint64_t value; weir_wire_next(&list, &value);)
        count++;
    return list.malformed ? SIZE_MAX : count;
}

/* Writes a byte for each value, in a loop that compilers vectorise. True if those are their
 * varints. */
static WEIR_ALWAYS_INLINE bool narrow(const uint64_t *restrict values, size_t count, bool is_signed,
                                      char *restrict out)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        int8_t low = (int8_t)values[i];
        bits |= values[i] + (is_signed ? 0x40 : 0);
        out[i] = (char)(is_signed ? (uint8_t)((uint8_t)low << 1) ^ (low < 0 ? 0xff : 0) : low);
    }
    return bits < 0x80;
}

/* Nearly all of a sketch's counts take one byte, so each block is first tried as such. */
static WEIR_ALWAYS_INLINE void write_packed(weir_writer *writer, uint32_t number,
                                            const uint64_t *values, size_t count, bool is_signed)
{
    enum { BLOCK = 32 };
    size_t list = weir_pb_begin(writer, number);
    for (size_t done = 0; done < count; done += BLOCK) {
        const uint64_t *block = values + done;
        size_t length = WEIR_MIN(count - done, BLOCK);
        char *room = weir_writer_reserve(writer, length * WEIR_PB_MAX_VARINT), *at = room;
        if (room == NULL) return;
        if (length == BLOCK && narrow(block, BLOCK, is_signed, room))
            at += BLOCK;
        else
            for (size_t i = 0; i < length; i++)
                at = weir_pb_put_varint(at,
                                        is_signed ? weir_pb_zigzag((int64_t)block[i]) : block[i]);
        writer->len += (size_t)(at - room);
    }
    weir_wire_end_list(writer, list);
}

void weir_wire_write_unsigned_list(weir_writer *writer, uint32_t number, const uint64_t *values,
                                   size_t count)
{
    write_packed(writer, number, values, count, false);
}

void weir_wire_write_signed_list(weir_writer *writer, uint32_t number, const int64_t *values,
                                 size_t count)
{
    write_packed(writer, number, (const uint64_t *)values, count, true);
}
