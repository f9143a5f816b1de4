/* The format wants all series of a family together, so each family makes its own pass over the
 * nodes. Series that are still zero are written too: a rate needs a sample to start from. */
#include "admin/metrics.h"

#include "base/json_writer.h"
#include "base/map.h"

#include <inttypes.h>
#include <stdio.h>

enum { NAME_SIZE = 128, BOUND_SIZE = 32 };

/* A series. Its labels are those that are not NULL. */
typedef struct series {
    const char *name;
    const weir_node_totals *node;
    const char *port, *signal;
    const char *label, *label_value;
} series;

static void write_escaped(weir_writer *out, const char *text, bool quoted)
{
    for (; *text != '\0'; text++) {
        if (*text == '\n' || *text == '\\' || (quoted && *text == '"')) weir_write_byte(out, '\\');
        weir_write_byte(out, *text == '\n' ? 'n' : *text);
    }
}

static void write_family(weir_writer *out, const char *name, const char *type, const char *help)
{
    weir_write_format(out, "# HELP %s ", name);
    write_escaped(out, help, false);
    weir_write_format(out, "\n# TYPE %s %s\n", name, type);
}

static void write_label(weir_writer *out, const char *name, const char *value)
{
    if (value == NULL) return;
    weir_json_write_comma(out);
    weir_write_format(out, "%s=\"", name);
    write_escaped(out, value, true);
    weir_write_byte(out, '"');
}

static void write_series(weir_writer *out, series s, const char *suffix)
{
    weir_write_format(out, "%s%s{", s.name, suffix);
    write_label(out, "pipeline", s.node->pipeline);
    write_label(out, "node", s.node->component->spec->id);
    write_label(out, "port", s.port);
    write_label(out, "signal", s.signal);
    write_label(out, s.label, s.label_value);
    weir_write_text(out, "} ");
}

static void write_sample(weir_writer *out, series s, const char *suffix, uint64_t value)
{
    write_series(out, s, suffix);
    weir_write_format(out, "%" PRIu64 "\n", value);
}

static const weir_node_totals *end_of(const weir_snapshot *snapshot)
{
    return snapshot->nodes + snapshot->node_count;
}

static bool carries_data(const weir_node_totals *node)
{
    return node->component->spec->kind != WEIR_EXTENSION;
}

/* ---- Nodes ---- */

/* WEIR_TALLY_COUNT stands for the records that are held. */
static void write_tally(const weir_snapshot *snapshot, weir_tally tally, weir_writer *out)
{
    static const char *const helps[WEIR_TALLY_COUNT + 1] = {
        [WEIR_RECEIVED] = "Records that came to the node.",
        [WEIR_CREATED] = "Records that the node made: copies, resends and summaries.",
        [WEIR_DELIVERED] = "Records sent to a port, or confirmed by a destination.",
        [WEIR_FILTERED] = "Records dropped because the configuration says so.",
        [WEIR_ABSORBED] = "Records taken into a summary or onto disk.",
        [WEIR_REFUSED] = "Records that the node nacked.",
        [WEIR_TALLY_COUNT] = "Records that the node holds now.",
    };
    bool held = tally == WEIR_TALLY_COUNT;
    char name[NAME_SIZE] = "weir_node_held_records";
    if (!held) snprintf(name, sizeof name, "weir_node_%s_records_total", weir_tally_name(tally));
    write_family(out, name, held ? "gauge" : "counter", helps[tally]);
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        for (weir_signal signal = 0; carries_data(node) && signal < WEIR_SIGNAL_COUNT; signal++) {
            const weir_counter *counts = node->stats->tally[signal];
            write_sample(out, (series){name, node, .signal = weir_signal_name(signal)}, "",
                         held ? weir_tally_held(counts) : weir_counter_read(&counts[tally]));
        }
    }
}

static void write_nodes(const weir_snapshot *snapshot, weir_writer *out)
{
    series info = {"weir_node_info", .label = "type"}, queued = {"weir_node_queued_batches"};
    write_family(out, info.name, "gauge", "Always 1. It gives the node's type.");
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        info.node = node;
        info.label_value = weir_urn_short(node->component->spec->urn);
        write_sample(out, info, "", 1);
    }
    write_family(out, queued.name, "gauge", "Batches that wait in front of the node.");
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        queued.node = node;
        if (carries_data(node))
            write_sample(out, queued, "", weir_counter_read(&node->stats->queued));
    }
    for (weir_tally tally = 0; tally <= WEIR_TALLY_COUNT; tally++)
        write_tally(snapshot, tally, out);
}

/* ---- Ports ---- */

typedef struct flow_family {
    const char *name, *type, *help;
    void (*write)(weir_writer *out, series s, const weir_flow *flow);
    size_t counter_at; /* In a weir_flow, if there is no `write`. */
} flow_family;

static void write_nacks(weir_writer *out, series s, const weir_flow *flow)
{
    s.label = "reason";
    for (weir_cause cause = 0; cause < WEIR_CAUSE_COUNT; cause++) {
        s.label_value = weir_cause_name(cause);
        write_sample(out, s, "", weir_counter_read(&flow->nacks[cause]));
    }
}

static void write_in_flight(weir_writer *out, series s, const weir_flow *flow)
{
    write_sample(out, s, "", weir_flow_in_flight(flow));
}

static void write_latency(weir_writer *out, series s, const weir_flow *flow)
{
    char bound[BOUND_SIZE];
    series bucket = s;
    bucket.label = "le";
    uint64_t count = 0, bound_ns = WEIR_FIRST_LATENCY_BOUND_NS;
    for (size_t i = 0; i < WEIR_LATENCY_BUCKETS; i++, bound_ns *= WEIR_LATENCY_GROWTH) {
        snprintf(bound, sizeof bound, "%g", (double)bound_ns / 1e9);
        bucket.label_value = i + 1 < WEIR_LATENCY_BUCKETS ? bound : "+Inf";
        count += weir_counter_read(&flow->latency[i]);
        write_sample(out, bucket, "_bucket", count);
    }
    write_series(out, s, "_sum");
    weir_write_format(out, "%.9f\n", (double)weir_counter_read(&flow->latency_sum_ns) / 1e9);
    write_sample(out, s, "_count", count);
}

static const flow_family flow_families[] = {
    {"weir_port_batches_total", "counter", "Batches sent through the port.",
     .counter_at = offsetof(weir_flow, batches)},
    {"weir_port_records_total", "counter", "Records sent through the port.",
     .counter_at = offsetof(weir_flow, records)},
    {"weir_port_bytes_total", "counter", "Bytes sent through the port, before compression.",
     .counter_at = offsetof(weir_flow, bytes)},
    {"weir_port_acks_total", "counter", "Batches that were delivered whole.",
     .counter_at = offsetof(weir_flow, acks)},
    {"weir_port_partial_acks_total", "counter", "Batches of which a destination rejected a part.",
     .counter_at = offsetof(weir_flow, partials)},
    {"weir_port_nacks_total", "counter", "Batches that were not delivered.", write_nacks},
    {"weir_port_in_flight_batches", "gauge", "Batches that have no outcome yet.", write_in_flight},
    {"weir_port_ack_duration_seconds", "histogram", "The time from a batch's sending to its ack.",
     write_latency},
};

static void write_flows(const weir_snapshot *snapshot, const flow_family *family, weir_writer *out)
{
    write_family(out, family->name, family->type, family->help);
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        const weir_node_config *spec = node->component->spec;
        for (size_t port = 0; port < spec->ports.count; port++) {
            for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
                const weir_flow *flow = &node->stats->flows[port][signal];
                series s = {family->name, node, spec->ports.items[port].name,
                            weir_signal_name(signal)};
                if (family->write != NULL)
                    family->write(out, s, flow);
                else
                    write_sample(
                        out, s, "",
                        weir_counter_read((const void *)((const char *)flow + family->counter_at)));
            }
        }
    }
}

/* ---- The types' own ---- */

/* Types that use one name share the family, with the help of the first. */
static void write_own_family(const weir_snapshot *snapshot, const weir_metric *metric,
                             weir_writer *out)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "weir_%s%s", metric->name, metric->is_gauge ? "" : "_total");
    write_family(out, name, metric->is_gauge ? "gauge" : "counter", metric->help);
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        const weir_metric *own = node->component->type->metrics;
        for (size_t i = 0; own != NULL && own[i].name != NULL; i++) {
            if (strcmp(own[i].name, metric->name) == 0)
                write_sample(out, (series){name, node}, "",
                             weir_counter_read(&node->stats->metrics[i]));
        }
    }
}

static void write_own(const weir_snapshot *snapshot, weir_writer *out)
{
    weir_map written = weir_map_on(out->pool);
    for (const weir_node_totals *node = snapshot->nodes; node < end_of(snapshot); node++) {
        for (const weir_metric *m = node->component->type->metrics; m != NULL && m->name != NULL;
             m++) {
            if (weir_map_get(&written, weir_str_of(m->name)) != NULL) continue;
            out->failed |= !weir_map_put(&written, weir_str_of(m->name), out);
            write_own_family(snapshot, m, out);
        }
    }
    weir_map_release(&written);
}

/* ---- The process ---- */

static void write_gauge(weir_writer *out, const char *name, uint64_t value, const char *help)
{
    write_family(out, name, "gauge", help);
    weir_write_format(out, "%s %" PRIu64 "\n", name, value);
}

static double seconds_of(uv_timeval_t time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void write_process(const weir_snapshot *snapshot, weir_writer *out)
{
    const weir_engine *engine = snapshot->engine;
    write_gauge(out, "weir_cores", engine->core_count, "Threads that run pipelines.");
    write_gauge(out, "weir_config_generation", snapshot->blueprint->generation,
                "The running configuration's number, which rises with reloads.");
    write_gauge(out, "weir_memory_used_bytes", snapshot->used_bytes,
                "Memory that counts against the budget.");
    write_gauge(out, "weir_memory_budget_bytes", engine->budget_bytes,
                "The byte budget of all cores together, or 0 for none.");
    write_gauge(out, "process_resident_memory_bytes", snapshot->resident_bytes, "Resident memory.");

    uv_rusage_t usage;
    if (uv_getrusage(&usage) != 0) return;
    write_family(out, "process_cpu_seconds_total", "counter", "User and system CPU time.");
    weir_write_format(out, "process_cpu_seconds_total %.6f\n",
                      seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime));
}

void weir_metrics_write(const weir_snapshot *snapshot, weir_writer *out)
{
    write_process(snapshot, out);
    write_nodes(snapshot, out);
    for (size_t i = 0; i < WEIR_COUNT_OF(flow_families); i++)
        write_flows(snapshot, &flow_families[i], out);
    write_own(snapshot, out);
}
