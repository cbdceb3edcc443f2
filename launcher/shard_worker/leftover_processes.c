#include "launcher/shard_worker/leftover_processes.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/proc.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

static bool has_open(pid_t pid, const char *staging)
{
    char *path = xasprintf("/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    bool found = false;

    free(path);
    if (!descriptors)
        return false;
    for (const struct dirent *entry;
         !found && (entry = readdir(descriptors));) {
        char target[PATH_MAX] = "";

        found = readlinkat(dirfd(descriptors), entry->d_name, target,
                           sizeof(target) - 1) > 0 &&
                str_skip_prefix(target, staging);
    }
    closedir(descriptors);
    return found;
}

/*
 * A process in our session counts as a writer. A daemon, such as ssh's shared
 * connection, has a session of its own, and counts only if it has the result
 * open.
 */
char *leftover_find_writer(const char *staging)
{
    struct proc_list found;
    char *name = proc_list_descendants(&found) ? NULL : xstrdup("a process");

    for (size_t i = 0; !name && i < found.count; i++)
        if (found.items[i].session == getsid(0) ||
            (staging && has_open(found.items[i].pid, staging)))
            name = xstrdup(found.items[i].name);
    free(found.items);
    return name;
}
