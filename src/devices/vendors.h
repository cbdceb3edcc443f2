/*
 * Each function fills an empty list with the GPUs that one vendor's runtime
 * would show to a process with this environment. root and env are as in
 * devices.h.
 */
#ifndef RANKRUN_DEVICES_VENDORS_H
#define RANKRUN_DEVICES_VENDORS_H

#include "src/devices/gpus.h"

void nvidia_find_gpus(struct gpus *gpus, const char *root, char *const *env);
void amd_find_gpus(struct gpus *gpus, const char *root, char *const *env);
void intel_find_gpus(struct gpus *gpus, const char *root, char *const *env);

#endif
