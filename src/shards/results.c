#include "src/shards/results.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/shards/result_check.h"
#include "src/util/file.h"
#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define LIST_FILE ".rankrun-list"
#define STAGING_FOLDER ".rankrun-drafts"

static bool exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

/*
 * Moves without replacing the target. If another process has created the target
 * first, that counts as success.
 */
static int move_once(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /*
     * NFS and Lustre lack RENAME_NOREPLACE. There, link does the same for a
     * file. A plain rename does it for a folder, since rename never replaces a
     * folder that has content.
     */
    if (link(from, to) == 0 || errno == EEXIST || exists(to) ||
        rename(from, to) == 0)
        return 0;

    int reason = errno;
    bool exists_now = exists(to);
    errno = reason;
    return exists_now ? 0 : -1;
}

static int flush_cb(const char *path, const struct stat *status, int type,
                    struct FTW *walk)
{
    int fd = type == FTW_F && S_ISREG(status->st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC)
                 : -1;

    if (fd < 0)
        return 0;

    bool failed = fsync(fd) < 0 && errno != EINVAL && errno != ENOSYS;
    int reason = errno;
    close(fd);
    errno = reason;
    return failed ? -1 : 0;
}

/*
 * Flushes before it moves, because a node that crashes could otherwise leave a
 * result whose data was never written.
 */
static int flush_and_move(const char *from, const char *to)
{
    return nftw(from, flush_cb, WALK_DESCRIPTORS, FTW_PHYS) < 0
               ? -1
               : move_once(from, to);
}

/* Returns the shard index that a name has before the end character, or -1. */
static int index_in(const char *name, char end)
{
    size_t digits = strspn(name, "0123456789");
    long index = strtol(name, NULL, 10);

    return digits > 0 && name[digits] == end && (*name != '0' || digits == 1) &&
                   index < SHARDS_MAX
               ? (int)index
               : -1;
}

/* Returns how many results there are, or -1. */
static int scan(const char *folder, int count,
                void (*found)(int shard, void *arg), void *arg)
{
    DIR *entries = opendir(folder);
    int results = 0;

    if (!entries)
        return -1;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        int shard = index_in(entry->d_name, '\0');

        if (shard >= 0 && shard < count) {
            found(shard, arg);
            results++;
        }
    }
    closedir(entries);
    return results;
}

int results_write_once(const char *folder, const char *path, const char *text)
{
    char *staging = results_begin_staging(folder, 0);
    char *line = xasprintf("%s\n", text);
    int result = staging && file_replace(staging, line, strlen(line)) == 0
                     ? flush_and_move(staging, path)
                     : -1;
    int reason = errno;

    results_end_staging(staging);
    free(line);
    free(staging);
    errno = reason;
    return result;
}

static int claim_folder(const char *folder, const char *path,
                        const struct shard_list *list, bool has_results,
                        struct error *error)
{
    if (!exists(path) && has_results)
        return error_set(error,
                         "%s holds entries that look like results, but no %s "
                         "to say of which list; choose another --shard-dir",
                         folder, LIST_FILE);
    if (!exists(path) && results_write_once(folder, path, list->name) < 0)
        return error_set(error, "cannot write in --shard-dir %s: %m", folder);

    char *name = file_read(path, sizeof(list->name), NULL);
    if (!name)
        return error_set(error, "cannot read %s: %m", path);

    int result = streq(str_trim(name), list->name)
                     ? 0
                     : error_set(error,
                                 "%s belongs to a different list, of %s, and "
                                 "this one has %s; choose another --shard-dir",
                                 folder, str_trim(name), list->name);
    free(name);
    return result;
}

char *results_open(const char *folder, const struct shard_list *list,
                   void (*found)(int shard, void *arg), void *arg,
                   struct error *error)
{
    int results =
        dir_make(folder) < 0 ? -1 : scan(folder, list->count, found, arg);
    char *absolute = results < 0 ? NULL : realpath(folder, NULL);

    if (!absolute) {
        error_set(error, "cannot use --shard-dir %s: %m", folder);
        return NULL;
    }

    char *path = xasprintf("%s/" LIST_FILE, folder);
    if (claim_folder(folder, path, list, results > 0, error) < 0) {
        free(absolute);
        absolute = NULL;
    }
    free(path);
    return absolute;
}

char *results_folder_id(const char *folder)
{
    char *path = xasprintf("%s/" LIST_FILE, folder);
    struct stat status = {0};

    stat(path, &status);
    free(path);
    /*
     * The inode and the time are the same on every client of a file server,
     * whereas the device number is not.
     */
    return xasprintf("%llu %lld.%09ld", (unsigned long long)status.st_ino,
                     (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool results_have(const char *folder, int shard)
{
    char *path = xasprintf("%s/%d", folder, shard);
    bool found = exists(path);

    free(path);
    return found;
}

char *results_begin_staging(const char *folder, int shard)
{
    char suffix[17];

    random_hex(suffix, sizeof(suffix));

    char *own = xasprintf("%s/" STAGING_FOLDER "/%d.%s", folder, shard, suffix);
    char *staging = dir_make(own) == 0 ? xasprintf("%s/%d", own, shard) : NULL;
    free(own);
    return staging;
}

char *results_make_scratch(const char *staging)
{
    char *scratch = xasprintf("%.*s/" SCRATCH_FOLDER,
                              (int)(strrchr(staging, '/') - staging), staging);

    if (dir_make(scratch) == 0)
        return scratch;
    free(scratch);
    return NULL;
}

int results_publish(const char *folder, int shard, const char *staging,
                    struct error *error)
{
    char *path = xasprintf("%s/%d", folder, shard);
    int result = exists(path) ? 0 : result_check(staging, folder, error);

    if (result == 0 && !exists(path) && flush_and_move(staging, path) < 0)
        result = error_set(error, "cannot save its result as %s: %m", path);
    /*
     * If another copy of the shard has finished meanwhile, its slot may have
     * removed our staging folder, which is no failure.
     */
    if (result < 0 && exists(path))
        result = 0;
    free(path);
    return result;
}

void results_end_staging(const char *staging)
{
    if (!staging)
        return;

    char *own = xstrndup(staging, strrchr(staging, '/') - staging);
    char *scratch = xasprintf("%s/" SCRATCH_FOLDER, own);

    /*
     * Try rmdir first: both are usually empty, and a walk is slow on a shared
     * file system.
     */
    rmdir(scratch);
    if (rmdir(own) < 0)
        dir_remove(own);
    free(scratch);
    free(own);
}

/* An unfinished shard's staging folder may belong to a run that is alive. */
void results_remove_stale_staging(const char *folder)
{
    char *staging_folder = xasprintf("%s/" STAGING_FOLDER, folder);
    DIR *entries = opendir(staging_folder);

    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        int shard = index_in(entry->d_name, '.');
        char *path = xasprintf("%s/%s", staging_folder, entry->d_name);

        if (shard >= 0 && results_have(folder, shard))
            dir_remove(path);
        free(path);
    }
    if (entries)
        closedir(entries);
    rmdir(staging_folder);
    free(staging_folder);
}
