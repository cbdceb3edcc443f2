/*
 * The variables that we set here reach the tasks because their names start with
 * SLURM_, and srun passes those on under every form of --export.
 */
#include "plugins/spank/submit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plugins/spank/master_addr.h"
#include "plugins/spank/site.h"
#include "src/config/plan.h"
#include "src/config/spank_handoff.h"
#include "src/util/file.h"
#include "src/util/random.h"
#include "src/util/str.h"

static int check_value(const struct hook_context *ctx, struct error *error)
{
    struct setting settings[OPT_COUNT];

    if (context_wants_env(ctx))
        return 0;
    if (*ctx->value && ctx->value[strspn(ctx->value, " \t\n'\"")] != '-')
        return error_set(error,
                         "bad value '%.200s' for --rankrun: expected env, off, "
                         "or flags as in --rankrun=\"--max-restarts 3\"",
                         ctx->value);
    settings_init(settings);

    int result = spank_handoff_apply_user_flags(settings, ctx->value, error);
    settings_clear(settings);
    return result;
}

int submit_check(const struct hook_context *ctx, struct error *error)
{
    struct site_config site;
    int result = site_read(&site, ctx, error);

    site_clear(&site);
    return result < 0 ? -1 : check_value(ctx, error);
}

static int export_to_step(const char *name, const char *value,
                          struct error *error)
{
    if (setenv(name, value, true) < 0)
        return error_set(error, "cannot set %s: %m", name);
    return 0;
}

int submit_prepare_step(const struct hook_context *ctx, struct error *error)
{
    /*
     * This hook runs once for each component of a heterogeneous step, and all
     * components must share one token.
     */
    static char token[STEP_TOKEN_SIZE];

    if (submit_check(ctx, error) < 0)
        return -1;
    if (!*token && !random_try_hex(token, sizeof(token)))
        return error_set(error, "cannot make a token: %m");
    /* Any values that we have inherited belong to another step. */
    unsetenv(STEP_ADDRESS_VARIABLE);
    unsetenv(STEP_END_TIME_VARIABLE);
    return export_to_step(STEP_TOKEN_VARIABLE, token, error);
}

/* Under --multi-prog, srun makes the command a file's name and its text. */
static bool is_multi_prog(const struct hook_context *ctx)
{
    struct stat status;
    char **argv;
    int argc;

    if (spank_get_item(ctx->spank, S_JOB_ARGV, &argc, &argv) !=
            ESPANK_SUCCESS ||
        argc < 2 || stat(argv[0], &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    char *text = file_read(argv[0], strlen(argv[1]), NULL);
    bool same = streq(text, argv[1]);
    free(text);
    return same;
}

int submit_launch_step(const struct hook_context *ctx, struct error *error)
{
    uint32_t job_id, step_id;

    if (!context_step_id(ctx, &step_id))
        return 0;
    if (!SLURM_CAN_PREPEND && !context_wants_env(ctx) && is_multi_prog(ctx))
        return error_set(error,
                         "--rankrun with --multi-prog needs Slurm 23.11; give "
                         "--rankrun=env, or --rankrun=off and put rankrun into "
                         "the file");
    /*
     * In a heterogeneous step, a variable that is set here reaches only one
     * component, so the tasks ask Slurm themselves.
     */
    if (getenv("SLURM_HET_SIZE") ||
        spank_get_item(ctx->spank, S_JOB_ID, &job_id) != ESPANK_SUCCESS)
        return 0;

    char *address =
        master_addr_of_step(job_id, step_id, context_wants_env(ctx));
    char *end_time = end_time_of_job(job_id);
    int result =
        address ? export_to_step(STEP_ADDRESS_VARIABLE, address, error) : 0;

    if (result == 0 && end_time)
        result = export_to_step(STEP_END_TIME_VARIABLE, end_time, error);
    free(end_time);
    free(address);
    return result;
}
