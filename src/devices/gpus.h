/* Lists of GPUs, in the order in which a worker numbers them. */
#ifndef RANKRUN_DEVICES_GPUS_H
#define RANKRUN_DEVICES_GPUS_H

#include "src/devices/sysfs.h"

#define GPUS_MAX 256

/* Each field is empty where the kernel does not say. */
struct gpu {
    struct sysfs_value pci_address; /* as in /sys/bus/pci/devices */
    struct sysfs_value uuid;
    struct sysfs_value device_file; /* without the folder, as in nvidia3 */
    int tile;                       /* tells apart the GPUs of one Intel card */
};

/* A zeroed struct is an empty list. */
struct gpus {
    int count;
    struct gpu items[GPUS_MAX];
};

void gpus_add(struct gpus *gpus, struct gpu gpu);
void gpus_sort_by_address(struct gpus *gpus);

/* Returns the position of the one GPU with this index or UUID prefix, or -1. */
int gpus_find(const struct gpus *gpus, const char *name);

/*
 * Keeps the GPUs that a list such as CUDA_VISIBLE_DEVICES names, in the list's
 * order. As in CUDA, the list ends at the first name that matches no GPU, and
 * naming a GPU twice leaves none. A NULL list keeps all.
 */
void gpus_select(struct gpus *gpus, const char *list);

#endif
