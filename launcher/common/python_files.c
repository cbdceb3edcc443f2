#include "launcher/common/python_files.h"

#include <errno.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/xalloc.h"

/* The kernel reads these pages from our executable again at a restart. */
static void release_pages(const char *text, size_t size)
{
    size_t page = sysconf(_SC_PAGESIZE);
    size_t skipped = (page - (uintptr_t)text % page) % page;

    if (size >= skipped + page)
        madvise((char *)text + skipped, (size - skipped) / page * page,
                MADV_DONTNEED);
}

static int install_file(const char *folder, const struct embedded_file *file)
{
    char *path = xasprintf("%s/%s", folder, file->path);
    char *parent = xstrdup(path);
    size_t size = strlen(file->text);
    int result = file_create(path, file->text, size);

    if (result < 0 && errno == ENOENT && dir_make(dirname(parent)) == 0)
        result = file_create(path, file->text, size);

    int reason = errno;
    release_pages(file->text, size);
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
        if (install_file(folder, file) < 0)
            return -1;
    return 0;
}

int probe_install(const char *folder)
{
    return probe_install_files(folder, probe_files);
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
