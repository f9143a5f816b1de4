/* Basic authorization, on a clock by which every hash is slow. */
#include "net/headers.h"
#include "nodes/common/passwords.h"
#include "unit/test.h"

enum { USERS = 1000 };

static uint64_t slow_clock(weir_host *host WEIR_UNUSED)
{
    static uint64_t now_ns;
    return now_ns += 50 * WEIR_MILLISECOND_NS;
}

static weir_status try_password(weir_passwords *passwords, weir_host *host, int user,
                                const char *password)
{
    weir_arena arena = weir_arena_on(host->pool);
    weir_str name = weir_str_of(weir_arena_format(&arena, "user%d", user));
    weir_str value = weir_str_of(weir_basic_credentials(name, weir_str_of(password), &arena));
    weir_str_cut(&value, ' ');
    weir_status status = weir_passwords_verify(passwords, value, host);
    weir_arena_release(&arena);
    return status;
}

TEST(every_verified_user_is_remembered_while_wrong_passwords_use_up_their_time)
{
    weir_pool pool = {0};
    weir_host host = {.pool = &pool, .now_ns = slow_clock};
    weir_arena arena = weir_arena_on(&pool);
    const char *lines[USERS + 1] = {[USERS] = "user0:second line"};
    for (int user = 0; user < USERS; user++)
        lines[user] = weir_arena_format(&arena, "user%d:secret", user);
    weir_passwords passwords;
    weir_error err;
    assert_ok(weir_passwords_init(&passwords, (weir_strings){lines, USERS + 1}, &pool, &err), err);

    assert_int_equal(try_password(&passwords, &host, USERS, "secret"), WEIR_INVALID);
    for (int user = 0; user < USERS - 1; user++)
        assert_int_equal(try_password(&passwords, &host, user, "secret"), WEIR_OK);
    weir_status status = WEIR_INVALID;
    for (int tries = 0; tries < 100 && status == WEIR_INVALID; tries++)
        status = try_password(&passwords, &host, 0, "second line");
    assert_int_equal(status, WEIR_FULL);

    for (int user = 0; user < USERS - 1; user++)
        assert_int_equal(try_password(&passwords, &host, user, "secret"), WEIR_OK);
    assert_int_equal(try_password(&passwords, &host, USERS - 1, "secret"), WEIR_FULL);
    weir_passwords_release(&passwords);
    weir_arena_release(&arena);
    weir_pool_finish(&pool);
}

TEST_MAIN(
    cmocka_unit_test(every_verified_user_is_remembered_while_wrong_passwords_use_up_their_time))
