/*
 * Reads the CPU topology from /sys, for a launcher that cannot load hwloc. The
 * static file is one, and so is the launcher in a wheel.
 */
#include <stdlib.h>
#include <string.h>

#include "src/devices/sysfs.h"
#include "src/devices/topology.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

/* Parses a list such as 0-3,8, and frees it. */
static cpu_set_t take_cpu_list(char *list)
{
    struct strv ranges = {0};
    cpu_set_t set;

    CPU_ZERO(&set);
    strv_split(&ranges, list, ",");
    for (size_t i = 0; i < ranges.count; i++) {
        char *end;
        unsigned long first = strtoul(ranges.items[i], &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;

        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, &set);
    }
    strv_clear(&ranges);
    free(list);
    return set;
}

/* Each CPU of a group lists the whole group, so most calls add nothing. */
static void add_group(struct cpu_groups *groups, cpu_set_t set)
{
    for (int i = 0; i < groups->count; i++)
        if (CPU_EQUAL(&groups->sets[i], &set))
            return;
    if (CPU_COUNT(&set) > 0)
        *cpu_groups_at(groups, groups->count) = set;
}

/* The kernel numbers a CPU's caches from the first level to the last. */
static cpu_set_t read_last_cache(const char *root, int cpu)
{
    struct strv caches = {0};

    sysfs_list(&caches, "index[0-9]*", root, CPUS "/cpu%d/cache", cpu);

    const char *last = caches.count ? caches.items[caches.count - 1] : "index0";
    cpu_set_t set = take_cpu_list(
        sysfs_read(root, CPUS "/cpu%d/cache/%s/shared_cpu_list", cpu, last));
    strv_clear(&caches);
    return set;
}

static cpu_set_t read_siblings(const char *root, int cpu, const char *kind)
{
    return take_cpu_list(
        sysfs_read(root, CPUS "/cpu%d/topology/%s_siblings_list", cpu, kind));
}

static void read_nodes(const char *root, struct cpu_groups *nodes)
{
    struct strv names = {0};
    int node;

    sysfs_list(&names, "node[0-9]*", root, NODES);
    for (size_t i = 0; i < names.count; i++)
        if (parse_int(str_skip_prefix(names.items[i], "node"), 0, CPU_SETSIZE,
                      &node))
            *cpu_groups_at(nodes, node) =
                take_cpu_list(sysfs_read(root, NODES "/node%d/cpulist", node));
    strv_clear(&names);
}

int topology_read_sysfs(struct topology *topology, const char *root,
                        struct error *error)
{
    cpu_set_t online = take_cpu_list(sysfs_read(root, CPUS "/online"));

    *topology = (struct topology){0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &online))
            continue;
        add_group(&topology->sockets, read_siblings(root, cpu, "core"));
        add_group(&topology->cores, read_siblings(root, cpu, "thread"));
        add_group(&topology->caches, read_last_cache(root, cpu));
    }
    if (topology->cores.count == 0) {
        topology_clear(topology);
        return error_set(error, "cannot read the CPU topology in " CPUS
                                "; in a container, mount /sys");
    }
    read_nodes(root, &topology->nodes);
    /* A kernel without NUMA shows no node, and a virtual machine no cache. */
    if (topology->nodes.count == 0)
        add_group(&topology->nodes, online);
    if (topology->caches.count == 0)
        add_group(&topology->caches, online);
    return 0;
}
