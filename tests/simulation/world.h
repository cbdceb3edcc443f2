/*
 * What the parts of the simulation share. The world holds the launchers, the
 * daemon and the faults in force. It also records what truly happened, with
 * which the checks compare what the product says. One world exists at a time.
 */
#ifndef RANKRUN_TESTS_SIMULATION_WORLD_H
#define RANKRUN_TESTS_SIMULATION_WORLD_H

#include <stdarg.h>

#include "launcher/rendezvous/member_io.h"
#include "src/util/error.h"
#include "src/util/strv.h"
#include "tests/simulation/event_queue.h"
#include "tests/simulation/scenario.h"

#define NAME_SIZE 24
#define MAX_FAILURES 8192
#define MAX_ATTEMPTS 128
#define MAX_RUN_INSTANCES 128
#define MAX_WORKERS_PER_LAUNCHER 8
#define DAEMON_NODE MAX_LAUNCHERS
#define ENDPOINT_PORT 29400
/* In this time, a change of the run is known to all who are connected. */
#define PROPAGATION_MS 1000
/* No other failure has this code, so it marks a verdict about shards. */
#define EXIT_SHARD_FAILED 7

/* A worker's failure. A cause's line is its index in world.failures. */
struct sim_failure {
    struct sim_launcher *launcher;
    struct sim_attempt *attempt;
    enum blame blame;
    bool final;
    bool node_is_unfit; /* it is final on this node, but not on another */
    bool from_loss;     /* the worker failed because a peer's node was lost */
    int64_t at_ms;
};

/* An attempt in which at least one launcher started its workers. */
struct sim_attempt {
    int run_instance, number, restarts;
    char membership_id[NAME_SIZE];
    int members, nodes;
    int started, succeeded; /* these count launchers */
    int stopped_workers;
    int64_t first_start_ms, last_start_ms;
    bool ended_with_failed_shards;
    bool replaces_straggler; /* nothing else explains why it was begun */
    struct {
        bool started;
        struct placement placement; /* its strings are stale */
    } parts[MAX_LAUNCHERS];
};

/* All the workers of one launcher. */
struct sim_workers {
    bool running;
    bool left_processes; /* the workers or their children still exist */
    bool stopping;
    bool stuck;  /* some process will outlive SIGKILL */
    bool reaped; /* by the keeper, though the launcher may not know yet */
    bool failed;
    const struct sim_failure *unreported;
    struct sim_timer end, analysis, lease;
};

struct sim_shard_worker {
    struct sim_launcher *launcher;
    int shard; /* that it runs, or -1 */
    struct sim_timer timer;
};

/* One launcher's part in a --shards run. */
struct sim_shards {
    uint64_t finished; /* a bit for each success that it knows of */
    bool active;       /* from the start of its workers until they are gone */
    bool needs_sync;
    int sync_id;
    bool over, failed; /* as the queue has told it */
    struct sim_shard_worker workers[MAX_WORKERS_PER_LAUNCHER];
};

struct sim_launcher {
    int index, node, task, worker_count;
    int generation; /* how many launchers had this node and task before it */
    char id[NAME_SIZE], node_name[NAME_SIZE];
    const char *role;
    bool owns_endpoint; /* and so runs the first coordinator */
    struct sim_process process;
    struct sim_timer start, exit;
    struct sim_timer health_check;
    int64_t health_round; /* the last that it was asked for */
    struct sim_workers workers;
    struct sim_shards shards;
    struct sim_timer report; /* of the workers' step times */
    int windows_sent;
    int64_t checkpoint_asked_ms; /* 0 if it has not been asked */

    /* The product's objects. io is NULL unless the launcher is running. */
    struct process_info process_info;
    struct plan plan;
    struct node_context context;
    struct store_access *store_access;
    struct shared_port *shared_port;
    struct member_io *io;

    /* What the launcher has been told and has done. */
    int64_t started_ms, exited_ms;
    int64_t joined_ms;  /* when it learned its run_instance */
    int joined_attempt; /* the first that was not yet being stopped by then */
    int run_instance; /* that gave it ranks; fresh launchers may form another */
    int coordinator_fd;      /* on which it last joined */
    bool joined_own;         /* that coordinator is its own */
    int sent_index;          /* in the last placement that was sent to it */
    struct cause sent_cause; /* likewise, and its strings are stale */
    struct message last_received;  /* the last run_state */
    struct message run_state_seen; /* the same, but only once the run is on */
    struct sim_attempt *attempt;   /* the last that it started */
    struct placement placement;    /* in that attempt */
    int store_port, store_attempt;
    bool is_candidate[MAX_LAUNCHERS]; /* by index, in its last ballot */
    bool stood_by;    /* as a spare, since its last start of workers */
    bool has_verdict; /* from a coordinator */
    bool finished;
    int64_t finished_ms;
    struct message verdict;

    /* What the faults have done to it. */
    bool crashed, signalled;
    bool may_be_dropped;     /* the run may go on without it */
    int64_t outage_until_ms; /* 0 if it has had no outage */
    int longest_outage_ms;
    int64_t slowest_state_ms; /* the longest transit of a member_state */
};

struct sim_daemon {
    struct sim_process process;
    struct sim_timer start;
    struct server *server; /* NULL unless the daemon is running */
    struct listener *listener;
};

/* Packets from the one set of nodes do not reach the other. */
struct partition {
    bool from[DAEMON_NODE + 1], to[DAEMON_NODE + 1];
    int64_t until_ms;
};

/*
 * A series of outages and losses, each of which came before the run was sure to
 * have got over the last.
 */
struct trouble {
    int64_t since_ms, until_ms;
    int64_t first_outage_ms, healed_ms; /* 0 without an outage */
    bool cut_off[DAEMON_NODE];
    bool hits_nodes; /* and not only the daemon */
    bool has_loss, daemon_restarted;
};

enum sickness {
    SICKNESS_NONE,
    SICKNESS_NO_PROGRAM,
    SICKNESS_WORKERS_FAIL,
};

/* How a launcher is lost for good. */
enum loss {
    LOSS_IN_SILENCE,
    LOSS_WITH_CLOSED_PORT,
    LOSS_BY_SIGNAL,
};

/* Why a run that tolerates node loss need not finish its work. */
enum excuse {
    EXCUSE_NONE,
    EXCUSE_NOT_BEGUN,
    EXCUSE_TOO_FEW_NODES,
    EXCUSE_NO_QUORUM,
    EXCUSE_DAEMON_FORGOT,
    EXCUSE_LONG_OUTAGE,
    EXCUSE_STOPPED,
    EXCUSE_FRESH_RUN,
    EXCUSE_FAILURE,
    EXCUSE_COUNT
};

struct world {
    const struct scenario *scenario;
    bool tracing;
    int64_t now_ms;
    struct sim_launcher launchers[MAX_LAUNCHERS];
    int launcher_count, node_count;
    struct sim_daemon daemon;

    /* The faults. */
    bool disturbed; /* by a fault of any class but FAULT_CLASS_LOCAL */
    bool restarted_by_hand;
    bool powered_off[DAEMON_NODE + 1];
    struct partition partitions[2 * MAX_FAULTS];
    int partition_count;
    const struct fault *waiting_faults[MAX_FAULTS];
    int waiting_fault_count;
    int64_t faults_over_ms; /* every outage so far has had its effect by then */
    int64_t loss_until_ms;  /* the same for the faults that may cost a node */
    struct trouble trouble; /* the last before the verdict */
    enum excuse excuse;     /* the first */
    enum sickness sick_nodes[DAEMON_NODE];
    int sick_worker_life_ms;
    int64_t bad_rank_until_ms;
    int64_t cancelled_ms; /* NEVER without FAULT_CANCEL */
    bool cancelled_while_steady;

    /* What has happened. */
    struct strv run_instance_ids; /* a run_instance is an index here, from 1 */
    /*
     * For each run instance, a survivor that could have kept it from beginning.
     */
    const struct sim_launcher *unheeded_survivors[MAX_RUN_INSTANCES];
    struct sim_attempt *attempts[MAX_ATTEMPTS];
    int attempt_count;
    struct sim_failure failures[MAX_FAILURES];
    int failure_count;
    uint64_t finished_shards; /* a bit for each shard that has succeeded */
    int shard_failures[MAX_SHARDS];
    int repeated_shards; /* that were granted again after their success */
    int64_t first_verdict_ms;
    /* These are about the first run that started workers. */
    int64_t verdict_ms;
    const struct sim_launcher *verdict_from; /* or NULL for the daemon */
    bool
        work_is_done; /* the verdict is a success, or names the broken shards */
    bool coordinator_died, force_quit, success_sent, ended_by_signal;
    bool unrecoverable; /* no coordinator could rebuild the run */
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

/* world.c */
/* Returns the first broken rule, or NULL. The world keeps its final state. */
const char *world_play(const struct scenario *scenario);
void world_clear(void);
struct sim_launcher *world_add_launcher(int node, int task, int64_t start_ms);
void world_trace(const char *format, ...) PRINTF_LIKE(1);
void world_trace_log(const char *format, va_list args)
    __attribute__((format(printf, 1, 0)));
/* Records a broken rule unless holds is true. The scenario then ends. */
void require(bool holds, const char *format, ...) PRINTF_LIKE(2);

/* launcher.c */
void launcher_start(void *arg);
void launcher_exit(struct sim_launcher *launcher);
bool launcher_has_server(const struct sim_launcher *launcher);

/* daemon.c */
void daemon_start_at(int64_t at_ms);
void daemon_kill(void);

/* workers.c */
void workers_start(struct sim_launcher *launcher);
void workers_exit_after(struct sim_launcher *launcher, int delay_ms);
void workers_stop(struct sim_launcher *launcher);
void workers_kill(struct sim_launcher *launcher);
void workers_lease(struct sim_launcher *launcher, int64_t left_ms);
/* The launcher has exited, and its keeper has removed every process. */
void workers_clear(struct sim_launcher *launcher);
void workers_fail(struct sim_launcher *launcher, enum blame blame, bool final,
                  int exit_delay_ms);
/* Fails the launcher's workers if a lasting fault of a node or rank says so. */
void workers_apply_lasting_faults(struct sim_launcher *launcher);
/* Whether the failure is the worker's own, and follows from no stop or loss. */
bool failure_is_true(const struct sim_failure *failure);

/* shards.c */
void shards_start(struct sim_launcher *launcher);
void shards_stop(struct sim_launcher *launcher);
/* The message is NULL when the connection has closed. */
void shards_receive(struct sim_launcher *launcher,
                    const struct message *message);
void shards_workers_exited(const struct sim_launcher *launcher);
void shards_check_success(const struct sim_launcher *launcher);

/* stragglers.c */
void stragglers_start_reports(struct sim_launcher *launcher);
void stragglers_receive(struct sim_launcher *launcher,
                        const struct stall_event *event);
bool attempt_has_straggler(const struct sim_attempt *attempt);
void stragglers_check_start(const struct sim_launcher *launcher,
                            const struct sim_attempt *attempt);
void stragglers_check_success(const struct sim_attempt *attempt);

/* observe.c. The sender of observe_send is the current process. */
void observe_send(const struct sim_process *to, int fd,
                  const struct message *message);
void observe_delivery(const struct sim_process *from,
                      const struct sim_process *to,
                      const struct message *message, int64_t transit_ms);

/* faults.c. Each arg is a struct fault. */
void fault_inject(void *arg);
void fault_wait_for_run_state(void *arg);
void fault_trigger_waiting(void);

/* survivable.c */
/*
 * The first run that started workers, or 0. Fresh launchers may begin others.
 */
int judged_run_instance(void);
/* Says why the run need not survive if it loses these nodes now. */
enum excuse judge_loss(const bool *nodes, enum loss loss);
void survivable_note_loss(const bool *nodes, enum loss loss);
void survivable_note_outage(const bool *nodes, const struct fault *fault);
void excuse_run(enum excuse excuse);
const char *excuse_text(enum excuse excuse);
/* Every worker of the attempt runs, and nothing is under way to stop them. */
bool run_is_steady(void);
/* The run has had the time to get over every outage and loss. */
bool run_is_settled(void);
/* Whether the daemon may go away now without disturbing any worker. */
void survivable_note_daemon_death(void);
bool run_can_lose_daemon(void);
bool launcher_is_in_run(const struct sim_launcher *launcher);
/* The launcher or another of its node has crashed or been signalled. */
bool node_has_lost_a_task(const struct sim_launcher *launcher);

/* check_worlds.c. The current process has begun the run if its id is new. */
int run_instance_of(const char *run_instance_id);
void check_one_world(const struct sim_launcher *launcher,
                     const struct sim_attempt *attempt);

/* check_giving_up.c */
/* Whether a failure would have ended the run on a perfect network too. */
bool run_had_to_fail(void);
void check_giving_up(void);

/* check_start.c, check_ranks.c and check_verdicts.c */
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
