/* What the parts of the simulation share. One world exists at a time. */
#ifndef RANKRUN_TESTS_SIMULATION_WORLD_H
#define RANKRUN_TESTS_SIMULATION_WORLD_H

#include "src/coordinator/coordinator.h"
#include "src/member/member.h"
#include "src/util/error.h"
#include "src/util/strv.h"
#include "tests/simulation/scenario.h"

#define MAX_FAILURES 8192
#define MAX_ATTEMPTS 128
#define NAME_SIZE 24
#define CANDIDATES (MAX_FAILOVER_CANDIDATES + 1)
#define DAEMON_NODE MAX_LAUNCHERS
#define ENDPOINT_PORT 29400
/* As in session.c. */
#define FINISHED_KEPT_MS 60000

/* Fires once. Zeroes make one that is not set. */
struct timer {
    void (*fire)(void *arg);
    void *arg;
    const struct sim_launcher *owner; /* it waits while this one is frozen */
    uint64_t ticket;
    int64_t at_ms;
    int64_t busy_since_ms;
    int firings;
};

/* As stopwatch.c: it stands still while its timer is late. */
struct watch {
    struct timer timer;
    int64_t offset_ms;
    int64_t expected_ms;
};

/* What truly happened to a worker. A cause's line is an index of these. */
struct sim_failure {
    struct sim_launcher *launcher;
    struct sim_attempt *attempt;
    enum blame blame;
    bool final;
    bool from_loss; /* of a peer's node */
    int64_t at_ms;
};

/* What truly happened in an attempt in which any worker started. */
struct sim_attempt {
    int run_instance, number, restarts;
    char membership_id[NAME_SIZE];
    int members, nodes;
    int started, succeeded, stopped_workers;
    int64_t last_start_ms;
    struct {
        bool started;
        struct placement placement; /* without its texts */
    } parts[MAX_LAUNCHERS];
};

/* All the workers of one launcher. */
struct sim_workers {
    bool running;
    bool left_processes; /* they, or their children */
    bool stopping, stuck;
    bool reaped; /* by the keeper, though the launcher may not know yet */
    bool failed;
    const struct sim_failure *unreported;
    struct timer end, analysis, lease;
};

struct session {
    struct server *server;
    struct coordinator *run; /* NULL once it is forgotten */
    struct watch watch;
    int64_t over_ms;
    struct session *next;
};

struct server {
    struct sim_launcher *owner; /* NULL for the daemon */
    bool open;
    struct session *sessions; /* the newest first */
    int redirect_port;
    int64_t redirect_deadline_ms;
};

struct errand {
    struct sim_launcher *launcher;
    int port; /* 0 while the route is not being tried */
    struct timer timer;
};

struct uplink {
    struct connection *connection;
    int64_t connected_ms;
    struct timer steer, locator, redirector;
    struct errand errands[CANDIDATES];
    int peer_port, home_port, elsewhere_port;
    bool home_is_own, stands_for_office;
};

struct sim_launcher {
    int index, node, task, worker_count;
    int generation; /* how many came before it on its node */
    char id[NAME_SIZE], node_name[NAME_SIZE], address[NAME_SIZE];
    const char *role;
    int listen_port;
    struct member *member; /* NULL before it starts and after it exits */
    struct watch watch;
    struct uplink uplink;
    struct server server;
    struct timer arrival, linger;
    int64_t frozen_until_ms;
    struct sim_workers workers;

    /* For the judge. */
    int run_instance; /* the run that placed it; late comers may form another */
    struct message run_state_seen; /* the latest order */
    struct message last_received;  /* also before the run has begun */
    struct sim_attempt *attempt;   /* the last that it started */
    struct placement placement;
    int store_port, store_attempt;
    bool has_verdict; /* from the coordinator */
    bool finished, crashed, signalled;
    bool stood_by;       /* since it last started */
    bool may_be_dropped; /* the run may go on without it */
    int64_t finished_ms;
    struct message verdict;
    int64_t outage_until_ms; /* 0 if its link has never failed */
    int longest_outage_ms;
    int64_t slowest_state_ms;
};

/* One direction of a connection. */
struct pipe {
    struct connection *connection;
    struct packet *packets;
};

struct connection {
    struct sim_launcher *launcher;
    struct server *server;
    bool launcher_open, coordinator_open, reset;
    struct pipe pipes[2];
    struct session *session;
    struct member_record *seat;
    struct connection *next;
};

/* Packets from the one set of nodes do not reach the other. */
struct partition {
    bool from[DAEMON_NODE + 1], to[DAEMON_NODE + 1];
    int64_t until_ms;
};

struct world {
    const struct scenario *scenario;
    int64_t now_ms;
    struct sim_launcher launchers[MAX_LAUNCHERS];
    int launcher_count;
    bool powered_off[DAEMON_NODE + 1];
    struct partition partitions[2 * MAX_FAULTS];
    int partition_count;
    struct connection *connections;
    struct server daemon;
    struct timer daemon_start;
    const struct fault *waiting_faults[MAX_FAULTS];
    int waiting_fault_count;
    int64_t faults_over_ms; /* every fault so far has had its effect by then */
    int64_t loss_until_ms;  /* likewise, of those that may cost a node */

    /* For the judge. */
    struct strv run_instance_ids; /* a cohort is an index of these, from 1 */
    struct sim_attempt *attempts[MAX_ATTEMPTS];
    int attempt_count;
    struct sim_failure failures[MAX_FAILURES];
    int failure_count;
    int64_t first_verdict_ms;
    bool coordinator_died, force_quit, success_sent;
    bool unrecoverable;
    bool ended_by_signal; /* by a signal */
    int takeovers, substitutes, redirects, keeper_kills;
    struct error violation;
};

extern struct world world;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_LAUNCHER(each)                        \
    struct sim_launcher *each = world.launchers;   \
    each < world.launchers + world.launcher_count; \
    each++
/* NOLINTEND(bugprone-macro-parentheses) */

/* world.c. Returns the first broken rule or NULL; world then holds the end. */
const char *world_play(const struct scenario *scenario);
void world_clear(void);
struct sim_launcher *world_add_launcher(int node, int task, int64_t arrival_ms);
void world_trace(const char *format, ...) PRINTF_LIKE(1);
void require(bool holds, const char *format, ...) PRINTF_LIKE(2);

/* agenda.c: simulated time. */
void event_queue_add(int64_t at_ms, void (*happen)(void *arg), void *arg);
bool event_queue_step(void);
void timer_set(struct timer *timer, int64_t at_ms, void (*fire_cb)(void *arg),
               void *arg);
void timer_cancel(struct timer *timer);
/* Returns for how long it has stood still since the last call. */
int64_t watch_catch_up(struct watch *watch);
void watch_wake_at(struct watch *watch, int64_t deadline_ms,
                   void (*fire_cb)(void *arg), void *arg);

/* network.c: TCP, with the real codec at both ends. */
enum direction {
    TO_COORDINATOR,
    TO_LAUNCHER
};
enum answer {
    ANSWER_NONE,
    ANSWER_REFUSED,
    ANSWER_NO_SERVER, /* the port is open, but serves no run */
    ANSWER_WELCOME,
};
int network_latency_ms(void);
/* Each port is on one node only. Sets the server, if that welcomes. */
enum answer network_knock(int from_node, int port, struct server **server);
struct connection *network_connect(struct sim_launcher *launcher,
                                   struct server *server);
void network_send(struct connection *connection, enum direction direction,
                  const struct message *message);
void network_close(struct connection *connection, enum direction direction);
void network_reset(struct connection *connection);

/* coordinator.c: drives run.h as server.c and session.c do. */
int coordinator_node(const struct server *server);
void server_side_receive(struct connection *connection,
                         const struct message *message);
void coordinator_closed(struct connection *connection);
void coordinator_redirect(struct server *server, int port);
bool coordinator_is_deserted(const struct server *server);
void coordinator_exit(struct server *server);

/* uplink.c: finds and keeps a coordinator, as uplink.c and herald.c do. */
struct member_transport uplink_link(struct sim_launcher *launcher);
void uplink_settle(struct sim_launcher *launcher);
void uplink_receive(struct sim_launcher *launcher,
                    const struct message *message);
void uplink_closed(struct sim_launcher *launcher);
void uplink_hang_up(struct sim_launcher *launcher);

/* launcher.c: drives member.h as launcher.c does. */
void launcher_start(void *arg);
void launcher_consider_leaving(struct sim_launcher *launcher);
void launcher_exit(struct sim_launcher *launcher);
int64_t launcher_now(struct sim_launcher *launcher);
bool launcher_is_frozen(const struct sim_launcher *launcher);

/* workers.c */
void workers_start(struct sim_launcher *launcher);
void workers_stop(struct sim_launcher *launcher);
void workers_kill(struct sim_launcher *launcher);
void workers_lease(struct sim_launcher *launcher, int64_t left_ms);
void workers_clear(struct sim_launcher *launcher);
void workers_fail(struct sim_launcher *launcher, enum blame blame, bool final,
                  int exit_delay_ms);

/* faults.c */
void fault_inject(void *arg);
void fault_wait_for_run_state(void *arg);
void fault_trigger_waiting(void);

/* taming.c: what a run is bound to survive. */
bool run_is_steady(void);
bool run_can_lose(const bool *nodes, bool by_signal);
bool run_can_lose_daemon(void);

/* judge_*.c: the rules. */
void check_run_state(struct sim_launcher *launcher,
                     const struct message *message);
struct sim_attempt *attempt_find(int run_instance,
                                 const struct run_state *state);
struct sim_attempt *check_start(const struct sim_launcher *launcher,
                                const struct run_state *state);
void check_ranks(const struct sim_launcher *launcher,
                 const struct sim_attempt *attempt,
                 const struct placement *own);
void check_verdicts(void);

#endif
