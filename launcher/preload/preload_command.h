/* The command and variables with which the preloader's Python starts. */
#ifndef RANKRUN_LAUNCHER_PRELOAD_PRELOAD_COMMAND_H
#define RANKRUN_LAUNCHER_PRELOAD_PRELOAD_COMMAND_H

#include "launcher/common/node_context.h"
#include "launcher/common/spawn.h"

/* Refuses a --preload that is not a list of modules' names. */
int preload_check_modules(const struct plan *plan, struct error *error);

/* Returns why this run's workers cannot be forked from a Python, or NULL. */
const char *preload_unsupported_reason(const struct node_context *node);

/* The command and variables that the preloader has in common with a worker. */
struct spawn preload_model_worker(const struct node_context *node);

/*
 * The folder holds the built-in Python sources, and the preloader inherits the
 * socket.
 */
struct spawn preload_interpreter(const struct node_context *node,
                                 const char *folder, int socket);

#endif
