#include "launcher/attempt/worker_spawn.h"

#include <stdlib.h>

#include "launcher/common/command.h"
#include "launcher/common/python_files.h"
#include "launcher/common/worker_gpus.h"
#include "src/config/argument_values.h"

struct spawn worker_spawn_build(const struct node_context *node,
                                const struct run_state *run, int index,
                                const struct workspace *workspace,
                                const struct worker_network *network,
                                const struct strv *argument_values)
{
    const struct strv *error_files = &workspace->error_files;
    const struct plan *plan = node->plan;
    struct worker_gpu gpu = worker_gpu_choose(plan, &run->placement, index);
    /* Under torchrun, --virtual-local-rank changes only the variable. */
    int argument =
        plan_on(plan, OPT_VIRTUAL_LOCAL_RANK) ? gpu.device : gpu.local_rank;
    struct spawn spawn = {
        .env = worker_env_build(
            node, run, index,
            error_files->count ? error_files->items[index] : NULL, network),
        .cpus =
            node->cpus ? &node->cpus[gpu.device % node->cpu_set_count] : NULL,
        .file_limit = &node->file_limit,
    };
    struct strv values = {0};

    strv_extend(&values, argument_values->items);
    argument_values_add(&values, spawn.env.items);
    spawn.argv = command_build(plan, node->program, argument, values.items);
    strv_clear(&values);
    free(gpu.visible);
    if (workspace->probe_folder)
        probe_enable(&spawn.env, workspace->probe_folder,
                     workspace->probe_stems.items[index]);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        spawn.streams[stream] =
            workspace->output
                ? output_worker_fd(workspace->output, index, stream)
                : -1;
    return spawn;
}
