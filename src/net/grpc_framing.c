#include "net/grpc_framing.h"

#include "base/bytes.h"

void weir_grpc_frame(weir_byte_queue *out, bool compressed, const weir_slice *parts,
                     size_t part_count)
{
    size_t size = weir_slices_len(parts, part_count);
    WEIR_ASSERT(size <= UINT32_MAX);

    char prefix[WEIR_GRPC_PREFIX_BYTES] = {(char)compressed};
    weir_store_be32(prefix + 1, (uint32_t)size);
    weir_byte_queue_copy(out, (weir_str){prefix, sizeof prefix});
    for (size_t i = 0; i < part_count; i++)
        weir_byte_queue_add(out, parts[i]);
}

static weir_status read_prefix(weir_grpc_deframer *d, weir_error *err)
{
    d->compressed = d->prefix[0] == 1;
    d->size = weir_load_be32(d->prefix + 1);
    if (d->prefix[0] > 1)
        return weir_fail(err, WEIR_INVALID,
                         "malformed gRPC framing: a message starts with the byte %u, not 0 or 1",
                         d->prefix[0]);
    if (d->compressed && !d->has_encoding)
        return weir_fail(err, WEIR_INVALID,
                         "malformed gRPC framing: a message is marked as compressed, but "
                         "grpc-encoding names no compression");
    if (d->size > d->max_bytes)
        return weir_fail(err, WEIR_TOO_LARGE,
                         "the message of %zu bytes is larger than the limit of %zu", d->size,
                         d->max_bytes);
    return WEIR_OK;
}

weir_status weir_grpc_deframe(weir_grpc_deframer *d, weir_str *input, weir_writer *message,
                              weir_deframed *event, weir_error *err)
{
    *event = WEIR_DEFRAMED_NOTHING;
    if (d->prefix_len < WEIR_GRPC_PREFIX_BYTES) {
        for (; d->prefix_len < WEIR_GRPC_PREFIX_BYTES; *input = weir_str_skip(*input, 1)) {
            if (input->len == 0) return WEIR_OK;
            d->prefix[d->prefix_len++] = (uint8_t)input->ptr[0];
        }
        *event = WEIR_DEFRAMED_LENGTH;
        return read_prefix(d, err);
    }

    size_t missing = d->size - message->len;
    if (weir_writer_reserve(message, missing) == NULL) return weir_fail_memory(err);
    weir_write_str(message, weir_str_head(*input, missing));
    *input = weir_str_skip(*input, missing);
    if (message->len == d->size) {
        *event = WEIR_DEFRAMED_MESSAGE;
        d->prefix_len = 0;
    }
    return WEIR_OK;
}

weir_status weir_grpc_deframer_end(const weir_grpc_deframer *d, const weir_writer *message,
                                   weir_error *err)
{
    if (d->prefix_len == 0) return WEIR_OK;
    if (d->prefix_len < WEIR_GRPC_PREFIX_BYTES)
        return weir_fail(err, WEIR_INVALID,
                         "truncated gRPC framing: the stream ends inside a message's prefix");
    return weir_fail(err, WEIR_INVALID,
                     "truncated gRPC message: the stream ends after %zu of its %zu bytes",
                     message->len, d->size);
}
