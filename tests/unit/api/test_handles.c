/* The parts of the public API that need no engine: batches, queries and sketches. */
#include "base/pool.h"
#include "unit/test.h"

#include <math.h>
#include <stdio.h>
#include <weir/weir.h>

static const char json[] = "{\"resourceLogs\":[{\"scopeLogs\":[{\"logRecords\":["
                           "{\"severityText\":\"ERROR\"},{\"severityText\":\"INFO\"},"
                           "{\"severityText\":\"INFO\"}]}]}]}";
static const libweir_request logs = {LIBWEIR_LOGS, LIBWEIR_JSON, json, sizeof json - 1};
static const char split[] = "logs | if (severity_text == \"ERROR\") { route_to \"errors\" }";
static libweir_error err;

#define assert_done(call) \
    if ((call) != LIBWEIR_OK) fail_msg("%s", err.message)

/* Counts the records of the default port, and of `errors`. */
static libweir_status count(void *records, const libweir_output *outputs, size_t output_count,
                            WEIR_UNUSED libweir_error *cause)
{
    for (size_t i = 0; i < output_count; i++) {
        if (outputs[i].port != NULL) assert_string_equal(outputs[i].port, "errors");
        ((size_t *)records)[outputs[i].port != NULL] = libweir_batch_records(outputs[i].batch);
    }
    return LIBWEIR_OK;
}

/* From JSON to protobuf and back to a batch, which is routed. */
static libweir_status route(libweir_pool *pool, libweir_router *router, size_t records[2])
{
    libweir_batch *first = NULL, *second = NULL;
    libweir_bytes protobuf = {0};
    libweir_query *query = NULL;
    libweir_status status = libweir_batch_from_otlp(pool, &logs, &first, &err);
    if (!status) status = libweir_batch_to_otlp(first, LIBWEIR_PROTOBUF, &protobuf, &err);
    libweir_request again = {LIBWEIR_LOGS, LIBWEIR_PROTOBUF, protobuf.data, protobuf.size};
    if (!status) status = libweir_batch_from_otlp(pool, &again, &second, &err);
    libweir_bytes_release(&protobuf);
    libweir_batch_unref(first);
    if (!status) status = libweir_query_compile(pool, split, NULL, &query, &err);
    if (!status) status = libweir_query_run(query, second, router, records, &err);
    libweir_query_destroy(query);
    libweir_batch_unref(second);
    return status;
}

static bool counts_down(void *left)
{
    return --*(int *)left == 0;
}

TEST(a_query_routes_or_fails_cleanly_whichever_allocation_fails)
{
    for (int failing = 1, left = 0; left <= 0; failing++) {
        libweir_pool *pool = libweir_pool_create();
        left = failing;
        ((weir_pool *)pool)->should_fail = counts_down;
        ((weir_pool *)pool)->should_fail_context = &left;
        size_t records[2] = {0};
        libweir_status status = route(pool, count, records);
        if (status != LIBWEIR_NO_MEMORY || left > 0) {
            assert_done(status);
            assert_true(records[0] == 2 && records[1] == 1);
        }
        assert_done(libweir_pool_destroy(pool, &err));
    }
}

static libweir_status refuse(WEIR_UNUSED void *context, WEIR_UNUSED const libweir_output *outputs,
                             WEIR_UNUSED size_t output_count, libweir_error *cause)
{
    *cause = (libweir_error){"the queue is full"};
    return LIBWEIR_FULL;
}

TEST(mistakes_get_an_error_that_names_them)
{
    libweir_pool *pool = libweir_pool_create(), *other = libweir_pool_create();
    assert_int_equal(route(pool, refuse, NULL), LIBWEIR_FULL);
    assert_contains(err.message, "the queue is full");

    libweir_query *query;
    const char *ports[] = {"warnings", NULL};
    assert_int_equal(libweir_query_compile(pool, split, ports, &query, &err), LIBWEIR_INVALID);
    assert_null(query);
    assert_contains(err.message, "errors");

    libweir_batch *batch;
    assert_done(libweir_query_compile(pool, split, NULL, &query, &err));
    assert_done(libweir_batch_from_otlp(other, &logs, &batch, &err));
    assert_int_equal(libweir_query_run(query, batch, count, NULL, &err), LIBWEIR_INVALID);
    assert_contains(err.message, "not on the query's pool");
    assert_int_equal(libweir_pool_destroy(other, &err), LIBWEIR_INVALID);
    assert_contains(err.message, "still in use");

    libweir_batch_unref(batch);
    libweir_query_destroy(query);
    assert_done(libweir_pool_destroy(pool, &err));
    assert_done(libweir_pool_destroy(other, &err));
}

/* Has seen the numbers `first` to `first + 499`, or that many items and "often" 1,000 times. */
static libweir_sketch *half_filled(libweir_pool *pool, libweir_sketch_type type, int first)
{
    libweir_sketch *sketch;
    assert_done(libweir_sketch_create(pool, &(libweir_sketch_params){type}, &sketch, &err));
    for (int i = 0; i < 500; i++) {
        double value = first + i;
        assert_done(type <= LIBWEIR_HLL
                        ? libweir_sketch_add_numbers(sketch, &value, 1, &err)
                        : libweir_sketch_add_item(sketch, &value, sizeof value, 1, &err));
    }
    if (type > LIBWEIR_HLL) assert_done(libweir_sketch_add_item(sketch, "often", 5, 1000, &err));
    return sketch;
}

TEST(each_sketch_merges_through_its_frame_and_estimates_only_its_own_kind)
{
    libweir_pool *pool = libweir_pool_create();
    for (libweir_sketch_type type = LIBWEIR_DDSKETCH; type <= LIBWEIR_COUNT_MIN; type++) {
        libweir_sketch *low = half_filled(pool, type, 1), *high = half_filled(pool, type, 501);
        libweir_bytes frame;
        assert_done(libweir_sketch_to_frame(high, &frame, &err));
        libweir_sketch_destroy(high);
        assert_done(libweir_sketch_from_frame(pool, &(libweir_sketch_params){type}, frame.data,
                                              frame.size, &high, &err));
        assert_done(libweir_sketch_merge(low, high, &err));

        const double truths[] = {750, 1000, 2000};
        const double estimates[] = {libweir_sketch_quantile(low, 0.75),
                                    libweir_sketch_cardinality(low),
                                    libweir_sketch_frequency(low, "often", 5)};
        int own = (type >= LIBWEIR_HLL) + (type > LIBWEIR_HLL);
        for (int i = 0; i < 3; i++)
            assert_true(i == own ? fabs(estimates[i] / truths[i] - 1) < 0.05 : isnan(estimates[i]));
        libweir_bytes_release(&frame);
        libweir_sketch_destroy(low);
        libweir_sketch_destroy(high);
    }
    assert_done(libweir_pool_destroy(pool, &err));
}

TEST_MAIN(cmocka_unit_test(a_query_routes_or_fails_cleanly_whichever_allocation_fails),
          cmocka_unit_test(mistakes_get_an_error_that_names_them),
          cmocka_unit_test(each_sketch_merges_through_its_frame_and_estimates_only_its_own_kind))
