#include "pdata/text.h"

#include "base/json_writer.h"
#include "base/time.h"
#include "pdata/any_value.h"

/* In the order shown. A level shows those that it has and that are set. */
static const struct {
    weir_field field;
    const char *name;
} shown[] = {
    {WEIR_FIELD_START_TIME, "start_time"},
    {WEIR_FIELD_TIME, "time"},
    {WEIR_FIELD_SEVERITY_TEXT, "severity_text"},
    {WEIR_FIELD_SEVERITY_NUMBER, "severity_number"},
    {WEIR_FIELD_NAME, "name"},
    {WEIR_FIELD_EVENT_NAME, "event_name"},
    {WEIR_FIELD_VERSION, "version"},
    {WEIR_FIELD_BODY, "body"},
    {WEIR_FIELD_VALUE, "value"},
    {WEIR_FIELD_UNIT, "unit"},
    {WEIR_FIELD_KIND, "kind"},
    {WEIR_FIELD_DURATION, "duration_ns"},
    {WEIR_FIELD_STATUS_CODE, "status_code"},
    {WEIR_FIELD_STATUS_MESSAGE, "status_message"},
    {WEIR_FIELD_TRACE_ID, "trace_id"},
    {WEIR_FIELD_SPAN_ID, "span_id"},
    {WEIR_FIELD_PARENT_SPAN_ID, "parent_span_id"},
};

enum { SHOWN_COUNT = WEIR_COUNT_OF(shown), NONE = -1 };

/* Each row's children in order, as linked lists that end with NONE. */
typedef struct children {
    int32_t *first, *next;
} children;

typedef struct level_view {
    weir_rows rows;
    weir_vector fields[SHOWN_COUNT];
    weir_attributes attributes;
    children attributes_of;
    children by_parent; /* This level's rows, by the rows of the level above. */
} level_view;

typedef struct printer {
    weir_writer *writer;
    weir_text_style style;
    weir_level deepest;
    const char *names[WEIR_LEVEL_POINT + 1];
    level_view levels[WEIR_LEVEL_POINT + 1];
    int32_t path[WEIR_LEVEL_POINT + 1]; /* The row of each level that is being printed. */
} printer;

static void write_container(weir_writer *writer, weir_value container)
{
    bool is_map = container.type == WEIR_TYPE_MAP;
    weir_pb_reader members = weir_pb_reader_on(weir_value_str(container));
    weir_str key;
    weir_value value;
    weir_write_byte(writer, is_map ? '{' : '[');
    while (weir_members_next(&members, container.type, &key, &value)) {
        if (is_map)
            weir_json_write_key(writer, key);
        else
            weir_json_write_comma(writer);
        weir_value_write_json(writer, value);
    }
    weir_write_byte(writer, is_map ? '}' : ']');
}

void weir_value_write_json(weir_writer *writer, weir_value value)
{
    char time[WEIR_TIME_SIZE];
    switch (value.type) {
    case WEIR_TYPE_MISSING:
    case WEIR_TYPE_EMPTY: weir_write_text(writer, "null"); break;
    case WEIR_TYPE_BOOL: weir_json_write_bool(writer, value.word.integer != 0); break;
    case WEIR_TYPE_INT:
    case WEIR_TYPE_DURATION: weir_json_write_i64(writer, value.word.integer); break;
    case WEIR_TYPE_DOUBLE: weir_json_write_double(writer, value.word.real); break;
    case WEIR_TYPE_TIMESTAMP:
        weir_json_write_string(writer,
                               (weir_str){time, weir_time_format(value.word.integer, time)});
        break;
    case WEIR_TYPE_STRING: weir_json_write_string(writer, weir_value_str(value)); break;
    case WEIR_TYPE_BYTES: weir_json_write_hex(writer, weir_value_str(value)); break;
    case WEIR_TYPE_ARRAY:
    case WEIR_TYPE_MAP: write_container(writer, value); break;
    }
}

static weir_status link_children(weir_rows rows, uint32_t parent_count, weir_arena *arena,
                                 children *out, weir_error *err)
{
    out->first = WEIR_ARENA_ARRAY(arena, int32_t, parent_count);
    out->next = WEIR_ARENA_ARRAY(arena, int32_t, rows.count);
    if (out->first == NULL || out->next == NULL) return weir_fail_memory(err);
    for (uint32_t parent = 0; parent < parent_count; parent++)
        out->first[parent] = NONE;
    for (uint32_t row = rows.count; row-- > 0;) {
        int32_t *first = &out->first[rows.parents != NULL ? rows.parents[row] : 0];
        out->next[row] = *first;
        *first = (int32_t)row;
    }
    return WEIR_OK;
}

static weir_status read_level(printer *p, weir_batch *batch, weir_level level, weir_arena *arena,
                              weir_error *err)
{
    level_view *view = &p->levels[level];
    weir_path paths[SHOWN_COUNT];
    for (size_t i = 0; i < SHOWN_COUNT; i++)
        paths[i] = (weir_path){level, shown[i].field};
    WEIR_TRY(weir_batch_rows(batch, level, arena, &view->rows, err));
    WEIR_TRY(weir_batch_project(batch, paths, SHOWN_COUNT, arena, view->fields, err));
    WEIR_TRY(weir_batch_attributes(batch, level, arena, &view->attributes, err));
    WEIR_TRY(
        link_children(view->attributes.rows, view->rows.count, arena, &view->attributes_of, err));
    uint32_t parent_count = level == WEIR_LEVEL_RESOURCE ? 1 : view[-1].rows.count;
    return link_children(view->rows, parent_count, arena, &view->by_parent, err);
}

static void write_name(const printer *p, const char *name)
{
    if (p->style == WEIR_TEXT_JSON)
        weir_json_write_key(p->writer, weir_str_of(name));
    else
        weir_write_format(p->writer, " %s=", name);
}

static void write_members(const printer *p, weir_level level)
{
    const level_view *view = &p->levels[level];
    int32_t row = p->path[level];
    for (size_t i = 0; i < SHOWN_COUNT; i++) {
        weir_value value = weir_vector_row(&view->fields[i], row);
        if (value.type <= WEIR_TYPE_EMPTY ||
            (value.type == WEIR_TYPE_TIMESTAMP && value.word.integer == 0))
            continue;
        write_name(p, shown[i].name);
        weir_value_write_json(p->writer, value);
    }
    if (view->attributes_of.first[row] == NONE) return;
    write_name(p, "attributes");
    weir_write_byte(p->writer, '{');
    for (int32_t i = view->attributes_of.first[row]; i != NONE; i = view->attributes_of.next[i]) {
        weir_json_write_key(p->writer, weir_value_str(weir_vector_row(&view->attributes.keys, i)));
        weir_value_write_json(p->writer, weir_vector_row(&view->attributes.values, i));
    }
    weir_write_byte(p->writer, '}');
}

static void write_line(const printer *p, weir_level level)
{
    if (p->style == WEIR_TEXT_PRETTY) {
        weir_write_format(p->writer, "%*s%s", 2 * (int)level, "", p->names[level]);
        write_members(p, level);
    } else {
        weir_write_byte(p->writer, '{');
        write_members(p, level);
        for (weir_level above = level; above-- > WEIR_LEVEL_RESOURCE;) {
            write_name(p, p->names[above]);
            weir_write_byte(p->writer, '{');
            write_members(p, above);
            weir_write_byte(p->writer, '}');
        }
        weir_write_byte(p->writer, '}');
    }
    weir_write_byte(p->writer, '\n');
}

static void write_level(printer *p, weir_level level, int32_t parent)
{
    const children *rows = &p->levels[level].by_parent;
    for (int32_t row = rows->first[parent]; row != NONE; row = rows->next[row]) {
        p->path[level] = row;
        if (p->style == WEIR_TEXT_PRETTY || level == p->deepest) write_line(p, level);
        if (level < WEIR_MIN(p->deepest, WEIR_LEVEL_POINT)) write_level(p, level + 1, row);
    }
}

/* JSON lets U+0080 to U+009F stand, but a terminal may obey them. They occur only in strings. */
static void escape_controls(weir_writer *writer, size_t from)
{
    weir_str text = weir_str_skip(weir_writer_str(writer), from);
    if (memchr(text.ptr, 0xc2, text.len) == NULL) return;
    weir_writer escaped = weir_writer_on(writer->pool);
    for (size_t i = 0; i < text.len; i++) {
        if ((uint8_t)text.ptr[i] == 0xc2 && i + 1 < text.len && (uint8_t)text.ptr[i + 1] < 0xa0)
            weir_write_format(&escaped, "\\u%04x", (uint8_t)text.ptr[++i]);
        else
            weir_write_byte(&escaped, text.ptr[i]);
    }
    writer->len = from;
    weir_write_str(writer, weir_writer_str(&escaped));
    writer->failed |= escaped.failed;
    weir_writer_release(&escaped);
}

weir_status weir_batch_write_text(weir_batch *batch, weir_text_style style, weir_writer *writer,
                                  weir_error *err)
{
    static const char *const record_names[] = {
        [WEIR_LOGS] = "log", [WEIR_TRACES] = "span", [WEIR_METRICS] = "metric"};
    printer p = {
        .writer = writer,
        .style = style,
        .deepest = batch->signal == WEIR_METRICS ? WEIR_LEVEL_POINT : WEIR_LEVEL_RECORD,
        .names = {"resource", "scope", record_names[batch->signal], "point"},
    };
    weir_arena arena = weir_arena_on(batch->pool);
    weir_status status = WEIR_OK;
    for (weir_level level = 0; level <= p.deepest && status == WEIR_OK; level++)
        status = read_level(&p, batch, level, &arena, err);
    size_t start = writer->len;
    if (status == WEIR_OK) write_level(&p, WEIR_LEVEL_RESOURCE, 0);
    escape_controls(writer, start);
    weir_arena_release(&arena);
    return status == WEIR_OK && writer->failed ? weir_fail_memory(err) : status;
}
