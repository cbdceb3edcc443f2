#include "launcher/common/rankctl_command.h"

#include <stdlib.h>

#include "src/util/str.h"
#include "src/util/xalloc.h"

static char *advise(const struct plan *plan, const char *command,
                    const char *job, const char *flags)
{
    if (job)
        return xasprintf("run: rankctl %s --job %s%s", command, job, flags);

    char *id = str_shell_quote(plan_text(plan, OPT_RDZV_ID));
    char *text = xasprintf("run on %s: rankctl %s --run %s%s",
                           plan_node_name(plan), command, id, flags);
    free(id);
    return text;
}

/* This names the step, or a late command could restart the job's next one. */
char *advise_restart(const struct plan *plan)
{
    char *step =
        plan->enclosing_job.id ? slurm_job_label(&plan->enclosing_job) : NULL;
    char *text = advise(plan, "restart", step, "");

    free(step);
    return text;
}

char *advise_debug(const struct plan *plan, int rank)
{
    char *flags = xasprintf(" --rank %d", rank);
    char *text = advise(plan, "debug", plan->enclosing_job.id, flags);

    free(flags);
    return text;
}
