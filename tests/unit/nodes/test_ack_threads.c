/* The book of ack ids under several cores at once, each of which also saves it when it can. */
#include "nodes/extensions/ack/book.h"
#include "unit/store/fake_disk.h"
#include "unit/test.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { CORES = 4, REQUESTS = 4000, CHANNELS = 3, POLLED = 8 };

static const weir_ack_limits limits = {CHANNELS, REQUESTS, REQUESTS};
static weir_ack_book book;
static _Atomic uint64_t ids[REQUESTS];
static atomic_int next_request, times_true[REQUESTS];

static weir_ack_partition channel_of(int request)
{
    return (weir_ack_partition){{(char)(request % CHANNELS)}};
}

static bool is_delivered(int request)
{
    return request % 5 != 0;
}

static void poll_for(int request)
{
    times_true[request] += weir_ack_book_query(&book, channel_of(request), ids[request], 0);
}

/* It polls for the latest requests, which other cores are beginning, ending and polling for too.
 * Some are left to be read after the restart. */
static void *run_core(WEIR_UNUSED void *unused)
{
    for (int request; (request = next_request++) < REQUESTS;) {
        uint64_t id;
        if (weir_ack_book_begin(&book, &limits, channel_of(request), 0, &id, NULL)) abort();
        ids[request] = id;
        weir_ack_book_end(&book, channel_of(request), id, is_delivered(request), 0);
        if (weir_ack_book_claim_save(&book, false) == WEIR_ACK_CLAIMED &&
            weir_ack_book_save(&book, NULL) != WEIR_OK)
            abort();
        for (int earlier = WEIR_MAX(request - POLLED, 0); earlier < request; earlier++)
            if (earlier % 7 != 0) poll_for(earlier);
        weir_ack_book_expire(&book, WEIR_SECOND_NS, 0);
    }
    return NULL;
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

TEST(each_id_is_given_once_and_is_true_once_if_it_was_delivered)
{
    fake_disk *disk = fake_disk_create(1);
    const char *directories[] = {NULL, "/acks"};
    for (size_t d = 0; d < WEIR_COUNT_OF(directories); d++) {
        weir_pool pool = {0};
        weir_error err;
        weir_ack_book_config config = {&pool, &disk->disk, directories[d], "ack", limits, {d + 1}};
        assert_ok(weir_ack_book_open(&book, &config, &err), err);
        memset(times_true, 0, sizeof times_true);
        next_request = 0;

        pthread_t threads[CORES];
        for (size_t i = 0; i < CORES; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, run_core, NULL), 0);
        for (size_t i = 0; i < CORES; i++)
            pthread_join(threads[i], NULL);
        if (config.directory != NULL) {
            weir_ack_book_close(&book);
            assert_ok(weir_ack_book_open(&book, &config, &err), err);
        }

        static uint64_t sorted[REQUESTS];
        for (int request = 0; request < REQUESTS; request++) {
            poll_for(request);
            assert_int_equal(times_true[request], is_delivered(request));
            sorted[request] = ids[request];
        }
        qsort(sorted, REQUESTS, sizeof *sorted, compare_ids);
        for (size_t i = 1; i < REQUESTS; i++)
            assert_true(sorted[i - 1] < sorted[i]);
        assert_int_equal(weir_ack_book_figures(&book).partitions, 0);
        weir_ack_book_close(&book);
        weir_pool_finish(&pool);
    }
    fake_disk_destroy(disk);
}

TEST_MAIN(cmocka_unit_test(each_id_is_given_once_and_is_true_once_if_it_was_delivered))
