/* Clients that send too much, read too little or make no sense. */
#include "tests/unit/store_fixture.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/util/xalloc.h"

#define GARBAGE_SEEDS 8
#define GARBAGE_CLIENTS 500

/* Room for a sanitizer's overhead; copied replies would need far more. */
#define SLOW_READERS_MAX_MIB 96

static struct blob *pattern(size_t length)
{
    char *bytes = xcalloc(length, 1);

    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(i % 251);

    struct blob *blob = blob_create((struct span){bytes, length});
    free(bytes);
    return blob;
}

static struct blob *repeat(struct blob *once, int times)
{
    struct blob *all = NULL;

    while (times-- > 0)
        all = blob_append(all, blob_span(once));
    blob_unref(once);
    return all;
}

static long peak_memory_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

static void assert_refused(struct blob *start)
{
    int client = fixture_connect();

    say_blob(client, start);
    ck_assert(is_closed(client));
}

START_TEST(a_length_past_its_limit_closes_before_the_body)
{
    assert_refused(encode("bn", OP_GET, N(8193)));
    assert_refused(encode("bn", OP_GET, N(-1)));
    assert_refused(encode("bsn", OP_SET, "k", N((8 << 20) + 1)));
    assert_refused(encode("bn", OP_WAIT, N(131073)));
    assert_refused(encode("bnsn", OP_MULTI_SET, N(2), "k", INT64_MAX));
    assert_refused(encode("b", OP_COUNT));
}

START_TEST(a_request_is_limited_as_a_whole)
{
    /* Pages that are never touched cost nothing. */
    char *bytes = xcalloc(REQUEST_MAX_BYTES, 1);
    struct blob *head = encode("bn", OP_MULTI_SET, N(1000));
    struct blob *item = encode("sn", "k", N(REQUEST_MAX_VALUE_BYTES));
    struct span input = {bytes, head->length};
    struct request_scan scan = {0};
    struct request request;

    memcpy(bytes, head->bytes, head->length);
    for (int items = 1; items <= 32; items++) {
        memcpy(bytes + input.length, item->bytes, item->length);
        input.length += item->length;
        ck_assert_int_eq(request_parse(&scan, DIALECT_CURRENT, input, &request),
                         items < 32 ? REQUEST_PARTIAL : REQUEST_TOO_BIG);
        input.length += REQUEST_MAX_VALUE_BYTES;
    }
    blob_unref(head);
    blob_unref(item);
    free(bytes);
}

START_TEST(a_reply_keeps_the_value_that_was_asked_for)
{
    struct blob *key = pattern(8192), *value = pattern(8 << 20);
    int writer = fixture_connect(), slow = fixture_connect();

    say(writer, "bvv", OP_SET, blob_span(key), blob_span(value));
    say(slow, "bv", OP_GET, blob_span(key));
    say(writer, "bvs", OP_APPEND, blob_span(key), "more");
    say(writer, "bv", OP_DELETE_KEY, blob_span(key));
    expect(writer, "n", N(1));
    expect(slow, "v", blob_span(value));
    blob_unref(key);
    blob_unref(value);
}

START_TEST(a_client_that_does_not_read_is_not_read)
{
    struct blob *flood = repeat(encode("b", OP_CANCEL_WAIT), 4 << 20);
    int deaf = fixture_connect(), other = fixture_connect();
    size_t taken = offer(deaf, blob_span(flood));

    ck_assert_uint_lt(taken, flood->length);
    say(other, "b", OP_GET_NUM_KEYS);
    expect(other, "n", N(0));
    expect_blob(deaf, repeat(encode("b", 1), (int)taken), __FILE__, __LINE__);
    blob_unref(flood);
}

START_TEST(slow_readers_share_the_values)
{
    struct blob *big = pattern(8 << 20), *small = pattern(2000);
    int client = fixture_connect();

    say(client, "bsv", OP_SET, "big", blob_span(big));
    say(client, "bsv", OP_SET, "small", blob_span(small));

    long before_mib = peak_memory_mib();
    for (int i = 0; i < 100; i++)
        say_blob(fixture_connect(), repeat(encode("bs", OP_GET, "big"), 100));
    say(client, "bn", OP_MULTI_GET, N(REQUEST_MAX_KEYS));
    say_blob(client, repeat(encode("s", "small"), REQUEST_MAX_KEYS));
    ck_assert(!is_closed(client));
    ck_assert_int_lt(peak_memory_mib() - before_mib, SLOW_READERS_MAX_MIB);
    blob_unref(big);
    blob_unref(small);
}

/* Most bytes are typical of requests, or else no garbage would get far. */
static struct blob *garbage(unsigned *seed)
{
    static const char *const words[] = {"", "a", "b", "7"};
    struct blob *bytes = NULL;

    for (int requests = 1 + rand_r(seed) % 8; requests > 0; requests--) {
        bytes = concat(bytes, encode("b", rand_r(seed) % (OP_COUNT + 1)));
        for (int fields = rand_r(seed) % 4; fields > 0; fields--) {
            int kind = rand_r(seed) % 16, any = rand_r(seed);

            if (kind == 0)
                bytes = concat(bytes, encode("b", any));
            else if (kind < 5)
                bytes = concat(bytes, encode("n", N(any % 5 - 1)));
            else
                bytes =
                    concat(bytes, encode("s", words[any % COUNT_OF(words)]));
        }
    }
    return bytes;
}

START_TEST(garbage_disturbs_nobody_else)
{
    int bystander = fixture_connect(), dropped = 0;
    unsigned seed = _i;

    say(bystander, "bss", OP_SET, "precious", "intact");
    say(bystander, "bns", OP_WAIT, N(1), "finished");
    for (int i = 0; i < GARBAGE_CLIENTS; i++) {
        int client =
            i % 4 ? fixture_connect() : fixture_open("\x02\x01\x00\x00");
        struct blob *bytes = garbage(&seed);

        if (i % 4 == 0)
            offer(client, (struct span){"\0\0\0\0\0a", 6});
        offer(client, blob_span(bytes));
        blob_unref(bytes);
        blob_unref(receive(client));
        dropped += is_closed(client);
        close(client);
    }
    ck_assert_int_gt(dropped, 0);
    ck_assert_int_lt(dropped, GARBAGE_CLIENTS);
    expect_silence(bystander);
    say(fixture_connect(), "bss", OP_SET, "finished", "");
    say(bystander, "bs", OP_GET, "precious");
    expect(bystander, "bs", 0, "intact");
}

void unit_add_tests(TCase *tests)
{
    fixture_attach(tests);
    tcase_add_test(tests, a_length_past_its_limit_closes_before_the_body);
    tcase_add_test(tests, a_request_is_limited_as_a_whole);
    tcase_add_test(tests, a_reply_keeps_the_value_that_was_asked_for);
    tcase_add_test(tests, a_client_that_does_not_read_is_not_read);
    tcase_add_test(tests, slow_readers_share_the_values);
    tcase_add_loop_test(tests, garbage_disturbs_nobody_else, 0, GARBAGE_SEEDS);
}
