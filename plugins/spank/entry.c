/*
 * spank_rankrun.so adds --rankrun to srun, sbatch and salloc. This file only
 * dispatches Slurm's calls.
 *
 * On a node, all the work is done in task_init. The hooks before it run with
 * root's real uid and drain the node if they fail, and on Slurm 24.11 a request
 * to slurmctld from user_init ends slurmstepd.
 */
#include <slurm/spank.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/spank/oom_guard.h"
#include "plugins/spank/submit.h"
#include "plugins/spank/task.h"

SPANK_PLUGIN(rankrun, 1)

static bool option_given;
static char *option_value; /* NULL if it could not be stored */

static int option_cb(int unused, const char *value, int remote)
{
    free(option_value);
    /* Slurm writes "(null)" into the variable that carries a bare option. */
    option_value = strdup(value && strcmp(value, "(null)") != 0 ? value : "");
    option_given = true;
    return 0;
}

static struct spank_option option = {
    .name = "rankrun",
    .arginfo = "env|off|FLAGS",
    .usage = "run each task's command under rankrun, with these flags; env "
             "only sets PyTorch's variables; off exempts a step",
    .has_arg = 2, /* optional */
    .cb = option_cb,
};

static int dispatch(hook_f *hook, spank_t spank, int count, char **arguments)
{
    struct hook_context ctx = {spank, option_value, count, arguments};

    if (!option_given || (option_value && strcmp(option_value, "off") == 0))
        return 0;
    return oom_guard_run(hook, &ctx);
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    spank_context_t context = spank_context();

    if (context != S_CTX_SLURMD && context != S_CTX_JOB_SCRIPT &&
        spank_option_register(spank, &option) != ESPANK_SUCCESS)
        slurm_error("spank_rankrun: cannot add --rankrun; is the plugin listed "
                    "twice in plugstack.conf?");
    return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    if (spank_context() == S_CTX_ALLOCATOR)
        return dispatch(submit_check, spank, count, arguments);
    if (spank_context() == S_CTX_LOCAL)
        return dispatch(submit_prepare_step, spank, count, arguments);
    return 0;
}

int slurm_spank_local_user_init(spank_t spank, int count, char **arguments)
{
    return dispatch(submit_launch_step, spank, count, arguments);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    /* A plugin that is listed twice is loaded once, but called twice. */
    static bool done;

    if (done)
        return 0;
    done = true;
    return dispatch(task_prepare, spank, count, arguments);
}
