/* Lists of GPUs, in the order in which a worker numbers them. */
#ifndef RANKRUN_DEVICES_GPUS_H
#define RANKRUN_DEVICES_GPUS_H

#include "src/devices/sysfs.h"

#define GPUS_MAX 256

/* Each field is empty where the kernel does not say. */
struct gpu {
    struct sysfs_value pci_address; /* as in /sys/bus/pci/devices */
    struct sysfs_value uuid;
    struct sysfs_value device_file; /* its name alone, such as nvidia3 */
    int tile;                       /* tells apart the GPUs of one Intel card */
};

/* A zeroed struct is an empty list. */
struct gpus {
    int count;
    struct gpu items[GPUS_MAX];
};

void gpus_add(struct gpus *gpus, struct gpu gpu);
void gpus_sort_by_address(struct gpus *gpus);

/* The position of the one GPU with this index or start of a UUID, or -1. */
int gpus_find(const struct gpus *gpus, const char *name);

/*
 * Keeps those that a list such as CUDA_VISIBLE_DEVICES names, in its order.
 * As in CUDA, the list ends at the first name that fits no GPU, and a GPU
 * named twice voids it. NULL keeps all.
 */
void gpus_select(struct gpus *gpus, const char *list);

#endif
