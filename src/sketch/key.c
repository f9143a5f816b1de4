#include "sketch/key.h"

/* Stands in place of the resource, where it is too short to be a label. */
#define OVERFLOW_MARK "!"

enum { LENGTH_BYTES = sizeof(uint32_t) };

static int compare_names(weir_str a, weir_str b)
{
    if (a.len > 0 && b.len > 0 && *a.ptr != *b.ptr) return (uint8_t)*a.ptr - (uint8_t)*b.ptr;
    return weir_str_compare(a, b);
}

size_t weir_labels_sort(weir_label *labels, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        weir_label label = labels[i];
        size_t at = kept;
        int order = 1;
        while (at > 0 && (order = compare_names(label.name, labels[at - 1].name)) < 0)
            at--;
        if (order == 0) {
            labels[at - 1] = label;
            continue;
        }
        for (size_t moved = kept++; moved > at; moved--)
            labels[moved] = labels[moved - 1];
        labels[at] = label;
    }
    return kept;
}

static char *put_part(char *at, weir_str part)
{
    weir_store_u32(at, (uint32_t)part.len);
    if (part.len > 0) memcpy(at + LENGTH_BYTES, part.ptr, part.len);
    return at + LENGTH_BYTES + part.len;
}

static weir_str take_part(weir_str *rest)
{
    weir_str part = {rest->ptr + LENGTH_BYTES, weir_load_u32(rest->ptr)};
    *rest = weir_str_skip(*rest, LENGTH_BYTES + part.len);
    return part;
}

void weir_labels_write(weir_writer *writer, const weir_label *labels, size_t count)
{
    for (const weir_label *label = labels; label < labels + count; label++) {
        size_t bytes = 1 + 2 * (size_t)LENGTH_BYTES + label->name.len + label->value.len;
        char *at = weir_writer_reserve(writer, bytes);
        if (at == NULL) return;
        *at = (char)label->type;
        put_part(put_part(at + 1, label->name), label->value);
        writer->len += bytes;
    }
}

bool weir_labels_next(weir_str *labels, weir_label *out)
{
    if (labels->len <= LENGTH_BYTES) return false;
    out->type = (uint8_t)*labels->ptr;
    *labels = weir_str_skip(*labels, 1);
    out->name = take_part(labels);
    out->value = take_part(labels);
    return true;
}

void weir_key_write(weir_writer *writer, const weir_key_parts *parts)
{
    size_t bytes =
        3 * (size_t)LENGTH_BYTES + parts->origin.len + parts->resource.len + parts->metric.len;
    char *at = weir_writer_reserve(writer, bytes);
    if (at == NULL) return;
    put_part(put_part(put_part(at, parts->origin), parts->resource), parts->metric);
    writer->len += bytes;
    weir_write_str(writer, parts->labels);
}

weir_key_parts weir_key_split(weir_str key)
{
    weir_key_parts parts;
    parts.origin = take_part(&key);
    parts.resource = take_part(&key);
    parts.metric = take_part(&key);
    parts.labels = key;
    return parts;
}

void weir_key_write_overflow(weir_writer *writer, weir_str key)
{
    weir_key_parts parts = weir_key_split(key);
    weir_key_write(writer, &(weir_key_parts){parts.origin, WEIR_STR(OVERFLOW_MARK), parts.metric});
}

bool weir_key_is_overflow(weir_str key)
{
    return weir_str_equal(weir_key_split(key).resource, WEIR_STR(OVERFLOW_MARK));
}
