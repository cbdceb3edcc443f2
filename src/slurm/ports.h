/* The ports of a Slurm step, which every host works out for itself. */
#ifndef RANKRUN_SLURM_PORTS_H
#define RANKRUN_SLURM_PORTS_H

#include "src/util/error.h"

#define STEP_PORTS_VARIABLE "SLURM_RANKRUN_PORTS"
#define STEP_PORTS_MAX 8
/*
 * A run that may lose its first node answers rankctl on this many of its nodes.
 */
#define STEP_NODES_THAT_ANSWER 6

/* range is LOW-HIGH, or NULL for the default. source names it in an error. */
int step_ports_range(const char *range, const char *source, int *low, int *high,
                     struct error *error);

/* label is JOB.STEP. Returns how many ports there are, or -1. */
int step_ports_derive(const char *label, const char *range,
                      int ports[STEP_PORTS_MAX], struct error *error);

#endif
