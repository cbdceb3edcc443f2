/*
 * server.c keeps the connections, and hosted_run.c keeps the runs. The two are
 * one module and call each other, through this header only.
 */
#ifndef RANKRUN_CONTROL_SERVER_INTERNAL_H
#define RANKRUN_CONTROL_SERVER_INTERNAL_H

#include <uthash.h>

#include "src/control/server.h"
#include "src/control/step_tasks.h"
#include "src/coordinator/coordinator.h"
#include "src/util/suspend_clock.h"
#include "src/wire/state_cache.h"

struct server_connection;
struct server_peer;
struct port_check;

/* A coordinator, with its clock and its members' connections. */
struct hosted_run {
    struct server *server;
    char *name; /* the owner's uid, a blank and the key */
    const char *key;
    uid_t owner; /* or NO_UID */
    char uid_text[sizeof("4294967295")];
    struct server_limits limits; /* the highest since the run began */
    struct coordinator *coordinator;
    struct suspend_clock clock;
    struct server_connection *members;
    struct port_check *port_checks;
    int64_t created_ms;
    int64_t forget_ms; /* NEVER until it has finished */
    UT_hash_handle hh;
    struct hosted_run *prev, *next;
};

struct server {
    struct event_base *base;
    struct auth_policy policy;
    struct step_tasks step_tasks; /* under AUTH_STEP */
    struct server_limits limits;
    struct server_limits highest_limits; /* since the server began */
    struct server_counters counters;     /* runs is filled in only on demand */
    struct server_connection *connections;
    struct server_peer *peers;
    struct hosted_run *runs; /* by name */
    struct hosted_run *finished;
    struct message redirect; /* a MESSAGE_REDIRECT */
    int64_t redirect_deadline_ms;
    int64_t created_ms;
    bool only_continues; /* its one run has begun, here or elsewhere */
    struct message last_sent;
    char *last_sent_text;
    struct state_cache received_states;
    struct event *all_have_verdict_timer;
    void (*all_have_verdict)(void *arg);
    void *all_have_verdict_arg;
    task_failed_f task_failed; /* or NULL */
    void *task_failed_arg;
};

/* These are the coordinator's effects. A link is a struct server_connection. */
void connection_send(void *link, const struct message *message, void *run);
void connection_drop(void *link, void *run);
void connections_drop_all(struct hosted_run *run);

void server_check_all_have_verdict(struct server *server);

/* Returns the limits that apply to a launcher that wants to join. */
const struct server_limits *hosted_run_limits(const struct server *server,
                                              const char *key, uid_t uid,
                                              const struct join *join);

/*
 * Finds or creates the run that a member belongs to. Returns NULL at a limit.
 */
struct hosted_run *hosted_run_find_or_create(struct server *server,
                                             const char *key, uid_t uid,
                                             const struct join *join,
                                             struct error *error);
void hosted_run_delay_start(struct server *server, const char *key, uid_t uid,
                            int64_t delay_ms);
void hosted_run_destroy(struct hosted_run *run);

int64_t hosted_run_now(struct hosted_run *run);

/* This must follow every call into the coordinator, and may destroy the run. */
void hosted_run_rearm_timer(struct hosted_run *run);

void hosted_run_send_status(struct hosted_run *run, const struct query *query,
                            void (*send)(const struct message *message,
                                         void *arg),
                            void *arg);

#endif
