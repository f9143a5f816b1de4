/* `weir buffer inspect DIR` */
#include "base/time.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "nodes/processors/durable_buffer/entry.h"
#include "store/journal.h"

#include <inttypes.h>
#include <stdio.h>

static const weir_usage usage = {
    .command = "weir buffer",
    .operands = "inspect DIR",
    .min_operands = 2,
    .max_operands = 2,
    .description =
        "Shows what the directory of a durable_buffer has yet to deliver, and any damage.\n"
        "It changes nothing, and may run beside a weir that uses the directory.",
};

typedef struct contents {
    uint64_t batches[WEIR_SIGNAL_COUNT], records[WEIR_SIGNAL_COUNT];
    uint64_t unreadable;
    uint64_t oldest_ns, newest_ns;
} contents;

static void count(void *context, const weir_journal_record *record)
{
    contents *c = context;
    weir_buffer_entry entry;
    if (!weir_buffer_entry_read(record->bytes, &entry)) {
        c->unreadable++;
        return;
    }
    c->batches[entry.signal]++;
    c->records[entry.signal] += entry.records;
    c->oldest_ns = WEIR_MIN(c->oldest_ns, record->time_ns);
    c->newest_ns = WEIR_MAX(c->newest_ns, record->time_ns);
}

static void print_time(const char *label, uint64_t unix_ns)
{
    char text[WEIR_TIME_SIZE];
    weir_time_format((int64_t)unix_ns, text);
    printf("%s: %s\n", label, text);
}

static void print_finding(uint64_t amount, const char *what)
{
    if (amount > 0) printf("%s: %" PRIu64 "\n", what, amount);
}

int weir_buffer_command(int argc, char **argv)
{
    weir_strings operands = weir_flags_parse(&usage, argc, argv, NULL);
    if (strcmp(operands.items[0], "inspect") != 0)
        return weir_usage_error(&usage, "expected %s", usage.operands);

    weir_pool pool = {0};
    contents c = {.oldest_ns = WEIR_NEVER};
    weir_journal_stats stats;
    weir_error err;
    weir_journal_config config = {weir_system_disk(), &pool, operands.items[1]};
    weir_status status = weir_journal_inspect(&config, count, &c, &stats, &err);
    weir_pool_finish(&pool);
    if (status != WEIR_OK) return weir_command_error(&err);

    printf("segments: %" PRIu64 ", of %" PRIu64 " bytes\n", stats.segments, stats.disk_bytes);
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++)
        printf("%s: %" PRIu64 " records in %" PRIu64 " batches\n", weir_signal_name(signal),
               c.records[signal], c.batches[signal]);
    if (c.oldest_ns != WEIR_NEVER) {
        print_time("oldest", c.oldest_ns);
        print_time("newest", c.newest_ns);
    }
    print_finding(stats.torn_bytes, "bytes of an unfinished write");
    print_finding(stats.damaged_bytes, "damaged bytes");
    print_finding(stats.aside_files, "damaged files kept aside");
    print_finding(stats.newer_segments, "segments in a newer format");
    print_finding(c.unreadable, "records in another format");
    return weir_print_flush(&err) == WEIR_OK ? 0 : weir_command_error(&err);
}
