/*
 * An imitation of libnvidia-ml.so.1, built with NVIDIA's own nvml.h. GPU 0 is
 * healthy. The file nvml-HOST in the working folder says what is wrong with
 * GPU 1, in lines of a name and a number, and is read anew for each call. Each
 * line of xids-HOST is one event. With ONLY_INIT, most symbols are missing.
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <limits.h>
#include <nvml.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static FILE *open_for_host(const char *prefix)
{
    char host[HOST_NAME_MAX + 1], path[PATH_MAX];

    gethostname(host, sizeof(host));
    snprintf(path, sizeof(path), "%s-%s", prefix, host);
    return fopen(path, "r");
}

static long setting(const char *wanted)
{
    FILE *file = open_for_host("nvml");
    char name[64];
    long value, found = 0;

    while (file && fscanf(file, "%63s %ld", name, &value) == 2)
        if (strcmp(name, wanted) == 0)
            found = value;
    if (file)
        fclose(file);
    return found;
}

nvmlReturn_t nvmlInit_v2(void)
{
    while (setting("hang_at_start"))
        usleep(10000);
    return setting("init_error");
}

#ifndef ONLY_INIT
static char devices[2];

static long setting_of(nvmlDevice_t device, const char *name)
{
    return (char *)device == &devices[1] ? setting(name) : 0;
}

/* Every call about a GPU ends here. */
static nvmlReturn_t result_for(nvmlDevice_t device)
{
    while (setting_of(device, "hang"))
        usleep(10000);
    if (setting_of(device, "crash"))
        __builtin_trap();
    return setting_of(device, "error");
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    snprintf(version, size, "%ld.54", 570 + setting("newer_driver"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    if (index >= sizeof(devices))
        return NVML_ERROR_INVALID_ARGUMENT;
    *device = (nvmlDevice_t)&devices[index];
    return setting("open_error_of_all") + setting_of(*device, "open_error");
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address,
                                              nvmlDevice_t *device)
{
    unsigned index;

    if (sscanf(address, "0000:0%u:00.0", &index) != 1)
        return NVML_ERROR_NOT_FOUND;
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    snprintf(name, size, "%s",
             setting_of(device, "other_model") ? "A100" : "H100");
    return result_for(device);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count,
                                      nvmlFieldValue_t *fields)
{
    fields->nvmlReturn = fields->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
                             ? setting_of(device, "field_error")
                             : NVML_ERROR_NOT_SUPPORTED;
    fields->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    fields->value.ullVal = ~0ULL;
    fields->value.uiVal = setting_of(device, "recovery_action");
    return result_for(device);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected,
                                       unsigned *uncorrected,
                                       unsigned *is_pending,
                                       unsigned *has_failed)
{
    *corrected = *uncorrected = 3;
    *is_pending = setting_of(device, "remap_pending");
    *has_failed = setting_of(device, "remap_failed");
    return result_for(device);
}

/* All the counters that say nothing of the GPU's state today are above 0. */
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device,
                                         nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter,
                                         unsigned long long *count)
{
    *count = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED &&
                     counter == NVML_VOLATILE_ECC
                 ? setting_of(device, "ecc_errors")
                 : 7;
    return result_for(device);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    static int calls;

    *reasons = nvmlClocksEventReasonGpuIdle | nvmlClocksEventReasonSwPowerCap;
    if (setting_of(device, "too_hot"))
        *reasons |= nvmlClocksThrottleReasonHwThermalSlowdown;
    if (setting_of(device, "power_brake"))
        *reasons |= nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    if (setting_of(device, "slowdown") ||
        (setting_of(device, "brief_slowdown") && calls++ % 3 < 2))
        *reasons |= nvmlClocksThrottleReasonHwSlowdown;
    return result_for(device);
}

/* The second process, if there is one, shows whether the struct's size is
 * right. */
nvmlReturn_t
nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                        nvmlProcessInfo_v2_t *processes)
{
    unsigned pid = setting_of(device, "process");

    processes[0] = (nvmlProcessInfo_v2_t){1, NVML_VALUE_NOT_AVAILABLE};
    processes[1] = (nvmlProcessInfo_v2_t){pid, 3ULL << 30};
    *count = pid ? 2 : 0;
    return result_for(device);
}

static unsigned long long registered;

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    *set = (nvmlEventSet_t)&registered;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device,
                                      unsigned long long types,
                                      nvmlEventSet_t set)
{
    if ((char *)device == &devices[1])
        registered |= types;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event,
                                 unsigned timeout_ms)
{
    static FILE *xids;

    xids = xids ? xids : open_for_host("xids");
    if (xids)
        clearerr(xids);
    *event = (nvmlEventData_t){(nvmlDevice_t)&devices[1],
                               nvmlEventTypeXidCriticalError};
    return xids && registered == nvmlEventTypeXidCriticalError &&
                   fscanf(xids, "%llu", &event->eventData) == 1
               ? NVML_SUCCESS
               : NVML_ERROR_TIMEOUT;
}
#endif
