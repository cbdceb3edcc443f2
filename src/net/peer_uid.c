#include "net/peer_uid.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "net/address.h"
#include "util/descriptors.h"

static int kernel = -1;

void peer_uid_prepare(void)
{
    if (kernel < 0)
        kernel =
            socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* Finds the socket of this host that has these two ends. */
static bool describe_socket(const union address *own, const union address *peer,
                            struct inet_diag_msg *description)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof(request),
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = own->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = ~0U,
         .id = {.idiag_sport = htons(address_port(own)),
                .idiag_dport = htons(address_port(peer)),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    size_t length;
    const unsigned char *own_bytes = address_bytes(own, &length);
    const unsigned char *peer_bytes = address_bytes(peer, &length);

    memcpy(request.body.id.idiag_src, own_bytes, length);
    memcpy(request.body.id.idiag_dst, peer_bytes, length);

    /* Where there is no such connection, a listener on the port answers. */
    bool found =
        send(kernel, &request, sizeof(request), 0) > 0 &&
        recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply) &&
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
    if (peer.any.sa_family == AF_UNSPEC ||
        (kernel < 0 && descriptors_ran_out(errno)))
        return false;
    /* A closed socket has no inode, and its uid reads as root's. */
    if (describe_socket(&peer, &own, &other))
        return other.idiag_uid == geteuid() ||
               (other.idiag_uid == 0 && other.idiag_inode != 0);
    return !describe_socket(&own, &peer, &other) && address_is_local(&peer);
}
