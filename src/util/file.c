#include "src/util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/random.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define READ_STEP_BYTES 4096

char *file_read_rest(int fd, size_t limit, size_t *length)
{
    char *bytes = NULL;
    size_t used = 0;
    ssize_t got;

    do {
        size_t room = MAX(used, READ_STEP_BYTES);

        bytes = xreallocarray(bytes, used + room + 1, 1);
        got = TEMP_FAILURE_RETRY(read(fd, bytes + used, room));
        used += MAX(got, 0);
    } while (got > 0 && used <= limit);

    int reason = got < 0 ? errno : EFBIG;
    if (got != 0) {
        free(bytes);
        errno = reason;
        return NULL;
    }
    bytes[used] = '\0';
    if (length)
        *length = used;
    return bytes;
}

char *file_read(const char *path, size_t limit, size_t *length)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return NULL;

    char *bytes = file_read_rest(fd, limit, length);
    int reason = errno;
    close(fd);
    errno = reason;
    return bytes;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, (const char *)bytes + done, length - done);

        if (wrote >= 0)
            done += wrote;
        /* A worker may have made a shared stream non-blocking. */
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int write_file(const char *path, int flags, const void *bytes,
                      size_t length)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, 0666);

    if (fd < 0)
        return -1;
    int result = file_write_all(fd, bytes, length);
    return close(fd) < 0 ? -1 : result;
}

int file_create(const char *path, const void *bytes, size_t length)
{
    return write_file(path, O_CREAT | O_TRUNC, bytes, length);
}

bool file_is_special(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 &&
           (!S_ISREG(status.st_mode) || str_skip_prefix(path, "/dev/std"));
}

int file_replace(const char *path, const void *bytes, size_t length)
{
    char suffix[13];

    /* Renaming over /dev/stdout or a FIFO would destroy it. */
    if (file_is_special(path))
        return write_file(path, O_APPEND, bytes, length);

    /* Random, since several hosts may write one shared path at once. */
    random_hex(suffix, sizeof(suffix));
    char *temporary = xasprintf("%s.%s", path, suffix);
    int result = write_file(temporary, O_CREAT | O_EXCL, bytes, length);
    if (result == 0)
        result = rename(temporary, path);

    int reason = errno;
    if (result < 0)
        unlink(temporary);
    free(temporary);
    errno = reason;
    return result;
}

int dir_make(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT || !slash || slash == path)
        return -1;

    char *parent = xstrndup(path, slash - path);
    int result = dir_make(parent);
    free(parent);
    return result == 0 && (mkdir(path, 0777) == 0 || errno == EEXIST) ? 0 : -1;
}

static int remove_cb(const char *path, const struct stat *status, int type,
                     struct FTW *walk)
{
    return remove(path);
}

int dir_remove(const char *path)
{
    return nftw(path, remove_cb, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
}

char *program_find(const char *name, const char *search_path)
{
    const char *folder = search_path ? search_path : "/usr/bin:/bin";

    for (;;) {
        int length = (int)strcspn(folder, ":");
        char *path = length ? xasprintf("%.*s/%s", length, folder, name)
                            : xasprintf("./%s", name);
        struct stat status;

        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0)
            return path;
        free(path);
        if (!folder[length])
            return NULL;
        folder += length + 1;
    }
}
