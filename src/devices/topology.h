/* Which CPUs belong together, according to hwloc or else the kernel. */
#ifndef RANKRUN_DEVICES_TOPOLOGY_H
#define RANKRUN_DEVICES_TOPOLOGY_H

#include <sched.h>

#include "src/util/error.h"

/* Sets of CPUs, such as one for each core. */
struct cpu_groups {
    int count;
    cpu_set_t *sets;
};

/* Returns a set, and first adds empty ones up to that index. */
cpu_set_t *cpu_groups_at(struct cpu_groups *groups, int index);

/* CPUs that this process may not use are included. */
struct topology {
    struct cpu_groups nodes; /* indexed by NUMA node; gaps are empty */
    struct cpu_groups sockets;
    struct cpu_groups caches; /* of the last level */
    struct cpu_groups cores;
};

/* HWLOC_SYNTHETIC or HWLOC_XMLFILE can describe another machine to hwloc. */
int topology_load(struct topology *topology, struct error *error);

/* topology_load calls this where there is no hwloc. root is as in sysfs.h. */
int topology_read_sysfs(struct topology *topology, const char *root,
                        struct error *error);

void topology_clear(struct topology *topology);

#endif
