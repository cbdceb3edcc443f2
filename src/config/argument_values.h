/* The ${rankrun.NAME} that a worker's arguments may hold. */
#ifndef RANKRUN_CONFIG_ARGUMENT_VALUES_H
#define RANKRUN_CONFIG_ARGUMENT_VALUES_H

#include "src/util/error.h"
#include "src/util/strv.h"

#define FREE_PORT_ARGUMENT "rankrun.free_port"

/*
 * Refuses a name that does not exist, and finds out whether a port is needed.
 */
int argument_values_check(const struct strv *command, bool *names_free_port,
                          struct error *error);

/* Adds NAME=value for each name that stands for one of a worker's variables. */
void argument_values_add(struct strv *values, char *const *worker_env);

#endif
