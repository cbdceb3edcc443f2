/* Where the launchers of a Slurm job take questions. */
#ifndef RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H
#define RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H

#include "src/cmd/rankctl/query.h"
#include "src/util/strv.h"

/* Start with zeroes. */
struct job_endpoints {
    struct strv hosts;
    struct strv labels; /* one for each host */
    struct strv ranges; /* of ports; "" for the default */
};

bool job_is_valid(const char *job);

/* job is ID or ID.STEP. Asks slurmctld. */
int job_endpoints_find(struct job_endpoints *endpoints, const char *job,
                       struct error *error);
void job_endpoints_add_to(const struct job_endpoints *endpoints,
                          struct status_query *query);
void job_endpoints_clear(struct job_endpoints *endpoints);

#endif
