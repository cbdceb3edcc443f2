#include "src/devices/cpu_binding.h"

#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

/* A GPU's place among those of its NUMA node. */
struct turn {
    int position;
    int total;
};

static struct turn turn_of(const struct placement *placement, int gpu)
{
    struct turn turn = {.total = 1};

    for (int other = 0; other < placement->gpu_count; other++) {
        if (other != gpu &&
            placement->gpu_nodes[other] == placement->gpu_nodes[gpu]) {
            turn.position += other < gpu;
            turn.total++;
        }
    }
    return turn;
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

/* What each group has of these CPUs, where it has any. Free the sets. */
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
                            struct turn turn)
{
    struct cpu_groups parts = split(cpus, caches);

    qsort(parts.sets, parts.count, sizeof(cpu_set_t), largest_first);
    if (parts.count > 0)
        *cpus = parts.sets[turn.position % parts.count];
    free(parts.sets);
}

static int narrow_to_own_cores(cpu_set_t *cpus, const struct cpu_groups *cores,
                               struct turn turn, int node, struct error *error)
{
    struct cpu_groups parts = split(cpus, cores);
    int each = parts.count / turn.total;
    int spare = parts.count % turn.total;
    int first = turn.position * each + MIN(turn.position, spare);
    int end = first + each + (turn.position < spare);

    CPU_ZERO(cpus);
    for (int core = first; core < end; core++)
        CPU_OR(cpus, cpus, &parts.sets[core]);
    free(parts.sets);
    if (each == 0)
        return error_set(error,
                         "NUMA node %d has %d GPUs, but this process may use "
                         "only %d core%s there",
                         node, turn.total, parts.count,
                         str_plural(parts.count));
    return 0;
}

int placement_choose(const struct placement *placement, int gpu,
                     cpu_set_t *cpus, struct error *error)
{
    const struct topology *topology = placement->topology;
    struct turn turn = turn_of(placement, gpu);
    int node = placement->gpu_nodes[gpu];

    if (node >= topology->nodes.count)
        return error_set(error, "GPU %d is on NUMA node %d, which is offline",
                         gpu, node);
    *cpus = topology->nodes.sets[node];
    if (placement->binding == NUMA_SOCKET)
        widen_to_sockets(cpus, &topology->sockets);
    CPU_AND(cpus, cpus, &placement->allowed);
    if (CPU_COUNT(cpus) == 0)
        return error_set(error,
                         "this process may use no CPU near GPU %d, which is "
                         "on NUMA node %d",
                         gpu, node);
    if (placement->binding == NUMA_CORE_COMPLEX)
        narrow_to_cache(cpus, &topology->caches, turn);
    if (placement->binding == NUMA_EXCLUSIVE)
        return narrow_to_own_cores(cpus, &topology->cores, turn, node, error);
    return 0;
}
