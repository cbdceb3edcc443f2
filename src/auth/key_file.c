#include "src/auth/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/util/file.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define KEY_DIGITS 64

static char *key_path(void)
{
    const char *home = getenv("HOME");

    return home && *home ? xasprintf("%s/" KEY_FILE_IN_HOME, home) : NULL;
}

static int make_private_folder(const char *key)
{
    char *copy = xstrdup(key);
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    int result = dir_make(dirname(copy)), reason = errno;

    umask(mask);
    free(copy);
    errno = reason;
    return result;
}

static int write_new_key(int fd)
{
    char line[KEY_DIGITS + 1];

    random_hex(line, sizeof(line));
    line[KEY_DIGITS] = '\n';
    return file_write_all(fd, line, sizeof(line)) < 0 ? -1 : fsync(fd);
}

/*
 * The key file gets its name only when it is complete, and never replaces
 * another. If many nodes create it at once, the first therefore wins, and all
 * read what it wrote. On NFS and Lustre only link can do that, and on file
 * systems without hard links only renameat2 can.
 */
static int create_key(const char *path)
{
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd =
        make_private_folder(path) < 0 ? -1 : mkostemp(temporary, O_CLOEXEC);
    bool exists = fd >= 0 && write_new_key(fd) == 0 &&
                  (link(temporary, path) == 0 || errno == EEXIST ||
                   renameat2(AT_FDCWD, temporary, AT_FDCWD, path,
                             RENAME_NOREPLACE) == 0 ||
                   errno == EEXIST);
    int reason = errno;

    if (fd >= 0) {
        close(fd);
        unlink(temporary);
    }
    free(temporary);
    errno = reason;
    return exists ? 0 : -1;
}

int key_file_load_or_create(char **key, struct error *error)
{
    char *path = key_path();
    int result;

    *key = NULL;
    if (!path)
        result =
            error_set(error, "there is no place for the key that keeps other "
                             "users out, since HOME is not set");
    else if (access(path, F_OK) < 0 && create_key(path) < 0)
        result = error_set(
            error, "cannot make %s, the key that keeps other users out: %m",
            path);
    else
        result = token_read_file(path, "key", key, error);
    free(path);
    return result;
}

char *key_file_load(void)
{
    char *path = key_path(), *key = NULL;
    struct error unused;

    if (path)
        token_read_file(path, "key", &key, &unused);
    free(path);
    return key;
}
