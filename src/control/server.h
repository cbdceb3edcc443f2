/*
 * Gives coordinators their sockets and timers. A launcher's server has one run,
 * and a daemon's has many. Each connection authenticates, and then joins a run
 * or asks for status.
 */
#ifndef RANKRUN_CONTROL_SERVER_H
#define RANKRUN_CONTROL_SERVER_H

#include "src/auth/handshake.h"

struct event_base;
struct server;

struct server_limits {
    int runs;
    int runs_per_user; /* where MUNGE tells users apart */
    int members_per_run;
    int members_per_peer;
};

/* The policy's strings must outlive the server. limits may be NULL. */
struct server *server_create(struct event_base *base,
                             const struct auth_policy *policy,
                             const struct server_limits *limits);
void server_destroy(struct server *server);

/*
 * The limits apply to the runs that begin from now on. A run that has begun
 * gains from a higher limit, and is not held to a lower one.
 */
void server_set_limits(struct server *server,
                       const struct server_limits *limits);

/* Takes over a socket from which the protocol's greeting has been read. */
void server_adopt(struct server *server, int fd);

/* Takes over the socket of the launcher's own member, without a handshake. */
void server_adopt_own(struct server *server, int fd);

/* The server is for a run that has begun elsewhere, and must begin no other. */
void server_only_continue(struct server *server);

/* From now on, the server only sends launchers on to that address. */
void server_redirect_all(struct server *server, struct redirect redirect);

/* Whether its run is over, so that members may still come for the verdict. */
bool server_has_verdict(const struct server *server);

/* Calls back once, from the loop, when no member waits for a verdict. */
void server_when_all_have_verdict(struct server *server,
                                  void (*all_have_verdict)(void *arg),
                                  void *arg);

/*
 * For tasks of a Slurm step that report that they will never join. The callback
 * returns whether the run can do without the task, which is then told so.
 */
typedef bool (*task_failed_f)(const struct task_failure *failure, void *arg);
void server_on_task_failure(struct server *server, task_failed_f failed,
                            void *arg);

struct server_counters {
    long runs[PHASE_OVER + 1]; /* by phase */
    long members;
    long connections;
    long runs_ended[CAUSE_KIND_COUNT]; /* by cause, since the start */
    long refused_by_auth;
    long refused_by_run;
    long refused_by_limit;
    json_t *node_failures; /* {node: {cause: count}}, which the server owns */
};

struct server_counters server_counters(const struct server *server);

/* Sends the status of each unfinished run, followed by that of its members. */
void server_send_all_status(struct server *server,
                            void (*send)(const char *key,
                                         const struct message *message,
                                         void *arg),
                            void *arg);

#endif
