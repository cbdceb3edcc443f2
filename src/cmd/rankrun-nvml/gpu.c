/*
 * Reads the state of each GPU. A call that fails leaves its check unknown,
 * unless its error says that the GPU is lost or needs a reset.
 */
#include "src/cmd/rankrun-nvml/gpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/strv.h"
#include "src/util/xalloc.h"

#define SLOWDOWN_SAMPLES 4
#define SLOWDOWN_INTERVAL_US 100000

struct nvml_gpus gpus_open(char **arguments, int count)
{
    struct nvml_gpus gpus = {xcalloc(count, sizeof(struct nvml_gpu)), count};

    for (int i = 0; i < count; i++) {
        struct nvml_gpu *gpu = &gpus.items[i];
        char *address;
        unsigned index = strtoul(arguments[i], &address, 10);

        address += *address == '=';
        gpu->label = *address ? xasprintf("GPU %u (%s)", index, address)
                              : xasprintf("GPU %u", index);
        gpu->open_result =
            *address ? NVML(DeviceGetHandleByPciBusId_v2, address, &gpu->device)
                     : NVML(DeviceGetHandleByIndex_v2, index, &gpu->device);
        if (gpu->open_result != NVML_SUCCESS)
            gpu->device = NULL;
    }
    return gpus;
}

/* Each of these returns NVML's result. */

static int check_recovery_action(const struct nvml_gpu *gpu)
{
    static const char *const actions[] = {
        [1] = "a reset",
        [2] = "a reboot of its node",
        [3] = "an end to its peer-to-peer traffic",
        [4] = "a drain and a reset",
    };
    struct nvml_field field = {.id = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION};
    int result = NVML(DeviceGetFieldValues, gpu->device, 1, &field);

    if (result != NVML_SUCCESS || field.result != NVML_SUCCESS)
        return result != NVML_SUCCESS ? result : field.result;
    if (field.number >= COUNT_OF(actions))
        printf(LINE_GPU " %s needs recovery action %u, says its driver\n",
               gpu->label, field.number);
    else if (field.number > 0)
        printf(LINE_GPU " %s needs %s, says its driver\n", gpu->label,
               actions[field.number]);
    return result;
}

/* Rows that have been remapped are mended, and do no harm. */
static int check_remapped_rows(const struct nvml_gpu *gpu)
{
    unsigned corrected, uncorrected, is_pending = 0, has_failed = 0;
    int result = NVML(DeviceGetRemappedRows, gpu->device, &corrected,
                      &uncorrected, &is_pending, &has_failed);

    if (result == NVML_SUCCESS && has_failed)
        printf(LINE_GPU " %s has failed to remap a bad row of its memory\n",
               gpu->label);
    else if (result == NVML_SUCCESS && is_pending)
        printf(LINE_GPU " %s needs a reset to remap a bad row of its memory\n",
               gpu->label);
    return result;
}

static int check_ecc(const struct nvml_gpu *gpu)
{
    uint64_t errors = 0;
    int result =
        NVML(DeviceGetTotalEccErrors, gpu->device,
             NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &errors);

    if (result == NVML_SUCCESS && errors > 0)
        printf(LINE_GPU " %s has had %" PRIu64
                        " uncorrected ECC error%s since its last reset\n",
               gpu->label, errors, errors == 1 ? "" : "s");
    return result;
}

/* A healthy GPU shows the flag for a moment whenever its clock changes. */
static int check_slowdown(const struct nvml_gpu *gpu)
{
    uint64_t reasons = 0;

    for (int i = 0; i < SLOWDOWN_SAMPLES; i++) {
        if (i > 0)
            usleep(SLOWDOWN_INTERVAL_US);

        int result =
            NVML(DeviceGetCurrentClocksEventReasons, gpu->device, &reasons);
        if (result != NVML_SUCCESS ||
            !(reasons &
              (NVML_CLOCKS_HW_SLOWDOWN | NVML_CLOCKS_HW_THERMAL_SLOWDOWN |
               NVML_CLOCKS_HW_POWER_BRAKE)))
            return result;
    }
    printf(LINE_GPU " %s is in a hardware slowdown%s\n", gpu->label,
           reasons & NVML_CLOCKS_HW_THERMAL_SLOWDOWN ? ", as it is too hot"
           : reasons & NVML_CLOCKS_HW_POWER_BRAKE    ? " by the power brake"
                                                     : "");
    return NVML_SUCCESS;
}

/* Returns whether the result says that the GPU cannot be used. */
static bool report_if_unusable(const struct nvml_gpu *gpu, int result)
{
    if (result == NVML_ERROR_GPU_IS_LOST)
        printf(LINE_GPU " %s is lost: it has fallen off the bus, or does not "
                        "answer\n",
               gpu->label);
    else if (result == NVML_ERROR_RESET_REQUIRED)
        printf(LINE_GPU " %s needs a reset, says its driver\n", gpu->label);
    else
        return false;
    return true;
}

/*
 * For a GPU that the kernel lists but cannot reach, newer drivers give only a
 * general error. A container that has lost its devices gets the same errors,
 * but then for all GPUs.
 */
static void check_gpu(const struct nvml_gpu *gpu, bool others_open)
{
    static int (*const checks[])(const struct nvml_gpu *) = {
        check_recovery_action, check_remapped_rows, check_ecc, check_slowdown};
    bool is_missing = others_open && (gpu->open_result == NVML_ERROR_UNKNOWN ||
                                      gpu->open_result == NVML_ERROR_NOT_FOUND);

    if (!gpu->device &&
        !report_if_unusable(gpu, is_missing ? NVML_ERROR_GPU_IS_LOST
                                            : gpu->open_result))
        printf(LINE_GPU_NOTE " %s is not checked: NVML gives error %d\n",
               gpu->label, gpu->open_result);
    for (size_t i = 0; gpu->device && i < COUNT_OF(checks); i++)
        if (report_if_unusable(gpu, checks[i](gpu)))
            break;
}

void gpus_check(struct nvml_gpus gpus)
{
    struct strv models = {0};
    char text[96];

    if (NVML(SystemGetDriverVersion, text, sizeof(text)) == NVML_SUCCESS)
        printf(LINE_DRIVER " %s\n", text);
    for (int i = 0; i < gpus.count; i++)
        if (gpus.items[i].device)
            strv_push(&models, NVML(DeviceGetName, gpus.items[i].device, text,
                                    sizeof(text)) == NVML_SUCCESS
                                   ? text
                                   : "unknown");
    for (int i = 0; i < gpus.count; i++)
        check_gpu(&gpus.items[i], models.count > 0);

    char *summary = strv_tally(&models);
    if (*summary)
        printf(LINE_GPU_MODELS " %s\n", summary);
    free(summary);
    strv_clear(&models);
}
