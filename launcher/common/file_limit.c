#include "launcher/common/file_limit.h"

#include "src/util/fd.h"
#include "src/util/log.h"

#define FOR_THE_LAUNCHER 16
#define FOR_AN_ATTEMPT 16
/* Each of a worker's two streams takes a file and both ends of a pipe. */
#define FOR_A_WORKERS_LOGS 6
/* The probe takes one connection, and the rankrun module or PMI another. */
#define FOR_A_WORKERS_CALLS 2

int file_limit_for_attempt(const struct plan *plan)
{
    bool logs = plan_given(plan, OPT_REDIRECTS) || plan_given(plan, OPT_TEE);

    return FOR_AN_ATTEMPT +
           plan->workers * (FOR_A_WORKERS_CALLS + logs * FOR_A_WORKERS_LOGS);
}

static long count_needed(const struct node_context *node,
                         const struct placement *placement)
{
    long needed = FOR_THE_LAUNCHER + file_limit_for_attempt(node->plan);

    if (placement->first_rank == 0 && node->serves_store)
        needed += placement->world_size;
    if (placement->first_rank == 0 && placement->rank0_runs_coordinator)
        needed += placement->members;
    return needed;
}

void file_limit_check_at_start(const struct node_context *node)
{
    int limit = fd_limit();

    if (limit < FOR_THE_LAUNCHER + FOR_AN_ATTEMPT)
        log_warning("the hard limit of open files on %s is only %d; "
                    "raise it (ulimit -Hn)",
                    node->name, limit);
}

void file_limit_check(const struct node_context *node,
                      const struct placement *placement)
{
    long needed = count_needed(node, placement);
    int limit = fd_limit();

    if (limit < needed)
        log_warning("%d ranks can take %ld descriptors on %s, but the hard "
                    "limit of open files is %d; raise it (ulimit -Hn%s)",
                    placement->world_size, needed, node->name, limit,
                    node->plan->slurm.id ? ", or slurmd's LimitNOFILE" : "");
}
