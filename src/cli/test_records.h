/* The records of a case of `weir test`, and how those expected are paired with those that came. */
#pragma once

#include "cli/written_record.h"

/* One record, as a batch of its own. */
typedef struct weir_test_record {
    weir_batch *batch;
    const weir_yaml *written; /* Unless it arrived. */
    /* The expected record that it answers, or the other way round. */
    struct weir_test_record *partner;
    bool tried;
} weir_test_record;

typedef struct weir_test_records {
    weir_test_record *items;
    size_t count, capacity;
} weir_test_records;

/* Takes the batch, which has one record, on failure too. */
WEIR_NODISCARD weir_status weir_test_records_add(weir_test_records *list, weir_batch *batch,
                                                 const weir_yaml *written, weir_error *err);
/* Borrows a batch that arrived, of any size and form. */
WEIR_NODISCARD weir_status weir_test_records_add_each(weir_test_records *list, weir_batch *batch,
                                                      weir_error *err);
void weir_test_records_release(weir_test_records *list);

/* Pairs the two lists, in any order. If a record is left over, it explains that in `report` under
 * the heading `name`. That is also where a failed allocation shows. */
void weir_test_records_compare(const char *name, weir_test_records *expected,
                               weir_test_records *arrived, weir_writer *report);
