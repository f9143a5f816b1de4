/* The protobuf wire format (https://protobuf.dev/programming-guides/encoding/), with no objects:
 * a reader that yields one field at a time, and functions that append fields to a writer. */
#pragma once

#include "base/bytes.h"
#include "base/writer.h"

typedef enum weir_pb_type {
    WEIR_PB_VARINT = 0,
    WEIR_PB_FIXED64 = 1,
    WEIR_PB_BYTES = 2,
    WEIR_PB_FIXED32 = 5,
} weir_pb_type;

enum { WEIR_PB_MAX_VARINT = 10 };

#define WEIR_PB_TAG(number, type) ((uint32_t)(number) << 3 | (uint32_t)(type))

typedef struct weir_pb_field {
    uint32_t tag;   /* Switch on this, so that a field of the wrong type is an unknown field. */
    uint64_t value; /* Of a varint or fixed field. */
    weir_str bytes; /* Of a length-delimited field; otherwise empty. */
} weir_pb_field;

typedef struct weir_pb_reader {
    const char *at, *end;
    const char *fault; /* Why reading stopped before the end, or NULL. */
} weir_pb_reader;

static inline weir_pb_reader weir_pb_reader_on(weir_str message)
{
    const char *start = message.ptr != NULL ? message.ptr : "";
    return (weir_pb_reader){.at = start, .end = start + message.len};
}

/* Returns the byte after the varint, or NULL if it is cut short or too long. */
static WEIR_ALWAYS_INLINE const char *weir_pb_read_varint(const char *at, const char *end,
                                                          uint64_t *out)
{
    if (WEIR_LIKELY(at < end && (uint8_t)*at < 0x80)) {
        *out = (uint8_t)*at;
        return at + 1;
    }
    if (WEIR_LIKELY(end - at >= 2 && (uint8_t)at[1] < 0x80)) { /* The length of most records. */
        *out = (uint64_t)(at[0] & 0x7f) | (uint64_t)at[1] << 7;
        return at + 2;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && at < end; shift += 7) {
        uint8_t byte = (uint8_t)*at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *out = value;
            return at;
        }
    }
    return NULL;
}

static inline bool weir_pb_stop(weir_pb_reader *reader, const char *fault)
{
    reader->fault = fault;
    return false;
}

/* Reads the next field. False at the end of the message, or at a fault. */
static WEIR_ALWAYS_INLINE bool weir_pb_next(weir_pb_reader *reader, weir_pb_field *field)
{
    const char *at = reader->at, *end = reader->end;
    if (at == end) return false;

    uint64_t tag;
    at = weir_pb_read_varint(at, end, &tag);
    if (WEIR_UNLIKELY(at == NULL || tag < 8 || tag > UINT32_MAX))
        return weir_pb_stop(reader, "invalid field tag");
    *field = (weir_pb_field){.tag = (uint32_t)tag};

    if ((tag & 7) == WEIR_PB_BYTES) {
        uint64_t length;
        at = weir_pb_read_varint(at, end, &length);
        if (WEIR_UNLIKELY(at == NULL || length > (size_t)(end - at)))
            return weir_pb_stop(reader, "truncated field");
        field->bytes = (weir_str){at, length};
        at += length;
    } else if ((tag & 7) == WEIR_PB_VARINT) {
        at = weir_pb_read_varint(at, end, &field->value);
        if (WEIR_UNLIKELY(at == NULL)) return weir_pb_stop(reader, "truncated or overlong varint");
    } else if ((tag & 7) == WEIR_PB_FIXED64) {
        if (WEIR_UNLIKELY(end - at < 8)) return weir_pb_stop(reader, "truncated field");
        field->value = weir_load_u64(at);
        at += 8;
    } else if ((tag & 7) == WEIR_PB_FIXED32) {
        if (WEIR_UNLIKELY(end - at < 4)) return weir_pb_stop(reader, "truncated field");
        field->value = weir_load_u32(at);
        at += 4;
    } else {
        return weir_pb_stop(reader, "invalid wire type");
    }
    reader->at = at;
    return true;
}

static inline uint64_t weir_pb_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t weir_pb_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

static inline size_t weir_pb_varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Of a length-delimited field whose tag is one byte. */
static inline size_t weir_pb_field_size(size_t content_bytes)
{
    return 1 + weir_pb_varint_size(content_bytes) + content_bytes;
}

/* Stores a varint in room that the caller has reserved, and returns the byte after it. */
static inline char *weir_pb_put_varint(char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at = (char)value;
    return at + 1;
}

/* A bare varint, as in a packed list. */
static inline void weir_pb_write_raw_varint(weir_writer *writer, uint64_t value)
{
    char *room = weir_writer_reserve(writer, WEIR_PB_MAX_VARINT);
    if (room != NULL) writer->len += weir_pb_put_varint(room, value) - room;
}

/* These write a field whatever its value; leaving out defaults is the caller's choice. */
static inline void weir_pb_write_varint(weir_writer *writer, uint32_t number, uint64_t value)
{
    weir_pb_write_raw_varint(writer, WEIR_PB_TAG(number, WEIR_PB_VARINT));
    weir_pb_write_raw_varint(writer, value);
}

static inline void weir_pb_write_fixed64(weir_writer *writer, uint32_t number, uint64_t value)
{
    weir_pb_write_raw_varint(writer, WEIR_PB_TAG(number, WEIR_PB_FIXED64));
    weir_write(writer, &value, sizeof value);
}

static inline void weir_pb_write_double(weir_writer *writer, uint32_t number, double value)
{
    weir_pb_write_fixed64(writer, number, weir_load_u64(&value));
}

/* The tag and length of a field whose content the caller writes next. */
static inline void weir_pb_write_prefix(weir_writer *writer, uint32_t number, size_t content_bytes)
{
    weir_pb_write_raw_varint(writer, WEIR_PB_TAG(number, WEIR_PB_BYTES));
    weir_pb_write_raw_varint(writer, content_bytes);
}

static inline void weir_pb_write_bytes(weir_writer *writer, uint32_t number, weir_str bytes)
{
    weir_pb_write_prefix(writer, number, bytes.len);
    weir_write_str(writer, bytes);
}

/* Opens a length-delimited field whose size is not yet known. Write its content, then pass the
 * returned mark to weir_pb_end, once, which writes the length in its shortest form. The content is
 * moved only if that takes another number of bytes than `expected_bytes` would.
 *
 * Until then, the byte before the mark says how many were left for the length. */
static inline size_t weir_pb_begin_expecting(weir_writer *writer, uint32_t number,
                                             size_t expected_bytes)
{
    uint32_t tag = WEIR_PB_TAG(number, WEIR_PB_BYTES);
    size_t length_bytes = weir_pb_varint_size(expected_bytes);
    size_t prefix_bytes = weir_pb_varint_size(tag) + length_bytes;
    char *room = weir_writer_reserve(writer, prefix_bytes);
    if (room == NULL) return writer->len;
    writer->len += prefix_bytes;
    weir_pb_put_varint(room, tag)[length_bytes - 1] = (char)length_bytes;
    return writer->len;
}

/* The same, for content that is likely to be short. */
static inline size_t weir_pb_begin(weir_writer *writer, uint32_t number)
{
    return weir_pb_begin_expecting(writer, number, 0);
}

static inline void weir_pb_end(weir_writer *writer, size_t mark)
{
    if (WEIR_UNLIKELY(writer->failed)) return;
    size_t length = writer->len - mark, prefix = mark - (uint8_t)writer->buf->data[mark - 1];
    size_t content = prefix + (length < 0x80 ? 1 : weir_pb_varint_size(length));
    if (content != mark) {
        if (content > mark && weir_writer_reserve(writer, content - mark) == NULL) return;
        memmove(writer->buf->data + content, writer->buf->data + mark, length);
        writer->len = content + length;
    }
    weir_pb_put_varint(writer->buf->data + prefix, length);
}
