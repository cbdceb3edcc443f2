#include "launcher/common/tmpdir.h"

#include <errno.h>
#include <stdlib.h>

#include "launcher/common/python_files.h"
#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define LAST_RESORT "/dev/shm"

/* On clusters it often names a folder that only the login host has. */
static const char *chosen_place(const struct plan *plan)
{
    const char *chosen = env_get(plan->process->env, "TMPDIR");

    return chosen ? chosen : "";
}

/* Absolute, since workers may change their folder. */
static char *make_private_folder(const char *place, const char *prefix)
{
    if (!place || !*place)
        return NULL;

    char *pattern = xasprintf("%s/%sXXXXXX", place, prefix);
    char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;

    free(pattern);
    return folder;
}

char *tmpdir_log_folder(const struct plan *plan)
{
    const char *places[] = {chosen_place(plan), "/tmp", "/var/tmp"};
    char *folder = NULL;

    for (size_t i = 0; i < COUNT_OF(places) && !folder; i++)
        folder = make_private_folder(places[i], "rankrun-logs-");
    return folder;
}

static char *make_probe_folder(const char *place,
                               const struct embedded_file *extra)
{
    char *folder = make_private_folder(place, "rankrun-");

    if (!folder || (probe_install(folder) == 0 &&
                    (!extra || probe_install_files(folder, extra) == 0)))
        return folder;

    int reason = errno;
    dir_remove(folder);
    free(folder);
    errno = reason;
    return NULL;
}

char *tmpdir_probe_folder(const struct plan *plan, const char *within,
                          const struct embedded_file *extra)
{
    const char *places[] = {within, chosen_place(plan), "/tmp", "/var/tmp",
                            LAST_RESORT};
    char *folder = NULL;

    for (size_t i = 0; i < COUNT_OF(places) && !folder; i++)
        folder = make_probe_folder(places[i], extra);
    return folder;
}

bool tmpdir_is_last_resort(const struct plan *plan, const char *folder)
{
    return str_skip_prefix(folder, LAST_RESORT "/") &&
           !str_skip_prefix(chosen_place(plan), LAST_RESORT);
}
