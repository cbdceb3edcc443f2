/*
 * The runs of a server, each with a clock that stops while this process does. A
 * daemon keeps a finished run for a while, but outside the table of names, so
 * that a new run can have the same id at once.
 */
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#include "src/control/server_internal.h"
#include "src/coordinator/status.h"
#include "src/net/address.h"
#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

#define PORT_CHECK_TIMEOUT_SECONDS 5
/*
 * A daemon keeps a finished run this long, for members that missed the verdict.
 */
#define MAX_COUNTED_NODES 20000
#define COUNTED_NAME_MAX_BYTES 100
#define FINISHED_KEPT_MS 60000

struct port_check {
    struct hosted_run *run;
    char *id;
    struct event *writable;
    struct port_check *prev, *next;
};

static void port_check_destroy(struct port_check *check)
{
    DL_DELETE(check->run->port_checks, check);
    fd_event_close(&check->writable);
    free(check->id);
    free(check);
}

static void port_check_cb(evutil_socket_t fd, short events, void *arg)
{
    struct port_check *check = arg;
    struct hosted_run *run = check->run;

    if (connect_result(fd) == ECONNREFUSED)
        coordinator_member_exited(run->coordinator, check->id,
                                  hosted_run_now(run));
    port_check_destroy(check);
    hosted_run_rearm_timer(run);
}

static void port_check_effect(const char *id, const char *host, int port,
                              void *arg)
{
    struct hosted_run *run = arg;
    union address address;

    if (!address_parse(host, &address))
        return;
    address_set_port(&address, port);

    int fd = address_connect(&address);
    if (fd < 0)
        return;

    struct port_check *check = xcalloc(1, sizeof(*check));
    check->run = run;
    check->id = xstrdup(id);
    check->writable = xcheck(
        event_new(run->server->base, fd, EV_WRITE, port_check_cb, check));
    event_add(check->writable,
              &(struct timeval){.tv_sec = PORT_CHECK_TIMEOUT_SECONDS});
    DL_APPEND(run->port_checks, check);
}

static void trace_effect(enum phase from, enum phase to, const char *reason,
                         void *arg)
{
    const struct hosted_run *run = arg;

    log_debug("run %s goes from %s to %s: %s", run->key,
              status_phase_name(from), status_phase_name(to), reason);
}

/* Users choose the names, so both their length and their number are limited. */
static void node_failed_effect(const char *node, const char *cause, void *arg)
{
    const struct server *server = ((struct hosted_run *)arg)->server;
    json_t *nodes = server->counters.node_failures;

    if (server->policy.only_run)
        return;

    char *name = str_printable(node);
    str_truncate(name, COUNTED_NAME_MAX_BYTES);

    const char *key = json_object_get(nodes, name) ||
                              json_object_size(nodes) < MAX_COUNTED_NODES
                          ? name
                          : "other";
    if (!json_object_get(nodes, key))
        json_object_set_new(nodes, key, json_object());

    json_t *causes = json_object_get(nodes, key);
    json_object_set_new(
        causes, cause,
        json_integer(json_integer_value(json_object_get(causes, cause)) + 1));
    free(name);
}

void hosted_run_destroy(struct hosted_run *run)
{
    struct server *server = run->server;
    struct port_check *check, *next;

    server->policy.served = (struct served_run){0};
    connections_drop_all(run);
    DL_FOREACH_SAFE (run->port_checks, check, next)
        port_check_destroy(check);
    if (run->forget_ms == NEVER)
        HASH_DEL(server->runs, run);
    else
        DL_DELETE(server->finished, run);
    suspend_clock_clear(&run->clock);
    coordinator_destroy(run->coordinator);
    free(run->name);
    free(run);
}

int64_t hosted_run_now(struct hosted_run *run)
{
    int64_t now_ms = suspend_clock_read(&run->clock);

    coordinator_was_suspended(run->coordinator,
                              suspend_clock_take_suspended(&run->clock));
    return now_ms;
}

/* Moves a daemon's finished run out of the table, which frees its id. */
static void retire(struct hosted_run *run)
{
    struct server *server = run->server;
    enum cause_kind kind = status_cause_kind(run->coordinator);

    log_info("run %s%s%s is over: %s", run->key,
             *run->uid_text ? " of uid " : "", run->uid_text,
             kind == CAUSE_NONE ? "success" : cause_kind_name(kind));
    server->counters.runs_ended[kind]++;
    HASH_DEL(server->runs, run);
    DL_APPEND(server->finished, run);
    run->forget_ms = hosted_run_now(run) + FINISHED_KEPT_MS;
}

void hosted_run_rearm_timer(struct hosted_run *run)
{
    struct server *server = run->server;
    bool has_expired = hosted_run_now(run) >= run->forget_ms;

    if (coordinator_is_unused(run->coordinator) ||
        (has_expired && coordinator_all_have_verdict(run->coordinator))) {
        hosted_run_destroy(run);
    } else {
        if (server->policy.only_run) {
            server->policy.served = coordinator_served_run(run->coordinator);
            server->only_continues |=
                server->policy.served.state == SERVES_COORDINATOR;
        }
        if (!server->policy.only_run && run->forget_ms == NEVER &&
            coordinator_phase(run->coordinator) == PHASE_OVER)
            retire(run);
        suspend_clock_wake_at(&run->clock,
                              MIN(coordinator_deadline(run->coordinator),
                                  has_expired ? NEVER : run->forget_ms));
    }
    server_check_all_have_verdict(server);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct hosted_run *run = arg;

    coordinator_tick(run->coordinator, hosted_run_now(run));
    hosted_run_rearm_timer(run);
}

static int check_limits(const struct server *server,
                        const struct server_limits *limits, uid_t uid,
                        struct error *error)
{
    int user_runs = 0;

    if ((int)HASH_COUNT(server->runs) >= limits->runs)
        return error_set(error, "the daemon has %d runs, its limit (max_runs)",
                         limits->runs);
    for (const struct hosted_run *other = server->runs; other && uid != NO_UID;
         other = other->hh.next)
        user_runs += other->owner == uid;
    if (user_runs >= limits->runs_per_user)
        return error_set(
            error, "uid %u has %d runs, the daemon's limit (max_runs_per_user)",
            uid, user_runs);
    return 0;
}

static struct hosted_run *hosted_run_create(struct server *server,
                                            const char *name, uid_t uid)
{
    struct hosted_run *run = xcalloc(1, sizeof(*run));

    run->server = server;
    run->name = xstrdup(name);
    run->key = strchr(run->name, ' ') + 1;
    run->owner = uid;
    if (uid != NO_UID)
        snprintf(run->uid_text, sizeof(run->uid_text), "%u", uid);
    run->created_ms = clock_now_ms();
    run->forget_ms = NEVER;
    run->coordinator = coordinator_create(
        (struct coordinator_effects){.send = connection_send,
                                     .drop = connection_drop,
                                     .check_port = port_check_effect,
                                     .trace = trace_effect,
                                     .node_failed = node_failed_effect,
                                     .arg = run});
    suspend_clock_init(&run->clock, server->base, deadline_cb, run);

    /*
     * A new elastic run waits for the survivors of an earlier one to call. A
     * launcher has heeded such calls since its server was made, so that time
     * counts. A daemon ignores calls for a run that it does not have yet.
     */
    int64_t waited_ms =
        server->policy.only_run ? run->created_ms - server->created_ms : 0;
    coordinator_delay_start(
        run->coordinator, hosted_run_now(run) + SURVIVORS_CALL_MS - waited_ms);
    HASH_ADD_STR(server->runs, name, run);
    return run;
}

static struct hosted_run *find(const struct server *server, const char *name,
                               const char *member_id)
{
    struct hosted_run *run;

    DL_FOREACH (server->finished, run)
        if (streq(run->name, name) &&
            coordinator_has_member(run->coordinator, member_id))
            return run;
    HASH_FIND_STR(server->runs, name, run);
    return run;
}

/* Under MUNGE, each user of a daemon has their own run ids. */
static uid_t namespace_of(const struct server *server, uid_t uid)
{
    return !server->policy.only_run && server->policy.method == AUTH_MUNGE
               ? uid
               : NO_UID;
}

static char *name_of_run(const struct server *server, uid_t uid,
                         const char *key)
{
    return xasprintf("%u %s", namespace_of(server, uid), key);
}

void hosted_run_delay_start(struct server *server, const char *key, uid_t uid,
                            int64_t delay_ms)
{
    char *name = name_of_run(server, uid, key);
    struct hosted_run *run;

    HASH_FIND_STR(server->runs, name, run);
    if (run)
        coordinator_delay_start(run->coordinator,
                                hosted_run_now(run) + delay_ms);
    free(name);
}

const struct server_limits *hosted_run_limits(const struct server *server,
                                              const char *key, uid_t uid,
                                              const struct join *join)
{
    /*
     * A run that was cut off from the daemon may have been forgotten here, so
     * we cannot know under which limits it began.
     */
    if (join->rejoining)
        return &server->highest_limits;

    char *name = name_of_run(server, uid, key);
    const struct hosted_run *run = find(server, name, join->id);
    free(name);
    return run && !coordinator_is_empty(run->coordinator) ? &run->limits
                                                          : &server->limits;
}

struct hosted_run *hosted_run_find_or_create(struct server *server,
                                             const char *key, uid_t uid,
                                             const struct join *join,
                                             struct error *error)
{
    const struct server_limits *limits =
        hosted_run_limits(server, key, uid, join);
    long members = ((long)join->max_nodes + join->spares) * join->tasks;

    if (members > limits->members_per_run) {
        error_set(
            error,
            "the run asks for %ld launchers, and the daemon's limit is %d "
            "(max_members_per_run)",
            members, limits->members_per_run);
        return NULL;
    }

    char *name = name_of_run(server, uid, key);
    struct hosted_run *run = find(server, name, join->id);
    /* Nodes beyond MAX wait in the run, and so count too. */
    if (run && !join->rejoining &&
        !coordinator_has_member(run->coordinator, join->id) &&
        coordinator_member_count(run->coordinator) >= limits->members_per_run) {
        error_set(error,
                  "the run has %d launchers already, the daemon's limit "
                  "(max_members_per_run)",
                  limits->members_per_run);
        run = NULL;
    } else if (!run && check_limits(server, limits, namespace_of(server, uid),
                                    error) == 0)
        run = hosted_run_create(server, name, uid);
    if (run && coordinator_is_empty(run->coordinator))
        run->limits = *limits;
    free(name);
    return run;
}

void hosted_run_send_status(struct hosted_run *run, const struct query *query,
                            void (*send)(const struct message *message,
                                         void *arg),
                            void *arg)
{
    struct run_label label = {run->key, clock_now_ms() - run->created_ms,
                              *run->uid_text ? run->uid_text : NULL};

    if (coordinator_is_empty(run->coordinator))
        return;
    if (query->run && !streq(query->run, run->key) &&
        !streq(query->run, status_run_id(run->coordinator, run->key)))
        return;
    status_send(run->coordinator, query, label, (struct status_sink){send, arg},
                hosted_run_now(run));
    if (query->stacks || query->request != REQUEST_NOTHING)
        suspend_clock_wake_at(
            &run->clock,
            MIN(coordinator_deadline(run->coordinator), run->forget_ms));
}
