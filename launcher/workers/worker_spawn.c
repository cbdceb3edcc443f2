#include "launcher/workers/worker_spawn.h"

#include "launcher/workers/command.h"
#include "launcher/workers/worker_env.h"
#include "plugins/python/probe.h"

struct spawn worker_spawn_build(const struct setup *setup,
                                const struct order *order, int index,
                                const struct workspace *workspace,
                                const char *gloo_interface)
{
    const struct strv *error_files = &workspace->error_files;
    int device = setup_device_index(setup, setup->plan->first_worker + index);
    struct spawn spawn = {
        .argv = command_build(setup->plan, setup->program, device),
        .env = worker_env_build(setup, order, index,
                                error_files->count ? error_files->items[index]
                                                   : NULL,
                                gloo_interface),
        .cpus = setup->cpus ? &setup->cpus[device] : NULL,
        .file_limit = &setup->file_limit,
    };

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
