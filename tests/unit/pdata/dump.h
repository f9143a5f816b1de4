/* A batch as canonical text, for comparing data in tests: one line for each record, with its
 * resource and scope. These fail the running test if anything goes wrong.
 *
 * It shows none of what means nothing: the order of fields and attributes, how records are grouped,
 * whether a default or an empty message was written out, and ids that are all zeros. Unknown fields
 * are left out too. Points, events, links and the members of arrays and maps keep their order. */
#pragma once

#include "pdata/batch.h"

enum {
    DUMP_SORTED =
        1 << 0, /* Sorts the lines, and each record's points, events, links and exemplars. */
    DUMP_REPAIRED = 1 << 1, /* Shows text and ids as a conversion would repair them. */
    DUMP_BY_POINT = 1 << 2, /* One line for each point, so that cutting a metric changes nothing. */
    DUMP_UNSIGNED_ZERO = 1 << 3, /* Shows -0 as 0, since an OTAP stream may lose the sign. */
};

/* The lines of `count` batches of either form, terminated, in the arena. */
char *dump_batches(weir_arena *arena, weir_batch *const *batches, size_t count, unsigned flags);

static inline char *dump_batch(weir_arena *arena, weir_batch *batch, unsigned flags)
{
    return dump_batches(arena, &batch, 1, flags);
}

/* Fails with the first line that differs. */
void assert_same_dump(const char *actual, const char *expected);
void assert_same_records(weir_batch *actual, weir_batch *expected, unsigned flags);
