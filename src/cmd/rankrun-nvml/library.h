/*
 * The part of NVML's interface that we use. It is declared here so that rankrun
 * builds without CUDA. The tests run it against a library that is built with
 * NVIDIA's own nvml.h.
 */
#ifndef RANKRUN_CMD_RANKRUN_NVML_LIBRARY_H
#define RANKRUN_CMD_RANKRUN_NVML_LIBRARY_H

#include <stdint.h>

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_UNKNOWN = 999,
};

#define NVML_FI_DEV_GET_GPU_RECOVERY_ACTION 230
#define NVML_MEMORY_ERROR_TYPE_UNCORRECTED 1
#define NVML_VOLATILE_ECC 0
#define NVML_EVENT_TYPE_XID 0x8
#define NVML_CLOCKS_HW_SLOWDOWN 0x8
#define NVML_CLOCKS_HW_THERMAL_SLOWDOWN 0x40
#define NVML_CLOCKS_HW_POWER_BRAKE 0x80
#define NVML_VALUE_NOT_AVAILABLE UINT64_MAX

struct nvml_field {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type, result;
    union {
        unsigned number;
        uint64_t widest;
    };
};

struct nvml_event {
    void *device;
    uint64_t type, xid;
    unsigned gpu_instance, compute_instance;
};

struct nvml_process {
    unsigned pid;
    uint64_t bytes;
    unsigned gpu_instance, compute_instance;
};

/* Each is NULL if this driver's library lacks it, so call it with NVML(). */
struct nvml {
    int (*Init_v2)(void);
    int (*SystemGetDriverVersion)(char *version, unsigned size);
    int (*DeviceGetHandleByIndex_v2)(unsigned index, void **device);
    int (*DeviceGetHandleByPciBusId_v2)(const char *address, void **device);
    int (*DeviceGetName)(void *device, char *name, unsigned size);
    int (*DeviceGetFieldValues)(void *device, int count,
                                struct nvml_field *fields);
    int (*DeviceGetRemappedRows)(void *device, unsigned *corrected,
                                 unsigned *uncorrected, unsigned *is_pending,
                                 unsigned *has_failed);
    int (*DeviceGetTotalEccErrors)(void *device, int type, int counter,
                                   uint64_t *count);
    int (*DeviceGetCurrentClocksEventReasons)(void *device, uint64_t *reasons);
    int (*DeviceGetComputeRunningProcesses_v2)(void *device, unsigned *count,
                                               struct nvml_process *processes);
    int (*EventSetCreate)(void **set);
    int (*DeviceRegisterEvents)(void *device, uint64_t types, void *set);
    int (*EventSetWait_v2)(void *set, struct nvml_event *event,
                           unsigned timeout_ms);
};

extern struct nvml nvml;

#define NVML(name, ...) \
    (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* Returns NULL, or why the library cannot be loaded. */
const char *library_load(void);

#endif
