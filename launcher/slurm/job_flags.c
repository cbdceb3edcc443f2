#include "launcher/slurm/job_flags.h"

#include "launcher/slurm/job_control.h"

static int require_job(const struct plan *plan, enum option_id id,
                       struct error *error)
{
    if (plan->slurm.id)
        return 0;
    return error_set(error, "%s (from %s) needs a Slurm job, but %s",
                     options[id].name, plan->settings[id].source,
                     plan->as_torchrun ? "torchrun ignores Slurm; call "
                                         "rankrun by its own name"
                     : plan->nested    ? "a worker started this launcher"
                                       : "SLURM_JOB_ID is not set");
}

static bool step_has_other_runs(const struct plan *plan)
{
    return plan->action == ACTION_LAUNCH && plan->all_nodes == 1 &&
           plan->slurm.tasks > plan->tasks;
}

/* The user may count on a site's default, so its loss gets a warning. */
static void drop_site_default(struct plan *plan, enum option_id id,
                              const struct error *reason)
{
    if (plan_is_site_default(plan, id) && plan->slurm.task_id == 0)
        strv_pushf(&plan->warnings,
                   "%s (from %s) is left out, since Slurm cannot be reached "
                   "from here: %s",
                   option_key(id).text, plan->settings[id].source,
                   reason->text);
    plan_drop_site_default(plan, id);
}

static int require_access(struct plan *plan, struct error *error)
{
    enum job_access access = job_control_open(plan, error);

    if (access != JOB_ACCESS_FULL && plan_on(plan, OPT_REQUEUE))
        drop_site_default(plan, OPT_REQUEUE, error);
    if (access == JOB_ACCESS_NONE)
        drop_site_default(plan, OPT_CHECKPOINT_SIGNAL, error);
    if (plan_on(plan, OPT_REQUEUE) && access != JOB_ACCESS_FULL)
        return error_set(error,
                         "requeue (from %s) cannot reach Slurm; put a working "
                         "scontrol on PATH, or start rankrun outside the "
                         "container; %s",
                         plan->settings[OPT_REQUEUE].source, error->text);
    if (access == JOB_ACCESS_NONE && plan->checkpoint.signal)
        return error_set(
            error,
            "checkpoint-signal (from %s) cannot learn the time "
            "limit; set SLURM_JOB_END_TIME, put a working scontrol "
            "on PATH, or start rankrun outside the container; %s",
            plan->settings[OPT_CHECKPOINT_SIGNAL].source, error->text);
    return 0;
}

int job_flags_check(struct plan *plan, struct error *error)
{
    bool signals = plan->checkpoint.signal != 0;
    bool requeues = plan_on(plan, OPT_REQUEUE);

    if ((plan->action != ACTION_LAUNCH && plan->action != ACTION_SRUN) ||
        (!signals && !requeues))
        return 0;
    if (require_job(plan, signals ? OPT_CHECKPOINT_SIGNAL : OPT_REQUEUE,
                    error) < 0)
        return -1;
    if (requeues && step_has_other_runs(plan) &&
        !plan_drop_site_default(plan, OPT_REQUEUE))
        return error_set(error,
                         "requeue (from %s) would end the other runs of this "
                         "step; leave out --standalone or --nnodes=1",
                         plan->settings[OPT_REQUEUE].source);
    return require_access(plan, error);
}
