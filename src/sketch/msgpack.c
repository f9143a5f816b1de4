#include "sketch/msgpack.h"

#include "base/bytes.h"

/* Markers. Those of one family are for sizes that double: 1, 2, 4 and 8 bytes. */
enum {
    FIXED_ARRAY = 0x90,
    FIXED_STRING = 0xa0,
    NIL = 0xc0,
    FLOAT_32 = 0xca,
    FLOAT_64 = 0xcb,
    UNSIGNED_8 = 0xcc,
    SIGNED_8 = 0xd0,
    STRING_8 = 0xd9,
    ARRAY_16 = 0xdc,
    ARRAY_32 = 0xdd,
    FIXED_NEGATIVE = 0xe0,
};

static uint64_t fault(weir_msgpack *reader)
{
    reader->malformed = true;
    reader->at = reader->end;
    return 0;
}

static uint64_t big_endian(weir_msgpack *reader, size_t bytes)
{
    if ((size_t)(reader->end - reader->at) < bytes) return fault(reader);
    uint64_t value = 0;
    while (bytes-- > 0)
        value = value << 8 | (uint8_t)*reader->at++;
    return value;
}

static unsigned peek(const weir_msgpack *reader)
{
    return reader->at < reader->end ? (uint8_t)*reader->at : NIL;
}

static size_t length_that_fits(weir_msgpack *reader, uint64_t length)
{
    return length <= (size_t)(reader->end - reader->at) ? length : fault(reader);
}

size_t weir_msgpack_array(weir_msgpack *reader)
{
    uint64_t marker = big_endian(reader, 1);
    if ((marker & 0xf0) == FIXED_ARRAY) return length_that_fits(reader, marker & 0xf);
    if (marker != ARRAY_16 && marker != ARRAY_32) return fault(reader);
    return length_that_fits(reader, big_endian(reader, marker == ARRAY_16 ? 2 : 4));
}

void weir_msgpack_expect_array(weir_msgpack *reader, size_t length)
{
    if (weir_msgpack_array(reader) != length) fault(reader);
}

static uint64_t integer(weir_msgpack *reader, bool *negative)
{
    uint64_t marker = big_endian(reader, 1), value;
    *negative = false;
    if (marker < 0x80) return marker;
    if ((marker & ~3U) == UNSIGNED_8) return big_endian(reader, (size_t)1 << (marker & 3));
    unsigned bits = 8;
    if (marker >= FIXED_NEGATIVE) {
        value = marker;
    } else if ((marker & ~3U) == SIGNED_8) {
        bits <<= marker & 3;
        value = big_endian(reader, bits / 8);
    } else {
        return fault(reader);
    }
    *negative = value >> (bits - 1) != 0;
    return *negative ? value | UINT64_MAX << (bits - 1) : value;
}

uint64_t weir_msgpack_unsigned(weir_msgpack *reader)
{
    bool negative;
    uint64_t value = integer(reader, &negative);
    return negative ? fault(reader) : value;
}

int64_t weir_msgpack_signed(weir_msgpack *reader)
{
    bool negative;
    uint64_t value = integer(reader, &negative);
    return (int64_t)(!negative && value > INT64_MAX ? fault(reader) : value);
}

double weir_msgpack_double(weir_msgpack *reader)
{
    unsigned marker = peek(reader);
    if (marker != FLOAT_32 && marker != FLOAT_64) {
        bool negative;
        uint64_t value = integer(reader, &negative);
        return negative ? (double)(int64_t)value : (double)value;
    }
    reader->at++;
    uint64_t bits = big_endian(reader, marker == FLOAT_64 ? 8 : 4);
    if (marker == FLOAT_64) return weir_load_double(&bits);
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    return narrow;
}

weir_str weir_msgpack_string(weir_msgpack *reader)
{
    uint64_t marker = big_endian(reader, 1), length;
    if ((marker & 0xe0) == FIXED_STRING)
        length = marker & 0x1f;
    else if (marker >= STRING_8 && marker < ARRAY_16)
        length = big_endian(reader, (size_t)1 << (marker - STRING_8));
    else
        length = fault(reader);
    length = length_that_fits(reader, length);
    reader->at += length;
    return (weir_str){reader->at - length, length};
}

weir_msgpack weir_msgpack_numbers(weir_msgpack *reader, size_t *length)
{
    *length = weir_msgpack_array(reader);
    weir_msgpack numbers = *reader;
    for (size_t i = 0; i < *length; i++)
        weir_msgpack_double(reader);
    numbers.end = reader->at;
    return numbers;
}

weir_status weir_msgpack_finish(const weir_msgpack *reader, weir_error *err)
{
    if (!reader->malformed && reader->at == reader->end) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "malformed MessagePack");
}

/* Writes a marker and the low `bytes` bytes of the value. */
static void put(weir_writer *writer, unsigned marker, uint64_t value, size_t bytes)
{
    char *room = weir_writer_reserve(writer, 1 + sizeof value);
    if (room == NULL) return;
    room[0] = (char)marker;
    if (bytes > 0) weir_store_u64(room + 1, __builtin_bswap64(value << (64 - 8 * bytes)));
    writer->len += 1 + bytes;
}

void weir_msgpack_write_array(weir_writer *writer, size_t length)
{
    if (length < 16)
        put(writer, FIXED_ARRAY | (unsigned)length, 0, 0);
    else if (length <= UINT16_MAX)
        put(writer, ARRAY_16, length, 2);
    else
        put(writer, ARRAY_32, length, 4);
}

void weir_msgpack_write_unsigned(weir_writer *writer, uint64_t value)
{
    unsigned size = (value > UINT8_MAX) + (value > UINT16_MAX) + (value > UINT32_MAX);
    if (value < 0x80)
        put(writer, (unsigned)value, 0, 0);
    else
        put(writer, UNSIGNED_8 + size, value, (size_t)1 << size);
}

void weir_msgpack_write_signed(weir_writer *writer, int64_t value)
{
    unsigned size = (value < INT8_MIN) + (value < INT16_MIN) + (value < INT32_MIN);
    if (value >= 0)
        weir_msgpack_write_unsigned(writer, (uint64_t)value);
    else if (value >= -32)
        put(writer, (uint8_t)value, 0, 0);
    else
        put(writer, SIGNED_8 + size, (uint64_t)value, (size_t)1 << size);
}

void weir_msgpack_write_double(weir_writer *writer, double value)
{
    put(writer, FLOAT_64, weir_load_u64(&value), 8);
}

void weir_msgpack_write_name(weir_writer *writer, const char *name)
{
    put(writer, FIXED_STRING | (unsigned)strlen(name), 0, 0);
    weir_write_text(writer, name);
}
