/* A run and what befalls it, as plain data: drawn from a seed, or by hand. */
#ifndef RANKRUN_TESTS_SIMULATION_SCENARIO_H
#define RANKRUN_TESTS_SIMULATION_SCENARIO_H

#include <stdbool.h>

#define MAX_LAUNCHERS 64
#define MAX_FAULTS 12
#define JOIN_TIMEOUT_MS 600000
#define MAX_LATENCY_MS 40
/* The dialer's longest time between two tries on a dead network. */
#define DIAL_INTERVAL_MAX_MS 2500
/* In place of a launcher: whichever coordinates when the fault strikes. */
#define THE_COORDINATOR (-1)

enum fault_kind {
    FAULT_NONE,
    FAULT_WORKER,       /* it raises now, and exits after length_ms */
    FAULT_FINAL_WORKER, /* as a command that is not found */
    FAULT_PEER_ERROR,   /* a worker says that a peer went away */
    FAULT_STUCK_WORKER, /* it will outlive even SIGKILL */
    FAULT_SIGTERM,
    FAULT_CTRL_C,
    FAULT_RESET,         /* of its connection */
    FAULT_PARTITION,     /* of its node */
    FAULT_SPLIT,         /* of its node and some others from the rest */
    FAULT_LINK,          /* of its node from the coordinator's alone */
    FAULT_DROP_INBOUND,  /* nothing reaches its node */
    FAULT_DROP_OUTBOUND, /* nothing leaves its node */
    FAULT_FREEZE,        /* it is stopped, but its keeper and workers are not */
    FAULT_PARTITION_ALL, /* a partition of every node */
    FAULT_DAEMON_PARTITION,
    FAULT_DAEMON_RESTART,
    FAULT_KILL,      /* its kernel closes its sockets */
    FAULT_POWER_CUT, /* of its node: nothing is closed */
    FAULT_RELAUNCH,  /* on its node, if all launchers there have gone */
};

struct fault {
    enum fault_kind kind;
    int at_ms;
    int launcher;
    int length_ms;
};

struct scenario {
    int seed; /* of the delays */
    int nodes;
    int tasks; /* launchers on each node */
    int min_nodes, max_nodes, spares;
    bool numbered; /* static order, as against c10d */
    bool daemon;
    bool no_store;         /* rank 0's launcher gives its port to the workers */
    int first_coordinator; /* the launcher with the coordinator, if there is no
                              daemon */
    int max_restarts;
    int node_timeout_ms;
    int last_call_ms;
    int arrival_ms;                 /* launchers start within this */
    int late_launcher, lateness_ms; /* one may start this much later */
    int work_ms;                    /* an attempt that nothing disturbs */
    int stop_ms; /* the longest that workers take to obey a signal */
    /* No launcher dies, and each outage is harmless and stands alone. */
    bool lossless;
    /*
     * Faults are put off, cut short or left out, so that the run must survive.
     */
    bool survivable;
    struct fault faults[MAX_FAULTS];
    bool waits_for_run_state[MAX_FAULTS]; /* it waits for an order, and strikes
                                             with that */
};

struct scenario scenario_draw(int seed);
bool scenario_tolerates_node_loss(const struct scenario *scenario);

/* The shortest silence for which a node may be lost. */
int scenario_silence_limit_ms(const struct scenario *scenario);

/*
 * The longest outage that is sure to cost nothing. The silence that it causes
 * starts at the beat before it, and ends when the dialer has got through.
 */
int harmless_outage_ms(int silence_limit_ms);

/* From the end of an outage until both sides are sure to be in step again. */
int recovery_ms(const struct scenario *scenario);

#endif
