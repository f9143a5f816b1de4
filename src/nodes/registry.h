/* The node types built into weir. */
#pragma once

#include "engine/blueprint.h"

weir_registry weir_builtin_nodes(void);
