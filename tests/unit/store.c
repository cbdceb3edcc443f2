/* The corners of the protocol, one at a time. */
#include "tests/unit/store_fixture.h"

#include <unistd.h>

#include "src/store/store.h"
#include "src/util/macros.h"

enum {
    OLD_SET,
    OLD_COMPARE_SET,
    OLD_GET,
    OLD_ADD,
    OLD_CHECK,
    OLD_WAIT,
    OLD_NUM_KEYS
};

static bool recognises(const char *greeting)
{
    return store_recognises((const unsigned char *)greeting);
}

static int connect_old(void)
{
    int client = fixture_open("\x03\x05\x00\x00");

    offer(client, (struct span){"\0\0\0\0\0init/", 10});
    say(client, "n", N(1));
    expect(client, "n", N(1));
    return client;
}

START_TEST(only_pytorch_is_recognised)
{
    ck_assert(recognises("\x00\xce\xf7\x85"));
    ck_assert(recognises("\x03\x05\x00\x00"));
    ck_assert(!recognises("RRUN"));
    ck_assert(!recognises("GET "));
    ck_assert(!recognises("\x16\x03\x01\x02"));
    ck_assert(!recognises("\0\0\0\0"));
    ck_assert(is_closed(fixture_open("RRUN")));
}

START_TEST(a_wrong_or_repeated_handshake_closes)
{
    int wrong = fixture_open("\x00\xce\xf7\x85"), repeated = fixture_connect();

    say(wrong, "b", 0x3d);
    ck_assert(is_closed(wrong));
    say(repeated, "bbbbb", OP_PING, 1, 2, 3, 4);
    expect(repeated, "bbbb", 1, 2, 3, 4);
    say(repeated, "bbbbb", OP_VALIDATE, 0xce, 0xf7, 0x85, 0x3c);
    ck_assert(is_closed(repeated));
}

START_TEST(old_clients_have_their_own_opcodes)
{
    int old = connect_old(), current = fixture_connect();

    say(old, "bns", OLD_CHECK, N(1), "k");
    expect(old, "b", 1);
    say(old, "bns", OLD_WAIT, N(1), "k");
    expect_silence(old);
    say(current, "bss", OP_SET, "k", "a");
    expect(old, "b", 0);
    say(old, "bssbs", OLD_SET, "k", "b", OLD_GET, "k");
    say(old, "bsssb", OLD_COMPARE_SET, "k", "b", "c", OLD_NUM_KEYS);
    expect(old, "ssn", "b", "c", N(2));
    say(old, "b", 8);
    ck_assert(is_closed(old));
}

START_TEST(add_reads_numbers_as_pytorch_does)
{
    int client = fixture_connect();

    say(client, "bssbsn", OP_SET, "k", " +7xy", OP_ADD, "k", N(-19));
    say(client, "bs", OP_GET, "k");
    expect(client, "ns", N(-12), "-12");
    say(client, "bsnbsn", OP_ADD, "max", INT64_MAX, OP_ADD, "max", N(1));
    expect(client, "nn", INT64_MAX, INT64_MIN);
}

static const char *const not_numbers[] = {"", "x1", "9223372036854775808"};

START_TEST(adding_to_text_closes_and_keeps_the_text)
{
    int client = fixture_connect(), adder = fixture_connect();

    say(adder, "bssbsn", OP_SET, "k", not_numbers[_i], OP_ADD, "k", N(1));
    ck_assert(is_closed(adder));
    say(client, "bs", OP_GET, "k");
    expect(client, "s", not_numbers[_i]);
}

START_TEST(keys_and_values_hold_any_byte)
{
    struct span key = {"a\0b", 3}, other = {"a\0c", 3}, value = {"\0\xff", 2};
    int client = fixture_connect();

    say(client, "bvvbss", OP_SET, key, value, OP_SET, "", "empty");
    say(client, "bnvvs", OP_MULTI_GET, N(3), key, other, "");
    expect(client, "vss", value, "", "empty");
}

START_TEST(list_keys_leaves_out_queues_and_awaited_keys)
{
    int client = fixture_connect();

    say(fixture_connect(), "bns", OP_WAIT, N(1), "awaited");
    say(client, "bssbss", OP_SET, "k", "", OP_QUEUE_PUSH, "queue", "");
    say(client, "b", OP_LIST_KEYS);
    expect(client, "ns", N(1), "k");
}

START_TEST(a_request_may_follow_a_wait_that_was_not_cancelled)
{
    int client = fixture_connect(), writer = fixture_connect();

    say(client, "bnsbsn", OP_WAIT, N(1), "a", OP_ADD, "count", N(4));
    expect(client, "n", N(4));
    say(client, "bns", OP_WAIT, N(1), "b");
    say(writer, "bss", OP_SET, "a", "");
    expect_silence(client);
    say(writer, "bss", OP_SET, "b", "");
    expect(client, "b", 0);
}

START_TEST(a_barrier_opens_for_all_at_its_size)
{
    int quitter = fixture_connect(), early = fixture_connect(),
        last = fixture_connect();

    say(quitter, "bsnb", OP_BARRIER, "k", N(4), OP_CANCEL_WAIT);
    expect(quitter, "b", 1);
    say(early, "bsn", OP_BARRIER, "k", N(4));
    say(last, "bsn", OP_ADD, "k", N(1));
    expect(last, "n", N(3));
    expect_silence(early);
    say(last, "bsn", OP_BARRIER, "k", N(4));
    expect(last, "b", 0);
    expect(early, "b", 0);
    expect_silence(quitter);
    say(quitter, "bsn", OP_BARRIER, "k", N(4));
    expect(quitter, "b", 0);
}

START_TEST(a_push_passes_over_a_waiter_that_left)
{
    int gone = fixture_connect(), next = fixture_connect();

    say(gone, "bns", OP_WAIT, N(1), "queue");
    say(next, "bns", OP_WAIT, N(1), "queue");
    close(gone);
    say(fixture_connect(), "bss", OP_QUEUE_PUSH, "queue", "item");
    expect(next, "b", 0);
}

START_TEST(a_write_counts_though_its_client_has_gone)
{
    struct blob *last_words = encode("bsbss", OP_GET, "k", OP_SET, "k", "bye");
    int leaver = fixture_connect();

    ck_assert_int_eq(write(leaver, last_words->bytes, last_words->length),
                     last_words->length);
    close(leaver);
    blob_unref(last_words);

    int client = fixture_connect();
    say(client, "bs", OP_GET, "k");
    expect(client, "s", "bye");
}

START_TEST(destroying_the_store_fails_its_waiters)
{
    int client = fixture_connect();

    say(client, "bns", OP_WAIT, N(1), "never");
    expect_silence(client);
    fixture_destroy_store();
    ck_assert(is_closed(client));
}

void unit_add_tests(TCase *tests)
{
    fixture_attach(tests);
    tcase_add_test(tests, only_pytorch_is_recognised);
    tcase_add_test(tests, a_wrong_or_repeated_handshake_closes);
    tcase_add_test(tests, old_clients_have_their_own_opcodes);
    tcase_add_test(tests, add_reads_numbers_as_pytorch_does);
    tcase_add_loop_test(tests, adding_to_text_closes_and_keeps_the_text, 0,
                        COUNT_OF(not_numbers));
    tcase_add_test(tests, keys_and_values_hold_any_byte);
    tcase_add_test(tests, list_keys_leaves_out_queues_and_awaited_keys);
    tcase_add_test(tests, a_request_may_follow_a_wait_that_was_not_cancelled);
    tcase_add_test(tests, a_barrier_opens_for_all_at_its_size);
    tcase_add_test(tests, a_push_passes_over_a_waiter_that_left);
    tcase_add_test(tests, a_write_counts_though_its_client_has_gone);
    tcase_add_test(tests, destroying_the_store_fails_its_waiters);
}
