/*
 * Follows the processes that hold GPU memory. The driver may take a while to
 * free that of a process that has ended, and new workers could then run out.
 *
 * We take a process for one of the last attempt's workers if it has ended, and
 * was not listed as ended in an earlier check. In a container, NVML gives the
 * host's pids, so all processes look ended. The second rule then keeps us from
 * waiting more than once for one that is somebody else's.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "src/cmd/rankrun-nvml/gpu.h"
#include "src/util/strv.h"

#define MAX_PROCESSES 256

static bool has_checked;
static struct strv ended_before, awaited; /* pids */

/* Adds the pids that have ended, and returns the bytes that all pids hold. */
static uint64_t read_processes(struct nvml_gpus gpus, struct strv *ended)
{
    uint64_t bytes = 0;

    for (int i = 0; i < gpus.count; i++) {
        struct nvml_process processes[MAX_PROCESSES];
        unsigned count = MAX_PROCESSES;

        if (!gpus.items[i].device ||
            NVML(DeviceGetComputeRunningProcesses_v2, gpus.items[i].device,
                 &count, processes) != NVML_SUCCESS)
            continue;
        for (unsigned j = 0; j < MIN(count, MAX_PROCESSES); j++) {
            if (processes[j].bytes != NVML_VALUE_NOT_AVAILABLE)
                bytes += processes[j].bytes;
            if (kill((pid_t)processes[j].pid, 0) < 0 && errno == ESRCH)
                strv_pushf(ended, "%u", processes[j].pid);
        }
    }
    return bytes;
}

void memory_check(struct nvml_gpus gpus)
{
    struct strv ended = {0};
    uint64_t bytes = read_processes(gpus, &ended);

    if (bytes > 0)
        printf(LINE_GPU_NOTE " other processes hold %" PRIu64
                             " MiB of GPU memory\n",
               bytes >> 20);
    strv_clear(&awaited);
    for (size_t i = 0; i < ended.count && has_checked; i++)
        if (!strv_contains(&ended_before, ended.items[i]))
            strv_push(&awaited, ended.items[i]);
    puts(awaited.count > 0 ? LINE_MEMORY_HELD : LINE_MEMORY_FREED);
    strv_clear(&ended_before);
    ended_before = ended;
    has_checked = true;
}

bool memory_follow(struct nvml_gpus gpus)
{
    struct strv ended = {0};
    bool is_held = false;

    if (awaited.count == 0)
        return false;
    read_processes(gpus, &ended);
    for (size_t i = 0; i < awaited.count; i++)
        is_held |= strv_contains(&ended, awaited.items[i]);
    strv_clear(&ended);
    if (!is_held) {
        strv_clear(&awaited);
        puts(LINE_MEMORY_FREED);
    }
    return is_held;
}
