/* Finds AMD GPUs, in the order of the kernel's KFD topology, as ROCm does. */
#include "src/devices/vendors.h"

#include <stdio.h>
#include <stdlib.h>

#define NODES_FOLDER "/sys/class/kfd/kfd/topology/nodes"

static unsigned long long number(const char *properties, const char *label)
{
    return strtoull(sysfs_field(properties, label).text, NULL, 10);
}

static struct gpu describe(const char *properties)
{
    unsigned long long location = number(properties, "location_id ");
    unsigned long long id = number(properties, "unique_id ");
    struct gpu gpu = {0};

    /*
     * The PCI function is set to 0, because KFD uses that part of the address
     * to number a GPU's partitions.
     */
    snprintf(gpu.pci_address.text, sizeof(gpu.pci_address.text),
             "%04llx:%02llx:%02llx.0", number(properties, "domain "),
             location >> 8 & 0xff, location >> 3 & 0x1f);
    snprintf(gpu.uuid.text, sizeof(gpu.uuid.text), "GPU-%016llx", id);
    snprintf(gpu.device_file.text, sizeof(gpu.device_file.text), "renderD%llu",
             number(properties, "drm_render_minor "));
    return gpu;
}

void amd_find_gpus(struct gpus *gpus, const char *root, char *const *env)
{
    const char *hip_visible = env_get(env, "HIP_VISIBLE_DEVICES");
    struct strv nodes = {0};

    if (!sysfs_may_open(root, "/dev/kfd"))
        return;
    sysfs_list(&nodes, "[0-9]*", root, NODES_FOLDER);
    for (size_t i = 0; i < nodes.count; i++) {
        char *properties =
            sysfs_read(root, NODES_FOLDER "/%s/properties", nodes.items[i]);
        struct gpu gpu = describe(properties);

        /* KFD lists CPUs as nodes too, but they have no SIMD units. */
        if (number(properties, "simd_count ") > 0 &&
            sysfs_may_open(root, "/dev/dri/%s", gpu.device_file.text))
            gpus_add(gpus, gpu);
        free(properties);
    }
    strv_clear(&nodes);

    /* HIP runs on top of ROCr, so it chooses among the GPUs that ROCr shows. */
    gpus_select(gpus, env_get(env, "ROCR_VISIBLE_DEVICES"));
    gpus_select(gpus, hip_visible ? hip_visible
                                  : env_get(env, "CUDA_VISIBLE_DEVICES"));
}
