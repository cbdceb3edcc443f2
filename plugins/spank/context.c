#include "plugins/spank/context.h"

#include "src/slurm/job.h"
#include "src/util/str.h"

bool context_wants_env(const struct hook_context *ctx)
{
    return streq(ctx->value, "env");
}

bool context_step_id(const struct hook_context *ctx, uint32_t *step_id)
{
    return spank_get_item(ctx->spank, S_JOB_STEPID, step_id) ==
               ESPANK_SUCCESS &&
           *step_id <= LAST_REAL_STEP_ID;
}

char *const *context_env(const struct hook_context *ctx)
{
    char **env = NULL;

    spank_get_item(ctx->spank, S_JOB_ENV, &env);
    return env;
}

int context_setenv(const struct hook_context *ctx, const char *name,
                   const char *value, struct error *error)
{
    spank_err_t result = spank_setenv(ctx->spank, name, value, true);

    if (result != ESPANK_SUCCESS)
        return error_set(error, "cannot set %s: %s", name,
                         spank_strerror(result));
    return 0;
}
