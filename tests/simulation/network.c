#include "tests/simulation/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "src/net/endpoint.h"
#include "src/net/listener.h"
#include "src/util/xalloc.h"
#include "src/wire/channel.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"
#include "tests/support/wrap.h"

/* Linux gives out no descriptor this high, so real and fake ones never mix. */
#define FIRST_FD (1 << 30)
#define FIRST_ADDRESS 0xc0000201 /* 192.0.2.1 */
#define FIRST_FREE_PORT 32768
#define FIRST_SYN_RETRY_MS 1000
/*
 * Heartbeats are most of the traffic, and JSON would take most of the time. So
 * only one in this many is encoded, and the others go as raw structs.
 */
#define HEARTBEATS_PER_ENCODED 64
#define RAW_HEARTBEAT "raw heartbeat"

WRAP(address_connect);
WRAP(address_of_peer);
WRAP(address_of_socket);
WRAP(close);
WRAP(connect_result);
WRAP(message_encode);
WRAP(setsockopt);
WRAP(socketpair);

enum packet_kind {
    PACKET_GREETING,
    PACKET_MESSAGE,
    PACKET_CLOSE,
};

struct sim_packet {
    enum packet_kind kind;
    struct message message;
    int64_t sent_ms, due_ms;
    struct sim_packet *prev, *next;
};

/* One end of a connection. A struct channel is this under another name. */
struct sim_socket {
    int fd;
    struct sim_process *process;
    union address own_address, peer_address; /* none for a socketpair */
    struct sim_socket *peer;                 /* NULL until it has connected */
    bool closed, has_sent_close, was_reset;

    int connect_error;
    int syn_retry_ms;
    void (*connect_done)(void *arg);
    void *connect_arg;

    struct sim_packet *incoming;
    struct sim_timer
        timer; /* for the next step of connect, or the next packet */
    struct channel_handlers handlers;
};

/* A struct listener is this under another name. */
struct sim_listener {
    struct sim_process *process;
    int port;
    struct listener_handlers handlers;
    struct sim_listener *next;
};

static struct sim_socket **sockets; /* by descriptor */
static size_t socket_count, socket_capacity;
static struct sim_listener *listeners;
static int ports_given;
static bool delivering;

static union address address_of_node(int node)
{
    return (union address){
        .v4 = {.sin_family = AF_INET,
               .sin_addr.s_addr = htonl(FIRST_ADDRESS + node)}};
}

static int node_at(const union address *address)
{
    return (int)(ntohl(address->v4.sin_addr.s_addr) - FIRST_ADDRESS);
}

struct address_label network_address(int node)
{
    union address address = address_of_node(node);

    return address_label(&address);
}

int network_latency_ms(void)
{
    return seeded_between(0, seeded_one_in(4) ? MAX_LATENCY_MS : 2);
}

bool network_is_delivering(void)
{
    return delivering;
}

/* Returns how long the partitions that are now in the way will last. */
static int blocked_for_ms(int from, int to)
{
    int64_t until_ms = world.now_ms;

    for (int i = 0; i < world.partition_count && from != to; i++)
        if (world.partitions[i].from[from] && world.partitions[i].to[to])
            until_ms = MAX(until_ms, world.partitions[i].until_ms);
    return (int)(until_ms - world.now_ms);
}

static struct sim_listener *find_listener(int node, int port)
{
    struct sim_listener *listener = listeners;

    while (listener &&
           (listener->process->node != node || listener->port != port))
        listener = listener->next;
    return listener;
}

struct listener *listener_open(struct event_base *base, const char *host,
                               int port,
                               const struct listener_handlers *handlers)
{
    if (find_listener(current_process->node, port)) {
        errno = EADDRINUSE;
        return NULL;
    }

    struct sim_listener *listener = xcalloc(1, sizeof(*listener));
    listener->process = current_process;
    listener->port = port ? port : FIRST_FREE_PORT + ports_given++;
    listener->handlers = *handlers;
    LL_PREPEND(listeners, listener);
    return (struct listener *)listener;
}

int listener_port(const struct listener *listener)
{
    return ((const struct sim_listener *)listener)->port;
}

/* Only workers connect and then stay silent, and ours have no sockets. */
void listener_close_trusted(struct listener *listener)
{
}

void listener_close(struct listener *opaque)
{
    struct sim_listener *listener = (struct sim_listener *)opaque;

    if (!listener)
        return;
    LL_DELETE(listeners, listener);
    free(listener);
}

static struct sim_socket *socket_create(struct sim_process *process)
{
    struct sim_socket *socket = xcalloc(1, sizeof(*socket));

    if (socket_count == socket_capacity) {
        socket_capacity = 2 * (socket_count + 1);
        sockets = xreallocarray(sockets, socket_capacity,
                                sizeof(struct sim_socket *));
    }
    socket->fd = FIRST_FD + (int)socket_count;
    socket->process = process;
    sockets[socket_count++] = socket;
    return socket;
}

static struct sim_socket *socket_of(int fd)
{
    return sockets[fd - FIRST_FD];
}

static bool is_pair(const struct sim_socket *socket)
{
    return socket->own_address.any.sa_family == AF_UNSPEC;
}

static void packet_cb(void *arg);

static struct sim_packet *transmit(struct sim_socket *from,
                                   enum packet_kind kind)
{
    struct sim_packet *packet = xcalloc(1, sizeof(*packet));
    struct sim_socket *to = from->peer;

    packet->kind = kind;
    packet->sent_ms = world.now_ms;
    packet->due_ms = world.now_ms + (is_pair(from) ? 0 : network_latency_ms());
    if (!to->incoming)
        sim_timer_set(&to->timer, packet->due_ms, packet_cb, to);
    DL_APPEND(to->incoming, packet);
    return packet;
}

static void packet_destroy(struct sim_packet *packet)
{
    message_clear(&packet->message);
    free(packet);
}

static void socket_close(struct sim_socket *socket)
{
    socket->closed = true;
    if (!socket->incoming)
        sim_timer_cancel(&socket->timer);
    if (!socket->peer || socket->has_sent_close ||
        world.powered_off[socket->process->node])
        return;
    socket->has_sent_close = true;
    transmit(socket, PACKET_CLOSE);
}

static void deliver(struct sim_socket *socket, const struct sim_packet *packet)
{
    struct channel_handlers handlers = socket->handlers;

    if (socket->closed) {
        /* A host that is back after a power cut resets its old connections. */
        socket_close(socket);
    } else if (!handlers.received) {
        const struct sim_listener *listener = find_listener(
            socket->process->node, address_port(&socket->own_address));

        if (packet->kind == PACKET_GREETING && listener &&
            listener->process == socket->process)
            listener->handlers.greeted(socket->fd,
                                       (const unsigned char *)PROTOCOL_GREETING,
                                       listener->handlers.arg);
        else
            socket_close(socket);
    } else if (packet->kind == PACKET_CLOSE) {
        handlers.closed(handlers.arg);
    } else if (!socket->was_reset) {
        observe_delivery(socket->peer->process, socket->process,
                         &packet->message, world.now_ms - packet->sent_ms);
        handlers.received(&packet->message, handlers.arg);
    }
}

static void packet_cb(void *arg)
{
    struct sim_socket *socket = arg;
    struct sim_packet *packet = socket->incoming;
    int from = socket->peer->process->node, to = socket->process->node;
    int blocked_ms = blocked_for_ms(from, to);

    /* Retransmission backs off, and so may double the time of an outage. */
    if (blocked_ms > 0) {
        sim_timer_set(&socket->timer,
                      world.now_ms + blocked_ms + seeded_between(0, blocked_ms),
                      packet_cb, socket);
        return;
    }
    if (process_is_frozen(socket->process)) {
        sim_timer_set(&socket->timer, socket->process->frozen_until_ms,
                      packet_cb, socket);
        return;
    }
    DL_DELETE(socket->incoming, packet);
    if (socket->incoming)
        sim_timer_set(&socket->timer, socket->incoming->due_ms, packet_cb,
                      socket);
    /* A burst of packets is no spin. */
    socket->timer.firings = 0;
    current_process = socket->process;
    delivering = true;
    if (!world.powered_off[from] && !world.powered_off[to])
        deliver(socket, packet);
    delivering = false;
    packet_destroy(packet);
}

static void accept_connection(struct sim_socket *client,
                              const struct sim_listener *listener)
{
    struct sim_socket *accepted = socket_create(listener->process);

    accepted->own_address = client->peer_address;
    accepted->peer_address = client->own_address;
    accepted->peer = client;
    client->peer = accepted;
}

/* Fires when the answer to a SYN would have arrived. */
static void syn_cb(void *arg)
{
    struct sim_socket *socket = arg;
    int from = socket->process->node, to = node_at(&socket->peer_address);

    if (world.powered_off[to] || blocked_for_ms(from, to) ||
        blocked_for_ms(to, from)) {
        sim_timer_set(&socket->timer, world.now_ms + socket->syn_retry_ms,
                      syn_cb, socket);
        socket->syn_retry_ms *= 2;
        return;
    }

    const struct sim_listener *listener =
        find_listener(to, address_port(&socket->peer_address));
    if (listener)
        accept_connection(socket, listener);
    else
        socket->connect_error = ECONNREFUSED;
    if (socket->connect_done)
        socket->connect_done(socket->connect_arg);
}

int fake_address_connect(const union address *address)
{
    union address own;

    if (host_is_loopback(address_label(address).text)) {
        address_parse(network_address(current_process->node).text, &own);
        address_set_port(&own, address_port(address));
        address = &own;
    }
    if (node_at(address) < 0 || node_at(address) > DAEMON_NODE) {
        require(false, "%s dials '%s', which is no node", current_process->name,
                address_label(address).text);
        errno = ENETUNREACH;
        return -1;
    }

    struct sim_socket *socket = socket_create(current_process);
    int round_trip_ms = network_latency_ms();

    round_trip_ms += network_latency_ms();
    socket->own_address = address_of_node(current_process->node);
    socket->peer_address = *address;
    socket->syn_retry_ms = FIRST_SYN_RETRY_MS;
    sim_timer_set(&socket->timer, world.now_ms + round_trip_ms, syn_cb, socket);
    return socket->fd;
}

void network_on_connect(int fd, void (*done)(void *arg), void *arg)
{
    socket_of(fd)->connect_done = done;
    socket_of(fd)->connect_arg = arg;
}

int fake_connect_result(int fd)
{
    return socket_of(fd)->connect_error;
}

int fake_socketpair(int domain, int type, int protocol, int ends[2])
{
    struct sim_socket *first = socket_create(current_process);

    first->peer = socket_create(current_process);
    first->peer->peer = first;
    ends[0] = first->fd;
    ends[1] = first->peer->fd;
    return 0;
}

int fake_setsockopt(int fd, int level, int name, const void *value,
                    socklen_t size)
{
    return fd < FIRST_FD ? real_setsockopt(fd, level, name, value, size) : 0;
}

int fake_close(int fd)
{
    if (fd < FIRST_FD)
        return real_close(fd);
    require(!socket_of(fd)->closed, "%s closes a socket twice",
            current_process->name);
    socket_close(socket_of(fd));
    return 0;
}

union address fake_address_of_socket(int fd)
{
    return socket_of(fd)->own_address;
}

union address fake_address_of_peer(int fd)
{
    return socket_of(fd)->peer_address;
}

int channel_send_greeting(int fd)
{
    transmit(socket_of(fd), PACKET_GREETING);
    return 0;
}

bool channel_is_greeting(const unsigned char *first_bytes)
{
    return !memcmp(first_bytes, PROTOCOL_GREETING, LISTENER_GREETING_BYTES);
}

struct channel *channel_create(struct event_base *base, int fd,
                               struct channel_handlers handlers)
{
    socket_of(fd)->handlers = handlers;
    return (struct channel *)socket_of(fd);
}

void channel_set_handlers(struct channel *channel,
                          struct channel_handlers handlers)
{
    ((struct sim_socket *)channel)->handlers = handlers;
}

void channel_admit(struct channel *channel, struct channel_handlers handlers)
{
    channel_set_handlers(channel, handlers);
}

/* A simulated message is decoded by its sender. */
void channel_use_cache(struct channel *channel, struct state_cache *cache)
{
}

int channel_fd(const struct channel *channel)
{
    return ((const struct sim_socket *)channel)->fd;
}

void channel_destroy(struct channel *channel)
{
    if (channel)
        fake_close(channel_fd(channel));
}

/*
 * The server may send this text again later, so the struct is stored behind it.
 */
char *fake_message_encode(const struct message *message)
{
    if (message->type != MESSAGE_HEARTBEAT ||
        seeded_one_in(HEARTBEATS_PER_ENCODED))
        return real_message_encode(message);

    char *text = xcalloc(1, sizeof(RAW_HEARTBEAT) + sizeof(struct heartbeat));
    memcpy(text, RAW_HEARTBEAT, sizeof(RAW_HEARTBEAT));
    memcpy(text + sizeof(RAW_HEARTBEAT), &message->heartbeat,
           sizeof(struct heartbeat));
    return text;
}

void channel_send_encoded(struct channel *channel, const char *text)
{
    struct sim_socket *socket = (struct sim_socket *)channel;
    struct message *message = &transmit(socket, PACKET_MESSAGE)->message;

    require(!socket->closed, "%s sends on a closed socket",
            socket->process->name);
    if (streq(text, RAW_HEARTBEAT)) {
        message->type = MESSAGE_HEARTBEAT;
        memcpy(&message->heartbeat, text + sizeof(RAW_HEARTBEAT),
               sizeof(struct heartbeat));
        return;
    }
    require(message_decode(message, text, strlen(text)), "the codec refuses %s",
            text);
    observe_send(socket->peer->process, socket->fd, message);
}

void channel_send(struct channel *channel, const struct message *message)
{
    char *text = fake_message_encode(message);

    channel_send_encoded(channel, text);
    free(text);
}

bool network_reset(int fd)
{
    struct sim_socket *socket = fd == NO_SOCKET ? NULL : socket_of(fd);

    if (!socket || socket->closed || is_pair(socket))
        return false;
    socket->was_reset = socket->peer->was_reset = true;
    /* A firewall may tell both ends, one of them, or neither. */
    if (!seeded_one_in(4))
        transmit(socket->peer, PACKET_CLOSE);
    if (!seeded_one_in(4))
        transmit(socket, PACKET_CLOSE);
    return true;
}

void network_clear(void)
{
    struct sim_packet *packet, *next;

    for (size_t i = 0; i < socket_count; i++) {
        DL_FOREACH_SAFE (sockets[i]->incoming, packet, next)
            packet_destroy(packet);
        free(sockets[i]);
    }
    socket_count = 0;
    ports_given = 0;
}
