/*
 * Groups the ranks by their stacks, and finds which ranks hold up the others.
 */
#ifndef RANKRUN_COORDINATOR_STALLS_DIAGNOSIS_H
#define RANKRUN_COORDINATOR_STALLS_DIAGNOSIS_H

#include <stddef.h>

#include "src/wire/stall_message.h"

struct diagnosis;

struct rank_facts {
    const char *node; /* NULL if it is not known */
    const char *node_key;
    int local_rank;
    int64_t steps;
};

/* facts has an entry for each rank, and must outlive the diagnosis. */
struct diagnosis *diagnosis_create(const struct rank_facts *facts,
                                   int world_size);
void diagnosis_destroy(struct diagnosis *diagnosis); /* accepts NULL */

void diagnosis_add(struct diagnosis *diagnosis, const struct stack *stack);

/* Call this after the last stack, and before any function below. */
void diagnosis_conclude(struct diagnosis *diagnosis);

/* The first rank that is to blame, or NO_RANK. */
int diagnosis_culprit(const struct diagnosis *diagnosis);

/* Whether a rank is stopped or busy, and so neither waits nor has exited. */
bool diagnosis_is_at_work(const struct diagnosis *diagnosis, int rank);
bool diagnosis_has_culprit_at_work(const struct diagnosis *diagnosis);
bool diagnosis_none_is_at_work(const struct diagnosis *diagnosis);

/* Returns the group that has this rank, as diagnosis_group does. */
const struct stack *diagnosis_group_of(const struct diagnosis *diagnosis,
                                       int rank);

/* One line: who is to blame and where, or that the evidence names nobody. */
const char *diagnosis_finding(const struct diagnosis *diagnosis);

/* Suspects come first, and then smaller groups. Returns NULL past the last. */
const struct stack *diagnosis_group(const struct diagnosis *diagnosis,
                                    size_t index);

/* Describes the first few groups. The caller frees the text. */
char *diagnosis_details(const struct diagnosis *diagnosis);

#endif
