#include "launcher/common/tmpdir.h"

#include <errno.h>
#include <stdlib.h>

#include "launcher/common/python_files.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define MEMORY_FALLBACK "/dev/shm"

/* On clusters, TMPDIR often names a folder that only the login host has. */
static const char *user_tmpdir(const struct plan *plan)
{
    const char *chosen = env_get(plan->process->env, "TMPDIR");

    return chosen ? chosen : "";
}

/* Returns an absolute path, since workers may change their working folder. */
static char *make_private_folder(const char *parent, const char *prefix)
{
    if (!parent || !*parent)
        return NULL;

    char *pattern = xasprintf("%s/%sXXXXXX", parent, prefix);
    char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;

    free(pattern);
    return folder;
}

char *tmpdir_log_folder(const struct plan *plan)
{
    const char *parents[] = {user_tmpdir(plan), "/tmp", "/var/tmp"};
    char *folder = NULL;

    for (size_t i = 0; i < COUNT_OF(parents) && !folder; i++)
        folder = make_private_folder(parents[i], "rankrun-logs-");
    return folder;
}

static char *make_probe_folder(const char *parent,
                               const struct embedded_file *extra)
{
    char *folder = make_private_folder(parent, "rankrun-");

    if (!folder || (probe_install(folder) == 0 &&
                    (!extra || probe_install_files(folder, extra) == 0)))
        return folder;

    int reason = errno;
    dir_remove(folder);
    free(folder);
    errno = reason;
    return NULL;
}

char *tmpdir_probe_folder(const struct plan *plan, const char *parent_folder,
                          const struct embedded_file *extra)
{
    const char *parents[] = {parent_folder, user_tmpdir(plan), "/tmp",
                             "/var/tmp", MEMORY_FALLBACK};
    char *folder = NULL;

    for (size_t i = 0; i < COUNT_OF(parents) && !folder; i++)
        folder = make_probe_folder(parents[i], extra);
    return folder;
}

bool tmpdir_is_memory_fallback(const struct plan *plan, const char *folder)
{
    return str_skip_prefix(folder, MEMORY_FALLBACK "/") &&
           !str_skip_prefix(user_tmpdir(plan), MEMORY_FALLBACK);
}
