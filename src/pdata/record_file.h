/* Files of Export requests, in the two formats of the Collector's file exporter: protobuf with a
 * 4-byte big-endian length before each request, and OTLP JSON with one request to a line. */
#pragma once

#include "base/writer.h"
#include "pdata/batch.h"

typedef enum weir_record_format { WEIR_RECORDS_PROTOBUF, WEIR_RECORDS_JSON } weir_record_format;

/* Appends a batch of either form as one entry, for the caller to put in its file. On failure the
 * writer's length is as it was. JSON adds to `*repairs`, which may be NULL. */
WEIR_NODISCARD weir_status weir_record_file_append(weir_writer *writer, weir_record_format format,
                                                   weir_batch *batch, weir_repairs *repairs,
                                                   weir_error *err);

/* Reads a file or pipe with blocking calls, holding one request at a time. It detects the format.
 * JSON may have a byte order mark and any white space, within requests too. A file may also be a
 * single protobuf request with no length before it. */
typedef struct weir_record_reader weir_record_reader;

/* Zeroed, it asks for the defaults. */
typedef struct weir_record_options {
    bool has_signal; /* Otherwise each request's signal is told from its content. */
    weir_signal signal;
    size_t max_request_bytes; /* 64 MiB. */
    uint32_t max_depth;
} weir_record_options;

/* Options that admit whatever a receiver and the file exporter can be set to let through. */
#define WEIR_ANY_RECORD_FILE {.max_request_bytes = 1024 * WEIR_MIB, .max_depth = 256}

/* The path "-" is standard input. */
WEIR_NODISCARD weir_status weir_record_reader_open(weir_pool *pool, const char *path,
                                                   weir_record_options options,
                                                   weir_record_reader **out, weir_error *err);
/* Hands the caller the next request, or NULL at the end. An error names the file and the request,
 * and ends the reading. */
WEIR_NODISCARD weir_status weir_record_reader_next(weir_record_reader *reader, weir_batch **out,
                                                   weir_error *err);
/* Whether more than white space, or the end, has arrived. If not, weir_record_reader_next would
 * wait for a pipe's writer to begin a request. */
bool weir_record_reader_is_ready(weir_record_reader *reader);
/* Accepts NULL. */
void weir_record_reader_close(weir_record_reader *reader);
