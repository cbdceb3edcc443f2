#include "plugins/spank/torch_env.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/config/plan.h"
#include "src/config/spank_handoff.h"
#include "src/net/endpoint.h"
#include "src/net/interface.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

/*
 * The factor is a prime, so that neighbouring jobs and their first steps get
 * different ports.
 */
#define PORTS_PER_JOB 101

static void add_ranks(struct strv *added, const struct slurm_job *job)
{
    env_set(added, "RANK", "%d", job->task_id);
    env_set(added, "WORLD_SIZE", "%d", job->tasks);
    env_set(added, "LOCAL_RANK", "%d",
            job->own_gpus ? job->local_id % job->own_gpus : job->local_id);
    env_set(added, "LOCAL_WORLD_SIZE", "%d", job->local_tasks);
    env_set(added, "GROUP_RANK", "%d", job->node_id);
    env_set(added, "GROUP_WORLD_SIZE", "%d", job->nodes);
    env_set(added, "ROLE_NAME", "%s", options[OPT_ROLE].default_value);
    env_set(added, "ROLE_RANK", "%d", job->task_id);
    env_set(added, "ROLE_WORLD_SIZE", "%d", job->tasks);
}

/* Every task must compute the same port, without asking the others. */
static int add_port(struct strv *added, const struct slurm_job *job,
                    char *const *env, const struct site_config *site,
                    struct error *error)
{
    const char *range = env_get(env, STEP_PORTS_VARIABLE);
    const char *requested = env_get(env, "MASTER_PORT");
    int low, high, chosen;

    /*
     * We keep the user's MASTER_PORT, but not one that is inherited from a
     * worker, since that worker's own run is using it.
     */
    if (requested && *requested && !env_get(env, WORKER_VARIABLE))
        return parse_int(requested, 1, MAX_PORT, &chosen)
                   ? 0
                   : error_set(error,
                               "bad value '%.200s' for MASTER_PORT: expected a "
                               "port from 1 to %d",
                               requested, MAX_PORT);
    if (step_ports_range(range ? range : site->ports, STEP_PORTS_VARIABLE, &low,
                         &high, error) < 0)
        return -1;

    unsigned long long index = strtoull(job->id, NULL, 10) * PORTS_PER_JOB +
                               strtoull(job->step_id, NULL, 10);
    env_set(added, "MASTER_PORT", "%d", low + (int)(index % (high - low + 1)));
    return 0;
}

static int add_address(struct strv *added, char *const *env,
                       const struct site_config *site, struct error *error)
{
    const char *address = env_get(env, STEP_ADDRESS_VARIABLE);
    struct interface found;

    if (!address)
        return error_set(
            error,
            "Slurm did not say which node has rank 0; in plugstack.conf, list "
            "this plugin before any that enters a container");
    env_set(added, "MASTER_ADDR", "%s", address);
    if (!site->interface || env_get(env, "GLOO_SOCKET_IFNAME"))
        return 0;
    if (!interface_find(site->interface, &found))
        return error_set(error,
                         "plugstack.conf says interface=%s, but this node has "
                         "none such that is up",
                         site->interface);
    env_set(added, "GLOO_SOCKET_IFNAME", "%s", found.name);
    return 0;
}

/*
 * The last two variables mark the task as a worker, so that a rankrun which it
 * calls runs its command in place.
 */
static void add_names(struct strv *added, const struct slurm_job *job)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    char *label = slurm_job_label(job);

    gethostname(hostname, sizeof(hostname) - 1);
    env_set(added, "TORCHELASTIC_RUN_ID", "%s", label);
    env_set(added, WORKER_VARIABLE, "%s@%s", label, hostname);
    env_set(added, WRAPPED_WORKER_VARIABLE, "1");
    free(label);
}

static int add_variables(struct strv *added, const struct slurm_job *job,
                         char *const *env, const struct site_config *site,
                         struct error *error)
{
    if (!job->in_step || !job->step_id)
        return error_set(error, "the task's SLURM_* variables show no step");
    add_ranks(added, job);
    add_names(added, job);
    if (add_address(added, env, site, error) < 0)
        return -1;
    return add_port(added, job, env, site, error);
}

int torch_env_set(const struct hook_context *ctx,
                  const struct site_config *site, struct error *error)
{
    char *const *env = context_env(ctx);
    struct strv added = {0};
    struct slurm_job job;

    int result = slurm_job_read(&job, env, error);
    if (result == 0)
        result = add_variables(&added, &job, env, site, error);
    for (size_t i = 0; result == 0 && i < added.count; i++) {
        char *value = added.items[i];
        const char *name = strsep(&value, "=");

        result = context_setenv(ctx, name, value, error);
    }
    /*
     * If it were inherited from a worker, this variable would keep rank 0 from
     * serving the store.
     */
    spank_unsetenv(ctx->spank, "TORCHELASTIC_USE_AGENT_STORE");
    spank_unsetenv(ctx->spank, STEP_TOKEN_VARIABLE);
    spank_unsetenv(ctx->spank, STEP_ADDRESS_VARIABLE);
    slurm_job_clear(&job);
    strv_clear(&added);
    return result;
}
