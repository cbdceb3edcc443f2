#include "src/devices/numa.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "src/devices/cpu_binding.h"
#include "src/devices/vendors.h"
#include "src/util/parse.h"
#include "src/util/str.h"

static void find_accelerators(struct gpus *gpus, const char *root,
                              char *const *env)
{
    nvidia_find_gpus(gpus, root, env);
    if (gpus->count == 0)
        amd_find_gpus(gpus, root, env);
    if (gpus->count == 0)
        intel_find_gpus(gpus, root, env);
}

/* Returns -1 if the kernel does not tell. */
static int node_of(const struct gpu *gpu, const char *root)
{
    char *text = sysfs_read(root, "/sys/bus/pci/devices/%s/numa_node",
                            gpu->pci_address.text);
    int node;
    bool known = parse_int(str_trim(text), -1, INT_MAX, &node);

    free(text);
    /* Firmware commonly says -1 where there is only one node. */
    return known ? MAX(node, 0) : -1;
}

static int choose_for_gpus(struct cpu_binding_input input, const char *root,
                           char *const *env, int count, cpu_set_t *cpus,
                           struct error *error)
{
    struct gpus gpus = {0};
    int nodes[GPUS_MAX];

    find_accelerators(&gpus, root, env);
    if (gpus.count < count)
        return error_set(error,
                         "each worker needs a GPU: %d wanted, %d visible",
                         count, gpus.count);
    for (int gpu = 0; gpu < gpus.count; gpu++) {
        bool one_node = input.topology->nodes.count == 1;

        nodes[gpu] = one_node ? 0 : node_of(&gpus.items[gpu], root);
        if (nodes[gpu] < 0 && gpu < count)
            return error_set(error, "the NUMA node of GPU %d is unknown", gpu);
    }
    input.gpu_nodes = nodes;
    input.gpu_count = gpus.count;
    for (int gpu = 0; gpu < count; gpu++)
        if (cpu_binding_choose(&input, gpu, &cpus[gpu], error) < 0)
            return -1;
    return 0;
}

int numa_choose_cpus(enum numa_binding binding, const char *root,
                     char *const *env, int count, cpu_set_t *cpus,
                     struct error *error)
{
    struct topology topology;
    struct cpu_binding_input input = {.binding = binding,
                                      .topology = &topology};

    if (sched_getaffinity(0, sizeof(cpu_set_t), &input.allowed) < 0)
        return error_set(error, "cannot read a mask of up to %d CPUs: %s",
                         CPU_SETSIZE, strerror(errno));
    if (binding == NUMA_NONE) {
        for (int i = 0; i < count; i++)
            cpus[i] = input.allowed;
        return 0;
    }
    if (topology_load(&topology, error) < 0)
        return -1;

    int result = choose_for_gpus(input, root, env, count, cpus, error);
    topology_clear(&topology);
    return result;
}
