/*
 * rankrun-nvml INDEX=PCI_ADDRESS... checks NVIDIA GPUs for a launcher. It is a
 * program of its own because NVML may hang or crash on a broken node, and
 * because a static launcher cannot load a library.
 *
 * It checks at its start, and again for each byte on its stdin. In between, it
 * reports Xids. It answers with the lines of src/health/check_lines.h.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/cmd/rankrun-nvml/gpu.h"
#include "src/util/exit_codes.h"

#define XID_INTERVAL_MS 1000
#define MEMORY_INTERVAL_MS 200

/* Returns false when the launcher has gone. */
static bool wait_for_request(struct nvml_gpus gpus)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    char request;

    while (poll(&input, 1,
                memory_follow(gpus) ? MEMORY_INTERVAL_MS : XID_INTERVAL_MS) <=
           0)
        xids_report(gpus);
    return read(STDIN_FILENO, &request, 1) == 1;
}

static bool start_nvml(void)
{
    int result = nvml.Init_v2();
    if (result == NVML_SUCCESS)
        return true;
    /* NCCL needs NVML too, and fails for the same reason. */
    if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        puts(LINE_GPU " NVIDIA's kernel driver and its libraries are of "
                      "different versions");
    else if (result == NVML_ERROR_GPU_IS_LOST)
        puts(LINE_GPU " a GPU is lost, so NVML cannot start");
    else
        printf(LINE_GPU_NOTE " the GPUs are not checked: NVML gives error %d\n",
               result);
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-') {
        fputs("usage: rankrun-nvml INDEX=[PCI_ADDRESS]...\n", stderr);
        return EXIT_USAGE;
    }
    /* A crash in NVML must leave no core file in the user's folder. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setvbuf(stdout, NULL, _IOLBF, 0);

    const char *problem = library_load();
    if (problem) {
        printf(LINE_GPU_NOTE " the GPUs are not checked: %s\n", problem);
        puts(LINE_UNAVAILABLE);
        return EXIT_FAILURE;
    }

    static struct nvml_gpus gpus;
    do {
        if (!gpus.items && start_nvml()) {
            gpus = gpus_open(argv + 1, argc - 1);
            xids_watch(gpus);
        }
        if (gpus.items) {
            xids_report(gpus);
            gpus_check(gpus);
            memory_check(gpus);
        }
        puts(LINE_DONE);
    } while (wait_for_request(gpus));
    return EXIT_SUCCESS;
}
