/* What is refused where a request enters, and what protobuf's oddities are taken to mean. */
#include "pdata/any_value.h"
#include "pdata/otlp/check.h"
#include "pdata/otlp/otlp_batch.h"
#include "unit/pdata/dump.h"
#include "unit/pdata/sample.h"
#include "unit/test.h"

static weir_pool pool;
static weir_error err;

static weir_status from_bytes(weir_signal signal, weir_str bytes, uint32_t max_depth,
                              weir_batch **out)
{
    weir_slice slice;
    assert_true(weir_slice_copy(&pool, bytes, &slice));
    weir_status status = weir_batch_from_otlp(&pool, signal, slice, max_depth, out, &err);
    weir_slice_release(&slice);
    return status;
}

/* A request whose second record has these bytes. */
static weir_status from_record(weir_signal signal, weir_str record, uint32_t max_depth,
                               weir_batch **out)
{
    weir_writer request = weir_writer_on(&pool);
    size_t resource = weir_pb_begin(&request, WEIR_REQUEST_RESOURCES);
    size_t scope = weir_pb_begin(&request, WEIR_RESOURCE_GROUP_SCOPES);
    weir_pb_write_bytes(&request, WEIR_SCOPE_GROUP_RECORDS, WEIR_STR(""));
    weir_pb_write_bytes(&request, WEIR_SCOPE_GROUP_RECORDS, record);
    weir_pb_end(&request, scope);
    weir_pb_end(&request, resource);
    weir_status status = from_bytes(signal, weir_writer_str(&request), max_depth, out);
    weir_writer_release(&request);
    return status;
}

TEST(a_refusal_names_the_place_and_the_cause)
{
    static const struct {
        weir_signal signal;
        weir_str record;
        const char *message;
    } cases[] = {
        {WEIR_LOGS, WEIR_STR_INIT("\x1a\x05xy"),
         "invalid OTLP logs request at resourceLogs[0].scopeLogs[0].logRecords[1].severityText: "
         "truncated field"},
        {WEIR_LOGS, WEIR_STR_INIT("\x32\x00\x32\x07\x0a\x01k\x12\x02\x18\x80"),
         "attributes[1].value.intValue: truncated or overlong varint"},
        {WEIR_LOGS, WEIR_STR_INIT("\x09\x01\x02"), "timeUnixNano: truncated field"},
        {WEIR_LOGS, WEIR_STR_INIT("\x0a\x00"), "timeUnixNano: wire type 2 where 1 was expected"},
        {WEIR_LOGS, WEIR_STR_INIT("\x00\x00"), "logRecords[1]: invalid field tag"},
        {WEIR_LOGS, WEIR_STR_INIT("\x27"), "logRecords[1]: invalid wire type"},
        {WEIR_TRACES, WEIR_STR_INIT("\x85\x01\x00"), "spans[1].flags: truncated field"},
        {WEIR_METRICS, WEIR_STR_INIT("\x4a\x05\x0a\x03\x32\x01\x00"),
         "histogram.dataPoints[0].bucketCounts: the last number of a packed list is cut short"},
    };
    for (size_t i = 0; i < WEIR_COUNT_OF(cases); i++) {
        weir_batch *batch;
        assert_int_equal(
            from_record(cases[i].signal, cases[i].record, WEIR_DEFAULT_MAX_DEPTH, &batch),
            WEIR_INVALID);
        assert_null(batch);
        assert_contains(err.message, cases[i].message);
    }
}

static void write_nested(weir_writer *out, uint32_t number, uint32_t depth)
{
    size_t value = weir_pb_begin(out, number);
    if (depth > 0) {
        size_t array = weir_pb_begin(out, WEIR_ANY_ARRAY);
        write_nested(out, WEIR_LIST_VALUES, depth - 1);
        weir_pb_end(out, array);
    }
    weir_pb_end(out, value);
}

TEST(nesting_is_allowed_up_to_the_limit)
{
    weir_writer record = weir_writer_on(&pool);
    write_nested(&record, WEIR_LOG_RECORD_BODY, 64);
    weir_batch *batch;
    assert_ok(from_record(WEIR_LOGS, weir_writer_str(&record), 64, &batch), err);
    weir_batch_unref(batch);
    assert_int_equal(from_record(WEIR_LOGS, weir_writer_str(&record), 63, &batch), WEIR_INVALID);
    assert_contains(err.message, "logRecords[1].body.arrayValue.values[0]");
    assert_contains(err.message, "...: a value is nested more than 63 levels deep");
    weir_writer_release(&record);
}

TEST(a_plain_request_is_shared_and_not_copied)
{
    for (weir_signal signal = 0; signal < WEIR_SIGNAL_COUNT; signal++) {
        weir_batch *sample =
                       sample_batch(&pool, &(weir_random){signal}, signal, 100, SAMPLE_ANYTHING),
                   *batch;
        assert_ok(
            weir_batch_from_otlp(&pool, signal, weir_otlp_batch_bytes(sample), 64, &batch, &err),
            err);
        assert_ptr_equal(weir_otlp_batch_bytes(batch).ptr, weir_otlp_batch_bytes(sample).ptr);
        assert_int_equal(batch->records, 100);
        weir_batch_unref(batch);
        weir_batch_unref(sample);
    }
    weir_batch *empty;
    assert_ok(weir_batch_from_otlp(&pool, WEIR_LOGS, (weir_slice){0}, 64, &empty, &err), err);
    assert_int_equal(empty->records, 0);
    weir_batch_unref(empty);
}

/* The check with no shortcuts. */
static bool is_well_formed(const weir_otlp_message *message, weir_str bytes)
{
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        bool packed = known->label == WEIR_OTLP_PACKED;
        if (known->kind == WEIR_OTLP_UNKNOWN ||
            (packed && (field.tag & 7) == WEIR_OTLP_WIRE_TYPE(known->kind)))
            continue;
        if (field.tag != known->tag ||
            (known->message != NULL && !is_well_formed(known->message, field.bytes)))
            return false;
        for (uint64_t bits; packed && field.bytes.len > 0;)
            if (!weir_otlp_next_packed(known->kind, &field.bytes, &bits)) return false;
    }
    return reader.fault == NULL;
}

TEST(the_shortcuts_accept_exactly_what_a_full_walk_does)
{
    weir_random random = {7};
    size_t refused = 0, tried = 0;
    for (int round = 0; round < 30; round++) {
        weir_signal signal = round % WEIR_SIGNAL_COUNT;
        weir_batch *sample = sample_batch(&pool, &random, signal, 1, 0);
        weir_slice bytes;
        assert_true(weir_slice_copy(&pool, weir_slice_str(weir_otlp_batch_bytes(sample)), &bytes));
        for (size_t i = 0; i < 3 * bytes.len; i++, tried++) {
            char *at = &bytes.buf->data[i / 3], before = *at;
            *at = (char)(i % 3 == 0 ? before + 1 : i % 3 == 1 ? before - 1 : before ^ 0x80);
            weir_otlp_summary summary;
            bool valid =
                weir_otlp_check(signal, weir_slice_str(bytes), 64, &summary, NULL) == WEIR_OK;
            assert_int_equal(valid,
                             is_well_formed(weir_otlp_request(signal), weir_slice_str(bytes)));
            refused += !valid;
            *at = before;
        }
        weir_slice_release(&bytes);
        weir_batch_unref(sample);
    }
    assert_in_range(refused, tried / 10, tried - tried / 10);
}

static void write_padded(weir_writer *out, weir_random *random, uint64_t value)
{
    weir_pb_write_raw_varint(out, value);
    if (value >> 56 != 0 || weir_random_below(random, 10) != 0) return;
    out->buf->data[out->len - 1] |= (char)0x80;
    weir_write_byte(out, 0);
}

static void write_odd_field(weir_writer *out, weir_random *random, weir_pb_field field)
{
    write_padded(out, random, field.tag);
    if ((field.tag & 7) == WEIR_PB_BYTES) {
        write_padded(out, random, field.bytes.len);
        weir_write_str(out, field.bytes);
    } else if ((field.tag & 7) == WEIR_PB_VARINT) {
        write_padded(out, random, field.value);
    } else {
        weir_otlp_write_bits(out, field.tag & 7, field.value);
    }
}

/* Writes the same message in a way that no encoder would. */
static void write_oddly(weir_writer *out, weir_random *random, const weir_otlp_message *message,
                        weir_str bytes)
{
    weir_pb_reader reader = weir_pb_reader_on(bytes);
    for (weir_pb_field field; weir_pb_next(&reader, &field);) {
        const weir_otlp_field *known = weir_otlp_field_of(message, field.tag);
        bool odd = known->kind != WEIR_OTLP_UNKNOWN && known->label != WEIR_OTLP_REPEATED &&
                   weir_random_below(random, 4) == 0;
        for (uint32_t rival = 1;
             odd && known->label == WEIR_OTLP_ONEOF && rival <= WEIR_OTLP_MAX_NUMBER; rival++)
            if (message->fields[rival].label == WEIR_OTLP_ONEOF)
                write_odd_field(out, random, (weir_pb_field){message->fields[rival].tag, 9});

        weir_writer inner = weir_writer_on(&pool);
        if (known->message != NULL) {
            write_oddly(&inner, random, known->message, field.bytes);
            weir_pb_reader parts = weir_pb_reader_on(weir_writer_str(&inner));
            const char *from = parts.at;
            for (weir_pb_field skipped; odd && weir_pb_next(&parts, &skipped); from = parts.at)
                write_odd_field(
                    out, random,
                    (weir_pb_field){field.tag, .bytes = {from, (size_t)(parts.at - from)}});
            field.bytes = (weir_str){from, (size_t)(parts.end - from)};
        } else if (odd && known->label == WEIR_OTLP_PACKED) {
            uint64_t bits;
            if (weir_otlp_next_packed(known->kind, &field.bytes, &bits))
                write_odd_field(
                    out, random,
                    (weir_pb_field){WEIR_PB_TAG(field.tag >> 3, WEIR_OTLP_WIRE_TYPE(known->kind)),
                                    bits});
        } else if (odd) {
            write_odd_field(out, random, (weir_pb_field){field.tag, 9, WEIR_STR("overwritten")});
        }
        write_odd_field(out, random, field);
        weir_writer_release(&inner);
    }
}

TEST(every_legal_encoding_means_the_same)
{
    weir_random random = {3};
    for (int round = 0; round < 60; round++) {
        weir_signal signal = round % WEIR_SIGNAL_COUNT;
        weir_batch *sample = sample_batch(&pool, &random, signal, 8, SAMPLE_ANYTHING), *batch;
        weir_writer odd = weir_writer_on(&pool);
        write_oddly(&odd, &random, weir_otlp_request(signal),
                    weir_slice_str(weir_otlp_batch_bytes(sample)));
        assert_ok(from_bytes(signal, weir_writer_str(&odd), 64, &batch), err);
        assert_same_records(batch, sample, 0);
        assert_int_equal(batch->items, sample->items);

        weir_otlp_summary summary;
        assert_ok(weir_otlp_check(signal, weir_slice_str(weir_otlp_batch_bytes(batch)), 64,
                                  &summary, &err),
                  err);
        assert_true(summary.plain);
        weir_writer_release(&odd);
        weir_batch_unref(batch);
        weir_batch_unref(sample);
    }
    assert_int_equal(pool.used_bytes, 0);
}

TEST(a_rewrite_keeps_unknown_fields_and_forgets_an_evicted_member)
{
    /* The body is [true], then "s", then [7]. Field 4 is unknown. */
    weir_batch *batch;
    assert_ok(
        from_record(
            WEIR_LOGS,
            WEIR_STR("\x22\x01?\x2a\x0f\x2a\x04\x0a\x02\x10\x01\x0a\x01s\x2a\x04\x0a\x02\x18\x07"),
            64, &batch),
        err);
    assert_true(weir_str_ends_with(weir_slice_str(weir_otlp_batch_bytes(batch)),
                                   WEIR_STR("\x2a\x06\x2a\x04\x0a\x02\x18\x07\x22\x01?")));
    weir_batch_unref(batch);
}

TEST(records_in_the_legacy_field_of_scopes_are_not_lost)
{
    weir_batch *batch;
    assert_ok(from_bytes(WEIR_LOGS, WEIR_STR("\x0a\x07\xc2\x3e\x04\x12\x00\x12\x00"), 64, &batch),
              err);
    assert_int_equal(batch->records, 2);
    weir_batch_unref(batch);
    assert_ok(
        from_bytes(WEIR_LOGS, WEIR_STR("\x0a\x09\xc2\x3e\x02\x12\x00\x12\x02\x12\x00"), 64, &batch),
        err);
    assert_int_equal(batch->records, 1); /* Both fields hold the same record. */
    weir_batch_unref(batch);
}

TEST_MAIN(cmocka_unit_test(a_refusal_names_the_place_and_the_cause),
          cmocka_unit_test(nesting_is_allowed_up_to_the_limit),
          cmocka_unit_test(a_plain_request_is_shared_and_not_copied),
          cmocka_unit_test(the_shortcuts_accept_exactly_what_a_full_walk_does),
          cmocka_unit_test(every_legal_encoding_means_the_same),
          cmocka_unit_test(a_rewrite_keeps_unknown_fields_and_forgets_an_evicted_member),
          cmocka_unit_test(records_in_the_legacy_field_of_scopes_are_not_lost))
