#include "nodes/processors/durable_buffer/entry.h"

#include "base/protobuf.h"

enum { VERSION = 1 };
enum { FORMAT = 1, SIGNAL, RECORDS, HEADER, REQUEST };
enum { HEADER_NAME = 1, HEADER_WIRE_NAME, HEADER_VALUE };

_Static_assert(WEIR_LOGS == 0 && WEIR_TRACES == 1 && WEIR_METRICS == 2, "these numbers are stored");

void weir_buffer_entry_write_head(weir_writer *head, const weir_batch *batch,
                                  const weir_captured *headers, size_t request_bytes)
{
    weir_pb_write_varint(head, FORMAT, VERSION);
    weir_pb_write_varint(head, SIGNAL, batch->signal);
    weir_pb_write_varint(head, RECORDS, batch->records);
    for (size_t i = 0; headers != NULL && i < headers->count; i++) {
        size_t mark = weir_pb_begin(head, HEADER);
        weir_pb_write_bytes(head, HEADER_NAME, headers->items[i].name);
        weir_pb_write_bytes(head, HEADER_WIRE_NAME, headers->items[i].wire_name);
        weir_pb_write_bytes(head, HEADER_VALUE, headers->items[i].value);
        weir_pb_end(head, mark);
    }
    weir_pb_write_prefix(head, REQUEST, request_bytes);
}

bool weir_buffer_entry_read(weir_str record, weir_buffer_entry *out)
{
    *out = (weir_buffer_entry){0};
    uint64_t version = 0, signal = 0;
    weir_pb_reader reader = weir_pb_reader_on(record);
    for (weir_pb_field field; version <= VERSION && weir_pb_next(&reader, &field);) {
        switch (field.tag) {
        case WEIR_PB_TAG(FORMAT, WEIR_PB_VARINT): version = field.value; break;
        case WEIR_PB_TAG(SIGNAL, WEIR_PB_VARINT): signal = field.value; break;
        case WEIR_PB_TAG(RECORDS, WEIR_PB_VARINT): out->records = field.value; break;
        case WEIR_PB_TAG(REQUEST, WEIR_PB_BYTES): out->request = field.bytes; break;
        }
    }
    if (reader.fault != NULL || version != VERSION || signal >= WEIR_SIGNAL_COUNT) return false;
    out->signal = (weir_signal)signal;
    return true;
}

static weir_captured_header read_header(weir_str message)
{
    weir_captured_header header = {0};
    weir_pb_reader reader = weir_pb_reader_on(message);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        switch (field.tag) {
        case WEIR_PB_TAG(HEADER_NAME, WEIR_PB_BYTES): header.name = field.bytes; break;
        case WEIR_PB_TAG(HEADER_WIRE_NAME, WEIR_PB_BYTES): header.wire_name = field.bytes; break;
        case WEIR_PB_TAG(HEADER_VALUE, WEIR_PB_BYTES): header.value = field.bytes; break;
        }
    }
    return header;
}

weir_status weir_buffer_entry_headers(weir_str record, weir_pool *pool, weir_captured **out,
                                      weir_error *err)
{
    weir_captured_header *items = NULL;
    size_t count = 0, capacity = 0;
    bool fits = true;
    weir_pb_reader reader = weir_pb_reader_on(record);
    for (weir_pb_field field; fits && weir_pb_next(&reader, &field);) {
        if (field.tag != WEIR_PB_TAG(HEADER, WEIR_PB_BYTES)) continue;
        fits = WEIR_RESERVE(pool, items, capacity, count + 1);
        if (fits) items[count++] = read_header(field.bytes);
    }
    *out = fits && count > 0 ? weir_captured_create(pool, items, count) : NULL;
    weir_free(items);
    return fits && (count == 0 || *out != NULL) ? WEIR_OK : weir_fail_memory(err);
}
