#include "src/net/peer_uid.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "src/net/address.h"
#include "src/util/fd.h"

/* The kernel sends no larger part of a dump than we have offered room for. */
#define DUMP_PART_BYTES 8192

/* The states of a connection that the other end has not yet closed. */
#define OPEN_STATES \
    (1U << TCP_ESTABLISHED | 1U << TCP_FIN_WAIT1 | 1U << TCP_FIN_WAIT2)

struct diag_request {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

static int diag_fd = -1;

void peer_uid_prepare(void)
{
    if (diag_fd < 0)
        diag_fd =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

static struct diag_request request_for(int family, int flags)
{
    return (struct diag_request){
        {.nlmsg_len = sizeof(struct diag_request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST | flags},
        {.sdiag_family = family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
}

/* A closed socket has no inode, and its uid may read as root's. */
static bool is_own_user(const struct inet_diag_msg *socket)
{
    return socket->idiag_uid == 0 ? socket->idiag_inode != 0
                                  : socket->idiag_uid == geteuid();
}

/* Finds the socket of this host that has these two ends. */
static bool describe_socket(const union address *own, const union address *peer,
                            struct inet_diag_msg *description)
{
    struct diag_request request = request_for(own->any.sa_family, 0);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    size_t length;
    const unsigned char *own_bytes = address_bytes(own, &length);
    const unsigned char *peer_bytes = address_bytes(peer, &length);

    request.body.id.idiag_sport = htons(address_port(own));
    request.body.id.idiag_dport = htons(address_port(peer));
    memcpy(request.body.id.idiag_src, own_bytes, length);
    memcpy(request.body.id.idiag_dst, peer_bytes, length);

    /* Where there is no such connection, a listener on the port answers. */
    bool found =
        send(diag_fd, &request, sizeof(request), 0) > 0 &&
        recv(diag_fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
        reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
        reply.body.idiag_state != TCP_LISTEN;
    if (found)
        *description = reply.body;
    return found;
}

bool peer_is_own_user(int fd)
{
    union address own = address_of_socket(fd), peer = address_of_peer(fd);
    struct inet_diag_msg other;

    peer_uid_prepare();
    if (peer.any.sa_family == AF_UNSPEC || (diag_fd < 0 && fd_ran_out(errno)))
        return false;
    if (describe_socket(&peer, &own, &other))
        return is_own_user(&other);
    return !describe_socket(&own, &peer, &other) && address_is_local(&peer);
}

static union address address_of_end(int family, const uint32_t words[4],
                                    uint16_t port)
{
    union address address = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = port}};

    memcpy(&address.v6.sin6_addr, words, sizeof(address.v6.sin6_addr));
    if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;
    return (union address){
        .v4 = {AF_INET, port, .sin_addr = {words[family == AF_INET ? 0 : 3]}}};
}

/* The kernel fills each part while we read the one before, so nothing waits. */
static bool dump_family(int family, int port,
                        void (*visit)(const struct tcp_connection *, void *),
                        void *arg)
{
    struct diag_request request = request_for(family, NLM_F_DUMP);
    _Alignas(struct nlmsghdr) char part[DUMP_PART_BYTES];

    request.body.idiag_states = OPEN_STATES;
    request.body.id.idiag_dport = htons(port);
    if (send(diag_fd, &request, sizeof(request), 0) < 0)
        return false;
    for (ssize_t left;
         (left = recv(diag_fd, part, sizeof(part), MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *header = (struct nlmsghdr *)part;
             NLMSG_OK(header, left); header = NLMSG_NEXT(header, left)) {
            const struct inet_diag_msg *found = NLMSG_DATA(header);

            /* The last message holds the dump's error number. */
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return *(const int *)NLMSG_DATA(header) == 0;
            visit(
                &(struct tcp_connection){
                    address_of_end(family, found->id.idiag_src,
                                   found->id.idiag_sport),
                    address_of_end(family, found->id.idiag_dst,
                                   found->id.idiag_dport),
                    is_own_user(found), found->idiag_state == TCP_ESTABLISHED},
                arg);
        }
    }
    return false;
}

bool tcp_connections_to_port(int port,
                             void (*visit)(const struct tcp_connection *found,
                                           void *arg),
                             void *arg)
{
    peer_uid_prepare();

    bool has_answered = dump_family(AF_INET, port, visit, arg);
    /* A kernel without IPv6 has no such connections. */
    dump_family(AF_INET6, port, visit, arg);
    return has_answered;
}
