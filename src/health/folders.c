/* Checks the folders without which workers fail in ways that name no cause. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "src/health/checks.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

/* A folder is full with less than this free, and less than 1% of its size. */
#define FULL_BELOW_BYTES (16 << 20)

/* Whether the errno comes from a broken mount, and not from a permission. */
static bool is_fault_of_mount(int reason)
{
    return reason == ESTALE || reason == EIO || reason == ENOTCONN ||
           reason == ESHUTDOWN || reason == ETIMEDOUT;
}

/*
 * Looks up a name that no cache can know, so a file server has to answer. That
 * is one request, where statfs on Lustre would ask every storage server.
 */
static void check_working_folder(void)
{
    char *path = getcwd(NULL, 0);
    char *name = xasprintf(".rankrun-health-%u", random_u32());
    const char *shown = path ? path : ".";

    check_print(LINE_IF_STUCK,
                LINE_FOLDER " the working folder %s does not answer", shown);
    if (access(name, F_OK) < 0 && is_fault_of_mount(errno))
        check_print(LINE_FOLDER, "the working folder %s does not work: %m",
                    shown);
    check_print(LINE_IF_STUCK, "%s", "");
    free(name);
    free(path);
}

/* Some file systems have no limit on bytes or files, and report a total of 0.
 */
static void check_space(const char *purpose, const char *path)
{
    struct statvfs space;

    if (statvfs(path, &space) < 0 || (space.f_flag & ST_RDONLY))
        return;

    fsblkcnt_t blocks = geteuid() == 0 ? space.f_bfree : space.f_bavail;
    if (blocks < space.f_blocks / 100 &&
        blocks * space.f_frsize < FULL_BELOW_BYTES)
        check_print(LINE_FOLDER, "the %s folder %s is full", purpose, path);
    else if (space.f_files > 0 && space.f_ffree == 0)
        check_print(LINE_FOLDER, "the %s folder %s has no inode left", purpose,
                    path);
}

void check_folders(char *const *env)
{
    const char *tmpdir = env_get(env, "TMPDIR");

    check_working_folder();
    check_space("shared-memory", "/dev/shm");
    /* Python also goes on to /tmp if TMPDIR is only on the login host. */
    check_space("temporary",
                tmpdir && access(tmpdir, F_OK) == 0 ? tmpdir : "/tmp");
}
