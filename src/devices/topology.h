/* Which CPUs belong together, according to hwloc. */
#ifndef RANKRUN_DEVICES_TOPOLOGY_H
#define RANKRUN_DEVICES_TOPOLOGY_H

#include <sched.h>

#include "src/util/error.h"

/* Sets of CPUs, such as one for each core. */
struct cpu_groups {
    int count;
    cpu_set_t *sets;
};

/* CPUs that this process may not use are included. */
struct topology {
    struct cpu_groups nodes; /* indexed by NUMA node; gaps are empty */
    struct cpu_groups sockets;
    struct cpu_groups caches; /* of the last level */
    struct cpu_groups cores;
};

/* HWLOC_SYNTHETIC or HWLOC_XMLFILE can describe another machine to hwloc. */
int topology_load(struct topology *topology, struct error *error);

void topology_clear(struct topology *topology);

#endif
