/* The variables that lead Open MPI to our PMIx server, and to no other. */
#ifndef RANKRUN_LAUNCHER_PMI_PMIX_VARIABLES_H
#define RANKRUN_LAUNCHER_PMI_PMIX_VARIABLES_H

#include "src/collective/chunks.h"
#include "src/config/plan.h"

struct strv pmix_variables_for_helper(const struct plan *plan);

/*
 * from_helper is the body of HELPER_VARIABLES, or NULL if there is no helper.
 */
void pmix_variables_amend_worker(struct strv *env,
                                 const struct bytes *from_helper, int rank,
                                 int world_size);

#endif
