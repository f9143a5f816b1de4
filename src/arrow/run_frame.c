/* The frame is one block: the literals, raw, and then a sequence for each run, which says how many
 * literals to copy and how many bytes to repeat. A sequence's three numbers are each a code and
 * some extra bits, and the codes are written with finite state entropy (RFC 8878, section 4.1). */
#include "arrow/run_frame.h"

#include "arrow/scan.h"
#include "base/bytes.h"

enum {
    MIN_RUN = 3,
    MAX_CODES = 53,
    MIN_TABLE_LOG = 5,
    MAX_TABLE_LOG = 6,
    MIN_DESCRIBED_SEQUENCES = 12, /* For fewer, describing a table costs more than it saves. */
    MAX_HEADER_BYTES = 256,       /* Of the frame, the block, its sections and its tables. */
    MAX_SEQUENCE_BYTES = 7,
    SHORT_COPY_BYTES = 16,
};
enum { LAST_BLOCK = 1, BLOCK_RLE = 1, BLOCK_COMPRESSED = 2 };
enum { MODE_PREDEFINED, MODE_RLE, MODE_DESCRIBED };
enum { LITERALS, OFFSET, MATCH, NUMBERS }; /* In the order of their tables. */

typedef struct sequence {
    uint32_t values[NUMBERS];
    uint8_t codes[NUMBERS];
} sequence;

typedef struct tally {
    uint64_t used; /* A bit for each code that occurs. */
    uint16_t counts[MAX_CODES];
} tally;

typedef struct coder {
    unsigned log;
    uint8_t next_states[1 << MAX_TABLE_LOG];
    struct transition {
        uint32_t bits_bias; /* Added to a state, it gives the bits to write in its upper half. */
        int16_t state_bias;
        uint8_t first_state;
    } codes[MAX_CODES];
} coder;

// clang-format off
static const uint8_t extra_bits[NUMBERS][MAX_CODES] = {
    [LITERALS] = {[16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
    [OFFSET] = {0, 1, 2, 3, 4},
    [MATCH] = {[32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
};

/* Each code's share of the states. A -1 is one state, set apart at the end of the table. */
static const int8_t predefined_shares[NUMBERS][MAX_CODES] = {
    [LITERALS] = {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2,
                  1, 1, 1, 1, 1, -1, -1, -1, -1},
    [OFFSET] = {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                -1, -1, -1, -1, -1},
    [MATCH] = {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
               1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
};
// clang-format on

static coder predefined_coders[NUMBERS];

/* ---- Bits, lowest first ---- */

typedef struct bit_writer {
    char *at;
    uint64_t bits;
    unsigned count;
} bit_writer;

static WEIR_ALWAYS_INLINE void put_bits(bit_writer *writer, uint32_t value, unsigned count)
{
    writer->bits |= (value & ((UINT64_C(1) << count) - 1)) << writer->count;
    writer->count += count;
}

/* Makes room for 56 more bits. */
static WEIR_ALWAYS_INLINE void flush_bits(bit_writer *writer)
{
    weir_store_u64(writer->at, writer->bits);
    writer->at += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

static char *end_bits(bit_writer *writer)
{
    flush_bits(writer);
    return writer->at + (writer->count > 0);
}

static char *put_number(char *at, uint32_t value, size_t size)
{
    weir_store_u32(at, value);
    return at + size;
}

/* ---- Finite state entropy ---- */

/* `used` has a bit for each code that has a share. */
static void build_coder(const int8_t *shares, uint64_t used, unsigned log, coder *out)
{
    uint8_t spread[1 << MAX_TABLE_LOG], filled[MAX_CODES];
    unsigned size = 1U << log, end = size, step = size / 2 + size / 8 + 3, at = 0, total = 0;
    for (uint64_t left = used; left != 0; left &= left - 1)
        if (shares[__builtin_ctzll(left)] < 0) spread[--end] = (uint8_t)__builtin_ctzll(left);

    for (; used != 0; used &= used - 1) {
        unsigned code = __builtin_ctzll(used), share = (unsigned)WEIR_MAX(shares[code], 1);
        for (unsigned i = 0; shares[code] > 0 && i < share; i++) {
            spread[at] = (uint8_t)code;
            do
                at = (at + step) & (size - 1);
            while (at >= end);
        }
        unsigned most_bits = share == 1 ? log : log - (31 - __builtin_clz(share - 1));
        out->codes[code] = (struct transition){(most_bits << 16) - (share << most_bits),
                                               (int16_t)(total - share), (uint8_t)total};
        filled[code] = (uint8_t)total;
        total += share;
    }
    for (unsigned state = 0; state < size; state++)
        out->next_states[filled[spread[state]]++] = (uint8_t)(size + state);
    out->log = log;
}

__attribute__((constructor)) static void build_predefined_coders(void)
{
    static const uint8_t code_counts[] = {36, 29, 53}, logs[] = {6, 5, 6};
    for (size_t i = 0; i < NUMBERS; i++)
        build_coder(predefined_shares[i], (UINT64_C(1) << code_counts[i]) - 1, logs[i],
                    &predefined_coders[i]);
}

/* Section 4.1.1. */
static char *describe_shares(const int8_t *shares, unsigned log, char *at)
{
    bit_writer writer = {at};
    put_bits(&writer, log - MIN_TABLE_LOG, 4);
    unsigned left = (1U << log) + 1, width = log + 1;
    for (size_t code = 0; left > 1; code++) {
        unsigned value = shares[code] + 1U, half = 1U << (width - 1), shorter = 2 * half - 1 - left;
        put_bits(&writer, value >= half ? value + shorter : value, width - (value < shorter));
        for (left -= shares[code]; left < 1U << (width - 1);)
            width--;
        if (shares[code] == 0) {
            unsigned zeros = 0;
            for (; shares[code + 1] == 0; code++)
                zeros++;
            for (; zeros >= 3; zeros -= 3)
                put_bits(&writer, 3, 2);
            put_bits(&writer, zeros, 2);
        }
        flush_bits(&writer);
    }
    return end_bits(&writer);
}

/* Chooses how to code one of the three numbers, writes what a decoder needs to know of that at
 * `*at`, and returns the mode. `own` is filled for all but the predefined one. */
static unsigned choose_coder(const tally *seen, uint32_t count, char **at, coder *own)
{
    unsigned commonest = __builtin_ctzll(seen->used), distinct = 0;
    for (uint64_t left = seen->used; left != 0; left &= left - 1, distinct++)
        if (seen->counts[__builtin_ctzll(left)] > seen->counts[commonest])
            commonest = __builtin_ctzll(left);
    if (distinct == 1 && count > 1) {
        own->log = own->next_states[0] = 0;
        own->codes[commonest] = (struct transition){0};
        *at = put_number(*at, commonest, 1);
        return MODE_RLE;
    }
    if (count < MIN_DESCRIBED_SEQUENCES) return MODE_PREDEFINED;

    int8_t shares[MAX_CODES] = {0};
    /* The smaller table takes half the time to build, and is as good while codes are few. */
    unsigned log =
        distinct <= 2 || (count < 1 << MAX_TABLE_LOG && distinct <= 1 << (MIN_TABLE_LOG - 1))
            ? MIN_TABLE_LOG
            : MAX_TABLE_LOG;
    unsigned spare = (1U << log) - distinct, left = 1U << log;
    for (uint64_t others = seen->used ^ UINT64_C(1) << commonest; others != 0;
         others &= others - 1) {
        unsigned code = __builtin_ctzll(others);
        shares[code] = (int8_t)(1 + seen->counts[code] * spare / count);
        left -= shares[code];
    }
    shares[commonest] = (int8_t)left;
    *at = describe_shares(shares, log, *at);
    build_coder(shares, seen->used, log, own);
    return MODE_DESCRIBED;
}

static WEIR_ALWAYS_INLINE void put_code(bit_writer *writer, const coder *by, uint32_t *state,
                                        uint8_t code)
{
    unsigned bits = (*state + by->codes[code].bits_bias) >> 16;
    put_bits(writer, *state, bits);
    *state = by->next_states[(int)(*state >> bits) + by->codes[code].state_bias];
}

static WEIR_ALWAYS_INLINE void put_extra(bit_writer *writer, const sequence *of, size_t number)
{
    put_bits(writer, of->values[number], extra_bits[number][of->codes[number]]);
}

/* A decoder reads the bits backwards, so the last sequence is written first. */
static char *write_sequences(const sequence *sequences, uint32_t count, const coder *const *coders,
                             char *at)
{
    bit_writer writer = {at};
    const sequence *next = &sequences[count - 1];
    uint32_t states[NUMBERS];
    for (size_t i = 0; i < NUMBERS; i++)
        states[i] = coders[i]->next_states[coders[i]->codes[next->codes[i]].first_state];
    for (;;) {
        put_extra(&writer, next, LITERALS);
        put_extra(&writer, next, MATCH);
        flush_bits(&writer);
        if (next == sequences) break;
        next--;
        put_code(&writer, coders[OFFSET], &states[OFFSET], next->codes[OFFSET]);
        put_code(&writer, coders[MATCH], &states[MATCH], next->codes[MATCH]);
        put_code(&writer, coders[LITERALS], &states[LITERALS], next->codes[LITERALS]);
    }
    put_extra(&writer, next, OFFSET); /* Only the first has any. */
    put_bits(&writer, states[MATCH], coders[MATCH]->log);
    put_bits(&writer, states[OFFSET], coders[OFFSET]->log);
    put_bits(&writer, states[LITERALS], coders[LITERALS]->log);
    put_bits(&writer, 1, 1);
    return end_bits(&writer);
}

/* ---- Runs ---- */

/* Values below `direct` are their own code; each later code covers what its extra bits can. */
static WEIR_ALWAYS_INLINE uint8_t code_of(size_t number, uint32_t direct, uint32_t value)
{
    if (WEIR_LIKELY(value < direct)) return (uint8_t)value;
    if (value >= direct * 4)
        return (uint8_t)(31 - __builtin_clz(value) + (number == MATCH ? 36 : 19));
    uint32_t code = direct;
    for (uint32_t end = direct + 2; value >= end; end += 1U << extra_bits[number][code])
        code++;
    return (uint8_t)code;
}

/* Lists where runs start and end, in turn. Bit i of `same`, which ends with a spare word of zeros,
 * is set where byte i equals the one a stride on. */
static uint32_t find_edges(const uint64_t *same, size_t words, uint32_t *edges)
{
    uint32_t count = 0;
    uint64_t last_starts = 0, last_runs = 0;
    for (size_t i = 0; i <= words; i++) {
        uint64_t after = i < words ? same[i + 1] : 0;
        uint64_t starts = same[i] & (same[i] >> 1 | after << 63) & (same[i] >> 2 | after << 62);
        uint64_t runs = starts | starts << 1 | starts << 2 | last_starts >> 63 | last_starts >> 62;
        for (uint64_t turns = runs ^ (runs << 1 | last_runs >> 63); turns != 0; turns &= turns - 1)
            edges[count++] = (uint32_t)(i * 64 + __builtin_ctzll(turns));
        last_starts = starts;
        last_runs = runs;
    }
    return count;
}

static char *put_literals_header(char *at, uint32_t size)
{
    if (size < 32) return put_number(at, size << 3, 1);
    if (size < 4096) return put_number(at, size << 4 | 1 << 2, 2);
    return put_number(at, size << 4 | 3 << 2, 3);
}

static char *write_literals(weir_str raw, size_t stride, const uint32_t *edges, uint32_t count,
                            sequence *sequences, char *at)
{
    uint32_t done = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t literals = edges[i * 2] + (uint32_t)stride - done;
        uint32_t match = edges[i * 2 + 1] - edges[i * 2] - MIN_RUN;
        memcpy(at, raw.ptr + done, SHORT_COPY_BYTES);
        if (literals > SHORT_COPY_BYTES) memcpy(at, raw.ptr + done, literals);
        at += literals;
        done += literals + match + MIN_RUN;
        /* The offset 1 means the same as last time. */
        sequences[i] = (sequence){{literals, 1, match},
                                  {code_of(LITERALS, 16, literals), 0, code_of(MATCH, 32, match)}};
    }
    /* A frame starts out remembering the offsets 1, 4 and 8, as 1 to 3. Others have 3 added. */
    uint32_t offset = stride == 1 ? 1 : stride == 4 ? 2 : stride == 8 ? 3 : (uint32_t)stride + 3;
    sequences[0].values[OFFSET] = offset;
    sequences[0].codes[OFFSET] = (uint8_t)(31 - __builtin_clz(offset));
    return mempcpy(at, raw.ptr + done, raw.len - done);
}

static WEIR_ALWAYS_INLINE void count_code(tally *seen, uint8_t code)
{
    seen->used |= UINT64_C(1) << code;
    seen->counts[code]++;
}

static char *write_sequence_section(const sequence *sequences, uint32_t count, char *at)
{
    tally tallies[NUMBERS] = {[OFFSET] = {count > 1, {(uint16_t)(count - 1)}}};
    count_code(&tallies[OFFSET], sequences[0].codes[OFFSET]);
    for (size_t i = 0; i < count; i++) {
        count_code(&tallies[LITERALS], sequences[i].codes[LITERALS]);
        count_code(&tallies[MATCH], sequences[i].codes[MATCH]);
    }
    if (count >= 0x80) at = put_number(at, 0x80 + (count >> 8), 1);
    at = put_number(at, count, 1);

    char *modes_at = at++;
    unsigned modes = 0;
    coder own[NUMBERS];
    const coder *coders[NUMBERS];
    for (size_t i = 0; i < NUMBERS; i++) {
        unsigned mode = choose_coder(&tallies[i], count, &at, &own[i]);
        coders[i] = mode == MODE_PREDEFINED ? &predefined_coders[i] : &own[i];
        modes = (modes | mode) << 2;
    }
    *modes_at = (char)modes;
    return write_sequences(sequences, count, coders, at);
}

/* One segment, whose size is given in 1, 2 or 4 bytes. */
static char *write_frame_header(char *at, uint32_t size)
{
    at = put_number(at, 0xfd2fb528, 4);
    if (size < 256) return put_number(at, 0x20 | size << 8, 2);
    if (size < 256 + 65536) return put_number(at, 0x60 | (size - 256) << 8, 3);
    return put_number(put_number(at, 0xa0, 1), size, 4);
}

/* `raw` has `count` runs, at least one. */
static bool write_frame(weir_arena *arena, weir_str raw, size_t stride, const uint32_t *edges,
                        uint32_t count, weir_str *out)
{
    uint32_t literal_bytes = (uint32_t)raw.len;
    for (size_t i = 0; i < count; i++)
        literal_bytes -= edges[i * 2 + 1] - edges[i * 2];
    size_t most_bytes = MAX_HEADER_BYTES + literal_bytes + (size_t)count * MAX_SEQUENCE_BYTES;
    sequence *sequences = weir_arena_alloc(arena, count * sizeof *sequences + most_bytes, 1);
    if (sequences == NULL) return false;
    char *frame = (char *)(sequences + count);

    char *header = write_frame_header(frame, (uint32_t)raw.len), *block = header + 3, *end;
    uint32_t descriptor;
    if (edges[1] - edges[0] == raw.len - stride && memcmp(raw.ptr, raw.ptr + 1, stride) == 0) {
        end = put_number(block, (uint8_t)raw.ptr[0], 1);
        descriptor = BLOCK_RLE << 1 | (uint32_t)raw.len << 3;
    } else {
        end = write_literals(raw, stride, edges, count, sequences,
                             put_literals_header(block, literal_bytes));
        end = write_sequence_section(sequences, count, end);
        descriptor = BLOCK_COMPRESSED << 1 | (uint32_t)(end - block) << 3;
    }
    memcpy(header, &(uint32_t){descriptor | LAST_BLOCK}, 3);
    if ((size_t)(end - frame) < raw.len) *out = (weir_str){frame, end - frame};
    return true;
}

bool weir_run_frame(weir_arena *arena, weir_str raw, size_t stride, weir_str *out)
{
    WEIR_ASSERT(raw.len <= WEIR_RUN_FRAME_MAX_INPUT && stride >= 1 && stride <= 16);
    *out = (weir_str){0};
    if (raw.len < stride + MIN_RUN) return true;
    uint32_t compared = (uint32_t)(raw.len - stride);
    size_t words = weir_bitmap_words(compared), most_runs = raw.len / (MIN_RUN + 1) + 1;
    uint64_t *same =
        weir_alloc(arena->pool, (words + 1) * sizeof *same + most_runs * 2 * sizeof(uint32_t));
    if (same == NULL) return false;
    uint32_t *edges = (uint32_t *)(same + words + 1);

    weir_scan->equal(raw.ptr + stride, raw.ptr, false, 1, compared, same);
    same[words] = 0;
    uint32_t count = find_edges(same, words, edges) / 2;
    bool had_memory = count == 0 || write_frame(arena, raw, stride, edges, count, out);
    weir_free(same);
    return had_memory;
}
