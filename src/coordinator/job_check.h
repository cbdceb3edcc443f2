/* Whether a launcher has come for the same kind of job as the others. */
#ifndef RANKRUN_COORDINATOR_JOB_CHECK_H
#define RANKRUN_COORDINATOR_JOB_CHECK_H

#include "src/util/error.h"
#include "src/wire/message.h"

struct coordinator;

/* Those who wait are told of a refusal too: the mistake may be theirs. */
int job_check_join(struct coordinator *coord, const struct join *join,
                   struct error *error);

#endif
