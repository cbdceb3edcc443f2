/* Counts what this process may use, without starting CUDA or any driver. */
#ifndef DEVICES_DEVICES_H
#define DEVICES_DEVICES_H

/* CPUs in the affinity mask. */
int devices_count_cpus(void);

/*
 * Visible NVIDIA or AMD GPUs, and Intel ones. root is put before every /dev,
 * /proc and /sys path: "" for this machine. env is a list of NAME=value.
 */
int devices_count_gpus(const char *root, char *const *env);
int devices_count_xpus(const char *root, char *const *env);

#endif
