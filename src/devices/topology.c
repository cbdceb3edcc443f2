/*
 * We load hwloc with dlopen, and only for as long as we need it. If it were
 * linked in, it would cost every launcher 0.4 MiB, and every node and container
 * would have to have it.
 */
#include "src/devices/topology.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

#ifdef HAVE_HWLOC
#include <hwloc.h>
#endif

cpu_set_t *cpu_groups_at(struct cpu_groups *groups, int index)
{
    if (index >= groups->count)
        groups->sets =
            xreallocarray(groups->sets, index + 1, sizeof(cpu_set_t));
    for (; groups->count <= index; groups->count++)
        CPU_ZERO(&groups->sets[groups->count]);
    return &groups->sets[index];
}

void topology_clear(struct topology *topology)
{
    free(topology->nodes.sets);
    free(topology->sockets.sets);
    free(topology->caches.sets);
    free(topology->cores.sets);
    *topology = (struct topology){0};
}

#if defined HAVE_HWLOC && HWLOC_API_VERSION >= 0x20100 && \
    HWLOC_API_VERSION < 0x30000

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

/* Every release of hwloc 2 has this soname. */
#define HWLOC_LIBRARY "libhwloc.so.15"

#define POINTER_TO(name) __typeof__(&hwloc_##name)
#define RESOLVE(name) (hwloc->name = dlsym(library, "hwloc_" #name))

struct hwloc {
    POINTER_TO(topology_init) topology_init;
    POINTER_TO(topology_set_flags) topology_set_flags;
    POINTER_TO(topology_load) topology_load;
    POINTER_TO(topology_destroy) topology_destroy;
    POINTER_TO(get_type_depth) get_type_depth;
    POINTER_TO(get_obj_by_depth) get_obj_by_depth;
    POINTER_TO(bitmap_isset) bitmap_isset;
    hwloc_topology_t machine;
};

static bool resolve(struct hwloc *hwloc, void *library)
{
    return RESOLVE(topology_init) && RESOLVE(topology_set_flags) &&
           RESOLVE(topology_load) && RESOLVE(topology_destroy) &&
           RESOLVE(get_type_depth) && RESOLVE(get_obj_by_depth) &&
           RESOLVE(bitmap_isset);
}

/* Does nothing once groups has members, so that calls can list fallbacks. */
static void collect(const struct hwloc *hwloc, hwloc_obj_type_t type,
                    struct cpu_groups *groups)
{
    int depth = hwloc->get_type_depth(hwloc->machine, type);

    if (groups->count > 0)
        return;
    for (hwloc_obj_t object = hwloc->get_obj_by_depth(hwloc->machine, depth, 0);
         object; object = object->next_cousin) {
        unsigned index = type == HWLOC_OBJ_NUMANODE ? object->os_index
                                                    : object->logical_index;
        if (index == HWLOC_UNKNOWN_INDEX)
            continue;

        cpu_set_t *set = cpu_groups_at(groups, (int)index);
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (hwloc->bitmap_isset(object->cpuset, cpu))
                CPU_SET(cpu, set);
    }
}

static void collect_all(const struct hwloc *hwloc, struct topology *topology)
{
    collect(hwloc, HWLOC_OBJ_NUMANODE, &topology->nodes);
    collect(hwloc, HWLOC_OBJ_PACKAGE, &topology->sockets);
    collect(hwloc, HWLOC_OBJ_MACHINE, &topology->sockets);
    for (int type = HWLOC_OBJ_L5CACHE; type >= HWLOC_OBJ_L1CACHE; type--)
        collect(hwloc, type, &topology->caches);
    collect(hwloc, HWLOC_OBJ_MACHINE, &topology->caches);
    collect(hwloc, HWLOC_OBJ_CORE, &topology->cores);
    collect(hwloc, HWLOC_OBJ_PU, &topology->cores);
}

static int read_topology(struct hwloc *hwloc, struct topology *topology,
                         struct error *error)
{
    int result = 0;

    if (hwloc->topology_init(&hwloc->machine) < 0)
        return error_set(error, "hwloc cannot start: %s", strerror(errno));
    /* A cgroup may forbid the memory of a GPU's node, yet allow its CPUs. */
    if (hwloc->topology_set_flags(hwloc->machine,
                                  HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) < 0 ||
        hwloc->topology_load(hwloc->machine) < 0)
        result = error_set(error, "hwloc cannot read the CPU topology: %s",
                           strerror(errno));
    else
        collect_all(hwloc, topology);
    hwloc->topology_destroy(hwloc->machine);
    return result;
}

int topology_load(struct topology *topology, struct error *error)
{
    void *library = dlopen(HWLOC_LIBRARY, RTLD_NOW);
    struct hwloc hwloc;
    int result;

    *topology = (struct topology){0};
    if (library && resolve(&hwloc, library))
        result = read_topology(&hwloc, topology, error);
    else
        result = topology_read_sysfs(topology, "", error);
    if (library)
        dlclose(library);
    return result;
}

#else

int topology_load(struct topology *topology, struct error *error)
{
    return topology_read_sysfs(topology, "", error);
}

#endif
