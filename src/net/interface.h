/* This host's network interfaces. */
#ifndef RANKRUN_NET_INTERFACE_H
#define RANKRUN_NET_INTERFACE_H

#include <net/if.h>
#include <stdbool.h>

#include "src/net/address.h"
#include "src/util/strv.h"

struct interface {
    char name[IF_NAMESIZE];
    union address address;
};

/* A choice is a name such as ib0, or a network such as 10.1.0.0/16. */
bool interface_is_valid(const char *choice);
bool interface_find(const char *choice, struct interface *found);

bool interface_holding(const union address *address, struct interface *found);

/* Adds, as text, each address at which another host might see this one. */
void interface_list_addresses(struct strv *addresses);

#endif
