/* Framing over a real socket pair, whatever the sizes of reads and writes. */
#include "src/wire/channel.h"

#include <arpa/inet.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/xalloc.h"
#include "src/wire/state_cache.h"
#include "tests/support/unit.h"

#define MESSAGES 40

static struct event_base *base;
static int ends[2];
static int received;

/* The lengths go from a few bytes to more than a socket holds. */
static size_t length_of(int number)
{
    return 1 + (size_t)number * number * number * 3;
}

static void received_cb(const struct message *message, void *arg)
{
    ck_assert_uint_eq(strspn(message->notice.text, "x"), length_of(received++));
}

static void closed_cb(void *arg)
{
    ck_abort_msg("closed after %d messages", received);
}

static struct channel *open_end(int end)
{
    struct channel *channel =
        channel_create(base, ends[end], (struct channel_handlers){0});

    channel_admit(channel,
                  (struct channel_handlers){received_cb, closed_cb, NULL});
    return channel;
}

static struct message notice(int number)
{
    char *text = xcalloc(length_of(number) + 1, 1);

    memset(text, 'x', length_of(number));
    return (struct message){MESSAGE_NOTICE, .notice = {.text = text}};
}

static void set_up(void)
{
    base = event_base_new();
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends),
                     0);
}

static void tear_down(void)
{
    event_base_free(base);
}

START_TEST(messages_keep_their_order_behind_a_full_socket)
{
    struct channel *sender = open_end(0), *receiver = open_end(1);

    for (int i = 0; i < MESSAGES; i++) {
        struct message message = notice(i);

        channel_send(sender, &message);
        message_clear(&message);
        event_base_loop(base, EVLOOP_ONCE);
    }
    while (received < MESSAGES)
        event_base_loop(base, EVLOOP_ONCE);
    channel_destroy(sender);
    channel_destroy(receiver);
}
END_TEST

START_TEST(input_may_be_cut_anywhere)
{
    struct channel *receiver = open_end(1);
    char stream[1024], *end = stream;

    for (int i = 0; i < 4; i++) {
        struct message message = notice(i);
        char *text = message_encode(&message);

        end = mempcpy(end, &(uint32_t){htonl(strlen(text))}, sizeof(uint32_t));
        end = stpcpy(end, text);
        message_clear(&message);
        free(text);
    }
    for (ssize_t piece = 1; piece <= end - stream; piece++) {
        received = 0;
        for (char *at = stream; at < end; at += piece) {
            ck_assert_int_gt(write(ends[0], at, MIN(piece, end - at)), 0);
            event_base_loop(base, EVLOOP_ONCE);
        }
        ck_assert_int_eq(received, 4);
    }
    channel_destroy(receiver);
}
END_TEST

/* The texts have one length, and there are more of them than the cache holds.
 */
START_TEST(a_cached_state_is_the_one_that_was_sent)
{
    struct state_cache cache = {0};

    for (int i = 0; i < 200; i++) {
        struct message sent = {MESSAGE_MEMBER_STATE,
                               .member_state = {.attempt = 10 + i * i % 23,
                                                .health.driver = "580.1"}},
                       decoded;
        char *text = message_encode(&sent);

        ck_assert(state_cache_decode(&cache, &decoded, text, strlen(text)));
        ck_assert(message_equal(&decoded, &sent));
        message_clear(&decoded);
        ck_assert(
            !state_cache_decode(&cache, &decoded, text, strlen(text) - 1));
        ck_assert(!state_cache_decode(&cache, &decoded, text, 0));
        free(text);
    }
    state_cache_clear(&cache);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, messages_keep_their_order_behind_a_full_socket);
    tcase_add_test(tests, input_may_be_cut_anywhere);
    tcase_add_test(tests, a_cached_state_is_the_one_that_was_sent);
}
