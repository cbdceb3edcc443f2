#include "launcher/slurm/handover.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/net/unix_socket.h"
#include "src/util/file.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define MAX_DESCRIPTORS 64
#define MAX_CPUS 8192
#define ENV_MAX_BYTES (64 << 20)
#define ACCEPTED 'y'

/* A container or a chroot differs from its host in one of these. */
static const char *const namespace_paths[] = {
    "/", "/proc/self/ns/mnt", "/proc/self/ns/user", "/proc/self/ns/pid"};

/* This struct is sent as raw bytes, since both ends are the same program. */
struct handover {
    pid_t pid;
    ino_t namespace_ids[COUNT_OF(namespace_paths)];
    int devices; /* how many the process may open */
    cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE];
    struct rlimit limits[RLIM_NLIMITS];
    int niceness;
    int descriptors[MAX_DESCRIPTORS];
    int descriptor_count;
};

union rights {
    char bytes[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
    struct cmsghdr header;
};

static int devices_counted;

/* access consults the device cgroup as open does, but wakes no driver. */
static int count_device(const char *path, const struct stat *status, int type,
                        struct FTW *walk)
{
    devices_counted +=
        type == FTW_F && S_ISCHR(status->st_mode) && access(path, R_OK) == 0;
    return 0;
}

static void describe_self(struct handover *self)
{
    struct stat status;

    self->pid = getpid();
    for (size_t i = 0; i < COUNT_OF(namespace_paths); i++)
        self->namespace_ids[i] =
            stat(namespace_paths[i], &status) == 0 ? status.st_ino : 0;
    devices_counted = 0;
    nftw("/dev", count_device, WALK_DESCRIPTORS, FTW_PHYS | FTW_MOUNT);
    self->devices = devices_counted;
    sched_getaffinity(0, sizeof(self->cpus), self->cpus);
    self->niceness = getpriority(PRIO_PROCESS, 0);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &self->limits[resource]);
}

/*
 * Output to a pipe goes through srun instead. Its reader, such as tee, dies
 * with the batch script, and a worker that then printed would die before it
 * saved.
 */
static bool is_passed_on(int fd)
{
    struct stat status;

    if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) < 0)
        return false;
    return (fd != STDOUT_FILENO && fd != STDERR_FILENO) ||
           !S_ISFIFO(status.st_mode);
}

struct handover *handover_create(void)
{
    struct handover *handover = xcalloc(1, sizeof(*handover));
    DIR *folder = opendir("/proc/self/fd");
    bool fits = folder != NULL;
    int fd;

    for (const struct dirent *entry; fits && (entry = readdir(folder));) {
        if (!parse_int(entry->d_name, 0, INT_MAX, &fd) || !is_passed_on(fd))
            continue;
        fits = handover->descriptor_count < MAX_DESCRIPTORS;
        if (fits)
            handover->descriptors[handover->descriptor_count++] = fd;
    }
    if (folder)
        closedir(folder);
    if (!fits) {
        free(handover);
        return NULL;
    }
    describe_self(handover);
    return handover;
}

bool handover_send(const struct handover *handover, int socket)
{
    return unix_send_descriptors(
               socket, handover, sizeof(*handover), handover->descriptors,
               handover->descriptor_count, 0) == sizeof(*handover);
}

bool handover_was_accepted(int socket)
{
    char answer;

    return recv(socket, &answer, 1, MSG_DONTWAIT) == 1 && answer == ACCEPTED;
}

static bool receive(int socket, struct handover *handover, int *received)
{
    struct iovec body = {handover, sizeof(*handover)};
    union rights rights;
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};

    if (fcntl(socket, F_SETFL, 0) < 0 ||
        recvmsg(socket, &message, MSG_WAITALL) != sizeof(*handover) ||
        (message.msg_flags & MSG_CTRUNC))
        return false;
    memcpy(received, CMSG_DATA(&rights.header),
           handover->descriptor_count * sizeof(int));
    return true;
}

/* The kernel grants only those CPUs that the step's cgroup has. */
static bool adopt_cpus_and_compare(const struct handover *sender)
{
    struct handover self = {0};

    sched_setaffinity(0, sizeof(sender->cpus), sender->cpus);
    describe_self(&self);
    return memcmp(self.namespace_ids, sender->namespace_ids,
                  sizeof(self.namespace_ids)) == 0 &&
           self.devices >= sender->devices &&
           CPU_EQUAL_S(sizeof(self.cpus), self.cpus, sender->cpus);
}

static bool read_variables(pid_t pid, struct strv *env)
{
    char *path = xasprintf("/proc/%d/environ", pid);
    size_t length = 0;
    char *entries = file_read(path, ENV_MAX_BYTES, &length);

    for (size_t at = 0; entries && at < length; at += strlen(entries + at) + 1)
        strv_push(env, entries + at);
    free(entries);
    free(path);
    return env->count > 0;
}

/*
 * Gives each received descriptor the sender's number. All first move above the
 * highest such number, so that none is overwritten.
 */
static bool place_descriptors(const struct handover *sender, int *received,
                              int *socket)
{
    int count = sender->descriptor_count, above = 0;

    for (int i = 0; i < count; i++)
        above = MAX(above, sender->descriptors[i] + 1);
    for (int i = 0; i <= count; i++) {
        int *fd = i < count ? &received[i] : socket;
        int moved = fcntl(*fd, F_DUPFD_CLOEXEC, above);

        if (moved < 0)
            return false;
        close(*fd);
        *fd = moved;
    }
    for (int i = 0; i < count; i++)
        if (dup2(received[i], sender->descriptors[i]) < 0 ||
            close(received[i]) < 0)
            return false;
    return true;
}

static void adopt_limits(const struct handover *sender)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        setrlimit(resource, &sender->limits[resource]);
    setpriority(PRIO_PROCESS, 0, sender->niceness);
}

bool handover_receive(int socket, struct strv *env)
{
    struct handover sender;
    int received[MAX_DESCRIPTORS];
    bool accepted = receive(socket, &sender, received) &&
                    adopt_cpus_and_compare(&sender) &&
                    read_variables(sender.pid, env);

    if (accepted)
        adopt_limits(&sender);
    accepted = accepted && place_descriptors(&sender, received, &socket) &&
               send(socket, &(char){ACCEPTED}, 1, MSG_NOSIGNAL) == 1;
    close(socket);
    return accepted;
}
