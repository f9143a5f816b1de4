#include "nodes/common/file_sink.h"

#define MAX_WAITING_BYTES (4 * WEIR_MIB)

static void write_entries(weir_job *job)
{
    weir_file_sink *sink = WEIR_CONTAINER_OF(job, weir_file_sink, job);
    sink->status = weir_output_file_append(sink->file, sink->options, weir_slice_str(sink->writing),
                                           sink->sync, &sink->err);
}

static void settle_written(weir_file_sink *sink)
{
    weir_outcome outcome =
        sink->status == WEIR_OK ? weir_acked : weir_nack_of(sink->status, &sink->err);
    weir_message message;
    for (; sink->writing_count > 0 && weir_queue_pop(&sink->messages, &message);
         sink->writing_count--)
        weir_node_settle(sink->node, &message, &outcome);
    weir_slice_release(&sink->writing);
}

static void write_next(weir_file_sink *sink)
{
    if (sink->writing_count > 0 || sink->messages.count == 0) return;
    sink->writing_count = sink->messages.count;
    sink->node->paused = false;
    sink->status = weir_writer_finish(&sink->waiting, &sink->writing, &sink->err);
    if (sink->status == WEIR_OK)
        weir_node_offload(sink->node, &sink->job);
    else
        settle_written(sink);
}

static void written(weir_job *job)
{
    weir_file_sink *sink = WEIR_CONTAINER_OF(job, weir_file_sink, job);
    settle_written(sink);
    write_next(sink);
}

void weir_file_sink_init(weir_file_sink *sink)
{
    weir_queue_init(&sink->messages);
    sink->waiting = weir_writer_on(sink->node->pool);
    sink->job = (weir_job){write_entries, written};
}

void weir_file_sink_push(weir_file_sink *sink, weir_message *message)
{
    size_t before = sink->waiting.len;
    weir_error err;
    weir_status status = sink->format(sink->node, message->batch, &sink->waiting, &err);
    if (status != WEIR_OK) {
        sink->waiting.len = before;
        if (before == 0) weir_writer_release(&sink->waiting);
        weir_node_fail(sink->node, message, status, &err);
        return;
    }
    weir_queue_push(&sink->messages, message);
    if (sink->waiting.len >= MAX_WAITING_BYTES) sink->node->paused = true;
    write_next(sink);
}
