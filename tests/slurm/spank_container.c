/*
 * Stands in for pyxis: in task_init, as the user, it enters a container, if the
 * task has the variable IN_CONTAINER. Each of its arguments, SOURCE:TARGET, is
 * a mount in that container.
 */
#include <sched.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

SPANK_PLUGIN(container, 1)

static int put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    if (!file)
        return -1;
    fputs(text, file);
    return fclose(file);
}

static int mount_all(int count, char **mounts)
{
    for (int i = 0; i < count; i++) {
        char *target = mounts[i];
        const char *source = strsep(&target, ":");

        if (!target || mount(source, target, NULL, MS_BIND | MS_REC, NULL) < 0)
            return -1;
    }
    return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    char uids[32], gids[32], value[8];

    if (spank_getenv(spank, "IN_CONTAINER", value, sizeof(value)) !=
        ESPANK_SUCCESS)
        return 0;
    snprintf(uids, sizeof(uids), "%u %u 1", getuid(), getuid());
    snprintf(gids, sizeof(gids), "%u %u 1", getgid(), getgid());

    /* Having given up root, the process does not own its files in /proc. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0 ||
        unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
        put("/proc/self/uid_map", uids) < 0 ||
        put("/proc/self/setgroups", "deny") < 0 ||
        put("/proc/self/gid_map", gids) < 0 ||
        mount_all(count, arguments) < 0) {
        slurm_error("cannot enter the container: %m");
        return -1;
    }
    return 0;
}
