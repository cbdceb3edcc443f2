/*
 * Follows the driver's Xid errors through NVML's events, since users may not
 * read the kernel's log. The classes follow NVIDIA's catalogue of Xids.
 */
#include <stdio.h>

#include "src/cmd/rankrun-nvml/gpu.h"
#include "src/util/macros.h"

/* A GPU that floods us with events must not keep a check from its turn. */
#define MAX_EVENTS_AT_ONCE 1000

/*
 * After these, NVIDIA asks for a reset or a reboot. 109 is left out, since a
 * program can cause it too. So are NVLink's 144 to 150, most of which are
 * harmless. Where one is not, the GPU gets a recovery action.
 */
static const unsigned hardware_xids[] = {46,  48,  62,  64,  74,  79,
                                         95,  110, 119, 120, 136, 140,
                                         143, 151, 155, 156, 158};

/* An illegal address or instruction, a bad command, or what follows those. */
static const unsigned program_xids[] = {11, 13, 25, 31, 32, 37, 43, 69, 80};

static void *event_set;

static bool is_listed(uint64_t xid, const unsigned *xids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (xids[i] == xid)
            return true;
    return false;
}

void xids_watch(struct nvml_gpus gpus)
{
    if (NVML(EventSetCreate, &event_set) != NVML_SUCCESS)
        event_set = NULL;
    for (int i = 0; i < gpus.count && event_set; i++)
        if (gpus.items[i].device)
            (void)NVML(DeviceRegisterEvents, gpus.items[i].device,
                       NVML_EVENT_TYPE_XID, event_set);
}

static void report(const char *gpu, uint64_t xid)
{
    if (is_listed(xid, hardware_xids, COUNT_OF(hardware_xids)))
        printf(LINE_HARDWARE_XID
               " %s has reported Xid %u, a fault of the hardware\n",
               gpu, (unsigned)xid);
    else if (is_listed(xid, program_xids, COUNT_OF(program_xids)))
        printf(LINE_PROGRAM_XID " %s has reported Xid %u, which points to a "
                                "bug in the program and not to the hardware\n",
               gpu, (unsigned)xid);
}

void xids_report(struct nvml_gpus gpus)
{
    struct nvml_event event;

    for (int read = 0; event_set && read < MAX_EVENTS_AT_ONCE; read++) {
        if (NVML(EventSetWait_v2, event_set, &event, 0) != NVML_SUCCESS)
            return;
        for (int i = 0; i < gpus.count; i++)
            if (event.type == NVML_EVENT_TYPE_XID && event.device &&
                event.device == gpus.items[i].device)
                report(gpus.items[i].label, event.xid);
    }
}
