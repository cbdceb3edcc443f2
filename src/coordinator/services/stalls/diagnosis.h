/* Folds all ranks' stacks into groups, and finds who holds up the others. */
#ifndef RANKRUN_COORDINATOR_STALLS_DIAGNOSIS_H
#define RANKRUN_COORDINATOR_STALLS_DIAGNOSIS_H

#include <stddef.h>

#include "src/wire/stall_message.h"

struct diagnosis;

struct rank_facts {
    const char *node; /* NULL if it has gone */
    const char *node_key;
    int local_rank;
    int64_t steps;
};

/* facts has one for each rank, and must outlive it. */
struct diagnosis *diagnosis_create(const struct rank_facts *facts,
                                   int world_size);
void diagnosis_destroy(struct diagnosis *diagnosis); /* accepts NULL */

void diagnosis_add(struct diagnosis *diagnosis, const struct stack *stack);

/* After the last stack, and before any call below. */
void diagnosis_conclude(struct diagnosis *diagnosis);

/* The first rank that is to blame, or NO_RANK. */
int diagnosis_culprit(const struct diagnosis *diagnosis);

/* One line: who that is and where, or that the evidence names nobody. */
const char *diagnosis_finding(const struct diagnosis *diagnosis);

/* The odd group is first. NULL past the last. */
const struct stack *diagnosis_group(const struct diagnosis *diagnosis,
                                    size_t index);

/* Lines on the first few groups, for the caller to free. */
char *diagnosis_details(const struct diagnosis *diagnosis);

#endif
