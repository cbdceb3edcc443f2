/* Where the launchers of a Slurm job take questions. */
#ifndef RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H
#define RANKRUN_CMD_RANKCTL_JOB_ENDPOINTS_H

#include "src/cmd/rankctl/query.h"
#include "src/util/strv.h"

/* Start with zeroes. */
struct job_places {
    struct strv hosts;
    struct strv labels; /* one for each host */
    struct strv ranges; /* of ports; "" for the default */
};

bool job_is_valid(const char *job);

/* job is ID or ID.STEP. Asks slurmctld. */
int job_places_find(struct job_places *places, const char *job,
                    struct error *error);
void job_places_add_to(const struct job_places *places, struct survey *survey);
void job_places_clear(struct job_places *places);

#endif
