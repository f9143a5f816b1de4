/* Applies protobuf's rules for a field that comes more than once, so that no other code need know
 * them: the last scalar wins, messages merge, lists append, and a oneof's member evicts the others.
 * Merging two messages is the same as joining their bytes, so a message here is a list of parts.
 * Few requests come this way, and it makes one pass over the parts for each field they have. */
#include "pdata/otlp/check.h"

/* Reads the fields of all the parts in turn. */
typedef struct cursor {
    const weir_str *parts;
    size_t parts_left;
    weir_pb_reader reader;
} cursor;

static bool next_field(cursor *at, weir_pb_field *field)
{
    while (!weir_pb_next(&at->reader, field)) {
        if (at->parts_left == 0) return false;
        at->parts_left--;
        at->reader = weir_pb_reader_on(*at->parts++);
    }
    return true;
}

static bool next_numbered(cursor *at, uint32_t number, weir_pb_field *field)
{
    while (next_field(at, field))
        if (field->tag >> 3 == number) return true;
    return false;
}

static void write_fields(weir_writer *writer, const weir_otlp_message *message, cursor all);

static void write_message(weir_writer *writer, const weir_otlp_field *known, const weir_str *parts,
                          size_t count)
{
    size_t mark = weir_pb_begin(writer, weir_otlp_number(known));
    write_fields(writer, known->message, (cursor){parts, count});
    weir_pb_end(writer, mark);
}

static void write_merged(weir_writer *writer, const weir_otlp_field *known, cursor at)
{
    weir_str *parts = NULL;
    size_t count = 0, capacity = 0;
    for (weir_pb_field field; next_numbered(&at, weir_otlp_number(known), &field);) {
        if (field.bytes.len == 0) continue;
        if (!WEIR_RESERVE(writer->pool, parts, capacity, count + 1)) {
            writer->failed = true;
            break;
        }
        parts[count++] = field.bytes;
    }
    write_message(writer, known, parts, count);
    weir_free(parts);
}

static void write_packed(weir_writer *writer, const weir_otlp_field *known, cursor at)
{
    size_t mark = weir_pb_begin(writer, weir_otlp_number(known));
    for (weir_pb_field field; next_numbered(&at, weir_otlp_number(known), &field);) {
        if (field.tag == known->tag)
            weir_write_str(writer, field.bytes);
        else
            weir_otlp_write_bits(writer, field.tag & 7, field.value);
    }
    weir_pb_end(writer, mark);
}

static void write_repeated(weir_writer *writer, const weir_otlp_field *known, uint32_t number,
                           cursor at)
{
    for (weir_pb_field field; next_numbered(&at, number, &field);) {
        if (known->message == NULL)
            weir_otlp_write_field(writer, field);
        else if ((field.tag & 7) == WEIR_PB_BYTES)
            write_message(writer, known, &field.bytes, 1);
    }
}

static void write_known(weir_writer *writer, const weir_otlp_field *known, cursor at)
{
    if (known->label == WEIR_OTLP_PACKED) {
        write_packed(writer, known, at);
    } else if (known->label == WEIR_OTLP_REPEATED) {
        write_repeated(writer, known, weir_otlp_number(known), at);
    } else if (known->message != NULL) {
        write_merged(writer, known, at);
    } else {
        weir_pb_field last = {0};
        for (weir_pb_field field; next_numbered(&at, weir_otlp_number(known), &field);)
            last = field;
        weir_otlp_write_field(writer, last);
    }
}

static void write_fields(weir_writer *writer, const weir_otlp_message *message, cursor all)
{
    uint32_t present = 0, chosen = 0; /* A bit for each number, and the oneof's member. */
    cursor at = all, before = all, chosen_from = all;
    for (weir_pb_field field; next_field(&at, &field); before = at) {
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        uint32_t number = weir_otlp_number(known);
        if (known->label != WEIR_OTLP_ONEOF) {
            present |= 1u << number;
        } else if (number != chosen) {
            chosen = number;
            chosen_from = before;
        }
    }

    for (uint32_t number = 1; number <= WEIR_OTLP_MAX_NUMBER; number++) {
        if (number == chosen) write_known(writer, &message->fields[number], chosen_from);
        if (present >> number & 1) write_known(writer, &message->fields[number], all);
    }
    if ((present & 1) == 0) return; /* There are no unknown fields. */

    /* A sender that fills both fields of scopes has put the same data in each. */
    if (message->is_resource_group && (present >> WEIR_RESOURCE_GROUP_SCOPES & 1) == 0)
        write_repeated(writer, &message->fields[WEIR_RESOURCE_GROUP_SCOPES],
                       WEIR_RESOURCE_GROUP_LEGACY_SCOPES, all);
    for (weir_pb_field field; next_field(&all, &field);) {
        bool legacy =
            message->is_resource_group && field.tag >> 3 == WEIR_RESOURCE_GROUP_LEGACY_SCOPES;
        if (!legacy && weir_otlp_field_of(message, field.tag)->kind == WEIR_OTLP_UNKNOWN)
            weir_otlp_write_field(writer, field);
    }
}

void weir_otlp_normalize(weir_writer *writer, weir_signal signal, weir_str request)
{
    write_fields(writer, weir_otlp_request(signal), (cursor){&request, 1});
}
