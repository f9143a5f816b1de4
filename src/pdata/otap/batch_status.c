#include "base/protobuf.h"
#include "base/utf8.h"
#include "pdata/otap/messages.h"
#include "pdata/otap/stream.h"

void weir_otap_status_write(const weir_otap_status *status, weir_writer *out)
{
    if (status->batch_id != 0) weir_pb_write_varint(out, OTAP_STATUS_BATCH_ID, status->batch_id);
    if (status->code != 0) weir_pb_write_varint(out, OTAP_STATUS_CODE, status->code);
    if (status->message.len == 0) return;
    size_t mark = weir_pb_begin(out, OTAP_STATUS_MESSAGE);
    weir_utf8_write_repaired(out, status->message);
    weir_pb_end(out, mark);
}

weir_status weir_otap_status_read(weir_str bytes, weir_otap_status *out, weir_error *err)
{
    *out = (weir_otap_status){0};
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        if (field.tag == WEIR_PB_TAG(OTAP_STATUS_BATCH_ID, WEIR_PB_VARINT))
            out->batch_id = (int64_t)field.value;
        else if (field.tag == WEIR_PB_TAG(OTAP_STATUS_CODE, WEIR_PB_VARINT))
            out->code = (uint32_t)field.value;
        else if (field.tag == WEIR_PB_TAG(OTAP_STATUS_MESSAGE, WEIR_PB_BYTES))
            out->message = field.bytes;
    }
    if (reader.fault == NULL) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "a BatchStatus is malformed: %s", reader.fault);
}
