#include "src/net/free_port.h"

#include <unistd.h>

#include "src/util/random.h"

/*
 * A program cannot bind a port that we hold open for it. We therefore choose
 * from below the ephemeral ports, which the kernel could hand out before the
 * program binds ours.
 */
#define FIRST_PORT 10000
#define PORT_COUNT 10000
#define PORT_TRIES 100

static bool is_free(union address address, int port)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    address_set_port(&address, port);

    bool bound = bind(fd, &address.any, address_size(&address)) == 0;
    close(fd);
    return bound;
}

int free_port_find(const union address *host)
{
    for (int i = 0; i < PORT_TRIES; i++) {
        int port = FIRST_PORT + (int)(random_u32() % PORT_COUNT);

        if (is_free(*host, port))
            return port;
    }
    return 0;
}
