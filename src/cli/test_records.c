#include "cli/test_records.h"

#include "pdata/otlp/otlp_batch.h"

weir_status weir_test_records_add(weir_test_records *list, weir_batch *batch,
                                  const weir_yaml *written, weir_error *err)
{
    if (weir_otlp_batch_join(batch, err) != WEIR_OK ||
        !WEIR_RESERVE(batch->pool, list->items, list->capacity, list->count + 1)) {
        weir_batch_unref(batch);
        return weir_fail_memory(err);
    }
    list->items[list->count++] = (weir_test_record){batch, written};
    return WEIR_OK;
}

void weir_test_records_release(weir_test_records *list)
{
    for (size_t i = 0; i < list->count; i++)
        weir_batch_unref(list->items[i].batch);
    weir_free(list->items);
}

weir_status weir_test_records_add_each(weir_test_records *list, weir_batch *batch, weir_error *err)
{
    weir_batch *bytes, *one;
    WEIR_TRY(weir_batch_convert(batch, WEIR_FORM_OTLP, NULL, &bytes, err));
    uint8_t *mask = weir_alloc_zeroed(batch->pool, bytes->records, 1);
    weir_status status = mask != NULL ? WEIR_OK : weir_fail_memory(err);
    for (uint32_t row = 0; status == WEIR_OK && row < bytes->records; mask[row++] = 0) {
        mask[row] = 1;
        status = weir_batch_take(bytes, WEIR_LEVEL_RECORD, mask, &one, err);
        if (status == WEIR_OK) status = weir_test_records_add(list, one, NULL, err);
    }
    weir_free(mask);
    weir_batch_unref(bytes);
    return status;
}

/* ---- Comparing ---- */

static bool matches(weir_writer *report, const weir_test_record *expected,
                    const weir_test_record *arrived)
{
    size_t before = report->len;
    bool same =
        expected->batch->signal == arrived->batch->signal &&
        weir_written_record_matches(expected->written, expected->batch, arrived->batch, report);
    report->len = before;
    return same;
}

/* An expected record names only some fields, so it may fit several. If all of those are taken, it
 * asks their partners to move to others. */
static bool find_partner(weir_writer *report, weir_test_records *arrived,
                         weir_test_record *expected)
{
    for (int displacing = 0; displacing <= 1; displacing++) {
        for (weir_test_record *r = arrived->items; r != arrived->items + arrived->count; r++) {
            if (r->tried || (r->partner != NULL) != displacing || !matches(report, expected, r))
                continue;
            r->tried = true;
            if (displacing && !find_partner(report, arrived, r->partner)) continue;
            r->partner = expected;
            expected->partner = r;
            return true;
        }
    }
    return false;
}

/* An expected record that found no partner is shown against the first that is left over. */
static void explain_expected(weir_writer *report, weir_test_records *arrived,
                             weir_test_record *expected)
{
    weir_position at = expected->written->position;
    for (size_t i = 0; i < arrived->count; i++) {
        weir_test_record *r = &arrived->items[i];
        if (r->partner != NULL || r->batch->signal != expected->batch->signal) continue;
        r->partner = expected;
        weir_write_format(report, "    differs from %s:%u\n", at.file, at.line);
        weir_written_record_matches(expected->written, expected->batch, r->batch, report);
        return;
    }
    weir_write_format(report, "    missing (%s:%u): ", at.file, at.line);
    weir_written_record_print(expected->batch, report);
    weir_write_byte(report, '\n');
}

void weir_test_records_compare(const char *name, weir_test_records *expected,
                               weir_test_records *arrived, weir_writer *report)
{
    size_t paired = 0;
    for (size_t e = 0; e < expected->count && arrived->count > 0; e++) {
        for (size_t i = 0; i < arrived->count; i++)
            arrived->items[i].tried = false;
        paired += find_partner(report, arrived, &expected->items[e]);
    }
    if (paired == expected->count && paired == arrived->count) return;

    weir_write_format(report, "  %s: expected %zu, got %zu\n", name, expected->count,
                      arrived->count);
    for (size_t e = 0; e < expected->count; e++)
        if (expected->items[e].partner == NULL)
            explain_expected(report, arrived, &expected->items[e]);
    for (size_t i = 0; i < arrived->count; i++) {
        const weir_test_record *r = &arrived->items[i];
        if (r->partner != NULL) continue;
        weir_write_format(report, "    unexpected (%s): ", weir_signal_name(r->batch->signal));
        weir_written_record_print(r->batch, report);
        weir_write_byte(report, '\n');
    }
}
