/* Builds and runs the command of a worker, by torchrun's rules. */
#ifndef RANKRUN_LAUNCHER_COMMON_COMMAND_H
#define RANKRUN_LAUNCHER_COMMON_COMMAND_H

#include "src/config/plan.h"

/* Returns the launcher's variables, overridden by the config's launch.env. */
struct strv command_base_env(const struct plan *plan);

/* Returns one of those variables, or NULL. */
const char *command_getenv(const struct plan *plan, const char *name);

bool command_uses_python(const struct plan *plan);

/* Returns the interpreter, and sets source to where that choice came from. */
char *command_find_python(const struct plan *plan, const char **source);

/*
 * Returns the first word of each worker's command. It searches PATH, so it
 * blocks.
 */
char *command_find_program(const struct plan *plan);

/* Returns the path by which Slurm can start this same rankrun on other nodes.
 */
char *command_own_program(const struct plan *plan);

/* Returns the path by which a child of ours can run this same rankrun. */
const char *command_own_worker(void);

/* values has NAME=value for each ${NAME} but local_rank, or is NULL. */
struct strv command_build(const struct plan *plan, const char *program,
                          int local_rank, char *const *values);

/* Returns only if the program cannot be run, with the errno. */
int command_exec(const struct strv *argv, const struct strv *env);

/* These turn that errno into exit code 126 or 127, and into a message. */
int command_failure_code(int reason);
char *command_explain_failure(const struct plan *plan, const char *program,
                              int reason);

#endif
