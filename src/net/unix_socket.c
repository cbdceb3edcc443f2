#include "src/net/unix_socket.h"

#include <errno.h>
#include <event2/event.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define ACCEPT_RETRY_MS 100

struct unix_listener {
    int fd;
    struct event *readable, *retry;
    unix_accepted_f accepted;
    void *arg;
};

static socklen_t address_for(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s", name);
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           strlen(address->sun_path + 1);
}

/* An abstract socket has no permissions, so both ends check the other's uid. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

void unix_accept_all(struct unix_listener *listener)
{
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCKET_FLAGS)) >= 0;) {
        if (is_own_user(fd))
            listener->accepted(fd, listener->arg);
        else
            close(fd);
    }
    /*
     * If we cannot accept, the socket stays readable and would spin the loop.
     */
    if (errno == EAGAIN)
        event_add(listener->readable, NULL);
    else if (fd_ran_out(errno) && pending_connections_evict_oldest())
        timer_start(listener->retry, 0);
    else
        timer_start(listener->retry, ACCEPT_RETRY_MS);
}

static void accept_cb(evutil_socket_t fd, short events, void *listener)
{
    unix_accept_all(listener);
}

int unix_open_listening_socket(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = address_for(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 &&
                   listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

struct unix_listener *unix_listener_create(struct event_base *base, int fd,
                                           unix_accepted_f accepted, void *arg)
{
    struct unix_listener *listener = xcalloc(1, sizeof(*listener));

    *listener = (struct unix_listener){
        fd, xcheck(event_new(base, fd, EV_READ, accept_cb, listener)),
        xcheck(evtimer_new(base, accept_cb, listener)), accepted, arg};
    event_add(listener->readable, NULL);
    return listener;
}

struct unix_listener *unix_listen(struct event_base *base, const char *name,
                                  unix_accepted_f accepted, void *arg)
{
    int fd = unix_open_listening_socket(name);

    return fd < 0 ? NULL : unix_listener_create(base, fd, accepted, arg);
}

void unix_listener_close(struct unix_listener *listener)
{
    if (!listener)
        return;
    event_free(listener->readable);
    event_free(listener->retry);
    close(listener->fd);
    free(listener);
}

int unix_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = address_for(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, size) == 0 &&
                   is_own_user(fd)))
        return fd;
    close(fd);
    return -1;
}

ssize_t unix_send_descriptors(int socket, const void *bytes, size_t length,
                              const int *descriptors, size_t count, int flags)
{
    size_t size = count * sizeof(int);
    struct cmsghdr *control = xcalloc(1, CMSG_SPACE(size));
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(size)};

    control->cmsg_len = CMSG_LEN(size);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), descriptors, size);

    ssize_t sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL);
    int reason = errno;
    free(control);
    errno = reason;
    return sent;
}

void unix_list_names(const char *prefix, struct strv *names)
{
    FILE *table = fopen("/proc/net/unix", "re");
    char *line = NULL;
    size_t room = 0;

    while (table && getline(&line, &room, table) > 0) {
        char *found = strstr(line, " @");
        const char *name = found ? str_trim(found + strlen(" @")) : NULL;

        if (name && str_skip_prefix(name, prefix) &&
            !strv_contains(names, name))
            strv_push(names, name);
    }
    free(line);
    if (table)
        fclose(table);
}
