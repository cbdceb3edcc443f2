#include "src/net/interface.h"

#include <ifaddrs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

struct network {
    union address base;
    int bits;
};

static bool network_parse(const char *text, struct network *network)
{
    const char *slash = strchr(text, '/');
    char *host = xstrndup(text, strcspn(text, "/"));
    bool valid = address_parse(host, &network->base);
    size_t length;

    free(host);
    if (!valid)
        return false;
    address_bytes(&network->base, &length);
    network->bits = (int)length * CHAR_BIT;
    return !slash || parse_int(slash + 1, 0, network->bits, &network->bits);
}

static bool network_has(const struct network *network,
                        const union address *address)
{
    size_t length;
    const unsigned char *base = address_bytes(&network->base, &length);
    const unsigned char *bytes = address_bytes(address, &length);

    if (address->any.sa_family != network->base.any.sa_family)
        return false;
    for (int bit = 0; bit < network->bits; bit++)
        if ((base[bit / CHAR_BIT] ^ bytes[bit / CHAR_BIT]) &
            (0x80 >> bit % CHAR_BIT))
            return false;
    return true;
}

/*
 * Lists the addresses of the interfaces that are up, IPv4 first, and leaves out
 * link-local ones. An item without a name ends the list.
 */
static struct interface *list_interfaces(void)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct ifaddrs *all = NULL;
    size_t count = 0;

    getifaddrs(&all);
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        count++;

    struct interface *list = xcalloc(count + 1, sizeof(*list)), *next = list;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct ifaddrs *entry = all; entry;
             entry = entry->ifa_next) {
            union address address = address_from(entry->ifa_addr);

            if (address.any.sa_family != families[i] ||
                !(entry->ifa_flags & IFF_UP) ||
                (families[i] == AF_INET6 &&
                 IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr)))
                continue;
            snprintf(next->name, sizeof(next->name), "%s", entry->ifa_name);
            next++->address = address;
        }
    }
    if (all)
        freeifaddrs(all);
    return list;
}

bool interface_is_valid(const char *choice)
{
    struct network network;

    return network_parse(choice, &network) ||
           (*choice && strlen(choice) < IF_NAMESIZE && !strpbrk(choice, "/ ,"));
}

static bool find(const char *name, const struct network *network,
                 struct interface *found)
{
    struct interface *list = list_interfaces(), *entry = list;

    while (*entry->name && !(network ? network_has(network, &entry->address)
                                     : streq(entry->name, name)))
        entry++;
    *found = *entry;
    free(list);
    return *found->name;
}

bool interface_find(const char *choice, struct interface *found)
{
    struct network network;

    return find(choice, network_parse(choice, &network) ? &network : NULL,
                found);
}

bool interface_holding(const union address *address, struct interface *found)
{
    size_t length;

    address_bytes(address, &length);
    return find(NULL, &(struct network){*address, (int)length * CHAR_BIT},
                found);
}

void interface_list_addresses(struct strv *addresses)
{
    struct interface *list = list_interfaces();

    for (const struct interface *entry = list; *entry->name; entry++)
        if (!address_is_loopback(&entry->address))
            strv_push(addresses, address_label(&entry->address).text);
    free(list);
}
