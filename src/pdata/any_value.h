/* OTLP's AnyValue and KeyValue messages, to and from weir_value.
 *
 * The readers expect bytes from a batch or from the writers here. They stay within bounds whatever
 * they are given, but report no fault. Results borrow from the message. */
#pragma once

#include "base/protobuf.h"
#include "pdata/otlp/proto.h"
#include "pdata/value.h"

/* Never gives WEIR_TYPE_MISSING. */
static inline weir_value weir_any_value_read(weir_str message)
{
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        switch (field.tag) {
        case WEIR_PB_TAG(WEIR_ANY_STRING, WEIR_PB_BYTES):
            return weir_value_bytes(WEIR_TYPE_STRING, field.bytes);
        case WEIR_PB_TAG(WEIR_ANY_BOOL, WEIR_PB_VARINT):
            return weir_value_integer(WEIR_TYPE_BOOL, field.value != 0);
        case WEIR_PB_TAG(WEIR_ANY_INT, WEIR_PB_VARINT):
            return weir_value_integer(WEIR_TYPE_INT, (int64_t)field.value);
        case WEIR_PB_TAG(WEIR_ANY_DOUBLE, WEIR_PB_FIXED64):
            return weir_value_double(weir_load_double(&field.value));
        case WEIR_PB_TAG(WEIR_ANY_ARRAY, WEIR_PB_BYTES):
            return weir_value_bytes(WEIR_TYPE_ARRAY, field.bytes);
        case WEIR_PB_TAG(WEIR_ANY_MAP, WEIR_PB_BYTES):
            return weir_value_bytes(WEIR_TYPE_MAP, field.bytes);
        case WEIR_PB_TAG(WEIR_ANY_BYTES, WEIR_PB_BYTES):
            return weir_value_bytes(WEIR_TYPE_BYTES, field.bytes);
        }
    }
    return (weir_value){.type = WEIR_TYPE_EMPTY};
}

/* Returns a KeyValue's key, and leaves its AnyValue undecoded in `*any_value`. */
static inline weir_str weir_key_value_split(weir_str message, weir_str *any_value)
{
    weir_str key = *any_value = WEIR_STR("");
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag == WEIR_PB_TAG(WEIR_KEY_VALUE_KEY, WEIR_PB_BYTES)) key = field.bytes;
        if (field.tag == WEIR_PB_TAG(WEIR_KEY_VALUE_VALUE, WEIR_PB_BYTES)) *any_value = field.bytes;
    }
    return key;
}

static inline weir_value weir_key_value_read(weir_str message, weir_str *key)
{
    weir_str any_value;
    *key = weir_key_value_split(message, &any_value);
    return weir_any_value_read(any_value);
}

/* Each yields the next member of an array or map, from a reader that starts as
 * weir_pb_reader_on(weir_value_str(container)). */
bool weir_elements_next(weir_pb_reader *reader, weir_value *value);
bool weir_key_values_next(weir_pb_reader *reader, weir_str *key, weir_value *value);

/* Either of those, by the container's type. An array leaves `*key` as it is. */
static inline bool weir_members_next(weir_pb_reader *reader, weir_type container, weir_str *key,
                                     weir_value *value)
{
    return container == WEIR_TYPE_MAP ? weir_key_values_next(reader, key, value)
                                      : weir_elements_next(reader, value);
}

/* Missing if there is no such member, or if the container has another type. Of equal keys, the
 * last. */
weir_value weir_elements_get(weir_value array, uint64_t index);
weir_value weir_key_values_get(weir_value map, weir_str key);

/* Each appends field `number` of the message being written; the members of an array or map are
 * field WEIR_LIST_VALUES. A missing value is written as an empty one, and a timestamp or duration
 * as an integer. Neither `key` nor `value` may point into the writer. */
void weir_any_value_write(weir_writer *writer, uint32_t number, weir_value value);
void weir_key_value_write(weir_writer *writer, uint32_t number, weir_str key, weir_value value);
