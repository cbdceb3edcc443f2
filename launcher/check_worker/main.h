/*
 * The worker of --check, which is the launcher's own program and runs once on
 * each node. The workers share what they find by all-gathers through their
 * launchers, so a broken link between two of them stops no other test. Each
 * draws the same conclusions, and rank 0 prints them.
 */
#ifndef RANKRUN_LAUNCHER_CHECK_WORKER_MAIN_H
#define RANKRUN_LAUNCHER_CHECK_WORKER_MAIN_H

#define CHECK_WORKER_ARGUMENT "--as-check-worker"

/* The arguments that follow CHECK_WORKER_ARGUMENT, in this order. */
enum check_argument {
    CHECK_NODE,
    CHECK_ADDRESS, /* at which the other nodes reach this one */
    CHECK_PYTHON,
    CHECK_COMMAND, /* --health-check, or "" */
    CHECK_TIMEOUT_MS,
    CHECK_EXPECTED_NODES, /* a host list of the Slurm step, or "" */
    CHECK_ARGUMENT_COUNT,
};

int check_worker_main(char **argv);

#endif
