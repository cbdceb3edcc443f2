#include "plugins/python/probe.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/python/embedded.h"
#include "util/file.h"
#include "util/xalloc.h"

static int install_file(const char *folder, const struct embedded_file *file)
{
    char *path = xasprintf("%s/%s", folder, file->path);
    char *parent = xstrdup(path);
    int result = folder_make(dirname(parent));

    if (result == 0)
        result = file_replace(path, file->text, strlen(file->text));

    int reason = errno;
    free(parent);
    free(path);
    errno = reason;
    return result;
}

int probe_install(const char *folder)
{
    /* PYTHONPATH has no way to quote its separator. */
    if (strchr(folder, ':')) {
        errno = EINVAL;
        return -1;
    }
    for (const struct embedded_file *file = probe_files; file->path; file++)
        if (install_file(folder, file) < 0)
            return -1;
    return 0;
}

void probe_enable(struct strv *env, const char *folder, const char *stem)
{
    char *users_path = xstrdup(env_get(env->items, "PYTHONPATH"));
    char *store_port = xstrdup(env_get(env->items, "MASTER_PORT"));

    env_set(env, "RANKRUN_PROBE", "%s", stem);
    /* An empty entry would put the working directory on sys.path. */
    if (users_path && *users_path)
        env_set(env, "PYTHONPATH", "%s:%s", folder, users_path);
    else
        env_set(env, "PYTHONPATH", "%s", folder);
    if (users_path && !*users_path)
        env_set(env, "RANKRUN_PROBE_EMPTY_PATH", "1");
    /* A wrapper script may overwrite MASTER_PORT before Python starts. */
    if (store_port)
        env_set(env, "RANKRUN_PROBE_STORE_PORT", "%s", store_port);
    free(store_port);
    free(users_path);
}
