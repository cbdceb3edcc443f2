/* Messages that concern a Slurm step as a whole, and not the run in it. */
#ifndef RANKRUN_WIRE_STEP_MESSAGE_H
#define RANKRUN_WIRE_STEP_MESSAGE_H

#include <stdbool.h>
#include <stdint.h>

/* A launcher that was cut off or sent away has a verdict too: its own. */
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
    bool requeue; /* else it asks for the job's status */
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
    int node_id; /* its node's place in the step */
};

#endif
