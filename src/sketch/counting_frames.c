/* The frames of CountSketch and CountMinSketch. They differ only in where they put the rows' sums,
 * which readers ignore, and in the order of a full MessagePack frame. */
#include "sketch/counting.h"

#include <math.h>

enum { ROWS = 1, COLUMNS }; /* In states and deltas alike. */
enum { STATE_COUNTER_TYPE = 3, STATE_INTEGERS, STATE_DOUBLES, COUNTERS_64_BIT = 2 };
enum { STATE_SIGNED_SQUARES = 6, STATE_SIGNED_TOP, STATE_MIN_SUMS, STATE_MIN_SQUARES };
enum { TOP_ENTRIES = 2, TOP_ITEM = 1 };
enum { DELTA_OLD_CELLS = 3, DELTA_MIN_SUMS, DELTA_MIN_SQUARES, DELTA_ITEMS };
enum { DELTA_ROWS = 9, DELTA_COLUMNS, DELTA_COUNTS, DELTA_SIGNED_SQUARES };
enum { OLD_CELL_ROW = 1, OLD_CELL_COLUMN, OLD_CELL_COUNT };

static const int64_t *cells_of(const weir_sketch *sketch)
{
    return ((const weir_counting *)sketch)->cells;
}

static bool has_signs(const weir_sketch_params *params)
{
    return params->type == WEIR_COUNT_SKETCH;
}

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

/* ---- Writing ---- */

enum { BLOCK_CELLS = 64, SMALL_CELL = 1 << 12 }; /* A block of small squares fits in 31 bits. */

/* Sums a block in narrow integers, in loops that compilers vectorise. False unless all its cells
 * are small. */
static bool sum_small_block(const int64_t *cells, int32_t *plain, int32_t *squared)
{
    int16_t narrow[BLOCK_CELLS];
    uint64_t bits = 0;
    for (size_t i = 0; i < BLOCK_CELLS; i++) {
        narrow[i] = (int16_t)cells[i];
        bits |= (uint64_t)cells[i] + SMALL_CELL;
    }
    if (bits >= 2 * (uint64_t)SMALL_CELL) return false;
    int32_t sum = 0, squares = 0;
    for (size_t i = 0; i < BLOCK_CELLS; i++) {
        sum += narrow[i];
        squares += narrow[i] * narrow[i];
    }
    *plain = sum;
    *squared = squares;
    return true;
}

/* Frames have the sums that doubles give, cell by cell. Until those start to be rounded, the sums
 * of whole blocks give the same ones sooner. */
static void sum_row(const int64_t *cells, size_t width, double *plain, double *squared)
{
    double sum = 0, squares = 0;
    for (size_t at = 0; at < width; at += BLOCK_CELLS) {
        size_t end = WEIR_MIN(at + BLOCK_CELLS, width);
        int32_t block_sum, block_squares;
        if (end - at == BLOCK_CELLS && squares < 0x1p52 &&
            sum_small_block(cells + at, &block_sum, &block_squares)) {
            sum += block_sum;
            squares += block_squares;
            continue;
        }
        for (size_t i = at; i < end; i++) {
            sum += (double)cells[i];
            squares += (double)cells[i] * (double)cells[i];
        }
    }
    *plain = sum;
    *squared = squares;
}

/* The fields have these numbers. CountSketch has none for the plain sums. */
static void write_row_sums(const weir_sketch *sketch, uint32_t plain_field, uint32_t squared_field,
                           weir_writer *writer)
{
    double plain[WEIR_SKETCH_MAX_DEPTH], squared[WEIR_SKETCH_MAX_DEPTH];
    size_t depth = sketch->params.depth, width = sketch->params.width;
    for (size_t row = 0; row < depth; row++)
        sum_row(cells_of(sketch) + row * width, width, &plain[row], &squared[row]);
    if (!has_signs(&sketch->params))
        weir_pb_write_bytes(writer, plain_field, (weir_str){(char *)plain, depth * sizeof *plain});
    weir_pb_write_bytes(writer, squared_field,
                        (weir_str){(char *)squared, depth * sizeof *squared});
}

void weir_counting_write_proto(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                               weir_writer *writer)
{
    weir_pb_write_varint(writer, ROWS, sketch->params.depth);
    weir_pb_write_varint(writer, COLUMNS, sketch->params.width);
    weir_pb_write_varint(writer, STATE_COUNTER_TYPE, COUNTERS_64_BIT);
    weir_wire_write_signed_list(writer, STATE_INTEGERS, cells_of(sketch),
                                weir_counting_cells(sketch));
    write_row_sums(sketch, STATE_MIN_SUMS,
                   has_signs(&sketch->params) ? STATE_SIGNED_SQUARES : STATE_MIN_SQUARES, writer);
}

/* A delta is three parallel lists. */
typedef enum part { PART_ROW, PART_COLUMN, PART_COUNT, PARTS } part;

static int64_t part_of(const weir_sketch *sketch, size_t cell, part which)
{
    if (which == PART_COUNT) return cells_of(sketch)[cell];
    return (int64_t)(which == PART_ROW ? cell / sketch->params.width : cell % sketch->params.width);
}

void weir_counting_write_proto_delta(const weir_sketch *sketch, uint64_t threshold,
                                     weir_writer *writer)
{
    weir_pb_write_varint(writer, ROWS, sketch->params.depth);
    weir_pb_write_varint(writer, COLUMNS, sketch->params.width);
    if (!has_signs(&sketch->params))
        write_row_sums(sketch, DELTA_MIN_SUMS, DELTA_MIN_SQUARES, writer);
    for (part which = 0; which < PARTS; which++) {
        size_t list = weir_pb_begin(writer, DELTA_ROWS + which);
        for (size_t i = 0, cells = weir_counting_cells(sketch); i < cells; i++) {
            if (magnitude(cells_of(sketch)[i]) < threshold) continue;
            int64_t value = part_of(sketch, i, which);
            weir_pb_write_raw_varint(writer,
                                     which == PART_COUNT ? weir_pb_zigzag(value) : (uint64_t)value);
        }
        weir_wire_end_list(writer, list);
    }
    if (has_signs(&sketch->params)) write_row_sums(sketch, 0, DELTA_SIGNED_SQUARES, writer);
}

static void write_msgpack_shape(const weir_sketch *sketch, weir_writer *writer)
{
    weir_msgpack_write_unsigned(writer, sketch->params.depth);
    weir_msgpack_write_unsigned(writer, sketch->params.width);
}

void weir_counting_write_msgpack(const weir_sketch *sketch, WEIR_UNUSED uint64_t threshold,
                                 weir_writer *writer)
{
    bool signs = has_signs(&sketch->params);
    weir_msgpack_write_array(writer, signs ? 4 : 3);
    if (signs) write_msgpack_shape(sketch, writer);
    weir_msgpack_write_array(writer, sketch->params.depth);
    const int64_t *cell = cells_of(sketch);
    for (uint32_t row = 0; row < sketch->params.depth; row++) {
        weir_msgpack_write_array(writer, sketch->params.width);
        for (uint32_t column = 0; column < sketch->params.width; column++)
            weir_msgpack_write_double(writer, (double)*cell++);
    }
    if (signs)
        weir_msgpack_write_array(writer, 0); /* The frequent items. */
    else
        write_msgpack_shape(sketch, writer);
}

void weir_counting_write_msgpack_delta(const weir_sketch *sketch, uint64_t threshold,
                                       weir_writer *writer)
{
    size_t cells = weir_counting_cells(sketch), count = 0;
    for (size_t i = 0; i < cells; i++)
        count += magnitude(cells_of(sketch)[i]) >= threshold;
    weir_msgpack_write_array(writer, 2 + PARTS);
    write_msgpack_shape(sketch, writer);
    for (part which = 0; which < PARTS; which++) {
        weir_msgpack_write_array(writer, count);
        for (size_t i = 0; i < cells; i++)
            if (magnitude(cells_of(sketch)[i]) >= threshold)
                weir_msgpack_write_signed(writer, part_of(sketch, i, which));
    }
}

/* ---- Reading ---- */

static weir_status begin_cells(weir_frame *frame, uint64_t rows, uint64_t columns)
{
    weir_sketch_params declared = *frame->expected;
    declared.depth = weir_frame_dimension(rows);
    declared.width = weir_frame_dimension(columns);
    return weir_frame_begin(frame, &declared);
}

static weir_status take_cell(weir_frame *frame, uint64_t row, uint64_t column, double count)
{
    weir_counting *s = (weir_counting *)frame->sketch;
    if (row >= s->base.params.depth || column >= s->base.params.width)
        return weir_frame_refuse(frame, "a cell lies outside its rows and columns");
    if (count == 0) return WEIR_OK;
    int64_t *cell = &s->cells[row << s->column_bits | column];
    if (!(fabs(count + (double)*cell) <= (double)WEIR_SKETCH_MAX_COUNT))
        return weir_frame_refuse(frame, "a count is too large, or not a number");
    *cell += llround(count);
    return WEIR_OK;
}

/* The count is the fullest row's. With signs that is a lower bound. */
static weir_status end_cells(weir_frame *frame)
{
    weir_sketch *sketch = frame->sketch;
    const int64_t *cell = cells_of(sketch);
    for (uint32_t row = 0; row < sketch->params.depth; row++) {
        uint64_t sum = 0;
        for (const int64_t *end = cell + sketch->params.width; cell < end; cell++) {
            sum += magnitude(*cell);
            if (sum > WEIR_SKETCH_MAX_COUNT)
                return weir_frame_refuse(frame, "its count is too large");
        }
        sketch->count = WEIR_MAX(sketch->count, sum);
    }
    return WEIR_OK;
}

weir_status weir_counting_read_proto(weir_frame *frame)
{
    weir_str state = frame->bytes;
    WEIR_TRY(begin_cells(frame, weir_wire_varint(state, ROWS), weir_wire_varint(state, COLUMNS)));
    bool doubles = weir_wire_count(weir_wire_list_on(state, STATE_DOUBLES, WEIR_PB_FIXED64)) > 0;
    weir_wire_list cells = doubles ? weir_wire_list_on(state, STATE_DOUBLES, WEIR_PB_FIXED64)
                                   : weir_wire_list_on(state, STATE_INTEGERS, WEIR_PB_VARINT);
    const weir_counting *s = (const weir_counting *)frame->sketch;
    size_t at = 0;
    for (uint64_t raw; weir_wire_next(&cells, &raw); at++)
        WEIR_TRY(take_cell(frame, at >> s->column_bits, at & (s->base.params.width - 1),
                           doubles ? weir_load_double(&raw) : (double)weir_pb_unzigzag(raw)));
    if (cells.malformed || at != weir_counting_cells(frame->sketch))
        return weir_frame_refuse(frame, "its cells do not match its rows and columns");

    if (has_signs(frame->expected)) {
        weir_pb_reader top = weir_pb_reader_on(weir_wire_bytes(state, STATE_SIGNED_TOP));
        for (weir_pb_field field; weir_pb_next(&top, &field);)
            if (field.tag == WEIR_PB_TAG(TOP_ENTRIES, WEIR_PB_BYTES))
                weir_sketch_nominate(frame->sketch, weir_wire_bytes(field.bytes, TOP_ITEM));
    }
    return end_cells(frame);
}

weir_status weir_counting_read_proto_delta(weir_frame *frame)
{
    weir_str delta = frame->bytes;
    WEIR_TRY(begin_cells(frame, weir_wire_varint(delta, ROWS), weir_wire_varint(delta, COLUMNS)));
    weir_wire_list rows = weir_wire_list_on(delta, DELTA_ROWS, WEIR_PB_VARINT);
    weir_wire_list columns = weir_wire_list_on(delta, DELTA_COLUMNS, WEIR_PB_VARINT);
    weir_wire_list counts = weir_wire_list_on(delta, DELTA_COUNTS, WEIR_PB_VARINT);
    size_t length = weir_wire_count(rows);
    if (length == SIZE_MAX || weir_wire_count(columns) != length ||
        weir_wire_count(counts) != length)
        return weir_frame_refuse(frame, "its lists of cells differ in length");
    for (uint64_t row, column, count; weir_wire_next(&rows, &row) &&
                                      weir_wire_next(&columns, &column) &&
                                      weir_wire_next(&counts, &count);)
        WEIR_TRY(take_cell(frame, row, column, (double)weir_pb_unzigzag(count)));

    weir_pb_reader reader = weir_pb_reader_on(delta);
    for (weir_pb_field field; length == 0 && weir_pb_next(&reader, &field);) {
        if (field.tag != WEIR_PB_TAG(DELTA_OLD_CELLS, WEIR_PB_BYTES)) continue;
        WEIR_TRY(weir_wire_check(field.bytes, frame->err));
        WEIR_TRY(take_cell(frame, weir_wire_varint(field.bytes, OLD_CELL_ROW),
                           weir_wire_varint(field.bytes, OLD_CELL_COLUMN),
                           weir_wire_double(field.bytes, OLD_CELL_COUNT)));
    }
    reader = weir_pb_reader_on(delta);
    for (weir_pb_field field; weir_pb_next(&reader, &field);)
        if (field.tag == WEIR_PB_TAG(DELTA_ITEMS, WEIR_PB_BYTES))
            weir_sketch_nominate(frame->sketch, field.bytes);
    return end_cells(frame);
}

static weir_status read_msgpack_shape(weir_frame *frame, weir_msgpack *reader)
{
    uint64_t rows = weir_msgpack_unsigned(reader), columns = weir_msgpack_unsigned(reader);
    if (reader->malformed) return weir_msgpack_finish(reader, frame->err);
    return begin_cells(frame, rows, columns);
}

weir_status weir_counting_read_msgpack(weir_frame *frame)
{
    bool signs = has_signs(frame->expected);
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, signs ? 4 : 3);
    if (signs) WEIR_TRY(read_msgpack_shape(frame, &reader));
    weir_msgpack cells = reader;
    for (size_t rows = weir_msgpack_array(&reader), length; rows > 0; rows--)
        weir_msgpack_numbers(&reader, &length);
    cells.end = reader.at;
    if (!signs) WEIR_TRY(read_msgpack_shape(frame, &reader));

    const weir_sketch_params *params = &frame->sketch->params;
    weir_msgpack_expect_array(&cells, params->depth);
    for (uint32_t row = 0; row < params->depth; row++) {
        weir_msgpack_expect_array(&cells, params->width);
        for (uint32_t column = 0; column < params->width && !cells.malformed; column++)
            WEIR_TRY(take_cell(frame, row, column, weir_msgpack_double(&cells)));
    }
    for (size_t top = signs ? weir_msgpack_array(&reader) : 0; top > 0; top--) {
        weir_msgpack_expect_array(&reader, 2);
        weir_sketch_nominate(frame->sketch, weir_msgpack_string(&reader));
        weir_msgpack_double(&reader);
    }
    WEIR_TRY(weir_msgpack_finish(&cells, frame->err));
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    return end_cells(frame);
}

weir_status weir_counting_read_msgpack_delta(weir_frame *frame)
{
    size_t length;
    weir_msgpack reader = weir_msgpack_on(frame->bytes);
    weir_msgpack_expect_array(&reader, 2 + PARTS);
    WEIR_TRY(read_msgpack_shape(frame, &reader));
    weir_msgpack rows = weir_msgpack_numbers(&reader, &length);
    weir_msgpack columns = weir_msgpack_numbers(&reader, &length);
    weir_msgpack_expect_array(&reader, length);
    while (length-- > 0)
        WEIR_TRY(take_cell(frame, weir_msgpack_unsigned(&rows), weir_msgpack_unsigned(&columns),
                           weir_msgpack_double(&reader)));
    WEIR_TRY(weir_msgpack_finish(&rows, frame->err));
    WEIR_TRY(weir_msgpack_finish(&columns, frame->err));
    WEIR_TRY(weir_msgpack_finish(&reader, frame->err));
    return end_cells(frame);
}
