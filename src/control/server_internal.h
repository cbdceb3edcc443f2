/*
 * What server.c, which keeps connections, shares with session.c, which keeps
 * runs.
 */
#ifndef RANKRUN_CONTROL_SERVER_INTERNAL_H
#define RANKRUN_CONTROL_SERVER_INTERNAL_H

#include <uthash.h>

#include "src/control/server.h"
#include "src/control/step_tasks.h"
#include "src/coordinator/coordinator.h"
#include "src/util/suspend_clock.h"

struct connection;
struct peer;
struct probe;

/* One run, with its clock. */
struct session {
    struct server *server;
    char *name; /* its user and its key */
    const char *key;
    uid_t owner; /* or NO_UID */
    char uid_text[sizeof("4294967295")];
    struct run *run;
    struct stopwatch watch;
    struct connection *members;
    struct probe *probes;
    int64_t created_ms;
    int64_t forget_ms; /* NEVER until it has finished */
    UT_hash_handle hh;
    struct session *prev, *next;
};

struct server {
    struct event_base *base;
    struct gate gate;
    struct step_tasks step_tasks; /* under RULE_STEP */
    struct server_limits limits;
    struct server_figures
        figures; /* but for runs, which are counted on demand */
    struct connection *connections;
    struct peer *peers;
    struct session *sessions; /* by name */
    struct session *finished;
    struct message signpost; /* a MESSAGE_REDIRECT */
    int64_t signpost_due_ms;
    struct message last_sent;
    char *last_sent_text;
    struct event *deserted_timer;
    void (*deserted)(void *arg);
    void *deserted_arg;
    task_failed_f task_failed; /* or NULL */
    void *task_failed_arg;
};

/* The run's effects. A link is a connection. */
void connection_send(void *link, const struct message *message, void *session);
void connection_drop(void *link, void *session);
void connections_drop_all(struct session *session);

void server_check_deserted(struct server *server);

/* Finds or creates the run that a member belongs to. Fails at a limit. */
struct session *session_for(struct server *server, const char *key, uid_t uid,
                            const struct join *join, struct error *error);
void session_destroy(struct session *session);

int64_t session_now(struct session *session);

/* Must follow every event, and may destroy the session. */
void session_settle(struct session *session);

void session_send_status(struct session *session, const struct query *query,
                         void (*send)(const struct message *message, void *arg),
                         void *arg);

#endif
