/* How many workers a node has, and which of them are this launcher's. */
#include <stdlib.h>

#include "src/config/plan_internal.h"
#include "src/util/str.h"

static void derive_workers(struct plan *plan, int count, const char *source)
{
    plan_derive_count(plan, OPT_NPROC_PER_NODE,
                      MIN(count, MAX_WORKERS_PER_NODE), source);
}

/* Returns the part of a total that falls to the launchers before this one. */
static int share_before(int total, int index, int count)
{
    return total / count * index + MIN(index, total % count);
}

static int share_of(int total, int index, int count)
{
    return share_before(total, index + 1, count) -
           share_before(total, index, count);
}

/* The config's variables come first, since they win in the workers too. */
static struct strv workers_variables(const struct plan *plan)
{
    struct strv env = {0};

    strv_extend(&env, plan->config.env.items);
    strv_extend(&env, plan->process->env);
    return env;
}

static int count_devices(const struct plan *plan, enum device kind)
{
    struct strv env = workers_variables(plan);
    int count = plan->process->count_devices(kind, env.items);

    strv_clear(&env);
    return count;
}

static void limit_gpus(struct plan_gpus *gpus, int most, const char *source)
{
    if (most >= gpus->count)
        return;
    gpus->count = most;
    gpus->source = source;
}

/* Slurm's count is that of the allocation, whatever of it a task can open. */
static void find_gpus(struct plan *plan)
{
    struct plan_gpus *gpus = &plan->gpus;
    struct strv env = workers_variables(plan);

    strv_clear(&gpus->entries);
    gpus->variable = visible_gpus_read(env.items, &gpus->entries);
    strv_clear(&env);
    gpus->are_mig_instances = gpus->entries.count > 0 &&
                              str_skip_prefix(gpus->entries.items[0], "MIG-");
    gpus->count = plan->slurm.gpus;
    gpus->source = plan->slurm.gpus_variable;
    if (gpus->variable)
        limit_gpus(gpus, (int)gpus->entries.count, gpus->variable);
    /* Where no device shows at all, the GPUs may be of a make that we miss. */
    if (gpus->count > 0 && !gpus->are_mig_instances &&
        plan->process->count_devices(DEVICE_GPU, NULL) > 0)
        limit_gpus(gpus, count_devices(plan, DEVICE_GPU),
                   "the GPUs that can be opened");
}

/* In the shell of srun --pty, the node's other tasks use no GPU. */
static void divide_gpus(struct plan *plan)
{
    const struct slurm_job *job = &plan->slurm;
    struct plan_gpus *gpus = &plan->gpus;

    gpus->own = gpus->count;
    gpus->are_divided = plan->tasks < job->local_tasks && gpus->count > 0 &&
                        !plan->process->typed_at_prompt;
    if (!gpus->are_divided || job->own_gpus)
        return;
    gpus->own = MAX(share_of(gpus->count, job->local_id, job->local_tasks), 1);
    gpus->first_own =
        gpus->count < job->local_tasks
            ? job->local_id % gpus->count
            : share_before(gpus->count, job->local_id, job->local_tasks);
}

static void use_slurm_gpus(struct plan *plan, const char *source)
{
    const struct slurm_job *job = &plan->slurm;
    const struct plan_gpus *gpus = &plan->gpus;

    plan->gpus.decide_workers = true;
    /* Tasks that share a node must agree, though each sees only a part. */
    if (plan->tasks > 1 && job->own_gpus)
        derive_workers(plan, job->gpus, source ? source : job->gpus_variable);
    else
        derive_workers(plan, gpus->own, source ? source : gpus->source);
}

static int use_named_devices(struct plan *plan, struct error *error)
{
    struct setting *workers = &plan->settings[OPT_NPROC_PER_NODE];
    enum device kind = workers->device;

    if (kind != DEVICE_CPU && plan->slurm.local_tasks > 1 &&
        plan->gpus.count > 0) {
        use_slurm_gpus(plan, workers->source);
        return 0;
    }

    int count = count_devices(plan, kind == DEVICE_AUTO ? DEVICE_GPU : kind);
    if (count > 0 && plan->gpus.are_mig_instances &&
        (kind == DEVICE_GPU || kind == DEVICE_AUTO))
        count = (int)plan->gpus.entries.count;
    if (kind == DEVICE_AUTO && count == 0)
        count = count_devices(plan, DEVICE_XPU);
    if (kind == DEVICE_AUTO && count == 0)
        count = count_devices(plan, DEVICE_CPU);
    if (count == 0)
        return error_set(error,
                         "nproc_per_node is %s (from %s), but no such device "
                         "is visible here; give a number, cpu or auto",
                         workers->text, workers->source);
    derive_workers(plan, count, workers->source);
    return 0;
}

static void use_all_gpus(struct plan *plan)
{
    int gpus = count_devices(plan, DEVICE_GPU);

    if (gpus > 0 && plan->gpus.are_mig_instances)
        gpus = (int)plan->gpus.entries.count;
    derive_workers(plan, MAX(gpus, 1), plan->config.model_source);
    if (gpus == 0)
        strv_pushf(&plan->warnings,
                   "%s says gpu: multi, but there is no num_gpus and no GPU is "
                   "visible, so there is one worker",
                   plan->config.model_source);
}

static void choose_workers(struct plan *plan)
{
    const struct config_file *config = &plan->config;

    if (plan->gpus.count > 0)
        use_slurm_gpus(plan, NULL);
    else if (plan->tasks > 1)
        derive_workers(plan, plan->tasks, "SLURM_STEP_TASKS_PER_NODE");
    else if (!plan->slurm.id && config->model_workers == MODEL_ALL_GPUS)
        use_all_gpus(plan);
    else if (!plan->slurm.id && config->model_workers > 0)
        derive_workers(plan, config->model_workers, config->model_source);

    int workers = (int)plan_number(plan, OPT_NPROC_PER_NODE);
    if (plan->gpus.count > 0 && config->model_is_single && workers > 1 &&
        plan->slurm.task_id == 0)
        strv_pushf(&plan->warnings,
                   "%s says gpu: single, but Slurm gave this node %d GPUs and "
                   "each gets a worker; set NPROC=1 for one",
                   config->model_source, workers);
}

int plan_workers(struct plan *plan, struct error *error)
{
    const struct setting *workers = &plan->settings[OPT_NPROC_PER_NODE];

    find_gpus(plan);
    divide_gpus(plan);
    if (!setting_given(workers))
        choose_workers(plan);
    else if (workers->device != DEVICE_NONE &&
             use_named_devices(plan, error) < 0)
        return -1;

    int total = (int)workers->number;
    plan->first_worker = share_before(total, plan->task, plan->tasks);
    plan->workers = share_of(total, plan->task, plan->tasks);
    if (total < plan->tasks && plan->slurm.task_id == 0)
        strv_pushf(&plan->warnings,
                   "%d tasks share %d worker%s (from %s) on this node, so some "
                   "start none; --ntasks-per-node=1 is enough",
                   plan->tasks, total, str_plural(total), workers->source);
    return 0;
}
