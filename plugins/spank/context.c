#include "plugins/spank/context.h"

#include "src/slurm/job.h"
#include "src/util/str.h"

bool call_wants_env(const struct call *call)
{
    return streq(call->value, "env");
}

bool call_step_id(const struct call *call, uint32_t *step_id)
{
    return spank_get_item(call->spank, S_JOB_STEPID, step_id) ==
               ESPANK_SUCCESS &&
           *step_id <= LAST_REAL_STEP_ID;
}

char *const *call_env(const struct call *call)
{
    char **env = NULL;

    spank_get_item(call->spank, S_JOB_ENV, &env);
    return env;
}

int call_setenv(const struct call *call, const char *name, const char *value,
                struct error *error)
{
    spank_err_t result = spank_setenv(call->spank, name, value, true);

    if (result != ESPANK_SUCCESS)
        return error_set(error, "cannot set %s: %s", name,
                         spank_strerror(result));
    return 0;
}
