/* Counts the CPUs and GPUs that we may use, without starting any driver. */
#ifndef RANKRUN_DEVICES_DEVICES_H
#define RANKRUN_DEVICES_DEVICES_H

#include "src/util/strv.h"

/* Counts the CPUs in the affinity mask. */
int devices_count_cpus(void);

/*
 * The first counts the visible NVIDIA or AMD GPUs, and the second the Intel
 * ones. root is put before every path in /dev, /proc and /sys, and is "" for
 * this machine. env is a list of NAME=value.
 */
int devices_count_gpus(const char *root, char *const *env);
int devices_count_xpus(const char *root, char *const *env);

/*
 * Adds a name for each visible GPU that is the same in every process of this
 * host. A GPU's index would not do, since each cgroup counts its own from 0.
 */
void devices_name_gpus(const char *root, char *const *env, struct strv *names);

#endif
