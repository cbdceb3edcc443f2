/*
 * ranks ADDRESS PORT COUNT: that many ranks connect to a store as PyTorch's
 * client does. Each sets a key, waits for the next rank's, and gets it. Once
 * every reply has been right, this prints the milliseconds that it took, and
 * holds the connections until its input ends.
 */
#include <endian.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/store/request.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"
#include "tests/bench/load.h"

/* The size of a gloo address. */
#define VALUE_BYTES 170
#define PACKET_MAX_BYTES 256

struct packet {
    char bytes[PACKET_MAX_BYTES];
    size_t length;
};

struct load_rank {
    int number;
    int fd;
    enum operation asked;
    struct packet expected, received;
};

static struct load load;
static struct event_base *base;
static struct load_rank *ranks;
static int called, finished;
static int64_t sum_of_sums;

static void put(struct packet *packet, const void *bytes, size_t length)
{
    memcpy(packet->bytes + packet->length, bytes, length);
    packet->length += length;
}

static void put_number(struct packet *packet, uint64_t number, size_t width)
{
    put(packet, &(uint64_t){htole64(number)}, width);
}

static void put_text(struct packet *packet, const char *text)
{
    put_number(packet, strlen(text), sizeof(uint64_t));
    put(packet, text, strlen(text));
}

static void put_key(struct packet *packet, int rank)
{
    char key[64];

    snprintf(key, sizeof(key), "/default_pg/0//cpu//0/%d", rank);
    put_text(packet, key);
}

static void put_value(struct packet *packet, int rank)
{
    char value[VALUE_BYTES + 1];

    snprintf(value, sizeof(value), "%0*d", VALUE_BYTES, rank);
    put_text(packet, value);
}

static void ask(struct load_rank *rank, enum operation operation)
{
    struct packet request = {{(char)operation}, 1};
    int next = (rank->number + 1) % load.count;

    rank->asked = operation;
    rank->expected.length = rank->received.length = 0;
    switch (operation) {
    case OP_VALIDATE:
        put_number(&request, REQUEST_MAGIC, sizeof(uint32_t));
        break;
    case OP_PING:
        put_number(&request, rank->number, sizeof(uint32_t));
        put_number(&rank->expected, rank->number, sizeof(uint32_t));
        break;
    case OP_ADD:
        put_text(&request, "init/");
        put_number(&request, 1, sizeof(int64_t));
        rank->expected.length = sizeof(int64_t);
        break;
    case OP_SET:
        put_key(&request, rank->number);
        put_value(&request, rank->number);
        break;
    case OP_WAIT:
        put_number(&request, 1, sizeof(uint64_t));
        put_key(&request, next);
        put_number(&rank->expected, 0, 1);
        break;
    default:
        put_key(&request, next);
        put_value(&rank->expected, next);
    }
    if (write(rank->fd, request.bytes, request.length) !=
        (ssize_t)request.length)
        load_fail("rank %d cannot send: %m", rank->number);
}

static void readable_cb(evutil_socket_t fd, short events, void *arg);

static void call_next(void)
{
    if (called == load.count)
        return;

    struct load_rank *rank = &ranks[called];
    rank->number = called++;
    rank->fd = load_connect(&load, rank->number / RANKS_PER_NODE);
    if (rank->fd < 0)
        load_fail("rank %d cannot connect: %m", rank->number);
    event_add(xcheck(event_new(base, rank->fd, EV_READ | EV_PERSIST,
                               readable_cb, rank)),
              NULL);
    ask(rank, OP_VALIDATE);
    ask(rank, OP_PING);
}

static void handle_reply(struct load_rank *rank)
{
    uint64_t sum;

    if (rank->asked == OP_ADD) {
        memcpy(&sum, rank->received.bytes, sizeof(sum));
        sum_of_sums += (int64_t)le64toh(sum);
        ask(rank, OP_SET);
        ask(rank, OP_WAIT);
    } else if (memcmp(rank->received.bytes, rank->expected.bytes,
                      rank->expected.length) != 0) {
        load_fail("rank %d has a wrong reply to request %d", rank->number,
                  rank->asked);
    } else if (rank->asked == OP_PING) {
        ask(rank, OP_ADD);
        call_next();
    } else if (rank->asked == OP_WAIT) {
        ask(rank, OP_GET);
    } else if (++finished == load.count) {
        event_base_loopbreak(base);
    }
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct load_rank *rank = arg;
    struct packet *received = &rank->received;
    ssize_t got = read(fd, received->bytes + received->length,
                       PACKET_MAX_BYTES - received->length);

    if (got <= 0)
        load_fail("the store has dropped rank %d", rank->number);
    received->length += got;
    if (received->length > rank->expected.length)
        load_fail("rank %d has a reply that is too long", rank->number);
    if (received->length == rank->expected.length)
        handle_reply(rank);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        load_fail("usage: ranks ADDRESS PORT COUNT");
    load = load_from_arguments(argv);
    base = xcheck(event_base_new());
    ranks = xcalloc(load.count, sizeof(*ranks));

    int64_t start_ms = clock_now_ms();
    for (int i = 0; i < CALLS_AT_ONCE; i++)
        call_next();
    event_base_dispatch(base);
    if (sum_of_sums != (int64_t)load.count * (load.count + 1) / 2)
        load_fail("the store has miscounted, or was not empty");
    printf("%lld\n", (long long)(clock_now_ms() - start_ms));
    while (getchar() != EOF)
        continue;
    return EXIT_SUCCESS;
}
