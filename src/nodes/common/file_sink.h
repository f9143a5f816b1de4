/* Writes a node's messages to an output file, off the loop. What arrives during one write goes out
 * together in the next, with one sync. A message is acked only when its write has succeeded. */
#pragma once

#include "engine/node.h"
#include "store/output_file.h"

/* It lives inside its owner, which sets the first five members and calls weir_file_sink_init. */
typedef struct weir_file_sink {
    weir_node *node;
    weir_output_file *file;
    const weir_output_options *options;
    bool sync;
    weir_status (*format)(const weir_node *node, weir_batch *batch, weir_writer *out,
                          weir_error *err);

    weir_queue messages; /* Those being written, then those that wait. */
    weir_writer waiting;
    size_t writing_count;
    weir_slice writing;
    weir_job job;
    weir_status status;
    weir_error err;
} weir_file_sink;

void weir_file_sink_init(weir_file_sink *sink);
void weir_file_sink_push(weir_file_sink *sink, weir_message *message);
