/* Chooses the CPUs near each worker's GPU, for --numa-binding. */
#ifndef RANKRUN_DEVICES_NUMA_H
#define RANKRUN_DEVICES_NUMA_H

#include <sched.h>

#include "src/util/error.h"

enum numa_binding {
    NUMA_NONE,
    NUMA_NODE,
    NUMA_SOCKET,
    NUMA_EXCLUSIVE,
    NUMA_CORE_COMPLEX,
};

/*
 * Fills cpus[i] for each of the first count visible GPUs. root and env are as
 * in devices.h.
 */
int numa_choose_cpus(enum numa_binding binding, const char *root,
                     char *const *env, int count, cpu_set_t *cpus,
                     struct error *error);

#endif
