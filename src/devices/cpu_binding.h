/* Chooses a GPU's CPUs for each mode of --numa-binding. This does no I/O. */
#ifndef RANKRUN_DEVICES_CPU_BINDING_H
#define RANKRUN_DEVICES_CPU_BINDING_H

#include "src/devices/numa.h"
#include "src/devices/topology.h"

struct cpu_binding_input {
    enum numa_binding binding;
    const struct topology *topology;
    cpu_set_t allowed;
    const int *gpu_nodes; /* the NUMA node of every visible GPU */
    int gpu_count;
};

/* Fails if the choice would have no CPU. */
int cpu_binding_choose(const struct cpu_binding_input *input, int gpu,
                       cpu_set_t *cpus, struct error *error);

#endif
