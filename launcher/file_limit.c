#include "launcher/file_limit.h"

#include "util/log.h"

#define FOR_THE_LAUNCHER 32
/* A file and both ends of a pipe, for each of two streams. */
#define FOR_A_WORKERS_LOGS 6
/* Its probe's connection, and one more for the rankrun module or PMI. */
#define FOR_A_WORKERS_CALLS 2

static long count_needed(const struct setup *setup,
                         const struct placement *placement)
{
    const struct plan *plan = setup->plan;
    bool logs = plan_given(plan, OPT_REDIRECTS) || plan_given(plan, OPT_TEE);
    long needed =
        FOR_THE_LAUNCHER +
        (long)plan->workers * (FOR_A_WORKERS_CALLS + logs * FOR_A_WORKERS_LOGS);

    if (placement->first_rank == 0 && setup->serves_store)
        needed += placement->world_size;
    if (placement->first_rank == 0 && placement->master_hosts)
        needed += placement->members;
    return needed;
}

void file_limit_check(const struct setup *setup,
                      const struct placement *placement)
{
    long needed = count_needed(setup, placement);
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        limit.rlim_cur < (rlim_t)needed)
        log_warning("%d ranks can take %ld descriptors on %s, but the hard "
                    "limit of open files is %lu; raise it (ulimit -Hn%s)",
                    placement->world_size, needed, setup->node,
                    (unsigned long)limit.rlim_cur,
                    setup->plan->slurm.id ? ", or slurmd's LimitNOFILE" : "");
}
