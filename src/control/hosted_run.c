#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#include "src/control/server_internal.h"
#include "src/coordinator/services/stalls/status.h"
#include "src/coordinator/status.h"
#include "src/net/address.h"
#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define PROBE_PATIENCE_SECONDS 5
/* For members that missed the verdict and come back for it. */
#define FINISHED_KEPT_MS 60000

struct probe {
    struct session *session;
    char *id;
    struct event *writable;
    struct probe *prev, *next;
};

static void probe_destroy(struct probe *probe)
{
    DL_DELETE(probe->session->probes, probe);
    watch_close(&probe->writable);
    free(probe->id);
    free(probe);
}

static void probe_cb(evutil_socket_t fd, short events, void *arg)
{
    struct probe *probe = arg;
    struct session *session = probe->session;

    if (connect_result(fd) == ECONNREFUSED)
        run_member_exited(session->run, probe->id, session_now(session));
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

void session_destroy(struct session *session)
{
    struct server *server = session->server;
    struct probe *probe, *next;

    connections_drop_all(session);
    DL_FOREACH_SAFE (session->probes, probe, next)
        probe_destroy(probe);
    if (session->forget_ms == NEVER)
        HASH_DEL(server->sessions, session);
    else
        DL_DELETE(server->finished, session);
    stopwatch_clear(&session->watch);
    run_destroy(session->run);
    free(session->name);
    free(session);
}

int64_t session_now(struct session *session)
{
    int64_t now_ms = stopwatch_read(&session->watch);

    run_stood_still(session->run, stopwatch_take_lost(&session->watch));
    return now_ms;
}

/* In a daemon, a finished run frees its id at once. */
static void retire(struct session *session)
{
    struct server *server = session->server;
    enum cause_kind kind = status_cause_kind(session->run);

    log_info("run %s%s%s is over: %s", session->key,
             *session->uid_text ? " of uid " : "", session->uid_text,
             kind == CAUSE_NONE ? "success" : cause_kind_name(kind));
    server->figures.runs_ended[kind]++;
    HASH_DEL(server->sessions, session);
    DL_APPEND(server->finished, session);
    session->forget_ms = session_now(session) + FINISHED_KEPT_MS;
}

void session_settle(struct session *session)
{
    struct server *server = session->server;
    bool aged = session_now(session) >= session->forget_ms;

    if (run_is_empty(session->run) ||
        (aged && run_has_told_all(session->run))) {
        session_destroy(session);
    } else {
        if (!server->gate.only_run && session->forget_ms == NEVER &&
            run_phase(session->run) == PHASE_OVER)
            retire(session);
        stopwatch_wake_at(
            &session->watch,
            MIN(run_due(session->run), aged ? NEVER : session->forget_ms));
    }
    server_check_deserted(server);
}

static void due_cb(evutil_socket_t fd, short events, void *arg)
{
    struct session *session = arg;

    run_tick(session->run, session_now(session));
    session_settle(session);
}

static int check_limits(const struct server *server, uid_t uid,
                        struct error *error)
{
    const struct server_limits *limits = &server->limits;
    int own = 0;

    if ((int)HASH_COUNT(server->sessions) >= limits->runs)
        return error_set(error, "the daemon has %d runs, its limit (max_runs)",
                         limits->runs);
    for (const struct session *other = server->sessions; other && uid != NO_UID;
         other = other->hh.next)
        own += other->owner == uid;
    if (own >= limits->runs_per_user)
        return error_set(
            error, "uid %u has %d runs, the daemon's limit (max_runs_per_user)",
            uid, own);
    return 0;
}

static struct session *session_create(struct server *server, const char *name,
                                      uid_t uid)
{
    struct session *session = xcalloc(1, sizeof(*session));

    session->server = server;
    session->name = xstrdup(name);
    session->key = strchr(session->name, ' ') + 1;
    session->owner = uid;
    if (uid != NO_UID)
        snprintf(session->uid_text, sizeof(session->uid_text), "%u", uid);
    session->created_ms = clock_now_ms();
    session->forget_ms = NEVER;
    session->run = run_create((struct run_effects){
        connection_send, connection_drop, probe_effect, session});
    stopwatch_init(&session->watch, server->base, due_cb, session);
    HASH_ADD_STR(server->sessions, name, session);
    return session;
}

static struct session *find(const struct server *server, const char *name,
                            const char *member_id)
{
    struct session *session;

    DL_FOREACH (server->finished, session)
        if (text_equal(session->name, name) &&
            run_knows(session->run, member_id))
            return session;
    HASH_FIND_STR(server->sessions, name, session);
    return session;
}

struct session *session_for(struct server *server, const char *key, uid_t uid,
                            const struct join *join, struct error *error)
{
    bool by_user = !server->gate.only_run && server->gate.rule == RULE_MUNGE;
    long members = (long)join->max_nodes * join->tasks;

    if (members > server->limits.members_per_run) {
        error_set(error,
                  "the run has %ld launchers, and the daemon's limit is %d "
                  "(max_members_per_run)",
                  members, server->limits.members_per_run);
        return NULL;
    }

    char *name = xasprintf("%u %s", by_user ? uid : NO_UID, key);
    struct session *session = find(server, name, join->id);
    if (!session && check_limits(server, by_user ? uid : NO_UID, error) == 0)
        session = session_create(server, name, uid);
    free(name);
    return session;
}

void session_send_status(struct session *session, const struct query *query,
                         void (*send)(const struct message *message, void *arg),
                         void *arg)
{
    if (query->run && !text_equal(query->run, session->key) &&
        !text_equal(query->run, status_run_id(session->run, session->key)))
        return;
    if (query->stacks) {
        figures_seek_stacks(session->run, query->stacks_max_age_ms,
                            session_now(session));
        stopwatch_wake_at(&session->watch,
                          MIN(run_due(session->run), session->forget_ms));
    }
    status_send(session->run,
                &(struct status_request){
                    session->key, clock_now_ms() - session->created_ms,
                    session_now(session), query->members, query->stacks,
                    *session->uid_text ? session->uid_text : NULL, send, arg});
}
