#include "net/beacon.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/random.h"
#include "util/text.h"

#define PREFIX "rankrun-beacon-"
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define BACKLOG 16

static socklen_t address_for(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, PREFIX "%s",
             name);
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           strlen(address->sun_path + 1);
}

static int keep_if(bool good, int fd)
{
    if (!good && fd >= 0) {
        close(fd);
        errno = EACCES;
    }
    return good ? fd : -1;
}

/* Anyone may take any name, and call it. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

int beacon_open(void)
{
    struct sockaddr_un address;
    char name[17];

    random_hex(name, sizeof(name));

    socklen_t size = address_for(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    return keep_if(fd >= 0 &&
                       bind(fd, (struct sockaddr *)&address, size) == 0 &&
                       listen(fd, BACKLOG) == 0,
                   fd);
}

int beacon_accept(int beacon)
{
    int fd = accept4(beacon, NULL, NULL, SOCKET_FLAGS);

    return keep_if(fd >= 0 && is_own_user(fd), fd);
}

int beacon_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = address_for(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);

    return keep_if(fd >= 0 &&
                       connect(fd, (struct sockaddr *)&address, size) == 0 &&
                       is_own_user(fd),
                   fd);
}

void beacon_list(struct strv *names)
{
    FILE *table = fopen("/proc/net/unix", "re");
    char *line = NULL;
    size_t room = 0;

    while (table && getline(&line, &room, table) > 0) {
        char *found = strstr(line, " @" PREFIX);
        const char *name =
            found ? text_trim(found + strlen(" @" PREFIX)) : NULL;

        if (name && !strv_contains(names, name))
            strv_push(names, name);
    }
    free(line);
    if (table)
        fclose(table);
}
