/* Which GPU each of this launcher's workers gets, and how it is told. */
#ifndef RANKRUN_LAUNCHER_COMMON_WORKER_GPUS_H
#define RANKRUN_LAUNCHER_COMMON_WORKER_GPUS_H

#include "src/config/plan.h"
#include "src/wire/message.h"

/* This blocks. It fills the empty list with the names that the request borrows.
 */
struct gpu_request worker_gpus_request(const struct plan *plan,
                                       struct strv *names);

/* Fails if --virtual-local-rank has too few GPUs. */
int worker_gpus_check(const struct plan *plan, struct error *error);

/* Warns of workers that share a GPU, or cannot open each other's. */
void worker_gpus_warn(const struct plan *plan);

/* How many places in the list of visible GPUs the workers may come to use. */
int worker_gpus_needed(const struct plan *plan);

/* A worker's place in that list, where the GPUs have not been divided. */
int worker_gpu_planned(const struct plan *plan, int local_rank);

struct worker_gpu {
    int device; /* its place among the GPUs that this launcher sees */
    int local_rank;
    /*
     * If the worker is to see fewer than that: the variable, and a value to
     * free.
     */
    const char *variable;
    char *visible;
};

struct worker_gpu worker_gpu_choose(const struct plan *plan,
                                    const struct placement *placement,
                                    int worker);

#endif
