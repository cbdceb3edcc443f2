#include "src/control/server_internal.h"

#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/net/address.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/* To join, or to ask and take the answer. */
#define VISIT_PATIENCE_MS 30000
#define MAX_VISITS_PER_PEER 256
#define SIGNPOST_MS 5000
#define NO_TASK (-1)

/* One address that has connections. */
struct peer {
    struct address_label address; /* "" for the launcher's own member */
    int connections;
    int members;
    struct connection *visitors; /* the rest, oldest first */
    UT_hash_handle hh;
};

struct connection {
    struct server *server;
    struct peer *peer;
    struct channel *channel;
    struct greeter *greeter;
    struct guest guest; /* during the handshake */
    struct event *deadline;
    char *key;
    uid_t uid;
    int claimed_task; /* all that it has shown under RULE_STEP; or NO_TASK */
    bool observer;    /* and has not asked yet */
    bool may_join;
    bool sees_all;
    struct session *session;
    struct seat *seat;
    struct connection *prev, *next;
    struct connection *older, *newer; /* of its run's members, or of visitors */
};

static void connection_destroy(struct connection *connection)
{
    struct server *server = connection->server;
    struct peer *peer = connection->peer;

    if (connection->session)
        DL_DELETE2(connection->session->members, connection, older, newer);
    else
        DL_DELETE2(peer->visitors, connection, older, newer);
    peer->members -= connection->seat != NULL;
    if (--peer->connections == 0) {
        HASH_DEL(server->peers, peer);
        free(peer);
    }
    server->figures.connections--;
    server->figures.members -= connection->seat != NULL;
    DL_DELETE(server->connections, connection);
    lobby_leave(&connection->guest);
    greeter_cancel(connection->greeter);
    channel_destroy(connection->channel);
    event_free(connection->deadline);
    free(connection->key);
    free(connection);
}

/* Most orders are the same for every member, and are encoded once. */
void connection_send(void *link, const struct message *message, void *session)
{
    struct connection *connection = link;
    struct server *server = connection->server;

    if (!message_equal(message, &server->last_sent)) {
        message_clear(&server->last_sent);
        message_copy(&server->last_sent, message);
        free(server->last_sent_text);
        server->last_sent_text = message_encode(message);
    }
    channel_send_encoded(connection->channel, server->last_sent_text);
}

void connection_drop(void *link, void *session)
{
    connection_destroy(link);
}

void connections_drop_all(struct session *session)
{
    for (struct connection *member = session->members, *next; member;
         member = next) {
        next = member->newer;
        connection_destroy(member);
    }
}

static void refuse_at_limit(struct connection *connection, const char *reason)
{
    log_warning("refused %s: %s", connection->peer->address.text, reason);
    connection->server->figures.refused_by_limit++;
    channel_send(
        connection->channel,
        &(struct message){.type = MESSAGE_REFUSE, .remark = {reason, true}});
    connection_destroy(connection);
}

/* A successor says where the run has gone that new launchers seek here. */
static void take_redirect(struct connection *caller, int port)
{
    struct server *server = caller->server;
    struct session *session = server->sessions;
    struct connection *connection;

    if (!server->gate.only_run || (session && !run_is_unbegun(session->run)))
        return;
    message_clear(&server->signpost);
    message_copy(
        &server->signpost,
        &(struct message){.type = MESSAGE_REDIRECT,
                          .redirect = {caller->peer->address.text, port}});
    server->signpost_due_ms = clock_now_ms() + SIGNPOST_MS;
    DL_FOREACH (server->connections, connection)
        if (connection->seat)
            channel_send(connection->channel, &server->signpost);
    if (session)
        session_destroy(session);
}

static bool claims_taken_task(const struct connection *connection,
                              const char *member_id)
{
    return connection->claimed_task != NO_TASK &&
           step_tasks_is_taken(&connection->server->step_tasks,
                               connection->claimed_task, member_id);
}

static void refuse_taken_task(struct connection *connection)
{
    const struct session *session = connection->server->sessions;
    /* A task may start its next launcher while this run is still ending. */
    bool for_good = !session || run_phase(session->run) != PHASE_OVER;
    struct error reason;

    error_set(&reason,
              "a launcher has joined as task %d already, and a Slurm step that "
              "has no token and no MUNGE admits each task once. If that "
              "launcher was not yours, or to let a task join again, set the "
              "same " TOKEN_VARIABLE " on every node",
              connection->claimed_task);
    channel_send(connection->channel,
                 &(struct message){.type = MESSAGE_REFUSE,
                                   .remark = {reason.text, for_good}});
    connection_destroy(connection);
}

static void give_step_secret(struct connection *connection,
                             const char *member_id)
{
    struct server *server = connection->server;

    if (connection->claimed_task != NO_TASK)
        step_tasks_take(&server->step_tasks, connection->claimed_task,
                        member_id);
    channel_send(connection->channel,
                 &(struct message){.type = MESSAGE_STEP_SECRET,
                                   .remark.text = server->gate.step.secret});
}

static void take_join(struct connection *connection, struct join join)
{
    struct server *server = connection->server;
    struct peer *peer = connection->peer;
    struct session *session = NULL;
    struct error error;

    if (claims_taken_task(connection, join.id)) {
        refuse_taken_task(connection);
        return;
    }
    /* A member that comes back must not pay for the limit with its job. */
    if (peer->members >= server->limits.members_per_peer && !join.veteran)
        error_set(&error,
                  "this address has %d launchers, the daemon's limit "
                  "(max_members_per_peer)",
                  peer->members);
    else
        session = session_for(server, connection->key, connection->uid, &join,
                              &error);
    if (!session) {
        refuse_at_limit(connection, error.text);
        return;
    }
    join.seen = *peer->address.text ? peer->address.text : NULL;
    connection->seat =
        run_join(session->run, connection, &join, session_now(session));
    if (connection->seat) {
        log_debug("%s joined run %s", join.node, session->key);
        connection->session = session;
        DL_DELETE2(peer->visitors, connection, older, newer);
        DL_APPEND2(session->members, connection, older, newer);
        peer->members++;
        server->figures.members++;
        event_del(connection->deadline);
        if (server->gate.rule == RULE_STEP)
            give_step_secret(connection, join.id);
    } else {
        server->figures.refused_by_run++;
        connection_destroy(connection);
    }
    session_settle(session);
}

static void send_status(const struct message *message, void *connection)
{
    channel_send(((struct connection *)connection)->channel, message);
}

static void answer_query(struct connection *connection,
                         const struct query *query)
{
    if (connection->session)
        session_send_status(connection->session, query, send_status,
                            connection);
    else
        for (struct session *session = connection->server->sessions; session;
             session = session->hh.next)
            if (connection->sees_all || session->owner == connection->uid)
                session_send_status(session, query, send_status, connection);
    channel_send(connection->channel,
                 &(struct message){.type = MESSAGE_END_OF_STATUS});
}

static void closed_cb(void *arg)
{
    struct connection *connection = arg;
    struct session *session = connection->session;

    if (session)
        run_disconnected(session->run, connection->seat, session_now(session));
    connection_destroy(connection);
    if (session)
        session_settle(session);
}

static void received_cb(const struct message *message, void *arg)
{
    struct connection *connection = arg;
    struct server *server = connection->server;
    struct session *session = connection->session;

    if (message->type == MESSAGE_QUERY &&
        (session ||
         (connection->observer && connection->claimed_task == NO_TASK))) {
        answer_query(connection, &message->query);
        /* One answer for each visit, so that asking cannot starve the runs. */
        connection->observer = false;
    } else if (message->type == MESSAGE_TASK_FAILURE && connection->observer) {
        if (!server->task_failed || claims_taken_task(connection, NULL) ||
            server->task_failed(&message->task_failure,
                                server->task_failed_arg))
            channel_send(connection->channel,
                         &(struct message){.type = MESSAGE_END_OF_STATUS});
        connection_destroy(connection);
    } else if (session) {
        run_receive(session->run, connection->seat, message,
                    session_now(session));
        session_settle(session);
    } else if (message->type == MESSAGE_JOIN && connection->may_join &&
               clock_now_ms() >= server->signpost_due_ms) {
        take_join(connection, message->join);
    } else {
        if (message->type == MESSAGE_JOIN && connection->may_join)
            channel_send(connection->channel, &server->signpost);
        if (message->type == MESSAGE_REDIRECT && connection->may_join)
            take_redirect(connection, message->redirect.port);
        connection_destroy(connection);
    }
}

static void admit(struct connection *connection, const char *key, bool observer)
{
    connection->key = xstrdup(key);
    connection->observer = observer;
    connection->may_join = !observer;
    channel_admit(connection->channel, (struct channel_handlers){
                                           received_cb, closed_cb, connection});
}

static void greeted_cb(const struct outcome *outcome, void *arg)
{
    struct connection *connection = arg;
    struct server *server = connection->server;

    connection->greeter = NULL;
    lobby_leave(&connection->guest);
    if (outcome->step == HANDSHAKE_REFUSED) {
        log_debug("refused %s: %s", connection->peer->address.text,
                  outcome->reason.text);
        server->figures.refused_at_gate++;
    }
    if (outcome->step != HANDSHAKE_DONE) {
        connection_destroy(connection);
        return;
    }
    connection->uid = outcome->uid;
    if (outcome->only_claims_task)
        connection->claimed_task = outcome->task;
    connection->sees_all =
        server->gate.only_run || outcome->uid == 0 ||
        (outcome->passed_rule && outcome->rule != RULE_MUNGE);
    admit(connection, outcome->run, outcome->observer);
}

static void deadline_cb(evutil_socket_t fd, short events, void *connection)
{
    connection_destroy(connection);
}

static void evict(void *connection)
{
    connection_destroy(connection);
}

static struct peer *peer_at(struct server *server, int fd)
{
    union address address = address_of_peer(fd);
    struct address_label label = address_label(&address);
    struct peer *peer;

    HASH_FIND_STR(server->peers, label.text, peer);
    if (!peer) {
        peer = xcalloc(1, sizeof(*peer));
        peer->address = label;
        HASH_ADD_STR(server->peers, address.text, peer);
    }
    return peer;
}

static struct connection *connection_create(struct server *server, int fd)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));

    connection->server = server;
    connection->uid = NO_UID;
    connection->claimed_task = NO_TASK;
    connection->peer = peer_at(server, fd);
    connection->peer->connections++;
    server->figures.connections++;
    connection->channel =
        channel_create(server->base, fd, (struct channel_handlers){0});
    connection->deadline =
        xcheck(evtimer_new(server->base, deadline_cb, connection));
    DL_APPEND(server->connections, connection);
    DL_APPEND2(connection->peer->visitors, connection, older, newer);
    return connection;
}

void server_adopt(struct server *server, int fd)
{
    struct connection *connection = connection_create(server, fd);
    const struct peer *peer = connection->peer;

    connection->greeter = greeter_admit(server->base, connection->channel,
                                        &server->gate, greeted_cb, connection);
    timer_start(connection->deadline, VISIT_PATIENCE_MS);
    lobby_enter(&connection->guest, evict, connection);
    /* The oldest gives way, so that idle callers cannot lock a member out. */
    if (peer->connections - peer->members > MAX_VISITS_PER_PEER)
        connection_destroy(peer->visitors);
}

void server_adopt_own(struct server *server, int fd)
{
    admit(connection_create(server, fd), server->gate.only_run, false);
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
    server_check_deserted(server);
}

void server_on_task_failure(struct server *server, task_failed_f failed,
                            void *arg)
{
    server->task_failed = failed;
    server->task_failed_arg = arg;
}

void server_check_deserted(struct server *server)
{
    const struct session *only = server->sessions;

    if (server->deserted && (!only || run_phase(only->run) != PHASE_OVER ||
                             run_has_told_all(only->run)))
        timer_start(server->deserted_timer, 0);
}

struct server_figures server_figures(const struct server *server)
{
    struct server_figures figures = server->figures;

    for (const struct session *session = server->sessions; session;
         session = session->hh.next)
        figures.runs[run_phase(session->run)]++;
    for (const struct session *session = server->finished; session;
         session = session->next)
        figures.runs[PHASE_OVER]++;
    return figures;
}

struct surveyor {
    void (*take)(const char *key, const struct message *message, void *arg);
    void *arg;
    const char *key;
};

static void pass_to_surveyor(const struct message *message, void *arg)
{
    const struct surveyor *surveyor = arg;

    surveyor->take(surveyor->key, message, surveyor->arg);
}

void server_survey(struct server *server,
                   void (*take)(const char *key, const struct message *message,
                                void *arg),
                   void *arg)
{
    for (struct session *session = server->sessions; session;
         session = session->hh.next)
        session_send_status(session, &(struct query){.members = true},
                            pass_to_surveyor,
                            &(struct surveyor){take, arg, session->key});
}

struct server *server_create(struct event_base *base, const struct gate *gate,
                             const struct server_limits *limits)
{
    struct server *server = xcalloc(1, sizeof(*server));

    server->base = base;
    server->gate = *gate;
    if (gate->rule == RULE_STEP)
        step_tasks_init(&server->step_tasks, &gate->step);
    server->limits =
        limits ? *limits
               : (struct server_limits){INT_MAX, INT_MAX, INT_MAX, INT_MAX};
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
    message_clear(&server->signpost);
    message_clear(&server->last_sent);
    step_tasks_clear(&server->step_tasks);
    free(server->last_sent_text);
    event_free(server->deserted_timer);
    free(server);
}
