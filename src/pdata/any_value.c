#include "pdata/any_value.h"

enum { MAX_HEADER_BYTES = 1 + WEIR_PB_MAX_VARINT, MAX_NESTED_HEADERS = 5 };

static bool next_member(weir_pb_reader *reader, weir_str *member)
{
    for (weir_pb_field field; weir_pb_next(reader, &field);) {
        if (field.tag != WEIR_PB_TAG(WEIR_LIST_VALUES, WEIR_PB_BYTES)) continue;
        *member = field.bytes;
        return true;
    }
    return false;
}

bool weir_elements_next(weir_pb_reader *reader, weir_value *value)
{
    weir_str member;
    if (!next_member(reader, &member)) return false;
    *value = weir_any_value_read(member);
    return true;
}

bool weir_key_values_next(weir_pb_reader *reader, weir_str *key, weir_value *value)
{
    weir_str member;
    if (!next_member(reader, &member)) return false;
    *value = weir_key_value_read(member, key);
    return true;
}

weir_value weir_elements_get(weir_value array, uint64_t index)
{
    if (array.type != WEIR_TYPE_ARRAY) return (weir_value){0};
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(array));
    for (weir_str member; next_member(&reader, &member); index--)
        if (index == 0) return weir_any_value_read(member);
    return (weir_value){0};
}

weir_value weir_key_values_get(weir_value map, weir_str key)
{
    weir_value found = {0};
    if (map.type != WEIR_TYPE_MAP) return found;
    weir_pb_reader reader = weir_pb_reader_on(weir_value_str(map));
    for (weir_str member, any_value; next_member(&reader, &member);)
        if (weir_str_equal(weir_key_value_split(member, &any_value), key))
            found = weir_any_value_read(any_value);
    return found;
}

/* Sizes are worked out first, so that each byte is written once. */
static size_t value_size(weir_value value)
{
    if (value.type >= WEIR_TYPE_STRING) return weir_pb_field_size(value.length);
    if (value.type <= WEIR_TYPE_EMPTY) return 0;
    if (value.type == WEIR_TYPE_DOUBLE) return 1 + sizeof(double);
    return 1 + weir_pb_varint_size((uint64_t)value.word.integer);
}

static char *put_header(char *at, uint32_t number, size_t length)
{
    return weir_pb_put_varint(weir_pb_put_varint(at, WEIR_PB_TAG(number, WEIR_PB_BYTES)), length);
}

static char *put_bytes(char *at, uint32_t number, weir_str bytes)
{
    at = put_header(at, number, bytes.len);
    if (bytes.len > 0) memcpy(at, bytes.ptr, bytes.len);
    return at + bytes.len;
}

static char *put_value(char *at, weir_value value)
{
    switch (value.type) {
    case WEIR_TYPE_MISSING:
    case WEIR_TYPE_EMPTY: break;
    case WEIR_TYPE_BOOL:
    case WEIR_TYPE_INT:
    case WEIR_TYPE_TIMESTAMP:
    case WEIR_TYPE_DURATION:
        *at = (char)WEIR_PB_TAG(value.type == WEIR_TYPE_BOOL ? WEIR_ANY_BOOL : WEIR_ANY_INT,
                                WEIR_PB_VARINT);
        return weir_pb_put_varint(at + 1, (uint64_t)value.word.integer);
    case WEIR_TYPE_DOUBLE:
        *at = WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64);
        weir_store_double(at + 1, value.word.real);
        return at + 1 + sizeof(double);
    case WEIR_TYPE_STRING: return put_bytes(at, WEIR_ANY_STRING, weir_value_str(value));
    case WEIR_TYPE_BYTES: return put_bytes(at, WEIR_ANY_BYTES, weir_value_str(value));
    case WEIR_TYPE_ARRAY: return put_bytes(at, WEIR_ANY_ARRAY, weir_value_str(value));
    case WEIR_TYPE_MAP: return put_bytes(at, WEIR_ANY_MAP, weir_value_str(value));
    }
    return at;
}

void weir_any_value_write(weir_writer *writer, uint32_t number, weir_value value)
{
    size_t size = value_size(value);
    char *room = weir_writer_reserve(writer, MAX_NESTED_HEADERS * MAX_HEADER_BYTES + size);
    if (room != NULL) writer->len += put_value(put_header(room, number, size), value) - room;
}

void weir_key_value_write(weir_writer *writer, uint32_t number, weir_str key, weir_value value)
{
    size_t size = value_size(value);
    char *room =
        weir_writer_reserve(writer, MAX_NESTED_HEADERS * MAX_HEADER_BYTES + key.len + size);
    if (room == NULL) return;
    char *at = put_header(room, number, weir_pb_field_size(key.len) + weir_pb_field_size(size));
    at = put_bytes(at, WEIR_KEY_VALUE_KEY, key);
    writer->len += put_value(put_header(at, WEIR_KEY_VALUE_VALUE, size), value) - room;
}
