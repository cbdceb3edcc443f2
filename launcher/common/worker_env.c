#include "launcher/common/worker_env.h"

#include <stdlib.h>

#include "launcher/common/command.h"
#include "launcher/common/worker_gpus.h"
#include "src/config/env_names.h"
#include "src/config/spank_handoff.h"
#include "src/util/log.h"

#define FRAMEWORKS_VARIABLE "RANKRUN_PROBE_FRAMEWORKS"
#define CHECKPOINT_SIGNAL_VARIABLE "RANKRUN_PROBE_CHECKPOINT_SIGNAL"
#define JOB_ID_VARIABLE "RANKRUN_PROBE_JOB_ID"
#define ACCELERATE_CONFIG_VARIABLE "RANKRUN_PROBE_ACCELERATE_CONFIG"

static void set_ranks(struct strv *env, const struct node_context *node,
                      const struct placement *placement, int index)
{
    struct worker_gpu gpu = worker_gpu_choose(node->plan, placement, index);

    if (gpu.visible)
        env_set(env, gpu.variable, "%s", gpu.visible);
    free(gpu.visible);
    env_set(env, "LOCAL_RANK", "%d", gpu.local_rank);
    env_set(env, "LOCAL_WORLD_SIZE", "%d", placement->local_world_size);
    env_set(env, "RANK", "%d", placement->first_rank + index);
    env_set(env, "WORLD_SIZE", "%d", placement->world_size);
    env_set(env, "GROUP_RANK", "%d", placement->group_rank);
    env_set(env, "GROUP_WORLD_SIZE", "%d", placement->group_world_size);
    env_set(env, "ROLE_NAME", "%s", plan_text(node->plan, OPT_ROLE));
    env_set(env, "ROLE_RANK", "%d", placement->first_role_rank + index);
    env_set(env, "ROLE_WORLD_SIZE", "%d", placement->role_world_size);
}

/* plugins/python/_rankrun_probe/frameworks reads these. */
static void set_framework_variables(struct strv *env,
                                    const struct node_context *node)
{
    const struct plan *plan = node->plan;

    /* A launcher above this one may have set them. */
    env_unset(env, FRAMEWORKS_VARIABLE);
    env_unset(env, CHECKPOINT_SIGNAL_VARIABLE);
    env_unset(env, ACCELERATE_CONFIG_VARIABLE);
    if (plan_on(plan, OPT_NO_PROBE) || plan_has_independent_workers(plan))
        return;
    env_set(env, FRAMEWORKS_VARIABLE, "1");
    /* A site's default must not make Lightning end a script before its time. */
    if (plan->checkpoint.signal && plan->slurm.id &&
        !plan_is_site_default(plan, OPT_CHECKPOINT_SIGNAL)) {
        env_set(env, CHECKPOINT_SIGNAL_VARIABLE, "%d", plan->checkpoint.signal);
        env_set(env, JOB_ID_VARIABLE, "%s", plan->slurm.id);
    }
    if (node->accelerate_config)
        env_set(env, ACCELERATE_CONFIG_VARIABLE, "%s", node->accelerate_config);
}

struct strv worker_env_shared(const struct plan *plan, int local_world_size)
{
    struct strv list = command_base_env(plan), *env = &list;

    env_set_default(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (local_world_size > 1)
        env_set_default(env, "OMP_NUM_THREADS", "1");

    env_set(env, WORKER_VARIABLE, "%s", plan->worker_mark);
    /* These belong to this step, not to one that a worker starts. */
    env_unset(env, STEP_TOKEN_VARIABLE);
    env_unset(env, STEP_ADDRESS_VARIABLE);
    env_unset(env, SRUN_CALLED_VARIABLE);
    env_unset(env, STEP_END_TIME_VARIABLE);
    env_unset(env, PARENT_PORT_VARIABLE);
    env_unset(env, PARENT_TOKEN_VARIABLE);
    spank_handoff_hide_variables(env, plan->wrapped);
    return list;
}

struct strv worker_env_build(const struct node_context *node,
                             const struct run_state *run, int index,
                             const char *error_file,
                             const struct worker_network *network)
{
    const struct plan *plan = node->plan;
    struct strv list = worker_env_shared(plan, run->placement.local_world_size),
                *env = &list;

    if (index == 0 && run->placement.local_world_size > 1 &&
        !command_getenv(plan, "OMP_NUM_THREADS"))
        log_debug("OMP_NUM_THREADS is unset, so each worker gets 1");
    set_ranks(env, node, &run->placement, index);
    env_set(env, "MASTER_ADDR", "%s", network->master_addr);
    env_set(env, "MASTER_PORT", "%d", run->store_port);
    env_set(env, "TORCHELASTIC_RUN_ID", "%s", plan_text(plan, OPT_RDZV_ID));
    env_set(env, "TORCHELASTIC_RESTART_COUNT", "%d", run->attempt);
    env_set(env, "TORCHELASTIC_MAX_RESTARTS", "%d", run->max_restarts);
    env_set(env, "TORCHELASTIC_USE_AGENT_STORE", "%s",
            node->serves_store ? "True" : "False");
    env_set(env, "TORCHELASTIC_ERROR_FILE", "%s", error_file ? error_file : "");
    env_set(env, "TORCHELASTIC_SIGNALS_TO_HANDLE", "%s",
            plan_text(plan, OPT_SIGNALS_TO_HANDLE));
    if (network->gloo_interface)
        env_set_default(env, "GLOO_SOCKET_IFNAME", network->gloo_interface);
    /* Python still gets the rankrun module, and XGBoost its tracker. */
    if (plan_on(plan, OPT_NO_PROBE))
        env_set(env, "RANKRUN_PROBE_OFF", "1");
    set_framework_variables(env, node);
    return list;
}
