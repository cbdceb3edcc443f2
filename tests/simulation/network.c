/* TCP: ordered, late, held up by partitions, and sometimes reset. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "src/util/xalloc.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

/* Beats are most of the traffic, and the codec would take most of the time. */
#define BEATS_PER_ENCODED 64

struct packet {
    bool closes;
    char *bytes; /* NULL for a beat that goes as it is */
    struct heartbeat heartbeat;
    int64_t sent_ms, deadline_ms;
    struct packet *prev, *next;
};

int network_latency_ms(void)
{
    return seeded_between(0, seeded_one_in(4) ? MAX_LATENCY_MS : 2);
}

/* When the partitions that are now in the way will have healed. */
static int64_t passable_ms(int from, int to)
{
    int64_t at_ms = world.now_ms;

    for (int i = 0; i < world.partition_count && from != to; i++)
        if (world.partitions[i].from[from] && world.partitions[i].to[to])
            at_ms = MAX(at_ms, world.partitions[i].until_ms);
    return at_ms;
}

enum answer network_knock(int from_node, int port, struct server **server)
{
    struct sim_launcher *holder = NULL;
    int node = DAEMON_NODE;

    for (EACH_LAUNCHER(launcher)) {
        if (launcher->listen_port != port)
            continue;
        node = launcher->node;
        if (launcher->member)
            holder = launcher;
    }
    if (world.powered_off[node] ||
        passable_ms(from_node, node) > world.now_ms ||
        passable_ms(node, from_node) > world.now_ms ||
        (holder && launcher_is_frozen(holder)))
        return ANSWER_NONE;
    *server = holder ? &holder->server : &world.daemon;
    if (holder)
        return holder->server.open ? ANSWER_WELCOME : ANSWER_NO_SERVER;
    return node == DAEMON_NODE && world.daemon.open ? ANSWER_WELCOME
                                                    : ANSWER_REFUSED;
}

struct connection *network_connect(struct sim_launcher *launcher,
                                   struct server *server)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    connection->launcher = launcher;
    connection->server = server;
    connection->launcher_open = connection->coordinator_open = true;
    connection->pipes[0].connection = connection;
    connection->pipes[1].connection = connection;
    LL_PREPEND(world.connections, connection);
    return connection;
}

static void hand_over(struct connection *connection, bool to_launcher,
                      const struct packet *packet)
{
    struct sim_launcher *launcher = connection->launcher;
    const struct sim_launcher *host = connection->server->owner;
    struct message message = {.type = MESSAGE_HEARTBEAT,
                              .heartbeat = packet->heartbeat};

    if (packet->bytes &&
        !message_decode(&message, packet->bytes, strlen(packet->bytes))) {
        require(false, "the codec refuses %s", packet->bytes);
        return;
    }
    if (message.type != MESSAGE_HEARTBEAT)
        world_trace("%s %s %s %s", launcher->id, to_launcher ? "<-" : "->",
                    host ? host->id : "daemon", packet->bytes);
    if (message.type == MESSAGE_MEMBER_STATE)
        launcher->slowest_state_ms =
            MAX(launcher->slowest_state_ms, world.now_ms - packet->sent_ms);
    if (to_launcher)
        uplink_receive(launcher, &message);
    else
        server_side_receive(connection, &message);
    message_clear(&message);
}

static void deliver(struct connection *connection, bool to_launcher,
                    const struct packet *packet)
{
    if (!(to_launcher ? connection->launcher_open
                      : connection->coordinator_open))
        return;
    if (packet->closes && to_launcher)
        uplink_closed(connection->launcher);
    else if (packet->closes)
        coordinator_closed(connection);
    else if (!connection->reset)
        hand_over(connection, to_launcher, packet);
}

static void arrive(void *arg)
{
    struct pipe *pipe = arg;
    struct connection *connection = pipe->connection;
    struct packet *packet = pipe->packets;
    bool to_launcher = pipe == &connection->pipes[TO_LAUNCHER];
    const struct sim_launcher *reader =
        to_launcher ? connection->launcher : connection->server->owner;
    int near = connection->launcher->node;
    int far = coordinator_node(connection->server);
    int held_ms =
        (int)((to_launcher ? passable_ms(far, near) : passable_ms(near, far)) -
              world.now_ms);

    /* Retransmission backs off, by up to as long again. */
    if (held_ms > 0) {
        event_queue_add(world.now_ms + held_ms + seeded_between(0, held_ms),
                        arrive, pipe);
        return;
    }
    if (reader && launcher_is_frozen(reader)) {
        event_queue_add(reader->frozen_until_ms, arrive, pipe);
        return;
    }
    DL_DELETE(pipe->packets, packet);
    if (pipe->packets)
        event_queue_add(pipe->packets->deadline_ms, arrive, pipe);
    if (!world.powered_off[near] && !world.powered_off[far] &&
        !*world.violation.text)
        deliver(connection, to_launcher, packet);
    free(packet->bytes);
    free(packet);
}

static struct packet *transmit(struct connection *connection,
                               enum direction direction)
{
    struct packet *packet = xcalloc(1, sizeof(*packet));
    struct pipe *pipe = &connection->pipes[direction];
    bool own = connection->server->owner == connection->launcher;

    packet->sent_ms = world.now_ms;
    packet->deadline_ms = world.now_ms + (own ? 0 : network_latency_ms());
    if (!pipe->packets)
        event_queue_add(packet->deadline_ms, arrive, pipe);
    DL_APPEND(pipe->packets, packet);
    return packet;
}

void network_send(struct connection *connection, enum direction direction,
                  const struct message *message)
{
    struct packet *packet = transmit(connection, direction);

    if (message->type == MESSAGE_HEARTBEAT && !seeded_one_in(BEATS_PER_ENCODED))
        packet->heartbeat = message->heartbeat;
    else
        packet->bytes = message_encode(message);
}

void network_close(struct connection *connection, enum direction direction)
{
    if (direction == TO_LAUNCHER)
        connection->coordinator_open = false;
    else
        connection->launcher_open = false;
    transmit(connection, direction)->closes = true;
}

/* A firewall may tell both ends, either, or neither. */
void network_reset(struct connection *connection)
{
    connection->reset = true;
    if (!seeded_one_in(4))
        transmit(connection, TO_LAUNCHER)->closes = true;
    if (!seeded_one_in(4))
        transmit(connection, TO_COORDINATOR)->closes = true;
}
