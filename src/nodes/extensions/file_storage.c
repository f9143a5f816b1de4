/* extension:file_storage. It only names a directory, as the Collector's configurations expect;
 * each component that refers to it keeps its own journal there. */
#include "nodes/common/storage.h"

static const weir_option options[] = {
    {"directory", WEIR_FIELD(STRING, weir_storage_config, directory),
     .default_text = "/var/lib/weir/storage",
     .help = "Where the components that name this extension keep their files."},
    {"create_directory", WEIR_IGNORED("a missing directory is always made")},
    {"directory_permissions", WEIR_IGNORED("only the owner can read what weir stores")},
    {"fsync", WEIR_IGNORED("weir always syncs")},
    {"timeout", WEIR_IGNORED("a directory that is in use is refused at once")},
    {"compaction", WEIR_IGNORED("finished files are removed as weir runs")},
    {"recreate", WEIR_IGNORED("damaged files are always set aside")},
    {0},
};

static weir_status check(weir_component *component, WEIR_UNUSED weir_option_reader *reader,
                         weir_error *err)
{
    if (((const weir_storage_config *)component->config)->directory[0] != '\0') return WEIR_OK;
    return weir_component_fail(err, component, "directory", "must not be empty");
}

const weir_node_type weir_file_storage_extension = {
    .urn = "urn:otel:extension:file_storage",
    .summary = "Names a directory for other components' `storage`.",
    .options = options,
    .config_size = sizeof(weir_storage_config),
    .offers = WEIR_STORAGE,
    .check = check,
};
