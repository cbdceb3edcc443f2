#include "src/devices/cpu_binding.h"

#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

/* A GPU's position among the GPUs of its NUMA node, and their number. */
struct gpu_position {
    int position;
    int total;
};

static struct gpu_position position_of(const struct cpu_binding_input *input,
                                       int gpu)
{
    struct gpu_position share = {.total = 1};

    for (int other = 0; other < input->gpu_count; other++) {
        if (other != gpu && input->gpu_nodes[other] == input->gpu_nodes[gpu]) {
            share.position += other < gpu;
            share.total++;
        }
    }
    return share;
}

static int lowest_cpu(const cpu_set_t *set)
{
    int cpu = 0;

    while (cpu < CPU_SETSIZE && !CPU_ISSET(cpu, set))
        cpu++;
    return cpu;
}

static int largest_first(const void *left, const void *right)
{
    const cpu_set_t *a = left, *b = right;
    int difference = CPU_COUNT(b) - CPU_COUNT(a);

    return difference ? difference : lowest_cpu(a) - lowest_cpu(b);
}

/*
 * Intersects the CPUs with each group, and leaves out the empty results. The
 * caller frees the sets.
 */
static struct cpu_groups split(const cpu_set_t *cpus,
                               const struct cpu_groups *groups)
{
    struct cpu_groups parts = {0, xcalloc(groups->count, sizeof(cpu_set_t))};

    for (int i = 0; i < groups->count; i++) {
        cpu_set_t *part = &parts.sets[parts.count];

        CPU_AND(part, cpus, &groups->sets[i]);
        parts.count += CPU_COUNT(part) > 0;
    }
    return parts;
}

static void widen_to_sockets(cpu_set_t *cpus, const struct cpu_groups *sockets)
{
    for (int i = 0; i < sockets->count; i++) {
        cpu_set_t common;

        CPU_AND(&common, cpus, &sockets->sets[i]);
        if (CPU_COUNT(&common) > 0)
            CPU_OR(cpus, cpus, &sockets->sets[i]);
    }
}

static void narrow_to_cache(cpu_set_t *cpus, const struct cpu_groups *caches,
                            struct gpu_position share)
{
    struct cpu_groups parts = split(cpus, caches);

    qsort(parts.sets, parts.count, sizeof(cpu_set_t), largest_first);
    if (parts.count > 0)
        *cpus = parts.sets[share.position % parts.count];
    free(parts.sets);
}

static int narrow_to_own_cores(cpu_set_t *cpus, const struct cpu_groups *cores,
                               struct gpu_position share, int node,
                               struct error *error)
{
    struct cpu_groups parts = split(cpus, cores);
    int each = parts.count / share.total;
    int spare = parts.count % share.total;
    int first = share.position * each + MIN(share.position, spare);
    int end = first + each + (share.position < spare);

    CPU_ZERO(cpus);
    for (int core = first; core < end; core++)
        CPU_OR(cpus, cpus, &parts.sets[core]);
    free(parts.sets);
    if (each == 0)
        return error_set(error,
                         "NUMA node %d has %d GPUs, but this process may use "
                         "only %d core%s there",
                         node, share.total, parts.count,
                         str_plural(parts.count));
    return 0;
}

int cpu_binding_choose(const struct cpu_binding_input *input, int gpu,
                       cpu_set_t *cpus, struct error *error)
{
    const struct topology *topology = input->topology;
    struct gpu_position share = position_of(input, gpu);
    int node = input->gpu_nodes[gpu];

    if (node >= topology->nodes.count)
        return error_set(error, "GPU %d is on NUMA node %d, which is offline",
                         gpu, node);
    *cpus = topology->nodes.sets[node];
    if (input->binding == NUMA_SOCKET)
        widen_to_sockets(cpus, &topology->sockets);
    CPU_AND(cpus, cpus, &input->allowed);
    if (CPU_COUNT(cpus) == 0)
        return error_set(error,
                         "this process may use no CPU near GPU %d, which is "
                         "on NUMA node %d",
                         gpu, node);
    if (input->binding == NUMA_CORE_COMPLEX)
        narrow_to_cache(cpus, &topology->caches, share);
    if (input->binding == NUMA_EXCLUSIVE)
        return narrow_to_own_cores(cpus, &topology->cores, share, node, error);
    return 0;
}
