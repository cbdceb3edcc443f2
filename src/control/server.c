/*
 * The server's connections. One that has not joined a run is a client: it may
 * be in its handshake, or be rankctl. Clients are limited in time and, for each
 * address, in number, so that they cannot keep members out.
 */
#include "src/control/server_internal.h"

#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/net/address.h"
#include "src/net/endpoint.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/* A client has this long to join, or to ask and read the answer. */
#define CLIENT_TIMEOUT_MS 30000
#define MAX_CLIENTS_PER_PEER 256
#define REDIRECT_VALID_MS 5000
#define NO_TASK (-1)

/* One address that has connections. */
struct server_peer {
    struct address_label address; /* "" for the launcher's own member */
    int connections;
    int members;
    struct server_connection
        *clients; /* those that are no members, oldest first */
    UT_hash_handle hh;
};

struct server_connection {
    struct server *server;
    struct server_peer *peer;
    struct channel *channel;
    struct handshake_io *handshake_io;
    struct pending_connection pending; /* during the handshake */
    struct event *deadline;
    char *key;
    uid_t uid;
    int claimed_task; /* under AUTH_STEP, if it has proved nothing */
    bool observer;    /* an observer that has not yet sent its query */
    bool may_join;
    bool sees_all;
    struct hosted_run *run;
    struct member_record *member;
    struct server_connection *prev, *next;
    struct server_connection *older,
        *newer; /* in run->members or peer->clients */
};

static void connection_destroy(struct server_connection *connection)
{
    struct server *server = connection->server;
    struct server_peer *peer = connection->peer;

    if (connection->run)
        DL_DELETE2(connection->run->members, connection, older, newer);
    else
        DL_DELETE2(peer->clients, connection, older, newer);
    peer->members -= connection->member != NULL;
    if (--peer->connections == 0) {
        HASH_DEL(server->peers, peer);
        free(peer);
    }
    server->counters.connections--;
    server->counters.members -= connection->member != NULL;
    DL_DELETE(server->connections, connection);
    pending_connections_remove(&connection->pending);
    handshake_io_cancel(connection->handshake_io);
    channel_destroy(connection->channel);
    if (connection->deadline)
        event_free(connection->deadline);
    free(connection->key);
    free(connection);
}

/* Most messages are the same for every member, so each is encoded only once. */
void connection_send(void *link, const struct message *message, void *run)
{
    struct server_connection *connection = link;
    struct server *server = connection->server;

    if (!message_equal(message, &server->last_sent)) {
        message_replace(&server->last_sent, message);
        free(server->last_sent_text);
        server->last_sent_text = message_encode(message);
    }
    channel_send_encoded(connection->channel, server->last_sent_text);
}

void connection_drop(void *link, void *run)
{
    connection_destroy(link);
}

void connections_drop_all(struct hosted_run *run)
{
    for (struct server_connection *member = run->members, *next; member;
         member = next) {
        next = member->newer;
        connection_destroy(member);
    }
}

static void refuse_at_limit(struct server_connection *connection,
                            const char *reason)
{
    log_warning("refused %s: %s", connection->peer->address.text, reason);
    connection->server->counters.refused_by_limit++;
    channel_send(
        connection->channel,
        &(struct message){.type = MESSAGE_REFUSE, .refusal = {reason, true}});
    connection_destroy(connection);
}

static void redirect_until(struct server *server, struct redirect redirect,
                           int64_t deadline_ms)
{
    struct server_connection *connection;

    message_replace(&server->redirect,
                    &(struct message){MESSAGE_REDIRECT, .redirect = redirect});
    server->redirect_deadline_ms = deadline_ms;
    DL_FOREACH (server->connections, connection)
        if (connection->member)
            channel_send(connection->channel, &server->redirect);
    if (server->runs)
        hosted_run_destroy(server->runs);
}

void server_redirect_all(struct server *server, struct redirect redirect)
{
    server->only_continues = true;
    redirect_until(server, redirect, NEVER);
}

void server_only_continue(struct server *server)
{
    server->only_continues = true;
}

bool server_has_verdict(const struct server *server)
{
    return server->runs &&
           coordinator_phase(server->runs->coordinator) == PHASE_OVER;
}

/*
 * A member of a run that has moved says where that run is now. If our own run
 * has not begun, our launchers have come for that one, so we send them on. A
 * daemon has them wait, since that run will come back to it.
 */
static void handle_redirect(struct server_connection *caller,
                            struct redirect redirect)
{
    struct server *server = caller->server;

    if (!server->policy.only_run)
        hosted_run_delay_start(server, caller->key, caller->uid,
                               REDIRECT_VALID_MS);
    if (!server->policy.only_run || server->only_continues)
        return;
    if (!redirect.address || host_is_loopback(redirect.address))
        redirect.address = caller->peer->address.text;
    redirect_until(server, redirect, clock_now_ms() + REDIRECT_VALID_MS);
}

static bool claims_taken_task(const struct server_connection *connection,
                              const char *member_id)
{
    return connection->claimed_task != NO_TASK &&
           step_tasks_is_taken(&connection->server->step_tasks,
                               connection->claimed_task, member_id);
}

static void refuse_taken_task(struct server_connection *connection)
{
    const struct hosted_run *run = connection->server->runs;
    /* A task may start its next launcher while this run is still ending. */
    bool permanent = !run || coordinator_phase(run->coordinator) != PHASE_OVER;
    struct error reason;

    error_set(&reason,
              "a launcher has joined as task %d already, and a Slurm step that "
              "has no token and no MUNGE admits each task once. If that "
              "launcher was not yours, or to let a task join again, set the "
              "same " TOKEN_VARIABLE " on every node",
              connection->claimed_task);
    channel_send(connection->channel,
                 &(struct message){.type = MESSAGE_REFUSE,
                                   .refusal = {reason.text, permanent}});
    connection_destroy(connection);
}

static void give_step_secret(struct server_connection *connection,
                             const char *member_id)
{
    struct server *server = connection->server;

    if (connection->claimed_task != NO_TASK)
        step_tasks_assign(&server->step_tasks, connection->claimed_task,
                          member_id);
    channel_send(
        connection->channel,
        &(struct message){.type = MESSAGE_STEP_SECRET,
                          .step_secret.secret = server->policy.step.secret});
}

static void handle_join(struct server_connection *connection, struct join join)
{
    struct server *server = connection->server;
    struct server_peer *peer = connection->peer;
    struct hosted_run *run = NULL;
    struct error error;

    /* The launcher tries again, and finds the run once its members are back. */
    if (server->only_continues && !join.rejoining &&
        server->policy.served.state == SERVES_NO_RUN) {
        connection_destroy(connection);
        return;
    }
    if (claims_taken_task(connection, join.id)) {
        refuse_taken_task(connection);
        return;
    }
    /*
     * The limit does not apply to a rejoining member, whose job it would end.
     */
    if (!join.rejoining &&
        peer->members >=
            hosted_run_limits(server, connection->key, connection->uid, &join)
                ->members_per_peer)
        error_set(&error,
                  "this address has %d launchers, the daemon's limit "
                  "(max_members_per_peer)",
                  peer->members);
    else
        run = hosted_run_find_or_create(server, connection->key,
                                        connection->uid, &join, &error);
    if (!run) {
        refuse_at_limit(connection, error.text);
        return;
    }
    join.source_address = *peer->address.text ? peer->address.text : NULL;
    connection->member = coordinator_join(run->coordinator, connection, &join,
                                          hosted_run_now(run));
    if (connection->member) {
        log_debug("%s joined run %s", join.node, run->key);
        connection->run = run;
        DL_DELETE2(peer->clients, connection, older, newer);
        DL_APPEND2(run->members, connection, older, newer);
        peer->members++;
        server->counters.members++;
        event_free(connection->deadline);
        connection->deadline = NULL;
        channel_use_cache(connection->channel, &server->received_states);
        if (server->policy.method == AUTH_STEP)
            give_step_secret(connection, join.id);
    } else {
        server->counters.refused_by_run++;
        connection_destroy(connection);
    }
    hosted_run_rearm_timer(run);
}

static void send_status(const struct message *message, void *connection)
{
    channel_send(((struct server_connection *)connection)->channel, message);
}

/*
 * A daemon's token is shared by its users, so it does not prove that one of
 * them owns a run whose owner MUNGE has named.
 */
static bool is_owner(const struct server_connection *observer,
                     const struct hosted_run *run)
{
    const struct auth_policy *policy = &observer->server->policy;

    return policy->method != AUTH_NONE &&
           (policy->only_run || run->owner == NO_UID ||
            observer->uid == run->owner || observer->uid == 0);
}

static void answer_observer(struct server_connection *observer,
                            struct hosted_run *run, struct query query)
{
    if (!is_owner(observer, run))
        query.request = REQUEST_NOTHING;
    if (observer->sees_all || run->owner == observer->uid)
        hosted_run_send_status(run, &query, send_status, observer);
}

static void answer_query(struct server_connection *connection,
                         const struct query *query)
{
    if (connection->run)
        hosted_run_send_status(connection->run, query, send_status, connection);
    else
        for (struct hosted_run *run = connection->server->runs; run;
             run = run->hh.next)
            answer_observer(connection, run, *query);
    channel_send(connection->channel,
                 &(struct message){.type = MESSAGE_END_OF_STATUS});
}

static void closed_cb(void *arg)
{
    struct server_connection *connection = arg;
    struct hosted_run *run = connection->run;

    if (run)
        coordinator_disconnected(run->coordinator, connection->member,
                                 hosted_run_now(run));
    connection_destroy(connection);
    if (run)
        hosted_run_rearm_timer(run);
}

static void received_cb(const struct message *message, void *arg)
{
    struct server_connection *connection = arg;
    struct server *server = connection->server;
    struct hosted_run *run = connection->run;

    if (message->type == MESSAGE_QUERY &&
        (run ||
         (connection->observer && connection->claimed_task == NO_TASK))) {
        answer_query(connection, &message->query);
        /*
         * A connection gets one answer, so that queries cannot starve the runs.
         */
        connection->observer = false;
    } else if (message->type == MESSAGE_TASK_FAILURE && connection->observer) {
        if (!server->task_failed || claims_taken_task(connection, NULL) ||
            server->task_failed(&message->task_failure,
                                server->task_failed_arg))
            channel_send(connection->channel,
                         &(struct message){.type = MESSAGE_END_OF_STATUS});
        connection_destroy(connection);
    } else if (run) {
        coordinator_receive(run->coordinator, connection->member, message,
                            hosted_run_now(run));
        hosted_run_rearm_timer(run);
    } else if (message->type == MESSAGE_JOIN && connection->may_join &&
               clock_now_ms() >= server->redirect_deadline_ms) {
        handle_join(connection, message->join);
    } else {
        if (message->type == MESSAGE_JOIN && connection->may_join)
            channel_send(connection->channel, &server->redirect);
        if (message->type == MESSAGE_REDIRECT && connection->may_join)
            handle_redirect(connection, message->redirect);
        connection_destroy(connection);
    }
}

static void admit(struct server_connection *connection, const char *key,
                  bool observer)
{
    connection->key = xstrdup(key);
    connection->observer = observer;
    connection->may_join = !observer;
    channel_admit(connection->channel, (struct channel_handlers){
                                           received_cb, closed_cb, connection});
}

static void handshake_done_cb(const struct auth_result *result, void *arg)
{
    struct server_connection *connection = arg;
    struct server *server = connection->server;

    connection->handshake_io = NULL;
    pending_connections_remove(&connection->pending);
    if (result->step == HANDSHAKE_REFUSED) {
        log_debug("refused %s: %s", connection->peer->address.text,
                  result->reason.text);
        server->counters.refused_by_auth++;
    }
    if (result->step != HANDSHAKE_DONE) {
        connection_destroy(connection);
        return;
    }
    connection->uid = result->uid;
    if (result->only_claims_task)
        connection->claimed_task = result->task;
    connection->sees_all =
        server->policy.only_run || result->uid == 0 ||
        (result->authenticated && result->method != AUTH_MUNGE);
    admit(connection, result->run, result->observer);
}

static void deadline_cb(evutil_socket_t fd, short events, void *connection)
{
    connection_destroy(connection);
}

static void evict(void *connection)
{
    connection_destroy(connection);
}

static struct server_peer *find_or_add_peer(struct server *server, int fd)
{
    union address address = address_of_peer(fd);
    struct address_label label = address_label(&address);
    struct server_peer *peer;

    HASH_FIND_STR(server->peers, label.text, peer);
    if (!peer) {
        peer = xcalloc(1, sizeof(*peer));
        peer->address = label;
        HASH_ADD_STR(server->peers, address.text, peer);
    }
    return peer;
}

static struct server_connection *connection_create(struct server *server,
                                                   int fd)
{
    struct server_connection *connection = xcalloc(1, sizeof(*connection));

    connection->server = server;
    connection->uid = NO_UID;
    connection->claimed_task = NO_TASK;
    connection->peer = find_or_add_peer(server, fd);
    connection->peer->connections++;
    server->counters.connections++;
    connection->channel =
        channel_create(server->base, fd, (struct channel_handlers){0});
    connection->deadline =
        xcheck(evtimer_new(server->base, deadline_cb, connection));
    DL_APPEND(server->connections, connection);
    DL_APPEND2(connection->peer->clients, connection, older, newer);
    return connection;
}

void server_adopt(struct server *server, int fd)
{
    struct server_connection *connection = connection_create(server, fd);
    const struct server_peer *peer = connection->peer;

    server->policy.served.is_fresh_launcher =
        server->policy.only_run && !server->only_continues;
    connection->handshake_io =
        handshake_io_accept(server->base, connection->channel, &server->policy,
                            handshake_done_cb, connection);
    timer_start(connection->deadline, CLIENT_TIMEOUT_MS);
    pending_connections_add(&connection->pending, evict, connection);
    /*
     * The oldest client is closed, so that idle ones cannot keep a member out.
     */
    if (peer->connections - peer->members > MAX_CLIENTS_PER_PEER)
        connection_destroy(peer->clients);
}

void server_adopt_own(struct server *server, int fd)
{
    admit(connection_create(server, fd), server->policy.only_run, false);
}

static void all_have_verdict_cb(evutil_socket_t fd, short events, void *arg)
{
    struct server *server = arg;
    void (*all_have_verdict)(void *) = server->all_have_verdict;

    server->all_have_verdict = NULL;
    all_have_verdict(server->all_have_verdict_arg);
}

void server_when_all_have_verdict(struct server *server,
                                  void (*all_have_verdict)(void *arg),
                                  void *arg)
{
    server->all_have_verdict = all_have_verdict;
    server->all_have_verdict_arg = arg;
    server_check_all_have_verdict(server);
}

void server_on_task_failure(struct server *server, task_failed_f failed,
                            void *arg)
{
    server->task_failed = failed;
    server->task_failed_arg = arg;
}

void server_check_all_have_verdict(struct server *server)
{
    const struct hosted_run *only = server->runs;

    if (server->all_have_verdict &&
        (!only || coordinator_phase(only->coordinator) != PHASE_OVER ||
         coordinator_all_have_verdict(only->coordinator)))
        timer_start(server->all_have_verdict_timer, 0);
}

struct server_counters server_counters(const struct server *server)
{
    struct server_counters counters = server->counters;

    for (const struct hosted_run *run = server->runs; run; run = run->hh.next)
        counters.runs[coordinator_phase(run->coordinator)]++;
    for (const struct hosted_run *run = server->finished; run; run = run->next)
        counters.runs[PHASE_OVER]++;
    return counters;
}

struct keyed_sink {
    void (*send)(const char *key, const struct message *message, void *arg);
    void *arg;
    const char *key;
};

static void pass_to_sink(const struct message *message, void *arg)
{
    const struct keyed_sink *sink = arg;

    sink->send(sink->key, message, sink->arg);
}

void server_send_all_status(struct server *server,
                            void (*send)(const char *key,
                                         const struct message *message,
                                         void *arg),
                            void *arg)
{
    for (struct hosted_run *run = server->runs; run; run = run->hh.next)
        hosted_run_send_status(run, &(struct query){.members = true},
                               pass_to_sink,
                               &(struct keyed_sink){send, arg, run->key});
}

struct server *server_create(struct event_base *base,
                             const struct auth_policy *policy,
                             const struct server_limits *limits)
{
    struct server *server = xcalloc(1, sizeof(*server));

    server->base = base;
    server->policy = *policy;
    server->created_ms = clock_now_ms();
    if (policy->method == AUTH_STEP)
        step_tasks_init(&server->step_tasks, &policy->step);
    server->limits =
        limits ? *limits
               : (struct server_limits){INT_MAX, INT_MAX, INT_MAX, INT_MAX};
    server->highest_limits = server->limits;
    server->counters.node_failures = xcheck(json_object());
    server->all_have_verdict_timer =
        xcheck(evtimer_new(base, all_have_verdict_cb, server));
    return server;
}

static void raise_limits(struct server_limits *limits,
                         const struct server_limits *to)
{
    limits->runs = MAX(limits->runs, to->runs);
    limits->runs_per_user = MAX(limits->runs_per_user, to->runs_per_user);
    limits->members_per_run = MAX(limits->members_per_run, to->members_per_run);
    limits->members_per_peer =
        MAX(limits->members_per_peer, to->members_per_peer);
}

void server_set_limits(struct server *server,
                       const struct server_limits *limits)
{
    server->limits = *limits;
    raise_limits(&server->highest_limits, limits);
    for (struct hosted_run *run = server->runs; run; run = run->hh.next)
        raise_limits(&run->limits, limits);
}

void server_destroy(struct server *server)
{
    struct server_connection *connection, *next_connection;
    struct hosted_run *run, *next;

    if (!server)
        return;
    DL_FOREACH_SAFE (server->connections, connection, next_connection)
        connection_destroy(connection);
    HASH_ITER (hh, server->runs, run, next)
        hosted_run_destroy(run);
    DL_FOREACH_SAFE (server->finished, run, next)
        hosted_run_destroy(run);
    message_clear(&server->redirect);
    message_clear(&server->last_sent);
    state_cache_clear(&server->received_states);
    step_tasks_clear(&server->step_tasks);
    json_decref(server->counters.node_failures);
    free(server->last_sent_text);
    event_free(server->all_have_verdict_timer);
    free(server);
}
