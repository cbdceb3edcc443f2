#include "launcher/common/worker_gpus.h"

#include <stdlib.h>

#include "launcher/common/command.h"
#include "src/devices/devices.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define CUDA_VARIABLE "CUDA_VISIBLE_DEVICES"

/* Without CUDA_VISIBLE_DEVICES or its like, a GPU is known by its index. */
static char *entry_at(const struct plan *plan, int index)
{
    const struct strv *entries = &plan->gpus.entries;

    return index < (int)entries->count ? xstrdup(entries->items[index])
                                       : xasprintf("%d", index);
}

/*
 * Whether Slurm, and not the user, has limited this task to some of the GPUs.
 */
static bool is_bound_by_slurm(const struct plan *plan)
{
    const char *list = env_get(plan->process->env, "SLURM_STEP_GPUS");
    struct strv given = {0};

    strv_split(&given, list ? list : "", ",");

    bool bound = plan->slurm.own_gpus && (int)given.count < plan->slurm.gpus;
    strv_clear(&given);
    return bound;
}

struct gpu_request worker_gpus_request(const struct plan *plan,
                                       struct strv *names)
{
    const struct plan_gpus *gpus = &plan->gpus;
    struct gpu_request request = {.decide_workers = gpus->decide_workers};

    if (plan->slurm.local_tasks == 1 || gpus->count == 0 ||
        (plan->tasks == 1 && !plan->spans_step))
        return (struct gpu_request){0};

    struct strv env = command_base_env(plan);
    if (!gpus->are_mig_instances)
        devices_name_gpus("", env.items, names);
    strv_clear(&env);
    if ((int)names->count != gpus->count) {
        strv_clear(names);
        for (int i = 0; i < gpus->count; i++)
            strv_take(names, entry_at(plan, i));
        request.maybe_renumbered = is_bound_by_slurm(plan);
    }
    request.visible = str_list_of(names);
    return request;
}

int worker_gpu_planned(const struct plan *plan, int local_rank)
{
    return plan->tasks > 1 && plan->slurm.own_gpus
               ? local_rank % plan->slurm.own_gpus
               : local_rank;
}

static int planned_need(const struct plan *plan)
{
    int needed = 0;

    for (int i = 0; i < plan->workers; i++)
        needed =
            MAX(needed, worker_gpu_planned(plan, plan->first_worker + i) + 1);
    return needed;
}

int worker_gpus_needed(const struct plan *plan)
{
    return MAX(planned_need(plan),
               plan->slurm.local_tasks > 1 ? plan->gpus.count : 0);
}

int worker_gpus_check(const struct plan *plan, struct error *error)
{
    const struct plan_gpus *gpus = &plan->gpus;
    int needed = planned_need(plan);

    if (!plan_on(plan, OPT_VIRTUAL_LOCAL_RANK) || !gpus->variable ||
        (int)gpus->entries.count >= needed)
        return 0;
    return error_set(
        error, "--virtual-local-rank needs %d entries in %s, which is '%.200s'",
        needed, gpus->variable, command_getenv(plan, gpus->variable));
}

/*
 * Lists the indexes of this launcher's own GPUs. Returns their count, which may
 * be 0.
 */
static int list_own(const struct plan *plan, const struct placement *placement,
                    int indexes[MAX_WORKERS_PER_NODE])
{
    const struct plan_gpus *gpus = &plan->gpus;
    struct int_list given = placement->gpu_share.indexes;
    int count = 0;

    for (size_t i = 0; i < given.count && count < MAX_WORKERS_PER_NODE; i++)
        if (given.items[i] < gpus->count)
            indexes[count++] = given.items[i];
    if (!placement->gpu_share.decided && gpus->are_divided)
        for (; count < MIN(gpus->own, MAX_WORKERS_PER_NODE); count++)
            indexes[count] = gpus->first_own + count;
    return count;
}

static char *join_entries(const struct plan *plan, const int *indexes,
                          int count)
{
    struct strv entries = {0};

    for (int i = 0; i < count; i++)
        strv_take(&entries, entry_at(plan, indexes[i]));

    char *list = strv_join(&entries, ",");
    strv_clear(&entries);
    return list;
}

struct worker_gpu worker_gpu_choose(const struct plan *plan,
                                    const struct placement *placement,
                                    int worker)
{
    const struct plan_gpus *gpus = &plan->gpus;
    int indexes[MAX_WORKERS_PER_NODE], own = list_own(plan, placement, indexes);
    /* With more workers than GPUs, scripts count on torchrun's LOCAL_RANK. */
    bool has_own =
        own >= plan->workers && (plan->tasks == 1 || plan->slurm.own_gpus ||
                                 placement->local_world_size <= gpus->count);
    struct worker_gpu gpu = {
        .device = has_own ? indexes[worker]
                          : worker_gpu_planned(
                                plan, placement->first_local_rank + worker),
        .variable = gpus->variable ? gpus->variable : CUDA_VARIABLE,
    };

    if (gpus->are_mig_instances) {
        /* A process can use only the first instance that it is shown. */
        gpu.visible = entry_at(plan, gpu.device % (int)gpus->entries.count);
    } else if (plan_on(plan, OPT_VIRTUAL_LOCAL_RANK)) {
        gpu.visible = entry_at(plan, gpu.device);
    } else if (has_own && gpus->are_divided) {
        /* The task is a node by itself, so its local ranks start at 0. */
        gpu.visible = join_entries(plan, indexes, own);
        gpu.local_rank = worker;
    } else {
        gpu.local_rank = gpu.device;
    }
    return gpu;
}

static void warn_of_sharing(const struct plan *plan)
{
    const struct slurm_job *job = &plan->slurm;
    const struct setting *setting = &plan->settings[OPT_NPROC_PER_NODE];
    int workers = (int)setting->number;
    int gpus = plan->tasks > 1 && job->own_gpus ? job->gpus : plan->gpus.count;

    if (plan->gpus.are_divided && !job->own_gpus)
        workers = plan->gpus.decide_workers ? job->local_tasks
                                            : workers * job->local_tasks;
    if (workers == 1 || job->local_id != 0)
        return;
    if (gpus == 0)
        gpus = plan->gpus.are_mig_instances
                   ? (int)plan->gpus.entries.count
                   : devices_count_gpus("", plan->process->env);
    if (gpus > 0 && workers > gpus)
        log_warning(
            "%d workers (from %s) share %d GPU%s on %s%s", workers,
            setting->source, gpus, str_plural(gpus), plan_node_name(plan),
            job->id && gpus >= job->gpus ? "; raise --gpus-per-node" : "");
}

/* Slurm numbers the GPUs that a task may open from 0, also for a later task. */
static bool is_confined_to_own(const struct plan *plan)
{
    int can_open = devices_count_gpus("", NULL);

    if (can_open > 0)
        return can_open < plan->slurm.gpus;
    return is_bound_by_slurm(plan) && plan->slurm.own_gpus == 1 &&
           streq(plan->gpus.entries.items[0], "0");
}

static void warn_of_confinement(const struct plan *plan)
{
    const struct slurm_job *job = &plan->slurm;

    if (job->node_id == 0 && job->local_id == 1 && job->own_gpus &&
        plan->spans_step && plan->gpus.count > 0 &&
        !plan->gpus.are_mig_instances && is_confined_to_own(plan))
        log_warning(
            "each task on %s can open only its own GPUs, as under "
            "--gpus-per-task, and NCCL then fails with an invalid device "
            "ordinal; give srun --gpu-bind=none, or from Slurm 23.11 "
            "--gres-flags=allow-task-sharing",
            plan_node_name(plan));
}

void worker_gpus_warn(const struct plan *plan)
{
    warn_of_sharing(plan);
    warn_of_confinement(plan);
}
