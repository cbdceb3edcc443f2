/*
 * Keeps a worker's variables and the probe when the worker's program is
 * "apptainer exec" or "apptainer run", also under the name singularity. For any
 * other command, these functions do nothing.
 */
#ifndef RANKRUN_LAUNCHER_CONTAINERS_APPTAINER_H
#define RANKRUN_LAUNCHER_CONTAINERS_APPTAINER_H

#include "launcher/common/embedded.h"
#include "launcher/common/spawn.h"
#include "src/config/plan.h"

/* Returns the files that the command needs in the probe's folder, or NULL. */
const struct embedded_file *apptainer_files(const struct plan *plan);

/*
 * Call this last, when the worker has all its variables. The folder may be
 * NULL.
 */
void apptainer_amend_worker(const struct plan *plan, const char *probe_folder,
                            struct spawn *spawn);

/* Passes on variables that were set after that call. NULL ends the names. */
void apptainer_pass_variables(char *const *command, struct strv *env,
                              const char *const *names);

#endif
