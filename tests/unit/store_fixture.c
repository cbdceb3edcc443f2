#include "tests/unit/store_fixture.h"

#include <endian.h>
#include <errno.h>
#include <event2/event.h>
#include <stdarg.h>
#include <sys/socket.h>

#include "src/store/store.h"
#include "src/util/macros.h"

static struct event_base *base;
static struct store *store;

static void set_up(void)
{
    base = event_base_new();
    store = store_create(base);
}

static void tear_down(void)
{
    fixture_destroy_store();
    event_base_free(base);
}

void fixture_attach(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
}

void fixture_destroy_store(void)
{
    store_destroy(store);
    store = NULL;
}

void fixture_run(void)
{
    event_base_loop(base, EVLOOP_NONBLOCK);
}

int fixture_open(const void *greeting)
{
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends),
                     0);
    store_adopt(store, ends[0], greeting);
    return ends[1];
}

int fixture_connect(void)
{
    int client = fixture_open("\x00\xce\xf7\x85");

    say(client, "b", 0x3c);
    return client;
}

static struct blob *add_number(struct blob *blob, uint64_t number, size_t width)
{
    number = htole64(number);
    return blob_append(blob, (struct span){(char *)&number, width});
}

static struct blob *add_span(struct blob *blob, struct span span)
{
    return blob_append(add_number(blob, span.length, sizeof(uint64_t)), span);
}

struct blob *encode(const char *layout, ...)
{
    struct blob *blob = blob_create(blob_span(NULL));
    va_list args;

    va_start(args, layout);
    for (; *layout; layout++) {
        if (*layout == 'b') {
            blob = add_number(blob, va_arg(args, int), 1);
        } else if (*layout == 'n') {
            blob = add_number(blob, va_arg(args, int64_t), sizeof(int64_t));
        } else if (*layout == 'v') {
            blob = add_span(blob, va_arg(args, struct span));
        } else {
            const char *text = va_arg(args, const char *);

            blob = add_span(blob, (struct span){text, strlen(text)});
        }
    }
    va_end(args);
    return blob;
}

struct blob *concat(struct blob *first, struct blob *second)
{
    first = blob_append(first, blob_span(second));
    blob_unref(second);
    return first;
}

size_t offer(int client, struct span bytes)
{
    size_t taken = 0;

    while (taken < bytes.length) {
        ssize_t sent = send(client, bytes.bytes + taken, bytes.length - taken,
                            MSG_NOSIGNAL);
        if (sent < 0)
            break;
        taken += sent;
        fixture_run();
    }
    return taken;
}

struct blob *receive(int client)
{
    struct blob *all = encode("");
    char bytes[1 << 16];

    for (;;) {
        fixture_run();

        ssize_t length = recv(client, bytes, sizeof(bytes), 0);
        if (length <= 0)
            return all;
        all = blob_append(all, (struct span){bytes, length});
    }
}

bool is_closed(int client)
{
    char byte;

    fixture_run();

    ssize_t length = recv(client, &byte, 1, MSG_PEEK);
    return length == 0 || (length < 0 && errno == ECONNRESET);
}

void say_blob(int client, struct blob *bytes)
{
    ck_assert_uint_eq(offer(client, blob_span(bytes)), bytes->length);
    blob_unref(bytes);
}

void expect_blob(int client, struct blob *expected, const char *file, int line)
{
    struct blob *got = receive(client);
    size_t same = 0;

    while (same < MIN(got->length, expected->length) &&
           got->bytes[same] == expected->bytes[same])
        same++;
    ck_assert_msg(same == got->length && same == expected->length,
                  "%s:%d: expected %zu bytes and got %zu, of which %zu agree",
                  file, line, expected->length, got->length, same);
    ck_assert_msg(!is_closed(client), "%s:%d: closed", file, line);
    blob_unref(got);
    blob_unref(expected);
}
