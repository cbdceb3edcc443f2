/*
 * Each shard has a region of the lock file, and its lock starts where the
 * region does. A slot renews a lock by making it one byte longer. Other nodes
 * read that length from the file server, whereas a file's content or time could
 * come from their own cache.
 *
 * The first region is for launchers. Each holds a shared lock on one byte of
 * it, which the hash of its command chooses.
 */
#include "src/shards/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/util/xalloc.h"

#define LOCKS_FILE ".rankrun-locks"
#define REGION_BYTES ((int64_t)1 << 32)
/* Shell scripts use the descriptors below this one for their own files. */
#define FIRST_DESCRIPTOR 10

void locks_open(struct locks *locks, const char *folder, bool children_inherit)
{
    *locks = (struct locks){.fd = -1};
    if (!folder)
        return;

    char *path = xasprintf("%s/" LOCKS_FILE, folder);
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);

    free(path);
    if (fd < 0)
        return;
    locks->fd = fcntl(fd, children_inherit ? F_DUPFD : F_DUPFD_CLOEXEC,
                      FIRST_DESCRIPTOR);
    close(fd);
}

void locks_close(struct locks *locks)
{
    if (locks->fd >= 0)
        close(locks->fd);
    locks->fd = -1;
}

/* Returns false only if someone else's lock is in the way. */
static bool set_lock(struct locks *locks, short type, int64_t start,
                     int64_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};

    if (locks->fd < 0 || fcntl(locks->fd, F_OFD_SETLK, &range) == 0)
        return true;
    if (errno == EAGAIN || errno == EACCES)
        return false;
    /*
     * Stop locking, since NFS without a lock service may take seconds to fail.
     */
    locks_close(locks);
    return true;
}

/* Returns the length of another holder's lock in the range, or 0. */
static int64_t find_lock(const struct locks *locks, int64_t start,
                         int64_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};

    return fcntl(locks->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK
               ? range.l_len
               : 0;
}

static int64_t region_of(int shard)
{
    return (shard + 1) * REGION_BYTES;
}

int64_t locks_take_shard(struct locks *locks, int shard)
{
    if (set_lock(locks, F_WRLCK, region_of(shard), 1 + locks->renewals))
        return 0;
    /* Adding 1 keeps this positive even if the holder has just unlocked. */
    return 1 + find_lock(locks, region_of(shard), 1);
}

void locks_release_shard(struct locks *locks, int shard)
{
    set_lock(locks, F_UNLCK, region_of(shard), REGION_BYTES);
}

bool locks_mark_command(struct locks *locks, uint32_t hash)
{
    /*
     * We search on both sides of our own byte. Neither range may be empty,
     * since fcntl takes a length of 0 to mean the rest of the file.
     */
    int64_t own = 1 + hash % (REGION_BYTES - 2);

    set_lock(locks, F_RDLCK, own, 1);
    return find_lock(locks, 0, own) ||
           find_lock(locks, own + 1, REGION_BYTES - own - 1);
}
