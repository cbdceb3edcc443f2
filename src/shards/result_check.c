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

/* nftw passes no argument along. */
static struct {
    const char *draft, *folder;
    char *process; /* the draft's own folder, with a slash */
    struct error *error;
} walk;

/* The rest of a relative target once it has climbed that far; or NULL. */
static const char *after_climbing(const char *target, int levels)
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

static bool leads_somewhere(const char *folder, const char *relative)
{
    char *path = xasprintf("%s/%s", folder, relative);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static bool works_after_move(const char *link, const char *target, int level)
{
    const char *outside = *target == '/' ? NULL : after_climbing(target, level);

    if (outside)
        return leads_somewhere(walk.folder, outside);
    return !str_skip_prefix(target, walk.process) && access(link, F_OK) == 0;
}

/* Within a folder, a link that never led anywhere is data like any other. */
static int check_link_cb(const char *path, const struct stat *status, int type,
                         struct FTW *place)
{
    char target[PATH_MAX] = "";

    if (type != FTW_SL || readlink(path, target, sizeof(target) - 1) < 0 ||
        works_after_move(path, target, place->level) ||
        (place->level > 0 && access(path, F_OK) < 0))
        return 0;
    error_set(walk.error,
              "RANKRUN_SHARD_OUT%.100s is a link that would lead nowhere once "
              "the result is in place: %.200s",
              path + strlen(walk.draft), target);
    return 1;
}

static int is_stray(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
           !streq(entry->d_name, SCRATCH_FOLDER);
}

/* numpy.save and its like add a suffix to the name that they are given. */
static int explain_absence(const char *draft, const char *process,
                           struct error *error)
{
    struct dirent **strays = NULL;
    int count = scandir(process, &strays, is_stray, alphasort);

    error_set(error, "it wrote nothing at RANKRUN_SHARD_OUT");
    if (count > 0)
        error_set(
            error,
            "it wrote %.60s%s, but nothing at RANKRUN_SHARD_OUT, which is "
            "named %s; rename it, or pass an open file",
            strays[0]->d_name, count > 1 ? " and more" : "",
            draft + strlen(process));
    for (int i = 0; i < count; i++)
        free(strays[i]);
    free(strays);
    return -1;
}

int draft_check(const char *draft, const char *folder, struct error *error)
{
    struct stat status;
    int result = 0;

    walk.draft = draft;
    walk.folder = folder;
    walk.process = xstrndup(draft, strrchr(draft, '/') + 1 - draft);
    walk.error = error;
    if (lstat(draft, &status) < 0)
        result = explain_absence(draft, walk.process, error);
    else if (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode))
        result =
            nftw(draft, check_link_cb, WALK_DESCRIPTORS, FTW_PHYS) > 0 ? -1 : 0;
    else if (!S_ISREG(status.st_mode))
        result = error_set(error,
                           "RANKRUN_SHARD_OUT is neither a file nor a folder");
    free(walk.process);
    return result;
}
