#include "src/cmd/rankrun-nvml/library.h"

#include <dlfcn.h>
#include <stddef.h>

#define RESOLVE(name) (nvml.name = dlsym(library, "nvml" #name))

struct nvml nvml;

const char *library_load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);

    if (!library || !RESOLVE(Init_v2))
        return dlerror();
    RESOLVE(SystemGetDriverVersion);
    RESOLVE(DeviceGetHandleByIndex_v2);
    RESOLVE(DeviceGetHandleByPciBusId_v2);
    RESOLVE(DeviceGetName);
    RESOLVE(DeviceGetFieldValues);
    RESOLVE(DeviceGetRemappedRows);
    RESOLVE(DeviceGetTotalEccErrors);
    /* Drivers before 535 have only the older name. */
    if (!RESOLVE(DeviceGetCurrentClocksEventReasons))
        nvml.DeviceGetCurrentClocksEventReasons =
            dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    RESOLVE(DeviceGetComputeRunningProcesses_v2);
    RESOLVE(EventSetCreate);
    RESOLVE(DeviceRegisterEvents);
    RESOLVE(EventSetWait_v2);
    return NULL;
}
