/*
 * Explains failures in which Python never ran the script, as when it is missing
 * or is a binary. These calls read files.
 */
#ifndef RANKRUN_LAUNCHER_COMMON_SCRIPT_H
#define RANKRUN_LAUNCHER_COMMON_SCRIPT_H

#include "src/config/plan.h"
#include "src/postmortem/postmortem.h"

/* This stands for a module, or for a name that differs from rank to rank. */
#define SCRIPT_WITHOUT_PATH "-"

/* Returns the script that the workers run, or NULL if they run no Python. */
const char *script_path(const struct plan *plan);

/* Whether Python could not find the module, or not compile the script. */
bool script_was_rejected(const struct postmortem *found);

/*
 * Returns a message if the script is missing or is not Python, and else NULL.
 */
char *script_explain_failure(const char *path, int exit_code,
                             const struct postmortem *found);

/* Fails if the script is a binary, before any worker starts. Accepts NULL. */
int script_refuse_binary(const char *path, struct error *error);

#endif
