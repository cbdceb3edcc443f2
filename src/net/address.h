/* Socket addresses of either family. */
#ifndef RANKRUN_NET_ADDRESS_H
#define RANKRUN_NET_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

union address {
    struct sockaddr any; /* sa_family is AF_UNSPEC where there is none */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_label {
    char text[64];
};

/* This accepts only numeric hosts, so it never blocks. */
bool address_parse(const char *host, union address *address);

/* The numeric host, or "" if there is none. */
struct address_label address_label(const union address *address);

/* A family other than IPv4 or IPv6 gives an address with AF_UNSPEC. */
union address address_from(const struct sockaddr *socket_address);
union address address_of_socket(int fd);
union address address_of_peer(int fd);

socklen_t address_size(const union address *address);
int address_port(const union address *address);
void address_set_port(union address *address, int port);

/* The host part, in network order. */
const unsigned char *address_bytes(const union address *address,
                                   size_t *length);

bool address_same_host(const union address *a, const union address *b);
bool address_is_loopback(const union address *address);

/* Whether a connection to it would stay on this host. */
bool address_is_local(const union address *address);

/* Returns a non-blocking socket that has begun to connect, or -1 and errno. */
int address_connect(const union address *address);

/* Call this once that socket is writable. Returns 0, or the failure's errno. */
int connect_result(int fd);

#endif
