/* The checks of rankrun-nvml. They print the lines of check_lines.h. */
#ifndef RANKRUN_CMD_RANKRUN_NVML_GPU_H
#define RANKRUN_CMD_RANKRUN_NVML_GPU_H

#include <stdbool.h>

#include "src/cmd/rankrun-nvml/library.h"
#include "src/health/check_lines.h"

struct nvml_gpu {
    char *label;  /* such as "GPU 2 (0000:3b:00.0)" */
    void *device; /* NULL if NVML gave no handle */
    int open_result;
};

struct nvml_gpus {
    struct nvml_gpu *items;
    int count;
};

/* gpu.c. Each argument is INDEX=PCI_ADDRESS, and the address may be empty. */
struct nvml_gpus gpus_open(char **arguments, int count);
void gpus_check(struct nvml_gpus gpus);

/* xids.c. Only the Xids that come after xids_watch are reported. */
void xids_watch(struct nvml_gpus gpus);
void xids_report(struct nvml_gpus gpus);

/* memory.c */
void memory_check(struct nvml_gpus gpus);
/* Returns whether the memory that memory_check has reported is still held. */
bool memory_follow(struct nvml_gpus gpus);

#endif
