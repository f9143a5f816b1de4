/* `weir sketch`: the estimates that the envelopes in a file hold, one JSON object for each. */
#include "base/json_writer.h"
#include "base/number.h"
#include "base/time.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "nodes/processors/asap_sketches/carrier.h"
#include "pdata/record_file.h"

enum { MAX_QUANTILES = 128 };

typedef struct sketch_flags {
    const char *quantiles, *item;
    double relative_accuracy;
    size_t precision;
} sketch_flags;

static const weir_option flag_table[] = {
    {"quantiles", WEIR_FIELD(STRING, sketch_flags, quantiles), .alias = "q",
     .default_text = "0.5,0.9,0.99", .help = "The quantiles to print, with commas between."},
    {"item", WEIR_FIELD(STRING, sketch_flags, item),
     .help = "Also print how often a counting sketch has seen this item."},
    {"relative-accuracy", WEIR_FIELD(DOUBLE, sketch_flags, relative_accuracy),
     .default_text = "0.01", .min = "0.0001", .max = "0.999",
     .help = "Of DDSketch deltas, which do not say, until the file has had a full frame."},
    {"precision", WEIR_FIELD(COUNT, sketch_flags, precision), .default_text = "12", .min = "4",
     .max = "18", .help = "The same for HLL deltas."},
    {0},
};

static const weir_usage usage = {
    .command = "weir sketch",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Prints the estimates held in the envelopes of asap_sketches, as a line of JSON\n"
        "for each. FILE holds OTLP as protobuf or JSON; - is standard input.",
    .flags = flag_table,
};

typedef struct session {
    weir_pool pool;
    weir_arena arena; /* For one batch. */
    weir_writer out;
    const char *item;
    double quantiles[MAX_QUANTILES];
    size_t quantile_count;
    weir_sketch_params assumed[WEIR_SKETCH_TYPE_COUNT]; /* Those of the last frame of each type. */
    size_t envelopes, unreadable;
} session;

static bool parse_quantiles(session *s, weir_str list)
{
    do {
        double *q = &s->quantiles[s->quantile_count++];
        if (!weir_parse_double(weir_str_trim(weir_str_cut(&list, ',')), q) || !(*q >= 0 && *q <= 1))
            return false;
    } while (list.len > 0 && s->quantile_count < MAX_QUANTILES);
    return list.len == 0;
}

static void write_number(weir_writer *out, weir_str key, double value)
{
    weir_json_write_key(out, key);
    weir_json_write_double(out, value);
}

static void write_text(weir_writer *out, weir_str key, weir_str text)
{
    weir_json_write_key(out, key);
    weir_json_write_string(out, text);
}

static void write_time(weir_writer *out, const char *key, uint64_t time_ns)
{
    char text[WEIR_TIME_SIZE];
    if (time_ns != 0)
        write_text(out, weir_str_of(key),
                   (weir_str){text, weir_time_format((int64_t)time_ns, text)});
}

static void begin_object(weir_writer *out, const char *key)
{
    weir_json_write_key(out, weir_str_of(key));
    weir_write_byte(out, '{');
}

static void write_labels(session *s, const char *key, const weir_row_labels *all, uint32_t row)
{
    size_t count;
    const weir_label *labels = weir_labels_of(all, row, &count);
    weir_writer text = weir_writer_on(&s->pool);
    begin_object(&s->out, key);
    for (size_t i = 0; i < count; i++) {
        if (weir_envelope_owns(labels[i].name)) continue;
        text.len = 0;
        weir_label_write_text(&text, &labels[i]);
        write_text(&s->out, labels[i].name, weir_writer_str(&text));
    }
    weir_write_byte(&s->out, '}');
    s->out.failed |= text.failed;
    weir_writer_release(&text);
}

static void write_quantiles(session *s, const weir_sketch *sketch)
{
    weir_distribution distribution;
    if (!weir_sketch_distribution(sketch, &s->arena, &distribution)) {
        s->out.failed = true;
        return;
    }
    write_number(&s->out, WEIR_STR("count"), (double)distribution.weight);
    begin_object(&s->out, "quantiles");
    for (size_t i = 0; i < s->quantile_count && distribution.count > 0; i++) {
        char text[WEIR_NUMBER_SIZE];
        write_number(&s->out, (weir_str){text, weir_format_double(s->quantiles[i], text)},
                     weir_distribution_quantile(&distribution, s->quantiles[i]));
    }
    weir_write_byte(&s->out, '}');
}

static void write_frequencies(session *s, const weir_sketch *sketch)
{
    weir_frequent top[WEIR_SKETCH_MAX_CANDIDATES];
    size_t count = weir_sketch_candidates(sketch, top);
    if (sketch->params.type == WEIR_COUNT_MIN)
        write_number(&s->out, WEIR_STR("count"), (double)sketch->count);
    begin_object(&s->out, "items");
    for (size_t i = 0; i < count; i++)
        if (s->item == NULL || !weir_str_is(top[i].item, s->item))
            write_number(&s->out, top[i].item, top[i].frequency);
    if (s->item != NULL)
        write_number(&s->out, weir_str_of(s->item),
                     weir_sketch_frequency(sketch, weir_str_of(s->item)));
    weir_write_byte(&s->out, '}');
}

/* An envelope that names no type is tried as each. */
static weir_status open_envelope(session *s, const weir_envelope *envelope, weir_sketch **out,
                                 weir_error *err)
{
    weir_sketch_type type;
    bool named = weir_sketch_type_parse(envelope->type, &type);
    weir_status status;
    if (!named) type = 0;
    do {
        status = weir_envelope_open(envelope, weir_sketch_read_any, &s->pool, &s->assumed[type],
                                    out, err);
    } while (status == WEIR_INVALID && !named && ++type < WEIR_SKETCH_TYPE_COUNT);
    if (status == WEIR_OK) s->assumed[type] = (*out)->params;
    return status;
}

static void write_estimates(session *s, const weir_envelope *envelope)
{
    weir_sketch *sketch;
    weir_error err;
    if (open_envelope(s, envelope, &sketch, &err) != WEIR_OK) {
        write_text(&s->out, WEIR_STR("error"), weir_str_of(err.message));
        s->unreadable++;
        return;
    }
    weir_sketch_type type = sketch->params.type;
    write_text(&s->out, WEIR_STR("type"), weir_str_of(weir_sketch_type_name(type)));
    if (type == WEIR_HLL)
        write_number(&s->out, WEIR_STR("cardinality"), weir_sketch_cardinality(sketch));
    else
        (weir_sketch_has_quantiles(type) ? write_quantiles : write_frequencies)(s, sketch);
    weir_sketch_destroy(sketch);
}

static weir_status write_batch(session *s, weir_batch *batch, weir_error *err)
{
    weir_rows rows[WEIR_LEVEL_POINT + 1];
    weir_row_labels resources, points;
    weir_vector names;
    for (weir_level level = 0; level <= WEIR_LEVEL_POINT; level++)
        WEIR_TRY(weir_batch_rows(batch, level, &s->arena, &rows[level], err));
    WEIR_TRY(weir_row_labels_read(batch, WEIR_LEVEL_RESOURCE, rows[WEIR_LEVEL_RESOURCE].count,
                                  &s->arena, &resources, err));
    WEIR_TRY(weir_row_labels_read(batch, WEIR_LEVEL_POINT, rows[WEIR_LEVEL_POINT].count, &s->arena,
                                  &points, err));
    WEIR_TRY(weir_batch_project(batch, &(weir_path){WEIR_LEVEL_RECORD, WEIR_FIELD_NAME}, 1,
                                &s->arena, &names, err));

    for (uint32_t point = 0; point < rows[WEIR_LEVEL_POINT].count; point++) {
        size_t count;
        const weir_label *labels = weir_labels_of(&points, point, &count);
        weir_envelope envelope;
        if (!weir_envelope_find(labels, count, &envelope)) continue;
        uint32_t metric = rows[WEIR_LEVEL_POINT].parents[point];
        uint32_t scope = rows[WEIR_LEVEL_RECORD].parents[metric];
        s->envelopes++;
        weir_write_byte(&s->out, '{');
        write_text(&s->out, WEIR_STR("name"), weir_value_str(weir_vector_row(&names, metric)));
        write_time(&s->out, "start", envelope.start_ns);
        write_time(&s->out, "end", envelope.end_ns);
        write_labels(s, "resource", &resources, rows[WEIR_LEVEL_SCOPE].parents[scope]);
        write_labels(s, "labels", &points, point);
        write_estimates(s, &envelope);
        weir_write_text(&s->out, "}\n");
        WEIR_TRY(weir_print(&s->out, err));
    }
    return weir_print_flush(err);
}

static weir_status write_file(session *s, const char *path, weir_error *err)
{
    weir_record_reader *reader;
    WEIR_TRY(weir_record_reader_open(&s->pool, path, (weir_record_options)WEIR_ANY_RECORD_FILE,
                                     &reader, err));
    weir_status status;
    weir_batch *batch;
    while ((status = weir_record_reader_next(reader, &batch, err)) == WEIR_OK && batch != NULL) {
        if (batch->signal == WEIR_METRICS) status = write_batch(s, batch, err);
        weir_arena_release(&s->arena);
        weir_batch_unref(batch);
        if (status != WEIR_OK) break;
    }
    weir_record_reader_close(reader);
    if (status != WEIR_OK) return status;
    if (s->envelopes == 0) return weir_fail(err, WEIR_INVALID, "%s has no envelopes", path);
    if (s->unreadable == 0) return WEIR_OK;
    return weir_fail(err, WEIR_INVALID, "%zu of %zu envelopes could not be read", s->unreadable,
                     s->envelopes);
}

int weir_sketch_command(int argc, char **argv)
{
    sketch_flags flags = {0};
    weir_strings operands = weir_flags_parse(&usage, argc, argv, &flags);
    session s = {.arena = weir_arena_on(&s.pool), .out = weir_writer_on(&s.pool), flags.item};
    if (!parse_quantiles(&s, weir_str_of(flags.quantiles)))
        return weir_usage_error(&usage, "--quantiles takes up to %d numbers from 0 to 1",
                                MAX_QUANTILES);
    for (weir_sketch_type type = 0; type < WEIR_SKETCH_TYPE_COUNT; type++) {
        s.assumed[type] = weir_sketch_defaults(type);
        s.assumed[type].relative_accuracy = flags.relative_accuracy;
        s.assumed[type].precision = (uint32_t)flags.precision;
        s.assumed[type].top = WEIR_SKETCH_MAX_TOP;
    }
    weir_error err;
    weir_status status = write_file(&s, operands.items[0], &err);
    weir_writer_release(&s.out);
    weir_pool_finish(&s.pool);
    return status == WEIR_OK ? 0 : weir_command_error(&err);
}
