#include "nodes/extensions/ack/changes.h"

#include "base/bytes.h"

enum { PARTITION_AT = 1, COUNT_AT = 17, RUN_HEAD_BYTES = 19 };

void weir_ack_changes_add(weir_ack_changes *changes, weir_ack_change kind,
                          weir_ack_partition partition, uint64_t id)
{
    weir_writer *runs = &changes->runs;
    if (weir_writer_reserve(runs, RUN_HEAD_BYTES + sizeof id) == NULL) return;
    char head[RUN_HEAD_BYTES] = {(char)kind};
    memcpy(head + PARTITION_AT, partition.digest, sizeof partition.digest);

    char *run = runs->buf->data + changes->last_run;
    if (runs->len == 0 || memcmp(run, head, COUNT_AT) != 0 ||
        weir_load_u16(run + COUNT_AT) == UINT16_MAX) {
        changes->last_run = runs->len;
        run = runs->buf->data + runs->len;
        weir_write(runs, head, sizeof head);
    }
    weir_store_u16(run + COUNT_AT, (uint16_t)(weir_load_u16(run + COUNT_AT) + 1));
    weir_write(runs, &id, sizeof id);
}

bool weir_ack_changes_next(weir_str *runs, weir_ack_run *out)
{
    if (runs->len < RUN_HEAD_BYTES) return false;
    *out = (weir_ack_run){
        .kind = (uint8_t)runs->ptr[0],
        .count = weir_load_u16(runs->ptr + COUNT_AT),
        .ids = runs->ptr + RUN_HEAD_BYTES,
    };
    memcpy(out->partition.digest, runs->ptr + PARTITION_AT, sizeof out->partition.digest);
    size_t bytes = RUN_HEAD_BYTES + out->count * sizeof(uint64_t);
    if (bytes > runs->len) return false;
    *runs = weir_str_skip(*runs, bytes);
    return true;
}
