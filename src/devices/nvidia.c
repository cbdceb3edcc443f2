/*
 * Finds NVIDIA GPUs, in PCI order. CUDA puts faster models first unless
 * CUDA_DEVICE_ORDER says otherwise, but we cannot copy that, since only the
 * driver knows their speed.
 */
#include "src/devices/vendors.h"

#include <stdlib.h>
#include <string.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

#define GPUS_FOLDER "/proc/driver/nvidia/gpus"

static void add_described(struct gpus *gpus, const char *root,
                          const char *address)
{
    char *properties = sysfs_read(root, GPUS_FOLDER "/%s/information", address);
    struct gpu gpu = {.uuid = sysfs_field(properties, "GPU UUID:")};

    snprintf(gpu.pci_address.text, sizeof(gpu.pci_address.text), "%s", address);
    snprintf(gpu.device_file.text, sizeof(gpu.device_file.text), "nvidia%.16s",
             sysfs_field(properties, "Device Minor:").text);
    /* The driver prints question marks for a GPU that it has not started. */
    if (strchr(gpu.uuid.text, '?'))
        gpu.uuid.text[0] = '\0';
    if (!streq(sysfs_field(properties, "GPU Excluded:").text, "Yes") &&
        sysfs_may_open(root, "/dev/%s", gpu.device_file.text))
        gpus_add(gpus, gpu);
    free(properties);
}

/* Sandboxes such as gVisor have the device files, but no entries in /proc. */
static void add_undescribed(struct gpus *gpus, const char *root)
{
    struct strv devices = {0};

    sysfs_list(&devices, "nvidia[0-9]*", root, "/dev");
    for (size_t i = 0; i < devices.count; i++) {
        struct gpu gpu = {0};

        snprintf(gpu.device_file.text, sizeof(gpu.device_file.text), "%s",
                 devices.items[i]);
        if (sysfs_may_open(root, "/dev/%s", gpu.device_file.text))
            gpus_add(gpus, gpu);
    }
    strv_clear(&devices);
}

/*
 * However many MIG instances are listed, a process can rely on seeing only the
 * first. An instance's name identifies its GPU only if it has the form
 * MIG-GPU-uuid/1/0.
 */
static void select_mig_instance(struct gpus *gpus, const char *name)
{
    char *parent = xstrndup(name, strcspn(name, "/,"));
    int index = gpus->count == 1 ? 0 : gpus_find(gpus, parent);

    gpus->items[0] = index >= 0 ? gpus->items[index] : (struct gpu){0};
    gpus->count = MIN(gpus->count, 1);
    free(parent);
}

void nvidia_find_gpus(struct gpus *gpus, const char *root, char *const *env)
{
    const char *visible = env_get(env, "CUDA_VISIBLE_DEVICES");
    const char *instance = visible ? str_skip_prefix(visible, "MIG-") : NULL;
    struct strv addresses = {0};

    sysfs_list(&addresses, "*", root, GPUS_FOLDER);
    for (size_t i = 0; i < addresses.count; i++)
        add_described(gpus, root, addresses.items[i]);
    if (addresses.count == 0)
        add_undescribed(gpus, root);
    strv_clear(&addresses);

    gpus_sort_by_address(gpus);
    if (instance)
        select_mig_instance(gpus, instance);
    else
        gpus_select(gpus, visible);
}
