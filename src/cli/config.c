/* `weir config convert FILE` */
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "engine/load.h"
#include "nodes/registry.h"

static const weir_usage usage = {
    .command = "weir config",
    .operands = "convert FILE",
    .min_operands = 2,
    .max_operands = 2,
    .description =
        "Checks a configuration of the OpenTelemetry Collector, and prints the native one that\n"
        "weir runs for it. Comments at the top say which destinations senders wait for.\n"
        "Placeholders such as ${env:TOKEN} are printed as they are.",
};

static weir_status print(weir_blueprint *blueprint, const char *source, weir_error *err)
{
    if (blueprint->waits == NULL)
        return weir_fail(err, WEIR_INVALID, "%s is in the native form already", source);
    weir_writer out = weir_writer_on(&blueprint->pool);
    weir_write_text(&out, blueprint->waits);
    weir_yaml_print(blueprint->config.yaml, &out);
    weir_status status = weir_print(&out, err);
    weir_writer_release(&out);
    return status == WEIR_OK ? weir_print_flush(err) : status;
}

int weir_config_command(int argc, char **argv)
{
    weir_strings operands = weir_flags_parse(&usage, argc, argv, NULL);
    if (strcmp(operands.items[0], "convert") != 0)
        return weir_usage_error(&usage, "expected %s", usage.operands);

    weir_cpus cpus;
    weir_cpus_detect(&cpus);
    weir_blueprint_options options = {weir_builtin_nodes(), &cpus, .disk = weir_system_disk()};
    weir_blueprint *blueprint;
    weir_error err;
    weir_status status = weir_load_blueprint(operands.items[1], &options, &blueprint, &err);
    if (status == WEIR_OK) status = print(blueprint, operands.items[1], &err);
    weir_blueprint_destroy(blueprint);
    return status == WEIR_OK ? 0 : weir_command_error(&err);
}
