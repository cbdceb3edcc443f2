#include "src/shards/result_check.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* This is static because nftw passes no argument to its callback. */
static struct {
    const char *staging, *folder;
    char *parent; /* the folder that holds the staging path, with a slash */
    struct error *error;
} walk;

/*
 * Returns what is left of a relative link target once it has gone up by this
 * many levels, or NULL if it never goes that far up.
 */
static const char *path_after_climbing(const char *target, int levels)
{
    while (levels > 0 && *target) {
        size_t length = strcspn(target, "/");

        if (length == 2 && str_skip_prefix(target, ".."))
            levels--;
        else if (length > 1 || *target != '.')
            levels++;
        target += length + strspn(target + length, "/");
    }
    return levels > 0 ? NULL : target;
}

static bool target_exists(const char *folder, const char *relative)
{
    char *path = xasprintf("%s/%s", folder, relative);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static bool works_after_move(const char *link, const char *target, int level)
{
    const char *outside =
        *target == '/' ? NULL : path_after_climbing(target, level);

    if (outside)
        return target_exists(walk.folder, outside);
    return !str_skip_prefix(target, walk.parent) && access(link, F_OK) == 0;
}

/*
 * Fails on a symbolic link that the move would break. A link inside a result
 * folder that is broken already is accepted as ordinary data.
 */
static int check_link_cb(const char *path, const struct stat *status, int type,
                         struct FTW *position)
{
    char target[PATH_MAX] = "";

    if (type != FTW_SL || readlink(path, target, sizeof(target) - 1) < 0 ||
        works_after_move(path, target, position->level) ||
        (position->level > 0 && access(path, F_OK) < 0))
        return 0;
    error_set(walk.error,
              "RANKRUN_SHARD_OUT%.100s is a link that would lead nowhere once "
              "the result is in place: %.200s",
              path + strlen(walk.staging), target);
    return 1;
}

static int is_unexpected(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
           !streq(entry->d_name, SCRATCH_FOLDER);
}

/*
 * Names any other file that the command wrote, because functions such as
 * numpy.save add a suffix to the name that they are given.
 */
static int explain_absence(const char *staging, const char *parent,
                           struct error *error)
{
    struct dirent **unexpected = NULL;
    int count = scandir(parent, &unexpected, is_unexpected, alphasort);

    error_set(error, "it wrote nothing at RANKRUN_SHARD_OUT");
    if (count > 0)
        error_set(
            error,
            "it wrote %.60s%s, but nothing at RANKRUN_SHARD_OUT, which is "
            "named %s; rename it, or pass an open file",
            unexpected[0]->d_name, count > 1 ? " and more" : "",
            staging + strlen(parent));
    for (int i = 0; i < count; i++)
        free(unexpected[i]);
    free(unexpected);
    return -1;
}

int result_check(const char *staging, const char *folder, struct error *error)
{
    struct stat status;
    int result = 0;

    walk.staging = staging;
    walk.folder = folder;
    walk.parent = xstrndup(staging, strrchr(staging, '/') + 1 - staging);
    walk.error = error;
    if (lstat(staging, &status) < 0)
        result = explain_absence(staging, walk.parent, error);
    else if (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode))
        result = nftw(staging, check_link_cb, WALK_DESCRIPTORS, FTW_PHYS) > 0
                     ? -1
                     : 0;
    else if (!S_ISREG(status.st_mode))
        result = error_set(error,
                           "RANKRUN_SHARD_OUT is neither a file nor a folder");
    free(walk.parent);
    return result;
}
