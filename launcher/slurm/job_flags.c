#include "launcher/slurm/job_flags.h"

#include "slurm/helper.h"

static int require_slurm(const struct plan *plan, enum option_id id,
                         struct error *error)
{
    const char *name = options[id].name, *source = plan->settings[id].source;

    if (!plan->slurm.id)
        return error_set(error, "%s (from %s) needs a Slurm job, but %s", name,
                         source,
                         plan->as_torchrun ? "torchrun ignores Slurm; call "
                                             "rankrun by its own name"
                         : plan->nested    ? "a worker started this launcher"
                                           : "SLURM_JOB_ID is not set");
    if (slurm_helper_require(error) < 0)
        return error_set(error, "%s (from %s) %s", name, source, error->text);
    return 0;
}

static bool step_has_other_runs(const struct plan *plan)
{
    return plan->action == ACTION_LAUNCH && plan->all_nodes == 1 &&
           plan->slurm.tasks > plan->tasks;
}

int job_flags_check(const struct plan *plan, struct error *error)
{
    if (plan->action != ACTION_LAUNCH && plan->action != ACTION_SRUN)
        return 0;
    if (plan_text(plan, OPT_CHECKPOINT_SIGNAL) &&
        require_slurm(plan, OPT_CHECKPOINT_SIGNAL, error) < 0)
        return -1;
    if (!plan_on(plan, OPT_REQUEUE))
        return 0;
    if (step_has_other_runs(plan))
        return error_set(error,
                         "requeue (from %s) would end the other runs of this "
                         "step; leave out --standalone or --nnodes=1",
                         plan->settings[OPT_REQUEUE].source);
    return require_slurm(plan, OPT_REQUEUE, error);
}
