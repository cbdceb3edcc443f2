#include "plugins/spank/task.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/spank/master_addr.h"
#include "plugins/spank/site.h"
#include "plugins/spank/torch_env.h"
#include "src/config/plan.h"
#include "src/config/spank_handoff.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* Names the launcher, for a container that has it at another path. */
#define LAUNCHER_VARIABLE "SLURM_RANKRUN_LAUNCHER"
/* Slurm carries the option from sbatch or salloc to srun in this variable. */
#define OPTION_VARIABLE "_SLURM_SPANK_OPTION_rankrun_rankrun"
#define MAX_HET_COMPONENTS 128

/*
 * Tries the components of a heterogeneous job in turn. They have consecutive
 * job ids, and a step may leave some of them out.
 */
static char *find_rank_zero(const struct hook_context *ctx, uint32_t step_id)
{
    char *address = NULL;
    uint32_t own_job;
    int leader;

    if (spank_get_item(ctx->spank, S_JOB_ID, &own_job) != ESPANK_SUCCESS)
        return NULL;

    uint32_t job = own_job;
    if (parse_int(env_get(context_env(ctx), "SLURM_JOB_ID"), 1, INT_MAX,
                  &leader) &&
        own_job - (uint32_t)leader < MAX_HET_COMPONENTS)
        job = (uint32_t)leader;
    for (; !address && job <= own_job; job++)
        address = master_addr_of_step(job, step_id, true);
    return address;
}

/*
 * Sets the address if srun has not. srun cannot pass a variable to every
 * component of a heterogeneous step.
 */
static int supply_address(const struct hook_context *ctx, uint32_t step_id,
                          bool of_rank_zero, struct error *error)
{
    char *const *env = context_env(ctx);

    if (env_get(env, STEP_ADDRESS_VARIABLE))
        return 0;

    char *address =
        of_rank_zero ? find_rank_zero(ctx, step_id)
                     : master_addr_of_list(env_get(env, "SLURM_STEP_NODELIST"));
    int result =
        address ? context_setenv(ctx, STEP_ADDRESS_VARIABLE, address, error)
                : 0;
    free(address);
    return result;
}

static int supply_end_time(const struct hook_context *ctx, struct error *error)
{
    uint32_t job_id;

    if (env_get(context_env(ctx), STEP_END_TIME_VARIABLE) ||
        spank_get_item(ctx->spank, S_JOB_ID, &job_id) != ESPANK_SUCCESS)
        return 0;

    char *end_time = end_time_of_job(job_id);
    int result =
        end_time ? context_setenv(ctx, STEP_END_TIME_VARIABLE, end_time, error)
                 : 0;
    free(end_time);
    return result;
}

static bool is_launcher(const char *program)
{
    const char *name = basename(program);

    return streq(name, "rankrun") || streq(name, "torchrun");
}

static int pass_flags(const struct hook_context *ctx,
                      const struct site_config *site, struct error *error)
{
    const char *flags = context_wants_env(ctx) ? "" : ctx->value;

    if (context_setenv(ctx, USER_FLAGS_VARIABLE, flags, error) < 0)
        return -1;
    return context_setenv(ctx, SITE_FLAGS_VARIABLE, site->flags, error);
}

/*
 * Makes Slurm start the launcher in place of the command. Calling exec here
 * would skip the task prolog and the plugins after us.
 */
static int wrap(const struct hook_context *ctx, const struct site_config *site,
                char **argv, struct error *error)
{
    const char *chosen = env_get(context_env(ctx), LAUNCHER_VARIABLE);

    /*
     * With --bcast=FOLDER/, Slurm adds the file's name to argv[0] later, and by
     * then argv[0] is the launcher.
     */
    if (!*basename(argv[0]))
        return error_set(error,
                         "the command is the folder %.200s; with --rankrun, "
                         "name the copy, as in --bcast=FOLDER/NAME",
                         argv[0]);

    char *launcher = xstrdup(chosen && *chosen ? chosen : site->launcher);

#if SLURM_CAN_PREPEND
    spank_err_t result =
        spank_prepend_task_argv(ctx->spank, 1, (const char *[]){launcher});

    free(launcher);
    if (result != ESPANK_SUCCESS)
        return error_set(error, "cannot put rankrun before the command: %s",
                         spank_strerror(result));
#else
    const char *program = argv[0];

    argv[0] = launcher;
    if (context_setenv(ctx, WRAPPED_PROGRAM_VARIABLE, program, error) < 0)
        return -1;
#endif
    return context_setenv(ctx, WRAPPED_VARIABLE, "1", error);
}

/*
 * If a worker inherited --rankrun, an srun that it calls would multiply the
 * workers once more.
 */
static void unset_inherited(const struct hook_context *ctx)
{
    spank_unsetenv(ctx->spank, OPTION_VARIABLE);
    spank_unsetenv(ctx->spank, "SLURM_SPANK_" OPTION_VARIABLE);
    spank_unsetenv(ctx->spank, WRAPPED_VARIABLE);
    spank_unsetenv(ctx->spank, WRAPPED_PROGRAM_VARIABLE);
}

static int prepare(const struct hook_context *ctx,
                   const struct site_config *site, uint32_t step_id,
                   struct error *error)
{
    char **argv;
    int argc;

    if (spank_get_item(ctx->spank, S_JOB_ARGV, &argc, &argv) !=
            ESPANK_SUCCESS ||
        argc < 1 || !argv[0])
        return error_set(error, "the task has no command");
    unset_inherited(ctx);

    bool is_worker = context_wants_env(ctx) && !is_launcher(argv[0]);
    if (supply_address(ctx, step_id, is_worker, error) < 0)
        return -1;
    if (is_worker) {
        spank_unsetenv(ctx->spank, STEP_END_TIME_VARIABLE);
        return torch_env_set(ctx, site, error);
    }
    if (site->ports && !env_get(context_env(ctx), STEP_PORTS_VARIABLE) &&
        context_setenv(ctx, STEP_PORTS_VARIABLE, site->ports, error) < 0)
        return -1;
    if (supply_end_time(ctx, error) < 0 || pass_flags(ctx, site, error) < 0)
        return -1;
    return is_launcher(argv[0]) ? 0 : wrap(ctx, site, argv, error);
}

int task_prepare(const struct hook_context *ctx, struct error *error)
{
    struct site_config site;
    uint32_t step_id;

    if (!context_step_id(ctx, &step_id))
        return 0;

    int result = site_read(&site, ctx, error);
    if (result == 0)
        result = prepare(ctx, &site, step_id, error);
    site_clear(&site);
    return result;
}
