/* A snapshot as the JSON that the live page draws: page/model.js has its shape. It names nodes and
 * ports, and holds no setting of theirs. */
#pragma once

#include "admin/snapshot.h"

void weir_overview_write(const weir_snapshot *snapshot, weir_writer *out);
