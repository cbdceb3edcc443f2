/* What the parts of the simulation share. One world exists at a time. */
#ifndef SIMULATION_WORLD_H
#define SIMULATION_WORLD_H

#include "rendezvous/member.h"
#include "rendezvous/run.h"
#include "scenario.h"
#include "util/error.h"

#define MAX_FAILURES 1024
#define NAME_SIZE 24
/* As in launcher.c and server.c. */
#define LINGER_MS 2000
#define FINISHED_KEPT_MS 60000

/* Fires once. Zeroes make one that is not set. */
struct timer {
    void (*fire)(void *arg);
    void *arg;
    uint64_t ticket;
    int64_t busy_since_ms;
    int firings;
};

/* What truly happened to a worker. A cause's line is an index of these. */
struct failure {
    struct launcher *launcher;
    int attempt;
    enum blame blame;
    bool final;
    int64_t at_ms;
};

/* All the workers of one launcher. */
struct workers {
    bool running;
    bool left_processes; /* they, or their children */
    bool stopping, stuck;
    bool failed;
    int stopped_count;
    const struct failure *untold;
    struct timer end, inquest;
};

struct launcher {
    int index, node, task, worker_count;
    char id[NAME_SIZE], node_name[NAME_SIZE], address[NAME_SIZE];
    const char *role;
    int64_t clock_offset_ms;
    struct member *member; /* NULL before it starts and after it exits */
    struct connection *connection;
    struct timer arrival, tick, dial, linger;
    int64_t connected_ms;
    struct workers workers;

    /* For the judge. */
    int cohort;  /* the run that placed it; late comers may form another */
    int members; /* of its cohort */
    int attempt; /* the last that it started, or -1 */
    struct placement placement;
    int store_port, store_attempt;
    bool has_verdict; /* from the coordinator */
    bool finished, crashed, signalled;
    int64_t finished_ms;
    struct message verdict;
    int64_t troubled_until_ms; /* 0 if its link has never failed */
    int longest_outage_ms;
    int64_t slowest_report_ms;
};

struct connection {
    struct launcher *launcher;
    bool launcher_open, coordinator_open, reset;
    int64_t last_arrival_ms[2]; /* in each direction, to keep the order */
    struct session *session;
    struct seat *seat;
    struct connection *next;
};

struct session {
    int serial;
    struct run *run; /* NULL once it is forgotten */
    struct timer tick;
    int64_t over_ms;
    struct session *next;
};

struct world {
    const struct scenario *scenario;
    int64_t now_ms;
    struct launcher launchers[MAX_LAUNCHERS];
    int launcher_count;
    bool powered_off[MAX_LAUNCHERS]; /* by node */
    struct connection *connections;
    struct session *sessions; /* the newest first */
    bool listening;
    struct timer daemon_start;

    /* For the judge. */
    struct failure failures[MAX_FAILURES];
    int failure_count;
    bool coordinator_died, impatient, success_told;
    bool beyond_rebuilding;
    struct error violation;
};

extern struct world world;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_LAUNCHER(each)                        \
    struct launcher *each = world.launchers;       \
    each < world.launchers + world.launcher_count; \
    each++
/* NOLINTEND(bugprone-macro-parentheses) */

/* world.c. Returns the first broken rule or NULL; world then holds the end. */
const char *world_play(const struct scenario *scenario);
void world_clear(void);
void world_trace(const char *format, ...) PRINTF_LIKE(1);
void require(bool holds, const char *format, ...) PRINTF_LIKE(2);

/* agenda.c: simulated time. */
void agenda_add(int64_t at_ms, void (*happen)(void *arg), void *arg);
bool agenda_step(void);
void timer_set(struct timer *timer, int64_t at_ms, void (*fire_cb)(void *arg),
               void *arg);
void timer_cancel(struct timer *timer);

/* network.c: TCP, with the real codec at both ends. */
enum direction {
    TO_COORDINATOR,
    TO_LAUNCHER
};
int network_latency_ms(void);
bool network_is_remote(const struct launcher *launcher);
bool network_is_cut(const struct launcher *launcher);
struct connection *network_connect(struct launcher *launcher);
void network_send(struct connection *connection, enum direction direction,
                  const struct message *message);
void network_close(struct connection *connection, enum direction direction);
void network_reset(struct connection *connection);

/* coordinator.c: drives run.h as server.c does. */
void coordinator_receive(struct connection *connection,
                         const struct message *message);
void coordinator_closed(struct connection *connection);
void coordinator_exit(void);

/* launcher.c: drives member.h as uplink.c and launcher.c do. */
void launcher_arrive(void *arg);
void launcher_receive(struct launcher *launcher, const struct message *message);
void launcher_closed(struct launcher *launcher);
void launcher_exit(struct launcher *launcher);
int64_t launcher_now(const struct launcher *launcher);
void launcher_settle(struct launcher *launcher);
bool launcher_hosts(const struct launcher *launcher);

/* workers.c */
void workers_start(struct launcher *launcher);
void workers_stop(struct launcher *launcher);
void workers_kill(struct launcher *launcher);
void workers_vanish(struct launcher *launcher);
void workers_fail(struct launcher *launcher, enum blame blame, bool final,
                  int exit_delay_ms);

/* faults.c */
void fault_strike(void *arg);

/* judge_start.c and judge_verdicts.c: the rules. */
void judge_start(const struct launcher *launcher, const struct order *order);
void judge_verdicts(void);

#endif
