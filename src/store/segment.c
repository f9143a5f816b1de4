#include "store/segment.h"

#include "base/bytes.h"
#include "base/hash.h"

#include <errno.h>

#define MAGIC "WEIRSEG\n"
#define READ_AHEAD_BYTES (128 * WEIR_KIB)

enum { VERSION = 1 };
enum { VERSION_AT = 8, HEADER_CHECK_AT = 12 };
enum { LENGTH_AT = 4, TIME_AT = 8, PAYLOAD_CHECK_AT = 16 };

void weir_segment_write_header(char header[WEIR_SEGMENT_HEADER_BYTES])
{
    memcpy(header, MAGIC, VERSION_AT); /* NOLINT(bugprone-not-null-terminated-result) */
    weir_store_u32(header + VERSION_AT, VERSION);
    weir_store_u32(header + HEADER_CHECK_AT, (uint32_t)XXH3_64bits(header, HEADER_CHECK_AT));
}

/* 0 if the header is damaged. */
static uint32_t version_of(const char *header)
{
    bool intact =
        memcmp(header, MAGIC, VERSION_AT) == 0 &&
        weir_load_u32(header + HEADER_CHECK_AT) == (uint32_t)XXH3_64bits(header, HEADER_CHECK_AT);
    return intact ? weir_load_u32(header + VERSION_AT) : 0;
}

static uint32_t record_check(const char *header, uint64_t position)
{
    return (uint32_t)XXH3_64bits_withSeed(header + LENGTH_AT, WEIR_RECORD_HEADER_BYTES - LENGTH_AT,
                                          position);
}

void weir_segment_write_record_header(char header[WEIR_RECORD_HEADER_BYTES], uint64_t position,
                                      weir_journal_entry entry, uint64_t time_ns)
{
    XXH3_state_t payload;
    XXH3_INITSTATE(&payload);
    XXH3_64bits_reset(&payload);
    XXH3_64bits_update(&payload, entry.head.ptr, entry.head.len);
    XXH3_64bits_update(&payload, entry.body.ptr, entry.body.len);

    weir_store_u32(header + LENGTH_AT, (uint32_t)(entry.head.len + entry.body.len));
    weir_store_u64(header + TIME_AT, time_ns);
    weir_store_u64(header + PAYLOAD_CHECK_AT, XXH3_64bits_digest(&payload));
    weir_store_u32(header, record_check(header, position));
}

void weir_segment_reader_release(weir_segment_reader *reader)
{
    weir_disk_close(reader->disk, &reader->file);
    weir_free(reader->window);
    reader->window = NULL;
    reader->window_bytes = 0;
}

int weir_segment_identify(weir_segment_reader *reader, bool *is_newer, uint64_t *begun_ns)
{
    char start[WEIR_SEGMENT_HEADER_BYTES + WEIR_RECORD_HEADER_BYTES] = {0};
    size_t got;
    int error = reader->disk->read(reader->disk, reader->file, 0, start, sizeof start, &got);
    if (error != 0) return error;

    const char *first = start + WEIR_SEGMENT_HEADER_BYTES;
    uint64_t position = weir_segment_position(reader->sequence, WEIR_SEGMENT_HEADER_BYTES);
    *is_newer = version_of(start) > VERSION;
    *begun_ns =
        weir_load_u32(first) == record_check(first, position) ? weir_load_u64(first + TIME_AT) : 0;
    return 0;
}

/* Points `*out` at `count` bytes of the file, or at NULL if it or `limit` ends before them. */
static int view(weir_segment_reader *reader, uint32_t offset, size_t count, uint32_t limit,
                const char **out)
{
    *out = NULL;
    if (offset + count > limit) return 0;
    if (offset < reader->window_offset ||
        offset + count > reader->window_offset + reader->window_bytes) {
        size_t wanted = WEIR_MIN(WEIR_MAX(count, READ_AHEAD_BYTES), limit - offset), got;
        reader->window_bytes = 0;
        if (reader->window == NULL || weir_block_size(reader->window) < wanted) {
            weir_free(reader->window);
            reader->window = weir_alloc(reader->pool, wanted);
            if (reader->window == NULL) return ENOMEM;
        }
        int error =
            reader->disk->read(reader->disk, reader->file, offset, reader->window, wanted, &got);
        if (error != 0) return error;
        reader->window_offset = offset;
        reader->window_bytes = got;
        if (got < count) return 0;
    }
    *out = reader->window + (offset - reader->window_offset);
    return 0;
}

/* Tells what starts at `offset`. Sets the rest of `*out` only for a record. */
static int try_record(weir_segment_reader *reader, uint32_t offset, uint32_t limit,
                      weir_stretch *out)
{
    const char *at;
    out->kind = WEIR_STRETCH_TORN;
    int error = view(reader, offset, WEIR_RECORD_HEADER_BYTES, limit, &at);
    if (at == NULL) return error;
    if (weir_load_u32(at) != record_check(at, weir_segment_position(reader->sequence, offset))) {
        out->kind = WEIR_STRETCH_DAMAGE;
        return 0;
    }

    size_t length = weir_load_u32(at + LENGTH_AT);
    error = view(reader, offset, WEIR_RECORD_HEADER_BYTES + length, limit, &at);
    if (at == NULL) return error;
    out->payload = (weir_str){at + WEIR_RECORD_HEADER_BYTES, length};
    out->time_ns = weir_load_u64(at + TIME_AT);
    out->end = (uint32_t)(offset + WEIR_RECORD_HEADER_BYTES + length);
    bool intact = weir_load_u64(at + PAYLOAD_CHECK_AT) == XXH3_64bits(out->payload.ptr, length);
    out->kind = intact ? WEIR_STRETCH_RECORD : WEIR_STRETCH_DAMAGE;
    return 0;
}

/* Ends the bad stretch `*out`, which starts at `offset`, where the next record begins. If none
 * does and the stretch is all zeros, the file grew before its data arrived, which is a tear. */
static int find_next_record(weir_segment_reader *reader, uint32_t offset, uint32_t limit,
                            weir_stretch *out)
{
    bool all_zeros = true;
    for (uint32_t at = offset; at < limit; at++) {
        const char *byte;
        int error = view(reader, at, 1, limit, &byte);
        if (error != 0) return error;
        if (byte == NULL) break;
        all_zeros &= *byte == 0;

        weir_stretch next;
        error = try_record(reader, at + 1, limit, &next);
        if (error != 0) return error;
        if (next.kind == WEIR_STRETCH_RECORD) {
            *out = (weir_stretch){.kind = WEIR_STRETCH_DAMAGE, .end = at + 1};
            return 0;
        }
    }
    *out = (weir_stretch){.kind = all_zeros ? WEIR_STRETCH_TORN : out->kind, .end = limit};
    return 0;
}

int weir_segment_read(weir_segment_reader *reader, uint32_t offset, uint32_t limit,
                      weir_stretch *out)
{
    if (offset == 0) {
        const char *header;
        int error = view(reader, 0, WEIR_SEGMENT_HEADER_BYTES, limit, &header);
        if (error != 0) return error;
        out->kind = header == NULL ? WEIR_STRETCH_TORN : WEIR_STRETCH_DAMAGE;
        if (header == NULL || version_of(header) != VERSION)
            return find_next_record(reader, 0, limit, out);
        offset = WEIR_SEGMENT_HEADER_BYTES;
    }
    int error = try_record(reader, offset, limit, out);
    if (error != 0 || out->kind == WEIR_STRETCH_RECORD) return error;
    return find_next_record(reader, offset, limit, out);
}
