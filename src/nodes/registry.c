#include "nodes/registry.h"

/* A type is listed here and nowhere else: `weir_NAME`, which its own file defines. */
// clang-format off
#define NODE_TYPES(X) \
    X(retry_processor) \
    X(error_exporter) \
    X(noop_exporter) \
    /* end */
// clang-format on

#define DECLARE(name) extern const weir_node_type weir_##name;
#define ADDRESS(name) &weir_##name,

NODE_TYPES(DECLARE)

weir_registry weir_builtin_nodes(void)
{
    static const weir_node_type *const types[] = {NODE_TYPES(ADDRESS)};
    return (weir_registry){types, WEIR_COUNT_OF(types)};
}
