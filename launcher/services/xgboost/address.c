#include "launcher/services/xgboost/address.h"

#include <stdio.h>
#include <unistd.h>

#include "src/net/free_port.h"
#include "src/util/parse.h"

/* Connecting a datagram socket only chooses a route, and sends nothing. */
static bool find_source(union address target, union address *source)
{
    int fd = socket(target.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    address_set_port(&target, 1);

    bool found = connect(fd, &target.any, address_size(&target)) == 0;
    *source = address_of_socket(fd);
    close(fd);
    return found;
}

union address xgboost_own_host(const struct node_context *node,
                               const struct placement *placement)
{
    union address master, own;

    if (placement->many_hosts && *node->interface.name)
        return node->interface.address;
    if (address_parse(placement->own_address, &own))
        return own;
    if (!placement->many_hosts ||
        !address_parse(placement->master_address, &master) ||
        !find_source(master, &own))
        address_parse("127.0.0.1", &own);
    return own;
}

bool xgboost_address_find_free(const union address *host,
                               struct xgboost_address *address)
{
    *address =
        (struct xgboost_address){address_label(host), free_port_find(host)};
    return address->port != 0;
}

struct bytes xgboost_address_pack(const struct xgboost_address *address)
{
    struct bytes packed = {0};
    char text[sizeof(address->host.text) + 16];
    int length = snprintf(text, sizeof(text), "%s%c%d", address->host.text, 0,
                          address->port);

    bytes_append(&packed, text, length + 1);
    return packed;
}

bool xgboost_address_unpack(const struct bytes *joined, int index,
                            struct xgboost_address *address)
{
    const char *host = NULL, *port = NULL;
    size_t offset = 0;

    for (int i = 0; i <= index; i++) {
        host = bytes_next_text(joined, &offset);
        port = bytes_next_text(joined, &offset);
    }
    if (!host || !parse_int(port, 1, MAX_PORT, &address->port))
        return false;
    snprintf(address->host.text, sizeof(address->host.text), "%s", host);
    return true;
}
