/*
 * Apptainer's own process passes each signal on to the container's command,
 * under --pid through an init process that does the same. All of them share a
 * process group, so a signal to the group would reach the command two or three
 * times. We therefore leave out the children of these two. That also spares the
 * FUSE programs that serve the image while the command saves its state.
 */
#include "launcher/keeper/apptainer_signal.h"

#include <signal.h>
#include <stdlib.h>

#include "src/util/proc.h"
#include "src/util/str.h"

static bool is_runtime(pid_t pid)
{
    char *title = proc_read_file(pid, "cmdline");
    bool found =
        title && (str_skip_prefix(title, "Apptainer runtime parent") ||
                  str_skip_prefix(title, "Singularity runtime parent"));

    free(title);
    return found;
}

static bool is_init_of(pid_t worker, const struct proc *process)
{
    return process->parent == worker &&
           (streq(process->name, "appinit") || streq(process->name, "sinit"));
}

bool apptainer_signal_group(pid_t worker, int signal)
{
    struct proc_list found;
    pid_t init = worker;

    if (!is_runtime(worker) || !proc_list_descendants(&found))
        return false;
    for (size_t i = 0; i < found.count; i++)
        if (is_init_of(worker, &found.items[i]))
            init = found.items[i].pid;
    for (size_t i = 0; i < found.count; i++) {
        const struct proc *process = &found.items[i];

        if (process->group == worker && process->parent != worker &&
            process->parent != init)
            kill(process->pid, signal);
    }
    free(found.items);
    return true;
}
