/* Messages that concern a Slurm step as a whole, and not the run in it. */
#ifndef RANKRUN_WIRE_STEP_MESSAGE_H
#define RANKRUN_WIRE_STEP_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * How sure a launcher is that its verdict is the whole run's. One that was cut
 * off or has left the run knows only how the run ended for itself.
 */
enum certainty {
    CERTAINTY_PRIVATE, /* the run may have gone on */
    CERTAINTY_LIKELY,
    CERTAINTY_CERTAIN,
};

/* From each node to the rankrun that called srun. */
struct step_result {
    int exit_code;
    int attempt;
    int certainty;
    int nodes; /* of the step */
};

/* From the rankrun that called srun: it has been sent this signal. */
struct relayed_signal {
    int number;
    int window_ms; /* within which the same signal may also come directly */
};

/* A launcher that cannot reach Slurm asks the rankrun that called srun. */
struct job_request {
    bool requeue;         /* else it asks for the job's status */
    const char *excluded; /* a host list for the requeue, or NULL */
};

struct job_answer {
    const char *problem; /* NULL for a success */
    /* As in struct job_status. */
    int stage;
    int64_t left_ms;
    bool may_requeue;
};

/* To the coordinator, from a task that will never join. */
struct task_failure {
    const char *node;
    int task;    /* SLURM_PROCID */
    int node_id; /* SLURM_NODEID */
};

#endif
