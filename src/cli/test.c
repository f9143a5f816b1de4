/* `weir test`: runs cases against a configuration, and explains those that fail. */
#include "base/time.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "cli/rehearsal.h"
#include "cli/test_records.h"

#include <stdio.h>
#include <time.h>

enum { MAX_RECORDS = 1000 }; /* In one list of a case. Matching takes their square. */

typedef struct test_flags {
    const char *config, *only;
} test_flags;

static const weir_option flag_table[] = {
    {"config", WEIR_FIELD(STRING, test_flags, config), .alias = "c",
     .help = "The configuration to test, in place of the one that the file names."},
    {"only", WEIR_FIELD(STRING, test_flags, only),
     .help = "Run only the cases whose names contain this."},
    {0},
};

static const weir_usage usage = {
    .command = "weir test",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .description = "Runs the cases in FILE against a configuration's processors. Nothing\n"
                   "listens, is sent or is stored. It exits with 1 if a case fails. A file\n"
                   "looks like this:\n\n"
                   "  config: weir.yaml\n"
                   "  cases:\n"
                   "    - name: errors go to their own port\n"
                   "      logs:\n"
                   "        - {severity_text: ERROR, body: card declined, attributes: {user: 7}}\n"
                   "      expect:\n"
                   "        split[\"errors\"]: [{body: card declined}]\n"
                   "        archive: []",
    .flags = flag_table,
    .input_flag = "config",
};

typedef struct test_case {
    const char *name, *receiver;
    const weir_yaml *input[WEIR_SIGNAL_COUNT], *expect;
    weir_verdict verdict;
} test_case;

typedef struct test_file {
    const char *config, *now;
    WEIR_LIST_OF(test_case) cases;
} test_file;

static const weir_choice verdicts[] = {
    [WEIR_ACK] = {"ack", WEIR_ACK},
    [WEIR_PARTIAL] = {"partial", WEIR_PARTIAL},
    [WEIR_PERMANENT] = {"permanent", WEIR_PERMANENT},
    [WEIR_RETRYABLE] = {"retryable", WEIR_RETRYABLE},
    {0},
};

static const weir_option case_options[] = {
    {"name", WEIR_FIELD(STRING, test_case, name), .required = true},
    {"receiver", WEIR_FIELD(STRING, test_case, receiver)},
    {"logs", WEIR_FIELD(YAML, test_case, input[WEIR_LOGS])},
    {"traces", WEIR_FIELD(YAML, test_case, input[WEIR_TRACES])},
    {"metrics", WEIR_FIELD(YAML, test_case, input[WEIR_METRICS])},
    {"expect", WEIR_FIELD(YAML, test_case, expect), .required = true},
    {"outcome", WEIR_FIELD(ENUM, test_case, verdict), .default_text = "ack", .choices = verdicts},
    {0},
};

static const weir_option file_options[] = {
    {"config", WEIR_FIELD(STRING, test_file, config)},
    {"now", WEIR_FIELD(STRING, test_file, now)},
    {"cases", WEIR_FIELD(BLOCKS, test_file, cases), .table = case_options, .required = true},
    {0},
};

/* A port, or with WEIR_NO_PORT the input of a node. */
typedef struct place {
    const char *name;
    const weir_component *component;
    size_t port;
    weir_test_records expected, arrived;
} place;

typedef struct tester {
    weir_rehearsal rehearsal;
    weir_arena arena;
    weir_writer report;

    /* Of the case that is running. */
    place *places;
    size_t place_count;
    weir_batch *input[WEIR_SIGNAL_COUNT];
    weir_status observed;
    weir_error *err;
} tester;

/* ---- Reading a case ---- */

static weir_status read_records(tester *t, const weir_yaml *list, weir_signal signal,
                                weir_test_records *out, weir_error *err)
{
    if (list->kind != WEIR_YAML_LIST || list->count > MAX_RECORDS)
        return weir_yaml_fail(err, list, "expected a list of up to %d records; [] has none",
                              MAX_RECORDS);
    for (const weir_yaml *item = list->first; item != NULL; item = item->next) {
        weir_batch *batch;
        WEIR_TRY(weir_written_record_read(item, signal, &t->rehearsal.pool, &batch, err));
        WEIR_TRY(weir_test_records_add(out, batch, item, err));
    }
    return WEIR_OK;
}

/* The only receiver, or the one with this name, which may start with its group and pipeline. */
static weir_status find_receiver(const weir_blueprint *blueprint, const test_case *c,
                                 const weir_component **out, weir_error *err)
{
    size_t found = 0;
    char names[WEIR_ERROR_SIZE] = "";
    for (size_t p = 0; p < blueprint->config.pipelines.count; p++) {
        const weir_pipeline *pipeline = &blueprint->pipelines[p];
        for (size_t i = 0; i < pipeline->component_count; i++) {
            const weir_component *each = &pipeline->components[i];
            if (each->spec->kind != WEIR_RECEIVER) continue;
            weir_append_name(names, sizeof names, each->name);
            if (c->receiver != NULL && !weir_node_is_named(pipeline->spec, each->spec, c->receiver))
                continue;
            *out = each;
            found++;
        }
    }
    if (found == 1) return WEIR_OK;
    return weir_fail_at(err, c->expect->key_position, "this case must set receiver to one of: %s",
                        names);
}

/* Its key is a node's id, or that and a port as in a connection: id["port"]. */
static weir_status find_place(const weir_pipeline *pipeline, const weir_yaml *item, place *out,
                              weir_error *err)
{
    weir_str port = weir_str_of(item->key);
    weir_suggestion nearest = {.typed = weir_str_cut(&port, '[')};
    *out = (place){item->key, .port = WEIR_NO_PORT};
    for (size_t i = 0; i < pipeline->spec->nodes.count; i++) {
        const weir_component *each = &pipeline->components[i];
        weir_suggestion_offer(&nearest, each->spec->id);
        if (weir_str_is(nearest.typed, each->spec->id)) out->component = each;
    }
    if (out->component == NULL && nearest.best != NULL)
        return weir_fail_at(err, item->key_position, "there is no such node; did you mean '%s'?",
                            nearest.best);
    if (out->component == NULL)
        return weir_fail_at(err, item->key_position, "the pipeline has no such node");
    if (strchr(item->key, '[') == NULL)
        return out->component->spec->kind != WEIR_RECEIVER
                   ? WEIR_OK
                   : weir_fail_at(err, item->key_position, "nothing is sent to a receiver");

    if (port.len > 3)
        out->port = weir_component_port(out->component, (weir_str){port.ptr + 1, port.len - 3});
    if (out->port != WEIR_NO_PORT) return WEIR_OK;
    return weir_fail_at(err, item->key_position, "expected a connected port, as in %s[\"default\"]",
                        out->component->spec->id);
}

/* A list is of the input's signal. A map says which signal each of its lists is of. */
static weir_status read_expected(tester *t, const test_case *c, const weir_yaml *item,
                                 weir_test_records *out, weir_error *err)
{
    size_t lists = 0, inputs = 0;
    weir_signal input = WEIR_LOGS;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        const weir_yaml *list = weir_yaml_get(item, weir_signal_name(signal));
        if (list != NULL) WEIR_TRY(read_records(t, list, signal, out, err));
        lists += list != NULL;
        inputs += c->input[signal] != NULL;
        if (c->input[signal] != NULL) input = signal;
    }
    if (item->kind != WEIR_YAML_MAP && (inputs == 1 || item->count == 0))
        return read_records(t, item, input, out, err);
    if (item->kind == WEIR_YAML_MAP && lists == item->count) return WEIR_OK;
    return weir_yaml_fail(err, item, "put these records in a list under logs, traces or metrics");
}

static weir_status read_input(tester *t, const weir_yaml *list, weir_signal signal, weir_error *err)
{
    weir_test_records input = {0};
    weir_status status = read_records(t, list, signal, &input, err);
    if (status == WEIR_OK && input.count > 0) {
        weir_batch *batches[MAX_RECORDS];
        for (size_t i = 0; i < input.count; i++)
            batches[i] = input.items[i].batch;
        status = weir_batch_concat(batches, input.count, &t->input[signal], err);
    }
    weir_test_records_release(&input);
    return status;
}

static weir_status read_case(tester *t, const test_case *c, const weir_pipeline *pipeline,
                             weir_error *err)
{
    bool has_input = false;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        if (c->input[signal] != NULL) WEIR_TRY(read_input(t, c->input[signal], signal, err));
        has_input |= t->input[signal] != NULL;
    }
    if (!has_input)
        return weir_fail_at(err, c->expect->key_position,
                            "this case needs logs, traces or metrics");
    if (c->expect->kind != WEIR_YAML_MAP || c->expect->count == 0)
        return weir_yaml_fail(err, c->expect, "expected a map from nodes or ports to records");

    t->places = weir_arena_zeroed(&t->arena, c->expect->count, sizeof *t->places);
    if (t->places == NULL) return weir_fail_memory(err);
    for (const weir_yaml *item = c->expect->first; item != NULL; item = item->next) {
        place *p = &t->places[t->place_count++];
        WEIR_TRY(find_place(pipeline, item, p, err));
        WEIR_TRY(read_expected(t, c, item, &p->expected, err));
    }
    return WEIR_OK;
}

/* ---- Running ---- */

static void observe(weir_tap *tap, const weir_node *from, size_t port, const weir_node *to,
                    weir_batch *batch)
{
    tester *t = WEIR_CONTAINER_OF(tap, tester, rehearsal.tap);
    for (place *p = t->places; p < t->places + t->place_count && t->observed == WEIR_OK; p++)
        if (p->port == WEIR_NO_PORT ? p->component == to->component
                                    : p->component == from->component && p->port == port)
            t->observed = weir_test_records_add_each(&p->arrived, batch, t->err);
}

/* The case has passed if it leaves the report empty. */
static weir_status run_case(tester *t, const test_case *c, weir_error *err)
{
    const weir_component *receiver = NULL;
    weir_outcome outcome;
    WEIR_TRY(find_receiver(t->rehearsal.blueprint, c, &receiver, err));
    WEIR_TRY(read_case(t, c, receiver->pipeline, err));
    WEIR_TRY(weir_rehearsal_run(&t->rehearsal, receiver, t->input, &outcome, err));
    WEIR_TRY(t->observed);

    if (outcome.verdict != c->verdict)
        weir_write_format(&t->report, "  outcome: expected %s, got %s%s%s\n",
                          verdicts[c->verdict].name, verdicts[outcome.verdict].name,
                          outcome.verdict != WEIR_ACK ? ": " : "", outcome.reason);
    for (place *p = t->places; p < t->places + t->place_count; p++)
        weir_test_records_compare(p->name, &p->expected, &p->arrived, &t->report);
    return t->report.failed ? weir_fail_memory(err) : WEIR_OK;
}

static void end_case(tester *t)
{
    for (; t->place_count > 0; t->place_count--) {
        weir_test_records_release(&t->places[t->place_count - 1].expected);
        weir_test_records_release(&t->places[t->place_count - 1].arrived);
    }
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch_unref(t->input[signal]);
        t->input[signal] = NULL;
    }
    weir_writer_release(&t->report);
}

static weir_status load(tester *t, const char *path, const char *config, test_file *file,
                        weir_error *err)
{
    weir_yaml *root;
    WEIR_TRY(weir_yaml_load(path, &t->arena, &root, err));
    WEIR_TRY(weir_yaml_substitute(root, WEIR_YAML_NATIVE, &t->arena, err));
    WEIR_TRY(weir_options_parse(&(weir_option_reader){&t->arena}, file_options, root, file, err));

    int64_t now_ns = time(NULL) * (int64_t)WEIR_SECOND_NS;
    if (file->now != NULL && (!weir_time_parse(weir_str_of(file->now), &now_ns) || now_ns < 0))
        return weir_option_fail(err, root, "now", "expected a time such as 2026-06-01T12:00:00Z");
    t->rehearsal.start_unix_ns = (uint64_t)now_ns;

    if (config == NULL && file->config == NULL)
        return weir_option_fail(err, root, "config", "name a configuration here or with --config");
    if (config == NULL) {
        const char *slash = file->config[0] == '/' ? NULL : strrchr(path, '/');
        config = weir_arena_format(&t->arena, "%.*s%s", slash != NULL ? (int)(slash + 1 - path) : 0,
                                   path, file->config);
        if (config == NULL) return weir_fail_memory(err);
    }
    return weir_rehearsal_load(&t->rehearsal, config, err);
}

static weir_status run(tester *t, const char *path, const test_flags *given, size_t *failed,
                       weir_error *err)
{
    test_file file = {0};
    size_t passed = 0;
    WEIR_TRY(load(t, path, given->config, &file, err));
    for (const test_case *c = file.cases.items; c < file.cases.items + file.cases.count; c++) {
        if (given->only != NULL && strstr(c->name, given->only) == NULL) continue;
        weir_status status = run_case(t, c, err);
        weir_str report = weir_writer_str(&t->report);
        if (status == WEIR_OK)
            printf("%s %s\n%.*s", report.len == 0 ? "ok  " : "FAIL", c->name,
                   WEIR_STR_ARGS(report));
        ++*(report.len == 0 ? &passed : failed);
        end_case(t);
        WEIR_TRY(status);
    }
    if (passed + *failed == 0)
        return weir_fail(err, WEIR_INVALID, "no case has \"%s\" in its name", given->only);
    printf("%zu passed, %zu failed\n", passed, *failed);
    return weir_print_flush(err);
}

int weir_test_command(int argc, char **argv)
{
    test_flags given = {0};
    weir_strings operands = weir_flags_parse(&usage, argc, argv, &given);
    weir_error err;
    tester t = {.rehearsal.tap.see = observe, .err = &err};
    t.arena = weir_arena_on(&t.rehearsal.pool);
    t.report = weir_writer_on(&t.rehearsal.pool);

    size_t failed = 0;
    weir_status status = run(&t, operands.items[0], &given, &failed, &err);
    weir_arena_release(&t.arena);
    weir_rehearsal_finish(&t.rehearsal);
    if (status != WEIR_OK) return weir_command_error(&err);
    return failed > 0 ? WEIR_EXIT_FAILURE : 0;
}
