/* Drives the real coordinator as server.c and session.c do. */
#include <stdlib.h>
#include <utlist.h>

#include "src/coordinator/roster.h"
#include "src/util/clock.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "tests/simulation/world.h"
#include "tests/support/seeded_random.h"

#define REDIRECT_VALID_MS 5000

struct closed_port {
    struct session *session;
    const char *id;
};

static void tick(void *arg);

int coordinator_node(const struct server *server)
{
    return server->owner ? server->owner->node : DAEMON_NODE;
}

static int64_t now(struct session *session)
{
    coordinator_was_suspended(session->run, watch_catch_up(&session->watch));
    return world.now_ms + session->watch.offset_ms;
}

static void forget(struct session *session)
{
    struct connection *connection;

    LL_FOREACH (world.connections, connection)
        if (connection->session == session && connection->coordinator_open)
            network_close(connection, TO_LAUNCHER);
    timer_cancel(&session->watch.timer);
    coordinator_destroy(session->run);
    session->run = NULL;
}

static void settle(struct session *session)
{
    struct sim_launcher *owner = session->server->owner;
    int64_t now_ms = now(session);

    if (session->over_ms == NEVER &&
        coordinator_phase(session->run) == PHASE_OVER) {
        session->over_ms = now_ms;
        world.first_verdict_ms = MIN(world.first_verdict_ms, world.now_ms);
    }

    int64_t forget_ms = !owner && session->over_ms != NEVER
                            ? session->over_ms + FINISHED_KEPT_MS
                            : NEVER;
    bool aged = now_ms >= forget_ms;
    if (coordinator_is_empty(session->run) ||
        (aged && coordinator_all_have_verdict(session->run)))
        forget(session);
    else
        watch_wake_at(
            &session->watch,
            MIN(coordinator_deadline(session->run), aged ? NEVER : forget_ms),
            tick, session);
    if (owner)
        launcher_consider_leaving(owner);
}

static void tick(void *arg)
{
    struct session *session = arg;

    coordinator_tick(session->run, now(session));
    settle(session);
}

static bool is_for_rank_0(const struct connection *connection,
                          const struct run_state *state)
{
    return (state->same_placement ? connection->seat->placement.index
                                  : state->placement.index) == 0;
}

static void send_effect(void *link, const struct message *message, void *arg)
{
    require(((struct connection *)link)->coordinator_open,
            "the coordinator uses a link that it has given up");
    world.success_sent |= message->type == MESSAGE_RUN_STATE &&
                          message->run_state.phase == PHASE_OVER &&
                          message->run_state.cause.kind == CAUSE_NONE;
    if (message->type == MESSAGE_RUN_STATE &&
        is_for_rank_0(link, &message->run_state))
        fault_trigger_waiting();
    network_send(link, TO_LAUNCHER, message);
}

static void drop_effect(void *link, void *arg)
{
    network_close(link, TO_LAUNCHER);
}

static void probe_refused(void *arg)
{
    struct closed_port *refusal = arg;
    struct session *session = refusal->session;
    const struct sim_launcher *owner = session->server->owner;

    if (session->run && !*world.violation.text &&
        !(owner && launcher_is_frozen(owner))) {
        coordinator_member_exited(session->run, refusal->id, now(session));
        settle(session);
    }
    free(refusal);
}

static void probe_effect(const char *id, const char *address, int port,
                         void *arg)
{
    struct session *session = arg;
    struct server *found;

    if (network_knock(coordinator_node(session->server), port, &found) !=
        ANSWER_REFUSED)
        return;

    struct closed_port *refusal = xcalloc(1, sizeof(*refusal));
    for (EACH_LAUNCHER(launcher))
        if (streq(launcher->id, id))
            *refusal = (struct closed_port){session, launcher->id};
    event_queue_add(world.now_ms + network_latency_ms(), probe_refused,
                    refusal);
}

static struct session *session_for(struct server *server, const char *id)
{
    struct session *session, *newest = server->sessions;

    LL_FOREACH (server->sessions, session)
        if (session->run && session->over_ms != NEVER &&
            coordinator_has_member(session->run, id))
            return session;
    if (newest && newest->run && (newest->over_ms == NEVER || server->owner))
        return newest;
    session = xcalloc(1, sizeof(*session));
    session->server = server;
    session->over_ms = NEVER;
    session->watch = (struct watch){
        {.owner = server->owner}, seeded_between(0, 1 << 30), NEVER};
    session->run = coordinator_create((struct coordinator_effects){
        send_effect, drop_effect, probe_effect, NULL, session});
    LL_PREPEND(server->sessions, session);
    return session;
}

static void send_away(struct connection *connection)
{
    network_send(
        connection, TO_LAUNCHER,
        &(struct message){.type = MESSAGE_REDIRECT,
                          .redirect.port = connection->server->redirect_port});
    network_close(connection, TO_LAUNCHER);
}

static void take_join(struct connection *connection, struct join join)
{
    const struct sim_launcher *launcher = connection->launcher;
    struct session *session = session_for(connection->server, join.id);

    join.source_address =
        connection->server->owner == launcher ? NULL : launcher->address;
    connection->seat =
        coordinator_join(session->run, connection, &join, now(session));
    connection->session = session;
    if (!connection->seat)
        network_close(connection, TO_LAUNCHER);
    settle(session);
}

void server_side_receive(struct connection *connection,
                         const struct message *message)
{
    struct session *session = connection->session;

    if (session) {
        coordinator_receive(session->run, connection->seat, message,
                            now(session));
        settle(session);
    } else if (message->type != MESSAGE_JOIN) {
        require(false, "%s speaks before it joins", connection->launcher->id);
    } else if (world.now_ms < connection->server->redirect_deadline_ms) {
        send_away(connection);
    } else {
        take_join(connection, message->join);
    }
}

void coordinator_closed(struct connection *connection)
{
    struct session *session = connection->session;

    connection->coordinator_open = false;
    if (!session)
        return;
    coordinator_disconnected(session->run, connection->seat, now(session));
    settle(session);
}

void coordinator_redirect(struct server *server, int port)
{
    struct session *session = server->sessions;
    struct connection *connection;

    if (!server->owner ||
        (session && session->run && !coordinator_is_new(session->run)))
        return;
    server->redirect_port = port;
    server->redirect_deadline_ms = world.now_ms + REDIRECT_VALID_MS;
    LL_FOREACH (world.connections, connection)
        if (connection->server == server && connection->coordinator_open &&
            connection->seat)
            send_away(connection);
    if (session && session->run)
        forget(session);
}

bool coordinator_is_deserted(const struct server *server)
{
    const struct coordinator *run =
        server->sessions ? server->sessions->run : NULL;

    return !run || coordinator_phase(run) != PHASE_OVER ||
           coordinator_all_have_verdict(run);
}

void coordinator_exit(struct server *server)
{
    struct connection *connection;
    struct session *session;

    server->open = false;
    LL_FOREACH (world.connections, connection)
        if (connection->server == server && connection->coordinator_open)
            network_close(connection, TO_LAUNCHER);
    LL_FOREACH (server->sessions, session)
        if (session->run)
            forget(session);
}
