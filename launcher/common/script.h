/* Failures in which Python never ran the script. These calls read files. */
#ifndef RANKRUN_LAUNCHER_COMMON_SCRIPT_H
#define RANKRUN_LAUNCHER_COMMON_SCRIPT_H

#include "src/config/plan.h"
#include "src/postmortem/postmortem.h"

/* Stands for a module, or a name that differs from rank to rank. */
#define SCRIPT_WITHOUT_PATH "-"

/* What the workers' Python is to run, or NULL if they have none. */
const char *script_path(const struct plan *plan);

/* Whether Python could not find the module, or not compile the script. */
bool script_was_rejected(const struct postmortem *found);

/* If the script is missing or is no Python, what to tell the user; or NULL. */
char *script_explain_failure(const char *path, int exit_code,
                             const struct postmortem *found);

/* Before the start. Accepts NULL. */
int script_refuse_binary(const char *path, struct error *error);

#endif
