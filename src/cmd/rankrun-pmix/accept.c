/*
 * Keeps other users away from the PMIx server. libpmix listens on a TCP port of
 * the loopback address, and believes the user id that a client claims. It also
 * stops serving while any client is silent in its handshake. It has no hook for
 * new connections, so this program defines accept, which the dynamic linker
 * then gives to libpmix in place of libc's.
 */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/net/peer_uid.h"

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict size)
{
    int fd = accept4(listener, address, size, SOCK_CLOEXEC);

    if (fd < 0 || peer_is_own_user(fd))
        return fd;
    close(fd);
    /* After most other errors, libpmix would stop listening. */
    errno = EAGAIN;
    return -1;
}
