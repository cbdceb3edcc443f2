#include "launcher/common/python_files.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* plugins/python/_rankrun_probe_bundle.py reads the bundle, and says why. */
#define BUNDLED_PACKAGE "_rankrun_probe/"
#define BUNDLE_NAME "_rankrun_probe.bundle"

static int install_file(const char *folder, const char *name, const char *text,
                        size_t size)
{
    char *path = xasprintf("%s/%s", folder, name);
    char *parent = xstrdup(path);
    int result = file_create(path, text, size);

    if (result < 0 && errno == ENOENT && dir_make(dirname(parent)) == 0)
        result = file_create(path, text, size);

    int reason = errno;
    free(parent);
    free(path);
    errno = reason;
    return result;
}

int probe_install_files(const char *folder, const struct embedded_file *files)
{
    /* PYTHONPATH has no way to quote its separator. */
    if (strchr(folder, ':')) {
        errno = EINVAL;
        return -1;
    }
    for (const struct embedded_file *file = files; file->path; file++)
        if (!str_skip_prefix(file->path, BUNDLED_PACKAGE) &&
            install_file(folder, file->path, file->text, strlen(file->text)) <
                0)
            return -1;
    return 0;
}

static int install_bundle(const char *folder)
{
    size_t size = 0;

    for (const struct embedded_file *file = probe_files; file->path; file++)
        size += strlen(file->path) + strlen(file->text) + 2;

    char *bundle = xcalloc(size + 1, 1), *end = bundle;
    for (const struct embedded_file *file = probe_files; file->path; file++)
        if (str_skip_prefix(file->path, BUNDLED_PACKAGE))
            end = stpcpy(stpcpy(end, file->path) + 1, file->text) + 1;

    int result = install_file(folder, BUNDLE_NAME, bundle, end - bundle);
    int reason = errno;
    free(bundle);
    errno = reason;
    return result;
}

int probe_install(const char *folder)
{
    return probe_install_files(folder, probe_files) < 0
               ? -1
               : install_bundle(folder);
}

void probe_prepend_python_path(struct strv *env, const char *folder)
{
    char *users_path = xstrdup(env_get(env->items, "PYTHONPATH"));

    /* An empty entry would put the working directory on sys.path. */
    if (users_path && *users_path)
        env_set(env, "PYTHONPATH", "%s:%s", folder, users_path);
    else
        env_set(env, "PYTHONPATH", "%s", folder);
    if (users_path && !*users_path)
        env_set(env, "RANKRUN_PROBE_EMPTY_PATH", "1");
    free(users_path);
}

void probe_enable(struct strv *env, const char *folder, const char *stem)
{
    char *store_port = xstrdup(env_get(env->items, "MASTER_PORT"));

    env_set(env, "RANKRUN_PROBE", "%s", stem);
    probe_prepend_python_path(env, folder);
    /* A wrapper script may overwrite MASTER_PORT before Python starts. */
    if (store_port)
        env_set(env, "RANKRUN_PROBE_STORE_PORT", "%s", store_port);
    free(store_port);
}
