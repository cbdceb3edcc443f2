#include "rendezvous/server.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "net/address.h"
#include "rendezvous/run.h"
#include "rendezvous/stopwatch.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/xalloc.h"

#define HANDSHAKE_PATIENCE_MS 30000
#define PROBE_PATIENCE_SECONDS 5
/* For members that missed the verdict and come back for it. */
#define FINISHED_KEPT_MS 60000

struct connection {
    struct server *server;
    struct channel *channel;
    struct event *deadline; /* to join by */
    struct admission admission;
    struct address_label peer;
    struct session *session;
    struct seat *seat;
    struct connection *prev, *next;
};

struct probe {
    struct session *session;
    char *id;
    struct event *writable;
    struct probe *prev, *next;
};

/* One run, with its clock. */
struct session {
    struct server *server;
    char *key;
    struct run *run;
    struct stopwatch watch;
    struct probe *probes;
    int64_t forget_ms; /* NEVER until it has finished */
    UT_hash_handle hh;
    struct session *prev, *next;
};

struct server {
    struct event_base *base;
    struct gate gate;
    struct connection *connections;
    struct session *sessions; /* by key */
    struct session *finished;
    int members;
    struct event *deserted_timer;
    void (*deserted)(void *arg);
    void *deserted_arg;
};

static void connection_destroy(struct connection *connection)
{
    struct server *server = connection->server;

    if (connection->seat && --server->members == 0 && server->deserted)
        timer_start(server->deserted_timer, 0);
    DL_DELETE(server->connections, connection);
    channel_destroy(connection->channel);
    event_free(connection->deadline);
    admission_clear(&connection->admission);
    free(connection);
}

static void probe_destroy(struct probe *probe)
{
    int fd = event_get_fd(probe->writable);

    DL_DELETE(probe->session->probes, probe);
    event_free(probe->writable);
    close(fd);
    free(probe->id);
    free(probe);
}

static void session_destroy(struct session *session)
{
    struct server *server = session->server;
    struct connection *connection, *next_connection;
    struct probe *probe, *next_probe;

    DL_FOREACH_SAFE (server->connections, connection, next_connection)
        if (connection->session == session)
            connection_destroy(connection);
    DL_FOREACH_SAFE (session->probes, probe, next_probe)
        probe_destroy(probe);
    if (session->forget_ms == NEVER)
        HASH_DEL(server->sessions, session);
    else
        DL_DELETE(server->finished, session);
    stopwatch_clear(&session->watch);
    run_destroy(session->run);
    free(session->key);
    free(session);
}

/* Follows every event. In a daemon, a finished run frees its id at once. */
static void session_settle(struct session *session)
{
    struct server *server = session->server;
    int64_t now_ms = stopwatch_read(&session->watch);

    if (run_is_empty(session->run) || now_ms >= session->forget_ms) {
        session_destroy(session);
        return;
    }
    if (!server->gate.only_run && session->forget_ms == NEVER &&
        run_phase(session->run) == PHASE_OVER) {
        log_info("run %s is over", session->key);
        HASH_DEL(server->sessions, session);
        DL_APPEND(server->finished, session);
        session->forget_ms = now_ms + FINISHED_KEPT_MS;
    }
    stopwatch_wake_at(&session->watch,
                      MIN(run_due(session->run), session->forget_ms));
}

static void session_due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct session *session = arg;

    run_tick(session->run, stopwatch_read(&session->watch));
    session_settle(session);
}

static void send_effect(void *link, const struct message *message, void *arg)
{
    channel_send(((struct connection *)link)->channel, message);
}

static void drop_effect(void *link, void *arg)
{
    connection_destroy(link);
}

static void probe_cb(evutil_socket_t fd, short events, void *arg)
{
    struct probe *probe = arg;
    struct session *session = probe->session;

    if (connect_result(fd) == ECONNREFUSED)
        run_member_exited(session->run, probe->id,
                          stopwatch_read(&session->watch));
    probe_destroy(probe);
    session_settle(session);
}

static void probe_effect(const char *id, const char *host, int port, void *arg)
{
    struct session *session = arg;
    union address address;

    if (!address_parse(host, &address))
        return;
    address_set_port(&address, port);

    int fd = address_connect(&address);
    if (fd < 0)
        return;

    struct probe *probe = xcalloc(1, sizeof(*probe));
    probe->session = session;
    probe->id = xstrdup(id);
    probe->writable =
        xcheck(event_new(session->server->base, fd, EV_WRITE, probe_cb, probe));
    event_add(probe->writable,
              &(struct timeval){.tv_sec = PROBE_PATIENCE_SECONDS});
    DL_APPEND(session->probes, probe);
}

static struct session *session_for(struct server *server, const char *key,
                                   const char *member_id)
{
    struct session *session;

    DL_FOREACH (server->finished, session)
        if (run_knows(session->run, member_id))
            return session;
    HASH_FIND_STR(server->sessions, key, session);
    if (session)
        return session;
    session = xcalloc(1, sizeof(*session));
    session->server = server;
    session->key = xstrdup(key);
    session->forget_ms = NEVER;
    session->run = run_create(
        (struct run_effects){send_effect, drop_effect, probe_effect, session});
    stopwatch_init(&session->watch, server->base, session_due_cb, session);
    HASH_ADD_STR(server->sessions, key, session);
    return session;
}

static void take_join(struct connection *connection, struct join join)
{
    struct server *server = connection->server;
    struct session *session =
        session_for(server, connection->admission.run, join.id);

    join.seen = *connection->peer.text ? connection->peer.text : NULL;
    connection->seat = run_join(session->run, connection, &join,
                                stopwatch_read(&session->watch));
    if (connection->seat) {
        log_debug("%s joined run %s", join.node, session->key);
        connection->session = session;
        server->members++;
        event_del(connection->deadline);
    } else {
        connection_destroy(connection);
    }
    session_settle(session);
}

static void closed_cb(void *arg)
{
    struct connection *connection = arg;
    struct session *session = connection->session;

    if (session)
        run_disconnected(session->run, connection->seat,
                         stopwatch_read(&session->watch));
    connection_destroy(connection);
    if (session)
        session_settle(session);
}

static void member_message_cb(const struct message *message, void *arg)
{
    struct connection *connection = arg;
    struct session *session = connection->session;

    if (session) {
        run_receive(session->run, connection->seat, message,
                    stopwatch_read(&session->watch));
        session_settle(session);
    } else if (message->type == MESSAGE_JOIN) {
        take_join(connection, message->join);
    } else {
        connection_destroy(connection);
    }
}

static void admit(struct connection *connection)
{
    channel_admit(
        connection->channel,
        (struct channel_handlers){member_message_cb, closed_cb, connection});
}

static void handshake_cb(const struct message *message, void *arg)
{
    struct connection *connection = arg;
    struct error error;
    enum handshake_step step =
        admission_receive(&connection->admission, &connection->server->gate,
                          connection->channel, message, &error);

    if (step == HANDSHAKE_REFUSED)
        log_debug("refused %s: %s", connection->peer.text, error.text);
    if (step == HANDSHAKE_DONE)
        admit(connection);
    else if (step != HANDSHAKE_GOES_ON)
        connection_destroy(connection);
}

static void deadline_cb(evutil_socket_t fd, short events, void *connection)
{
    connection_destroy(connection);
}

static struct connection *connection_create(struct server *server, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    union address peer = address_of_peer(fd);

    connection->server = server;
    connection->peer = address_label(&peer);
    connection->channel = channel_create(
        server->base, fd,
        (struct channel_handlers){handshake_cb, closed_cb, connection});
    connection->deadline =
        xcheck(evtimer_new(server->base, deadline_cb, connection));
    DL_APPEND(server->connections, connection);
    return connection;
}

void server_adopt(struct server *server, int fd)
{
    timer_start(connection_create(server, fd)->deadline, HANDSHAKE_PATIENCE_MS);
}

void server_adopt_own(struct server *server, int fd)
{
    struct connection *connection = connection_create(server, fd);

    connection->admission.run = xstrdup(server->gate.only_run);
    admit(connection);
}

static void deserted_cb(evutil_socket_t fd, short events, void *arg)
{
    struct server *server = arg;
    void (*deserted)(void *) = server->deserted;

    server->deserted = NULL;
    deserted(server->deserted_arg);
}

void server_when_deserted(struct server *server, void (*deserted)(void *arg),
                          void *arg)
{
    server->deserted = deserted;
    server->deserted_arg = arg;
    if (server->members == 0)
        timer_start(server->deserted_timer, 0);
}

struct server *server_create(struct event_base *base, const struct gate *gate)
{
    struct server *server = xcalloc(1, sizeof(*server));

    server->base = base;
    server->gate = *gate;
    server->deserted_timer = xcheck(evtimer_new(base, deserted_cb, server));
    return server;
}

void server_destroy(struct server *server)
{
    struct connection *connection, *next_connection;
    struct session *session, *next;

    if (!server)
        return;
    DL_FOREACH_SAFE (server->connections, connection, next_connection)
        connection_destroy(connection);
    HASH_ITER (hh, server->sessions, session, next)
        session_destroy(session);
    DL_FOREACH_SAFE (server->finished, session, next)
        session_destroy(session);
    event_free(server->deserted_timer);
    free(server);
}
