#include "src/net/address.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "src/net/interface.h"

union address address_from(const struct sockaddr *socket_address)
{
    union address address = {0};

    if (socket_address && socket_address->sa_family == AF_INET)
        memcpy(&address, socket_address, sizeof(address.v4));
    if (socket_address && socket_address->sa_family == AF_INET6)
        memcpy(&address, socket_address, sizeof(address.v6));
    return address;
}

bool address_parse(const char *host, union address *address)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST,
                             .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;

    if (!host || getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    *address = address_from(found->ai_addr);
    freeaddrinfo(found);
    return true;
}

struct address_label address_label(const union address *address)
{
    struct address_label label = {""};

    getnameinfo(&address->any, address_size(address), label.text,
                sizeof(label.text), NULL, 0, NI_NUMERICHOST);
    return label;
}

static union address address_of(int fd, bool of_peer)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *any = (struct sockaddr *)&storage;
    socklen_t size = sizeof(storage);

    if (of_peer)
        getpeername(fd, any, &size);
    else
        getsockname(fd, any, &size);
    return address_from(any);
}

union address address_of_socket(int fd)
{
    return address_of(fd, false);
}

union address address_of_peer(int fd)
{
    return address_of(fd, true);
}

static bool is_v6(const union address *address)
{
    return address->any.sa_family == AF_INET6;
}

socklen_t address_size(const union address *address)
{
    return is_v6(address) ? sizeof(address->v6) : sizeof(address->v4);
}

int address_port(const union address *address)
{
    return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(union address *address, int port)
{
    *(is_v6(address) ? &address->v6.sin6_port : &address->v4.sin_port) =
        htons(port);
}

const unsigned char *address_bytes(const union address *address, size_t *length)
{
    *length = is_v6(address) ? sizeof(struct in6_addr) : sizeof(struct in_addr);
    return is_v6(address) ? address->v6.sin6_addr.s6_addr
                          : (const unsigned char *)&address->v4.sin_addr;
}

bool address_same_host(const union address *a, const union address *b)
{
    size_t length;
    const unsigned char *first = address_bytes(a, &length);
    const unsigned char *second = address_bytes(b, &length);

    return a->any.sa_family == b->any.sa_family &&
           memcmp(first, second, length) == 0;
}

bool address_is_loopback(const union address *address)
{
    if (is_v6(address))
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return address->any.sa_family == AF_INET &&
           ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
               IN_LOOPBACKNET;
}

bool address_is_local(const union address *address)
{
    static const unsigned char wildcard[sizeof(struct in6_addr)];
    struct interface holder;
    size_t length;
    const unsigned char *bytes = address_bytes(address, &length);

    return address_is_loopback(address) ||
           memcmp(bytes, wildcard, length) == 0 ||
           interface_holding(address, &holder);
}

int address_connect(const union address *address)
{
    int fd = socket(address->any.sa_family,
                    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, &address->any, address_size(address)) == 0 ||
        errno == EINPROGRESS)
        return fd;

    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

int connect_result(int fd)
{
    int reason = 0;
    socklen_t size = sizeof(reason);

    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &reason, &size) < 0)
        return errno;

    /*
     * A connection to a free local port can get that same port as its source,
     * and so reach itself.
     */
    union address own = address_of_socket(fd), peer = address_of_peer(fd);
    if (reason == 0 && address_same_host(&own, &peer) &&
        address_port(&own) == address_port(&peer)) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        return ECONNREFUSED;
    }
    return reason;
}
