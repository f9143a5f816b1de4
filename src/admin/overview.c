#include "admin/overview.h"

#include "admin/members.h"

static void write_counter(weir_writer *out, const char *key, const weir_counter *counter)
{
    weir_member_count(out, key, weir_counter_read(counter));
}

static void open_element(weir_writer *out)
{
    weir_json_write_comma(out);
    weir_write_byte(out, '{');
}

static void write_flow(weir_writer *out, weir_signal signal, const weir_flow *flow)
{
    open_element(out);
    weir_member_text(out, "signal", weir_signal_name(signal));
    write_counter(out, "records", &flow->records);
    write_counter(out, "bytes", &flow->bytes);
    write_counter(out, "acks", &flow->acks);
    write_counter(out, "ackNs", &flow->latency_sum_ns);
    write_counter(out, "partials", &flow->partials);
    weir_member_count(out, "inFlight", weir_flow_in_flight(flow));
    weir_member_open(out, "nacks", '{');
    for (weir_cause cause = 0; cause < WEIR_CAUSE_COUNT; cause++)
        write_counter(out, weir_cause_name(cause), &flow->nacks[cause]);
    weir_write_text(out, "}}");
}

static void write_port(weir_writer *out, const weir_node_totals *node, size_t index)
{
    const weir_port_config *port = &node->component->spec->ports.items[index];
    open_element(out);
    weir_member_text(out, "name", port->name);
    weir_member_open(out, "targets", '[');
    for (size_t i = 0; i < port->targets.count; i++) {
        const weir_component *target =
            &node->component->pipeline->components[port->targets.items[i]];
        weir_json_write_comma(out);
        weir_json_write_string(out, weir_str_of(target->name));
    }
    weir_write_byte(out, ']');
    weir_member_open(out, "flows", '[');
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        const weir_flow *flow = &node->stats->flows[index][signal];
        if (weir_counter_read(&flow->batches) > 0) write_flow(out, signal, flow);
    }
    weir_write_text(out, "]}");
}

static void write_counts(weir_writer *out, const weir_node_totals *node)
{
    uint64_t sums[WEIR_TALLY_COUNT] = {0}, held = 0;
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        held += weir_tally_held(node->stats->tally[signal]);
        for (weir_tally tally = 0; tally < WEIR_TALLY_COUNT; tally++)
            sums[tally] += weir_counter_read(&node->stats->tally[signal][tally]);
    }
    weir_member_open(out, "records", '{');
    for (weir_tally tally = 0; tally < WEIR_TALLY_COUNT; tally++)
        weir_member_count(out, weir_tally_name(tally), sums[tally]);
    weir_member_count(out, "held", held);
    weir_write_byte(out, '}');

    const weir_metric *metrics = node->component->type->metrics;
    weir_member_open(out, "metrics", '{');
    for (size_t i = 0; metrics != NULL && metrics[i].name != NULL; i++)
        write_counter(out, metrics[i].name, &node->stats->metrics[i]);
    weir_write_byte(out, '}');
}

static void write_node(weir_writer *out, const weir_node_totals *node)
{
    const weir_node_config *spec = node->component->spec;
    open_element(out);
    weir_member_text(out, "name", node->component->name);
    weir_member_text(out, "id", spec->id);
    weir_member_text(out, "pipeline", node->pipeline);
    weir_member_text(out, "kind", weir_node_kind_name(spec->kind));
    weir_member_text(out, "type", weir_urn_name(spec->urn));
    write_counts(out, node);
    weir_member_open(out, "ports", '[');
    for (size_t i = 0; i < spec->ports.count; i++)
        write_port(out, node, i);
    weir_write_text(out, "]}");
}

static void write_problems(weir_writer *out)
{
    weir_log_problem problems[WEIR_LOG_PROBLEMS];
    size_t count = weir_log_problems(problems);
    weir_member_open(out, "problems", '[');
    for (const weir_log_problem *problem = problems; problem < problems + count; problem++) {
        open_element(out);
        weir_member_time(out, "time", problem->unix_ns);
        weir_member_text(out, "level", problem->level == WEIR_LOG_ERROR ? "error" : "warn");
        weir_member_text(out, "source", problem->source);
        weir_member_text(out, "message", problem->message);
        weir_member_count(out, "count", problem->count);
        weir_write_byte(out, '}');
    }
    weir_write_byte(out, ']');
}

void weir_overview_write(const weir_snapshot *snapshot, weir_writer *out)
{
    weir_write_byte(out, '{');
    weir_member_count(out, "clockMs", uv_hrtime() / WEIR_MILLISECOND_NS);
    weir_member_count(out, "generation", snapshot->blueprint->generation);
    weir_member_count(out, "cores", snapshot->engine->core_count);
    weir_member_count(out, "usedBytes", snapshot->used_bytes);
    weir_member_count(out, "budgetBytes", snapshot->engine->budget_bytes);
    weir_member_open(out, "nodes", '[');
    for (size_t i = 0; i < snapshot->node_count; i++)
        write_node(out, &snapshot->nodes[i]);
    weir_write_byte(out, ']');
    write_problems(out);
    weir_write_text(out, "}\n");
}
