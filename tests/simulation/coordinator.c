/* Drives the real coordinator as server.c does. */
#include <utlist.h>

#include "util/clock.h"
#include "util/text.h"
#include "util/xalloc.h"
#include "world.h"

static void tick(void *arg);

static void forget(struct session *session)
{
    struct connection *connection;

    LL_FOREACH (world.connections, connection)
        if (connection->session == session && connection->coordinator_open)
            network_close(connection, TO_LAUNCHER);
    timer_cancel(&session->tick);
    run_destroy(session->run);
    session->run = NULL;
}

static void settle(struct session *session)
{
    if (session->over_ms == NEVER && run_phase(session->run) == PHASE_OVER)
        session->over_ms = world.now_ms;

    int64_t forget_ms = world.scenario->daemon && session->over_ms != NEVER
                            ? session->over_ms + FINISHED_KEPT_MS
                            : NEVER;
    if (run_is_empty(session->run) || world.now_ms >= forget_ms)
        forget(session);
    else
        timer_set(&session->tick, MIN(run_due(session->run), forget_ms), tick,
                  session);
}

static void tick(void *arg)
{
    struct session *session = arg;

    run_tick(session->run, world.now_ms);
    settle(session);
}

static void send_effect(void *link, const struct message *message, void *arg)
{
    require(((struct connection *)link)->coordinator_open,
            "the coordinator uses a link that it has given up");
    world.success_told |= message->type == MESSAGE_ORDER &&
                          message->order.phase == PHASE_OVER &&
                          message->order.cause.kind == CAUSE_NONE;
    network_send(link, TO_LAUNCHER, message);
}

static void drop_effect(void *link, void *arg)
{
    network_close(link, TO_LAUNCHER);
}

static void probe_refused(void *arg)
{
    const struct launcher *launcher = arg;
    struct session *session;

    LL_FOREACH (world.sessions, session) {
        if (session->run && !*world.violation.text) {
            run_member_exited(session->run, launcher->id, world.now_ms);
            settle(session);
        }
    }
}

static void probe_effect(const char *id, const char *address, int port,
                         void *arg)
{
    for (EACH_LAUNCHER(launcher))
        if (text_equal(launcher->id, id) && !launcher->member &&
            !network_is_cut(launcher))
            agenda_add(world.now_ms + network_latency_ms(), probe_refused,
                       launcher);
}

static struct session *session_for(const char *id)
{
    struct session *session, *newest = world.sessions;

    LL_FOREACH (world.sessions, session)
        if (session->run && session->over_ms != NEVER &&
            run_knows(session->run, id))
            return session;
    if (newest && newest->run &&
        (newest->over_ms == NEVER || !world.scenario->daemon))
        return newest;
    session = xcalloc(1, sizeof(*session));
    session->serial = newest ? newest->serial + 1 : 1;
    session->over_ms = NEVER;
    session->run = run_create(
        (struct run_effects){send_effect, drop_effect, probe_effect, NULL});
    LL_PREPEND(world.sessions, session);
    return session;
}

static void take_join(struct connection *connection, struct join join)
{
    const struct launcher *launcher = connection->launcher;

    join.seen = launcher_hosts(launcher) ? NULL : launcher->address;
    connection->session = session_for(join.id);
    connection->seat =
        run_join(connection->session->run, connection, &join, world.now_ms);
    if (!connection->seat)
        network_close(connection, TO_LAUNCHER);
}

void coordinator_receive(struct connection *connection,
                         const struct message *message)
{
    if (connection->session) {
        run_receive(connection->session->run, connection->seat, message,
                    world.now_ms);
    } else if (message->type == MESSAGE_JOIN) {
        take_join(connection, message->join);
    } else {
        require(false, "%s speaks before it joins", connection->launcher->id);
        return;
    }
    settle(connection->session);
}

void coordinator_closed(struct connection *connection)
{
    connection->coordinator_open = false;
    if (!connection->session)
        return;
    run_disconnected(connection->session->run, connection->seat, world.now_ms);
    settle(connection->session);
}

void coordinator_exit(void)
{
    struct connection *connection;
    struct session *session;

    world.listening = false;
    LL_FOREACH (world.connections, connection)
        if (connection->coordinator_open)
            network_close(connection, TO_LAUNCHER);
    LL_FOREACH (world.sessions, session)
        if (session->run)
            forget(session);
}
