/*
 * A run and the faults that it meets, as plain data. A scenario is drawn from a
 * seed, or written by hand.
 *
 * To add a fault, give it a kind here, a row in the table of faults.c, and a
 * place in one of the lists from which scenario.c draws.
 */
#ifndef RANKRUN_TESTS_SIMULATION_SCENARIO_H
#define RANKRUN_TESTS_SIMULATION_SCENARIO_H

#include <stdbool.h>

#define MAX_LAUNCHERS 64
#define MAX_FAULTS 12
#define MAX_SHARDS 64
#define DEFAULT_JOIN_TIMEOUT_MS 600000
#define MAX_LATENCY_MS 40
/* As a fault's launcher: whichever one coordinates when the fault happens. */
#define THE_COORDINATOR (-1)

enum fault_kind {
    FAULT_NONE,
    FAULT_WORKER,         /* a worker raises now, and exits after length_ms */
    FAULT_FINAL_WORKER,   /* the same, but no restart can help */
    FAULT_PEER_ERROR,     /* a worker says that a peer went away */
    FAULT_STUCK_WORKER,   /* a worker will outlive even SIGKILL */
    FAULT_NO_DESCRIPTORS, /* the launcher has too few to start workers */
    FAULT_NO_PROGRAM,     /* its node can never again start a worker */
    FAULT_BAD_NODE,       /* its node's workers always fail, after length_ms */
    FAULT_BAD_RANK, /* for length_ms, rank 0 fails on whichever node it is */
    FAULT_RESTART_BY_HAND, /* rankctl restart, through this launcher */
    FAULT_SIGTERM,
    FAULT_CTRL_C,
    FAULT_CANCEL, /* all get SIGTERM within length_ms, and no fault follows */
    FAULT_RESET,  /* the launcher's connection breaks */
    FAULT_PARTITION,     /* its node is cut off */
    FAULT_SPLIT,         /* its node and some others are cut off together */
    FAULT_LINK,          /* its node is cut off from the coordinator's only */
    FAULT_DROP_INBOUND,  /* nothing reaches its node */
    FAULT_DROP_OUTBOUND, /* nothing leaves its node */
    FAULT_FREEZE,        /* the launcher stops, but its keeper does not */
    FAULT_PARTITION_ALL, /* every node is cut off from every other */
    FAULT_DAEMON_PARTITION,
    FAULT_DAEMON_RESTART,
    FAULT_KILL,      /* the launcher dies, and its kernel closes its sockets */
    FAULT_POWER_CUT, /* its node dies, and nothing is closed */
    FAULT_RELAUNCH,  /* its node gets fresh launchers, if it has none */
    FAULT_RELAUNCH_ALL, /* so does every such node */
    FAULT_NEW_NODE,     /* a node arrives that the run has never seen */
};

/* The class decides how a fault is drawn, and when a run must survive it. */
enum fault_class {
    FAULT_CLASS_LOCAL, /* every launcher stays alive and connected */
    FAULT_CLASS_SIGNAL,
    FAULT_CLASS_OUTAGE, /* the outage ends after length_ms */
    FAULT_CLASS_CRASH,
    FAULT_CLASS_ARRIVAL,
};

struct fault {
    enum fault_kind kind;
    int at_ms;
    int launcher;
    int length_ms;
};

struct scenario {
    int seed; /* for the delays, and for the choices within a fault */
    int nodes;
    int tasks; /* launchers on each node */
    int min_nodes, max_nodes, spares;
    /* The nodes have ranks, unlike under c10d. */
    bool numbered;
    bool is_static; /* the ranks come from --node-rank, and not from Slurm */
    bool daemon;
    int first_coordinator; /* a launcher, unless there is a daemon */
    bool no_store; /* rank 0's launcher leaves its port to the workers */
    int max_restarts;
    int restart_backoff_ms; /* the longest wait for a restart, or 0 for none */
    int hold_ms;
    int node_timeout_ms;
    int join_timeout_ms; /* 0 for the default */
    int last_call_ms;
    int arrival_ms;                 /* the launchers start within this time */
    int late_launcher, lateness_ms; /* one of them starts this much later */
    int work_ms;                    /* an undisturbed attempt takes this long */
    int stop_ms; /* the longest that workers take to obey a signal */

    int shards; /* 0 without --shards */
    int broken_shards;
    bool shard_dir; /* all nodes see each other's results */

    bool has_straggler; /* the run has --stragglers replace, and a slow node */
    int slow_node;
    int checkpoint_ms;

    /*
     * Faults are delayed, shortened or left out, so that the run must survive.
     */
    bool survivable;
    /* Beyond that, no launcher dies and no outage can cost a node. */
    bool lossless;
    struct fault faults[MAX_FAULTS];
    /* Such a fault happens as the run's state next changes, where races are. */
    bool waits_for_run_state[MAX_FAULTS];
};

enum fault_class fault_class_of(enum fault_kind kind);

struct scenario scenario_draw(int seed);

/* Gives a drawn run --hold, and has a user restart it among the faults. */
void scenario_add_hold(struct scenario *scenario);

bool scenario_is_elastic(const struct scenario *scenario);
bool scenario_is_slurm_step(const struct scenario *scenario);
int scenario_join_timeout_ms(const struct scenario *scenario);
bool scenario_tolerates_node_loss(const struct scenario *scenario);

/* The shortest silence for which a node may be lost. */
int scenario_silence_limit_ms(const struct scenario *scenario);

/*
 * The longest outage that is sure to cost nothing. The silence that it causes
 * starts at the heartbeat before it, and ends when the dialer has got through.
 */
int harmless_outage_ms(int silence_limit_ms);

/* From the end of an outage until both sides are sure to agree again. */
int recovery_ms(const struct scenario *scenario);

#endif
