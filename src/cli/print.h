/* Standard output, for commands that must fail if their result could not be written. */
#pragma once

#include "base/status.h"
#include "base/writer.h"

/* Writes out whatever was printed so far. It also fails if an earlier write did. */
WEIR_NODISCARD weir_status weir_print_flush(weir_error *err);
/* Prints what `text` holds, and empties it. The caller still releases it, and flushes at the end.
 */
WEIR_NODISCARD weir_status weir_print(weir_writer *text, weir_error *err);
