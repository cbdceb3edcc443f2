#include "src/devices/devices.h"

#include <sched.h>
#include <unistd.h>

#include "src/devices/vendors.h"

/* The most CPUs that Linux can be built for. It may refuse a smaller mask. */
#define KERNEL_MAX_CPUS 8192

int devices_count_cpus(void)
{
    cpu_set_t mask[KERNEL_MAX_CPUS / CPU_SETSIZE];

    if (sched_getaffinity(0, sizeof(mask), mask) < 0)
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    return CPU_COUNT_S(sizeof(mask), mask);
}

int devices_count_gpus(const char *root, char *const *env)
{
    struct gpus gpus = {0};

    nvidia_find_gpus(&gpus, root, env);
    if (gpus.count == 0)
        amd_find_gpus(&gpus, root, env);
    return gpus.count;
}

int devices_count_xpus(const char *root, char *const *env)
{
    struct gpus gpus = {0};

    intel_find_gpus(&gpus, root, env);
    return gpus.count;
}

void devices_name_gpus(const char *root, char *const *env, struct strv *names)
{
    struct gpus gpus = {0};

    nvidia_find_gpus(&gpus, root, env);
    if (gpus.count == 0)
        amd_find_gpus(&gpus, root, env);
    if (gpus.count == 0)
        intel_find_gpus(&gpus, root, env);
    for (int i = 0; i < gpus.count; i++) {
        const struct gpu *gpu = &gpus.items[i];

        if (*gpu->device_file.text)
            strv_pushf(names, "%s.%d", gpu->device_file.text, gpu->tile);
    }
}
