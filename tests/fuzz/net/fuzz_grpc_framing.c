/* However the bytes are cut, the deframer must find the same messages, which must frame back to
 * the bytes that they came from. The first byte gives the size of the cuts. */
#include "fuzz/fuzz.h"
#include "net/grpc_framing.h"
#include "net/grpc_reply.h"

enum { MAX_MESSAGE_BYTES = 1 << 16 };

/* Returns how many bytes made whole messages. */
static size_t deframe(weir_pool *pool, weir_str input, size_t cut, weir_status *status)
{
    weir_grpc_deframer deframer = {.max_bytes = MAX_MESSAGE_BYTES, .has_encoding = true};
    weir_writer message = weir_writer_on(pool);
    weir_byte_queue framed = {.pool = pool};
    *status = WEIR_OK;
    for (weir_str rest = input; rest.len > 0 && *status == WEIR_OK;
         rest = weir_str_skip(rest, cut)) {
        weir_str piece = weir_str_head(rest, cut);
        weir_deframed event;
        do {
            *status = weir_grpc_deframe(&deframer, &piece, &message, &event, NULL);
            if (event != WEIR_DEFRAMED_MESSAGE) continue;
            weir_slice whole;
            WEIR_ASSERT(weir_writer_finish(&message, &whole, NULL) == WEIR_OK);
            weir_grpc_frame(&framed, deframer.compressed, &whole, 1);
            weir_slice_release(&whole);
        } while (*status == WEIR_OK && event != WEIR_DEFRAMED_NOTHING);
    }
    if (*status == WEIR_OK) *status = weir_grpc_deframer_end(&deframer, &message, NULL);

    size_t size = framed.bytes;
    WEIR_ASSERT((*status == WEIR_OK) == (size == input.len));
    while (framed.bytes > 0) {
        weir_str front = weir_byte_queue_front(&framed);
        WEIR_ASSERT(weir_str_starts_with(weir_str_skip(input, size - framed.bytes), front));
        weir_byte_queue_drop(&framed, front.len);
    }
    weir_writer_release(&message);
    return size;
}

/* The client's side, where the bytes also stand for each field that it parses. */
static void read_as_reply(weir_pool *pool, weir_str input, weir_codec codec)
{
    static weir_codecs codecs;
    weir_grpc_reply reply = weir_grpc_reply_on(pool, &codecs, MAX_MESSAGE_BYTES);
    const char *const names[] = {":status", "grpc-status", "grpc-message",
                                 "grpc-status-details-bin"};
    for (size_t i = 0; i < WEIR_COUNT_OF(names); i++)
        weir_grpc_reply_field(&reply, weir_str_of(names[i]), input);
    weir_grpc_reply_field(&reply, WEIR_STR("grpc-encoding"), weir_str_of(weir_codec_name(codec)));
    weir_grpc_status status;
    if (weir_grpc_status_decode(input, &status)) WEIR_ASSERT(status.message.len <= input.len);

    weir_slice message;
    while (input.len > 0 && weir_grpc_reply_read(&reply, &input, &message, NULL) == WEIR_OK) {
        WEIR_ASSERT(message.len <= MAX_MESSAGE_BYTES);
        weir_slice_release(&message);
    }
    weir_grpc_reply_release(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    weir_pool pool = {0};
    weir_str input = {(const char *)data + 1, size - 1};
    weir_status whole, cut;
    WEIR_ASSERT(deframe(&pool, input, size, &whole) == deframe(&pool, input, data[0] + 1U, &cut));
    WEIR_ASSERT(whole == cut);
    read_as_reply(&pool, input, data[0] % WEIR_CODEC_COUNT);
    weir_pool_finish(&pool);
    return 0;
}
