/* A batch is written in two steps. Each buffer is first given the form in which it will travel:
 * the frame that it arrived in, a new one, or none. Only then is it known where each will lie, and
 * whether the body is worth calling compressed at all. */
#include "arrow/ipc_writer.h"

#include "arrow/ipc_format.h"
#include "arrow/run_frame.h"

enum {
    SIZE_PREFIX_BYTES = 8,
    MIN_COMPRESSED_BYTES = 17, /* A frame of less could not be smaller, once padded. */
    MIN_SEARCHED_BYTES = 64,
    SEARCH_GAIN_DIVISOR = 256, /* A search must save this share of a buffer, besides a word. */
    HABIT_USES = 32,
    /* A larger buffer has more distant repeats, so past this growth a habit is out of date. */
    HABIT_GROWTH = 4,
    HABIT_SLACK_BYTES = 1024,
    ZSTD_LEVEL = 1,
};

typedef struct buffer {
    weir_str raw;
    weir_str frame; /* Empty to send it raw. */
} buffer;

typedef struct body {
    const weir_ipc_writer *writer;
    weir_arena arena;
    uint32_t rows;
    struct weir_ipc_habit *habits; /* Of the field that is being added. */
    size_t node_count, buffer_count;
    size_t saved_bytes;  /* By all the frames. */
    size_t filled_count; /* The buffers that are not empty. */
    uint64_t nodes[WEIR_IPC_MAX_FIELDS][2];
    buffer buffers[WEIR_IPC_MAX_FIELDS * WEIR_BUFFER_COUNT];
} body;

static size_t padded(size_t size)
{
    return (size + IPC_ALIGNMENT - 1) & ~(size_t)(IPC_ALIGNMENT - 1);
}

static void *borrow(body *b, size_t size)
{
    void *room = weir_arena_alloc(&b->arena, size + WEIR_BUF_PADDING, 1);
    b->writer->out->failed |= room == NULL;
    return room;
}

/* ---- Buffers ---- */

static weir_str search(body *b, weir_str raw)
{
    if (raw.len < MIN_SEARCHED_BYTES) return (weir_str){0};
    const weir_ipc_writer *writer = b->writer;
    size_t capacity = weir_compress_bound(writer->codec, raw.len), size = 0;
    char *room = weir_alloc(b->arena.pool, capacity), *frame = NULL;
    int level = writer->codec == WEIR_CODEC_ZSTD ? ZSTD_LEVEL : 0;
    if (room != NULL && weir_compress_into(writer->codecs, writer->codec, level, raw, room,
                                           capacity, &size, NULL) == WEIR_OK)
        frame = weir_arena_copy(&b->arena, (weir_str){room, size}); /* Often far smaller. */
    weir_free(room);
    writer->out->failed |= frame == NULL;
    return (weir_str){frame, frame != NULL ? size : 0};
}

/* A frame of runs takes a fraction of the time of a search, so it is used unless a search, which is
 * tried now and then, saves enough to be worth that time. `stride` is 0 for text. */
static weir_str compress(body *b, weir_str raw, size_t stride, struct weir_ipc_habit *habit)
{
    if (b->writer->codec != WEIR_CODEC_ZSTD || stride == 0 || raw.len > WEIR_RUN_FRAME_MAX_INPUT)
        return search(b, raw);
    bool is_known = habit->uses_left > 0 &&
                    raw.len <= (size_t)habit->tried_bytes * HABIT_GROWTH + HABIT_SLACK_BYTES;
    habit->uses_left -= is_known;
    if (is_known && habit->needs_search && raw.len >= MIN_SEARCHED_BYTES) return search(b, raw);

    weir_str runs;
    b->writer->out->failed |= !weir_run_frame(&b->arena, raw, stride, &runs);
    size_t size = runs.len > 0 ? runs.len : raw.len, worthwhile = raw.len / SEARCH_GAIN_DIVISOR;
    if (is_known || size < MIN_SEARCHED_BYTES + worthwhile) return runs;

    weir_str searched = search(b, raw);
    *habit = (struct weir_ipc_habit){searched.len + IPC_ALIGNMENT + worthwhile <= size, HABIT_USES,
                                     (uint32_t)raw.len};
    return searched.len < size ? searched : runs;
}

static bool arrived_as(const weir_arrived *arrived, weir_codec codec, weir_str raw)
{
    return arrived->codec == codec && arrived->raw.len == raw.len &&
           (arrived->raw.ptr == raw.ptr || memcmp(arrived->raw.ptr, raw.ptr, raw.len) == 0);
}

/* Adds the buffer `which` of `array`, which may be NULL. */
static void add_buffer(body *b, const weir_array *array, size_t which, weir_str raw, size_t stride)
{
    weir_codec codec = b->writer->codec;
    weir_str frame = {0};
    if (codec != WEIR_CODEC_NONE && raw.len >= MIN_COMPRESSED_BYTES)
        frame = array != NULL && arrived_as(&array->arrived[which], codec, raw)
                    ? weir_slice_str(array->arrived[which].frame)
                    : compress(b, raw, stride, &b->habits[which]);
    if (padded(frame.len) >= padded(raw.len)) frame.len = 0;
    if (frame.len > 0) b->saved_bytes += padded(raw.len) - padded(frame.len);
    b->filled_count += raw.len > 0;
    b->buffers[b->buffer_count++] = (buffer){raw, frame};
}

static void add_zeros(body *b, size_t which, size_t size)
{
    char *zeros = size > 0 ? borrow(b, size) : NULL;
    add_buffer(b, NULL, which,
               zeros != NULL ? (weir_str){memset(zeros, 0, size), size} : (weir_str){0}, 1);
}

static void add_nulls(body *b, const weir_ipc_field *field, size_t rows)
{
    add_zeros(b, WEIR_BUFFER_VALIDITY, weir_bitmap_size(rows));
    if (field->key_bytes != 0) {
        add_zeros(b, WEIR_BUFFER_VALUES, rows * field->key_bytes);
    } else if (weir_arrow_has_bytes(field->type)) {
        add_zeros(b, WEIR_BUFFER_VALUES, (rows + 1) * sizeof(uint32_t));
        add_zeros(b, WEIR_BUFFER_BYTES, 0);
    } else {
        size_t width = weir_arrow_width(field->type);
        add_zeros(b, WEIR_BUFFER_VALUES, width != 0 ? rows * width : weir_bitmap_size(rows));
    }
}

/* How far back the best guess at each byte of the values lies. */
static size_t stride_of(const weir_ipc_field *field, const weir_array *array)
{
    if (field->key_bytes != 0) return field->key_bytes;
    if (field->type >= WEIR_ARROW_UTF8) return sizeof(uint32_t);
    bool is_id = field->type == WEIR_ARROW_FIXED8 || field->type == WEIR_ARROW_FIXED16;
    if (field->type == WEIR_ARROW_BOOL || (is_id && array->null_count > 0)) return 1;
    return weir_arrow_width(field->type);
}

static weir_str narrow_keys(body *b, const weir_array *array)
{
    size_t rows = array->length;
    uint8_t *restrict to = borrow(b, rows);
    if (to == NULL) return (weir_str){0};
    const uint16_t *restrict from = weir_array_keys(array);
    for (size_t first = 0; first < rows; first += 16)
        for (size_t i = 0; i < 16; i++) /* A fixed count, which compilers vectorise. */
            to[first + i] = (uint8_t)from[first + i];
    return (weir_str){(const char *)to, rows};
}

static void add_field(body *b, const weir_ipc_field *field, const weir_array *array, uint32_t rows)
{
    uint64_t *node = b->nodes[b->node_count++];
    node[0] = rows;
    node[1] = array != NULL ? array->null_count : field->type == WEIR_ARROW_STRUCT ? 0 : rows;
    if (field->type == WEIR_ARROW_STRUCT) {
        add_zeros(b, WEIR_BUFFER_VALIDITY, 0);
    } else if (array == NULL) {
        add_nulls(b, field, rows);
    } else {
        WEIR_ASSERT(array->length == rows &&
                    (array->dictionary != NULL) == (field->key_bytes != 0));
        weir_str values =
            field->key_bytes == 1 ? narrow_keys(b, array) : weir_slice_str(array->values);
        add_buffer(b, array, WEIR_BUFFER_VALIDITY, weir_slice_str(array->validity), 1);
        add_buffer(b, array, WEIR_BUFFER_VALUES, values, stride_of(field, array));
        if (field->key_bytes == 0 && weir_arrow_has_bytes(field->type))
            add_buffer(b, array, WEIR_BUFFER_BYTES, weir_slice_str(array->bytes), 0);
    }
}

static void start_body(body *b, const weir_ipc_writer *writer, uint32_t rows)
{
    b->writer = writer;
    b->arena = weir_arena_on(writer->out->pool);
    b->rows = rows;
    b->node_count = b->buffer_count = b->saved_bytes = b->filled_count = 0;
}

/* A compressed body pays for a size before each buffer, and for the table that names its codec. */
static bool is_compressed(const body *b)
{
    return b->saved_bytes > (b->filled_count + 2) * SIZE_PREFIX_BYTES;
}

static size_t stored_size(const body *b, const buffer *part)
{
    if (part->raw.len == 0 || !is_compressed(b)) return part->raw.len;
    return SIZE_PREFIX_BYTES + (part->frame.len > 0 ? part->frame.len : part->raw.len);
}

static size_t body_size(const body *b)
{
    size_t size = 0;
    for (size_t i = 0; i < b->buffer_count; i++)
        size += padded(stored_size(b, &b->buffers[i]));
    return size;
}

static void write_body(const body *b)
{
    static const char zeros[IPC_ALIGNMENT];
    weir_writer *out = b->writer->out;
    for (size_t i = 0; i < b->buffer_count; i++) {
        const buffer *part = &b->buffers[i];
        if (part->raw.len == 0) continue;
        bool has_frame = is_compressed(b) && part->frame.len > 0;
        if (is_compressed(b))
            weir_write(out, &(uint64_t){has_frame ? part->raw.len : IPC_STORED_RAW},
                       SIZE_PREFIX_BYTES);
        weir_str stored = has_frame ? part->frame : part->raw;
        weir_write_str(out, stored);
        weir_write(out, zeros, padded(stored.len) - stored.len);
    }
}

/* ---- Messages ---- */

/* Starts a message's metadata, and sets the link that its header must fill. */
static weir_flat_writer begin_message(weir_writer *out, unsigned header_type, size_t body_bytes,
                                      size_t *header_link)
{
    weir_write(out, (uint32_t[]){IPC_CONTINUATION, 0}, 2 * sizeof(uint32_t));
    weir_flat_writer flat = weir_flat_begin(out);
    weir_flat_field table[] = {
        [IPC_MESSAGE_VERSION] = {2, IPC_V5},
        [IPC_MESSAGE_HEADER_TYPE] = {1, header_type},
        [IPC_MESSAGE_HEADER] = WEIR_FLAT_BLANK,
        [IPC_MESSAGE_BODY_LENGTH] = {body_bytes > 0 ? 8 : 0, body_bytes},
    };
    weir_flat_write_table(&flat, flat.start, table, WEIR_COUNT_OF(table));
    *header_link = table[IPC_MESSAGE_HEADER].value;
    return flat;
}

static void end_metadata(const weir_flat_writer *flat)
{
    size_t size = weir_flat_end(flat);
    if (!flat->out->failed)
        weir_store_u32(flat->out->buf->data + flat->start - sizeof(uint32_t), (uint32_t)size);
}

/* Writes a RecordBatch table, ends the metadata, and writes and releases the body. */
static void finish_body(body *b, const weir_flat_writer *flat, size_t link)
{
    weir_flat_field table[] = {
        [IPC_RECORD_LENGTH] = {8, b->rows},
        [IPC_RECORD_NODES] = WEIR_FLAT_BLANK,
        [IPC_RECORD_BUFFERS] = WEIR_FLAT_BLANK,
        [IPC_RECORD_COMPRESSION] = {is_compressed(b) ? WEIR_FLAT_LINK_BYTES : 0},
    };
    weir_flat_write_table(flat, link, table, WEIR_COUNT_OF(table));
    if (is_compressed(b)) {
        weir_flat_field codec = {1, b->writer->codec == WEIR_CODEC_ZSTD ? IPC_CODEC_ZSTD
                                                                        : IPC_CODEC_LZ4};
        weir_flat_write_table(flat, table[IPC_RECORD_COMPRESSION].value, &codec, 1);
    }
    size_t nodes =
        weir_flat_write_vector(flat, table[IPC_RECORD_NODES].value, b->node_count, IPC_PAIR_BYTES);
    size_t places = weir_flat_write_vector(flat, table[IPC_RECORD_BUFFERS].value, b->buffer_count,
                                           IPC_PAIR_BYTES);
    if (!flat->out->failed) {
        char *data = flat->out->buf->data;
        memcpy(data + nodes, b->nodes, b->node_count * IPC_PAIR_BYTES);
        for (size_t i = 0, offset = 0; i < b->buffer_count; i++) {
            uint64_t place[] = {offset, stored_size(b, &b->buffers[i])};
            memcpy(data + places + i * IPC_PAIR_BYTES, place, IPC_PAIR_BYTES);
            offset += padded(place[1]);
        }
    }
    end_metadata(flat);
    write_body(b);
    weir_arena_release(&b->arena);
}

void weir_ipc_write_schema(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                           size_t count)
{
    size_t link;
    weir_flat_writer flat = begin_message(writer->out, IPC_HEADER_SCHEMA, 0, &link);
    weir_ipc_schema_write(&flat, link, fields, count);
    end_metadata(&flat);
}

void weir_ipc_write_dictionary(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                               size_t index, const weir_array *entries, bool is_delta)
{
    body b;
    start_body(&b, writer, entries != NULL ? entries->length : 0);
    b.habits = writer->habits[index].dictionary;
    add_field(&b, &(weir_ipc_field){.type = fields[index].type}, entries, b.rows);

    size_t link;
    weir_flat_writer flat = begin_message(writer->out, IPC_HEADER_DICTIONARY, body_size(&b), &link);
    weir_flat_field table[] = {
        [IPC_DICTIONARY_ID] = {8, index},
        [IPC_DICTIONARY_DATA] = WEIR_FLAT_BLANK,
        [IPC_DICTIONARY_IS_DELTA] = {is_delta ? 1 : 0, is_delta},
    };
    weir_flat_write_table(&flat, link, table, WEIR_COUNT_OF(table));
    finish_body(&b, &flat, table[IPC_DICTIONARY_DATA].value);
}

void weir_ipc_write_record(const weir_ipc_writer *writer, const weir_ipc_field *fields,
                           const weir_array *const *arrays, size_t count, uint32_t rows)
{
    WEIR_ASSERT(count <= WEIR_IPC_MAX_FIELDS);
    body b;
    start_body(&b, writer, rows);
    uint32_t rows_at[WEIR_IPC_MAX_DEPTH + 1] = {rows};
    for (size_t i = 0; i < count; i++) {
        size_t depth = fields[i].depth;
        b.habits = writer->habits[i].column;
        add_field(&b, &fields[i], arrays[i], rows_at[depth]);
        bool is_list = fields[i].type == WEIR_ARROW_LIST;
        rows_at[depth + 1] = is_list ? arrays[i]->items->length : rows_at[depth];
    }
    size_t link;
    weir_flat_writer flat = begin_message(writer->out, IPC_HEADER_RECORD, body_size(&b), &link);
    finish_body(&b, &flat, link);
}
