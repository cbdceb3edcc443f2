/*
 * Signals the process group of a worker that is an Apptainer container, so that
 * each process gets the signal only once.
 */
#ifndef RANKRUN_LAUNCHER_KEEPER_APPTAINER_SIGNAL_H
#define RANKRUN_LAUNCHER_KEEPER_APPTAINER_SIGNAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns false, and sends nothing, if the worker is no running container. */
bool apptainer_signal_group(pid_t worker, int signal);

#endif
