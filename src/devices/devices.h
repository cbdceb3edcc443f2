/* Counts what this process may use, without starting CUDA or any driver. */
#ifndef RANKRUN_DEVICES_DEVICES_H
#define RANKRUN_DEVICES_DEVICES_H

#include "src/util/strv.h"

/* CPUs in the affinity mask. */
int devices_count_cpus(void);

/*
 * Visible NVIDIA or AMD GPUs, and Intel ones. root is put before every /dev,
 * /proc and /sys path: "" for this machine. env is a list of NAME=value.
 */
int devices_count_gpus(const char *root, char *const *env);
int devices_count_xpus(const char *root, char *const *env);

/*
 * Adds a name for each of those GPUs that is the same in every process of this
 * host. Their numbers are not, since each cgroup counts its own from 0.
 */
void devices_name_gpus(const char *root, char *const *env, struct strv *names);

#endif
