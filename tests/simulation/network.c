/* TCP: ordered, late, held up by partitions, and sometimes reset. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "tests/unit/dice.h"
#include "util/xalloc.h"
#include "world.h"

struct packet {
    struct connection *connection;
    enum direction direction;
    char *bytes; /* NULL closes the connection */
    int64_t sent_ms;
};

int network_latency_ms(void)
{
    return dice_between(0, dice_one_in(4) ? MAX_LATENCY_MS : 2);
}

static int coordinator_node(void)
{
    return world.launchers[world.scenario->host].node;
}

bool network_is_remote(const struct launcher *launcher)
{
    return world.scenario->daemon || launcher->node != coordinator_node();
}

static bool is_powered(const struct launcher *launcher)
{
    return !world.powered_off[launcher->node] &&
           (world.scenario->daemon || !world.powered_off[coordinator_node()]);
}

/* The first time from then on at which no partition is in the way. */
static int64_t passable_ms(const struct launcher *launcher, int64_t at_ms)
{
    if (!network_is_remote(launcher))
        return at_ms;
    for (int i = 0; i < MAX_FAULTS; i++) {
        const struct fault *fault = &world.scenario->faults[i];
        bool cuts = fault->kind == FAULT_BLACKOUT ||
                    (fault->kind == FAULT_PARTITION &&
                     world.launchers[fault->launcher].node == launcher->node);

        if (cuts && fault->at_ms <= at_ms &&
            at_ms < fault->at_ms + fault->length_ms)
            return passable_ms(launcher, fault->at_ms + fault->length_ms);
    }
    return at_ms;
}

bool network_is_cut(const struct launcher *launcher)
{
    return !is_powered(launcher) ||
           passable_ms(launcher, world.now_ms) > world.now_ms;
}

struct connection *network_connect(struct launcher *launcher)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    connection->launcher = launcher;
    connection->launcher_open = connection->coordinator_open = true;
    LL_PREPEND(world.connections, connection);
    return connection;
}

static void hand_over(const struct packet *packet)
{
    struct launcher *launcher = packet->connection->launcher;
    struct message message;

    if (!message_decode(&message, packet->bytes, strlen(packet->bytes))) {
        require(false, "the codec refuses %s", packet->bytes);
        return;
    }
    if (message.type != MESSAGE_BEAT)
        world_trace("%s %s %s", launcher->id,
                    packet->direction == TO_LAUNCHER ? "<-" : "->",
                    packet->bytes);
    if (message.type == MESSAGE_REPORT)
        launcher->slowest_report_ms =
            MAX(launcher->slowest_report_ms, world.now_ms - packet->sent_ms);
    if (packet->direction == TO_LAUNCHER)
        launcher_receive(launcher, &message);
    else
        coordinator_receive(packet->connection, &message);
    message_clear(&message);
}

static void arrive(void *arg)
{
    struct packet *packet = arg;
    struct connection *connection = packet->connection;
    bool to_launcher = packet->direction == TO_LAUNCHER;
    bool open =
        to_launcher ? connection->launcher_open : connection->coordinator_open;

    if (open && is_powered(connection->launcher) && !*world.violation.text) {
        if (!packet->bytes && to_launcher)
            launcher_closed(connection->launcher);
        else if (!packet->bytes)
            coordinator_closed(connection);
        else if (!connection->reset)
            hand_over(packet);
    }
    free(packet->bytes);
    free(packet);
}

static void transmit(struct connection *connection, enum direction direction,
                     char *bytes)
{
    struct packet *packet = xcalloc(1, sizeof(*packet));
    int64_t *last_ms = &connection->last_arrival_ms[direction];
    int64_t due_ms =
        world.now_ms +
        (launcher_hosts(connection->launcher) ? 0 : network_latency_ms());
    int held_ms = (int)(passable_ms(connection->launcher, due_ms) - due_ms);

    /* Retransmission backs off, by up to as long again. */
    due_ms += held_ms + dice_between(0, held_ms);
    *last_ms = passable_ms(connection->launcher, MAX(*last_ms, due_ms));
    *packet = (struct packet){connection, direction, bytes, world.now_ms};
    agenda_add(*last_ms, arrive, packet);
}

void network_send(struct connection *connection, enum direction direction,
                  const struct message *message)
{
    transmit(connection, direction, message_encode(message));
}

void network_close(struct connection *connection, enum direction direction)
{
    if (direction == TO_LAUNCHER)
        connection->coordinator_open = false;
    else
        connection->launcher_open = false;
    transmit(connection, direction, NULL);
}

/* A firewall may tell both ends, either, or neither. */
void network_reset(struct connection *connection)
{
    connection->reset = true;
    if (!dice_one_in(4))
        transmit(connection, TO_LAUNCHER, NULL);
    if (!dice_one_in(4))
        transmit(connection, TO_COORDINATOR, NULL);
}
