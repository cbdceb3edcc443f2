/* Which GPU each of this launcher's workers gets, and how it is told. */
#ifndef RANKRUN_LAUNCHER_COMMON_WORKER_GPUS_H
#define RANKRUN_LAUNCHER_COMMON_WORKER_GPUS_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/*
 * Builds the join's request for GPUs, and may block. names must be empty, and
 * gets the strings that the request borrows.
 */
struct gpu_request worker_gpus_request(const struct plan *plan,
                                       struct strv *names);

/* Fails if --virtual-local-rank has too few GPUs. */
int worker_gpus_check(const struct plan *plan, struct error *error);

/* Warns of workers that share a GPU, or cannot open each other's. */
void worker_gpus_warn(const struct plan *plan);

/* Returns how many entries of the list of visible GPUs the workers may use. */
int worker_gpus_needed(const struct plan *plan);

/* Returns a worker's index in that list, if the GPUs have not been divided. */
int worker_gpu_planned(const struct plan *plan, int local_rank);

struct worker_gpu {
    int device; /* its index among the GPUs that this launcher sees */
    int local_rank;
    /*
     * If the worker is to see fewer GPUs than the launcher, these are the
     * variable to set and its value, which the caller frees.
     */
    const char *variable;
    char *visible;
};

struct worker_gpu worker_gpu_choose(const struct plan *plan,
                                    const struct placement *placement,
                                    int worker);

#endif
