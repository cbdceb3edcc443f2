#include "tests/bench/load.h"

#include <err.h>
#include <errno.h>
#include <event2/util.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "src/util/parse.h"

#define MAX_COUNT 100000

void load_fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    verrx(EXIT_FAILURE, format, args);
    va_end(args);
}

struct load load_from_arguments(char **argv)
{
    struct load load;
    struct rlimit files;
    int port;

    if (!address_parse(argv[1], &load.server) ||
        load.server.any.sa_family != AF_INET ||
        !parse_int(argv[2], 1, UINT16_MAX, &port) ||
        !parse_int(argv[3], 2, MAX_COUNT, &load.count))
        load_fail("expected an IPv4 address, a port and a count from 2 to %d",
                  MAX_COUNT);
    address_set_port(&load.server, port);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    return load;
}

static union address address_of_node(const struct load *load, int node)
{
    union address address = load->server;

    address.v4.sin_addr.s_addr =
        htonl(ntohl(address.v4.sin_addr.s_addr) + 1 + node);
    address_set_port(&address, 0);
    return address;
}

struct address_label load_node_address(const struct load *load, int node)
{
    union address address = address_of_node(load, node);

    return address_label(&address);
}

int load_connect(const struct load *load, int node)
{
    union address own = address_of_node(load, node);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0)
        load_fail("cannot open a socket: %m");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    if (bind(fd, &own.any, address_size(&own)) < 0)
        load_fail("cannot call from %s: %m", address_label(&own).text);
    if (connect(fd, &load->server.any, address_size(&load->server)) == 0) {
        evutil_make_socket_nonblocking(fd);
        return fd;
    }

    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}
