#include "arrow/flatbuffer.h"

#include "base/bytes.h"

/* ---- Reading ---- */

static bool holds(weir_flat_reader *reader, size_t at, size_t size)
{
    if (at <= reader->bytes.len && size <= reader->bytes.len - at) return true;
    reader->is_damaged = true;
    return false;
}

static uint64_t load(weir_flat_reader *reader, size_t at, size_t size)
{
    if (!holds(reader, at, size)) return 0;
    const char *bytes = reader->bytes.ptr + at;
    if (size == 8) return weir_load_u64(bytes);
    if (size == 4) return weir_load_u32(bytes);
    return size == 2 ? weir_load_u16(bytes) : (uint8_t)*bytes;
}

/* A link points forward, so following links always ends. */
static size_t follow(weir_flat_reader *reader, size_t link)
{
    size_t distance = load(reader, link, WEIR_FLAT_LINK_BYTES);
    if (distance != 0 && holds(reader, link + distance, WEIR_FLAT_LINK_BYTES))
        return link + distance;
    reader->is_damaged = true;
    return 0;
}

/* The position of a field, or 0 if it is absent. */
static size_t locate(weir_flat_reader *reader, weir_flat_table table, unsigned field)
{
    if (table == 0) return 0;
    size_t vtable = table - (size_t)(int32_t)load(reader, table, 4), entry = 4 + field * 2;
    if (entry + 2 > load(reader, vtable, 2)) return 0;
    size_t offset = load(reader, vtable + entry, 2);
    return offset != 0 ? table + offset : 0;
}

weir_flat_table weir_flat_root(weir_flat_reader *reader)
{
    return follow(reader, 0);
}

uint64_t weir_flat_scalar(weir_flat_reader *reader, weir_flat_table table, unsigned field,
                          size_t size, uint64_t fallback)
{
    size_t at = locate(reader, table, field);
    return at != 0 ? load(reader, at, size) : fallback;
}

weir_flat_table weir_flat_child(weir_flat_reader *reader, weir_flat_table table, unsigned field)
{
    size_t link = locate(reader, table, field);
    return link != 0 ? follow(reader, link) : 0;
}

weir_flat_vector weir_flat_elements(weir_flat_reader *reader, weir_flat_table table, unsigned field,
                                    size_t element_size)
{
    size_t at = weir_flat_child(reader, table, field);
    size_t count = at != 0 ? load(reader, at, 4) : 0;
    if (count == 0 || !holds(reader, at + 4, count * element_size)) return (weir_flat_vector){0};
    return (weir_flat_vector){reader->bytes.ptr + at + 4, (uint32_t)count};
}

weir_str weir_flat_string(weir_flat_reader *reader, weir_flat_table table, unsigned field)
{
    weir_flat_vector bytes = weir_flat_elements(reader, table, field, 1);
    return (weir_str){bytes.elements, bytes.count};
}

weir_flat_table weir_flat_table_at(weir_flat_reader *reader, weir_flat_vector tables, size_t index)
{
    return follow(reader, tables.elements - reader->bytes.ptr + index * WEIR_FLAT_LINK_BYTES);
}

/* ---- Writing ---- */

/* Appends `size` zeros, after as many more as will align the byte `skew` into them. Returns their
 * position. */
static size_t append_zeros(const weir_flat_writer *writer, size_t size, size_t alignment,
                           size_t skew)
{
    weir_writer *out = writer->out;
    size_t padding = (writer->start - out->len - skew) & (alignment - 1);
    char *room = weir_writer_reserve(out, padding + size);
    if (room == NULL) return 0;
    memset(room, 0, padding + size);
    out->len += padding + size;
    return out->len - size;
}

static void store(const weir_flat_writer *writer, size_t at, uint64_t value, size_t size)
{
    if (writer->out->failed) return;
    for (size_t i = 0; i < size; i++)
        writer->out->buf->data[at + i] = (char)(value >> i * 8);
}

weir_flat_writer weir_flat_begin(weir_writer *out)
{
    weir_flat_writer writer = {out, out->len};
    append_zeros(&writer, WEIR_FLAT_LINK_BYTES, 1, 0);
    return writer;
}

size_t weir_flat_end(const weir_flat_writer *writer)
{
    append_zeros(writer, 0, 8, 0);
    return writer->out->len - writer->start;
}

void weir_flat_write_table(const weir_flat_writer *writer, size_t link, weir_flat_field *fields,
                           size_t count)
{
    WEIR_ASSERT(count <= WEIR_FLAT_MAX_FIELDS);
    while (count > 0 && fields[count - 1].size == 0)
        count--;
    /* Wider fields come first, so that none needs padding. */
    size_t offsets[WEIR_FLAT_MAX_FIELDS] = {0}, size = 4, alignment = 4;
    for (size_t width = 8; width > 0; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            if (fields[i].size != width) continue;
            offsets[i] = size;
            size += width;
            alignment = WEIR_MAX(alignment, width);
        }
    }
    size_t vtable = append_zeros(writer, 4 + count * 2, 2, 0);
    size_t table = append_zeros(writer, size, alignment, 4);
    store(writer, vtable, 4 + count * 2, 2);
    store(writer, vtable + 2, size, 2);
    store(writer, table, table - vtable, 4);
    store(writer, link, table - link, WEIR_FLAT_LINK_BYTES);
    for (size_t i = 0; i < count; i++) {
        store(writer, vtable + 4 + i * 2, offsets[i], 2);
        store(writer, table + offsets[i], fields[i].value, fields[i].size);
        fields[i].value = table + offsets[i];
    }
}

size_t weir_flat_write_vector(const weir_flat_writer *writer, size_t link, size_t count,
                              size_t element_size)
{
    size_t at = append_zeros(writer, 4 + count * element_size, element_size >= 8 ? 8 : 4, 4);
    store(writer, at, count, 4);
    store(writer, link, at - link, WEIR_FLAT_LINK_BYTES);
    return at + 4;
}

void weir_flat_write_string(const weir_flat_writer *writer, size_t link, weir_str text)
{
    size_t at = weir_flat_write_vector(writer, link, text.len, 1);
    weir_write_byte(writer->out, 0);
    if (!writer->out->failed && text.len > 0)
        memcpy(writer->out->buf->data + at, text.ptr, text.len);
}
