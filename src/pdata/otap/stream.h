/* The messages of an OTAP stream: BatchArrowRecords to and from batches, and BatchStatus.
 *
 * Schemas and dictionaries last from one message to the next, so a decoder or an encoder serves one
 * gRPC stream, of one signal, and sees its messages in order. Both borrow their pool and codecs,
 * which must outlive them, and stay on the core that made them. Batches outlive both. */
#pragma once

#include "base/compress.h"
#include "base/writer.h"
#include "pdata/batch.h"

/* ---- Decoding ---- */

typedef struct weir_otap_decoder weir_otap_decoder;

#define WEIR_OTAP_DEFAULT_MAX_BYTES (64 * WEIR_MIB)

/* A 0 gives the default. Passing one of the first two is WEIR_TOO_LARGE. */
typedef struct weir_otap_limits {
    size_t max_batch_bytes;      /* Of one message's tables, once inflated. */
    size_t max_dictionary_bytes; /* Of all that the stream keeps between messages. */
    uint32_t max_depth;          /* Of maps and arrays within a value. */
} weir_otap_limits;

/* Returns NULL if memory ran out. */
WEIR_NODISCARD weir_otap_decoder *weir_otap_decoder_create(weir_pool *pool, weir_codecs *codecs,
                                                           weir_signal signal,
                                                           weir_otap_limits limits);
/* Accepts NULL. */
void weir_otap_decoder_destroy(weir_otap_decoder *decoder);

typedef struct weir_otap_received {
    weir_batch *batch; /* The caller owns it. It may have no records. NULL after a failure. */
    int64_t batch_id;
    weir_str headers; /* An HPACK block, within the message. */
    /* False if the message is not protobuf, and so has no id that a status could name. */
    bool has_id;
    /* The failure left schemas or dictionaries out of step with the sender's: end the stream, as
     * every later call fails too. Otherwise only this batch is lost. */
    bool is_stream_broken;
} weir_otap_received;

/* Reads a BatchArrowRecords, and fills `*out` even when it fails. The batch may share the message's
 * buffer. Every message must be decoded, even one that is going to be refused. */
WEIR_NODISCARD weir_status weir_otap_decode(weir_otap_decoder *decoder, weir_slice message,
                                            weir_otap_received *out, weir_error *err);

/* ---- Encoding ---- */

typedef struct weir_otap_encoder weir_otap_encoder;

typedef struct weir_otap_encoding {
    weir_codec compression;   /* Of the bodies: none, zstd or LZ4. */
    size_t max_message_bytes; /* 0 for no limit. */
    /* The peer is weir or df_engine, not the Collector. It is then sent metrics' metadata, which is
     * otherwise left out and counted, and values too deep or wide for the Collector, which are
     * otherwise WEIR_TOO_LARGE, since the Collector would drop their batch and answer OK. */
    bool is_extended;
    /* Each message carries its own schemas and dictionaries, for a queue or a disk. Any decoder can
     * read it, new or not, whatever it has read before. */
    bool is_self_contained;
} weir_otap_encoding;

/* What the encoder has changed or left out, in the messages that it has returned. */
typedef struct weir_otap_losses {
    weir_repairs repairs;
    uint64_t metric_metadata; /* Entries. */
} weir_otap_losses;

/* Returns NULL if memory ran out. */
WEIR_NODISCARD weir_otap_encoder *weir_otap_encoder_create(weir_pool *pool, weir_codecs *codecs,
                                                           weir_otap_encoding encoding);
/* Accepts NULL. */
void weir_otap_encoder_destroy(weir_otap_encoder *encoder);

/* Writes a batch of either form, with at least one record, as a BatchArrowRecords, which the caller
 * releases. `headers` is an HPACK block, or empty. Adds to `*losses`, which may be NULL.
 *
 * A message is valid only at its place in the stream: send every one that is returned, in order,
 * and encode the batch again for a retry. After any failure nothing is to be sent and the stream
 * goes on: the encoder forgets what the peer knows, and its next message starts new schemas.
 * A message too big, or more rows than ids can number, is WEIR_TOO_LARGE: split the batch. */
WEIR_NODISCARD weir_status weir_otap_encode(weir_otap_encoder *encoder, weir_batch *batch,
                                            int64_t batch_id, weir_str headers,
                                            weir_otap_losses *losses, weir_slice *out,
                                            weir_error *err);

/* ---- BatchStatus ---- */

typedef struct weir_otap_status {
    int64_t batch_id;
    uint32_t code; /* A gRPC status code. */
    weir_str message;
} weir_otap_status;

/* Invalid UTF-8 in the message is replaced. The result may be empty, and must still be sent. */
void weir_otap_status_write(const weir_otap_status *status, weir_writer *out);
/* `out->message` points into `bytes`. */
WEIR_NODISCARD weir_status weir_otap_status_read(weir_str bytes, weir_otap_status *out,
                                                 weir_error *err);
