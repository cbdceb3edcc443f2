/*
 * A host's name is no help here, since it often resolves to 127.0.1.1. The
 * evidence is in each member's join: the addresses of its interfaces, the
 * address that it dialed, and the one that the coordinator saw it call from.
 *
 * An address of the host's own that has carried a control connection is best.
 * Behind a tunnel or a proxy there is none, and we choose among the host's
 * interfaces: not an address that another host has too, such as docker0's, and
 * if possible one in a network that another host is in.
 */
#include "src/coordinator/addresses.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "src/net/endpoint.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* A host is compared with this many others, however large the run is. */
#define SAMPLE_HOSTS 8
/* Addresses that agree in this many bytes are taken to be in one network. */
#define IPV4_NETWORK_BYTES 2
#define IPV6_NETWORK_BYTES 6
#define MASTER_ADDRESSES_MAX 16

/* One member from each of the run's first few hosts. */
struct host_sample {
    const struct join *hosts[SAMPLE_HOSTS];
    int count;
};

/* The best address among a host's interfaces. */
struct own_address {
    const char *text; /* NULL if it has none that tells it from other hosts */
    bool reachable;   /* there is evidence that other hosts have a way to it */
};

/* Whether other hosts could use an address, which may be NULL. */
static bool is_routable(const char *address)
{
    return address && !host_stays_local(address);
}

static bool has_address(const struct join *join, const char *address)
{
    return str_list_contains(join->addresses, address);
}

/*
 * Returns NULL if the call came from the host that was dialed, or from a
 * tunnel.
 */
static const char *remote_source(const struct join *join)
{
    return is_routable(join->source_address) && join->dialed_address &&
                   !streq(join->source_address, join->dialed_address)
               ? join->source_address
               : NULL;
}

static bool calls_directly(const struct join *join)
{
    return has_address(join, remote_source(join));
}

/* The address that NAT or a proxy gave to its call, or NULL. */
static const char *translated_source(const struct join *join)
{
    return calls_directly(join) ? NULL : remote_source(join);
}

/* Containers on two hosts may have equal addresses, but call from two. */
static bool on_same_host(const struct join *a, const struct join *b)
{
    return str_list_equal(a->addresses, b->addresses) &&
           streq(translated_source(a), translated_source(b));
}

static bool dialed_address_of(const struct join *caller,
                              const struct join *owner)
{
    return has_address(owner, caller->dialed_address) &&
           !has_address(caller, caller->dialed_address);
}

static struct host_sample sample_hosts(const struct roster *roster)
{
    struct host_sample sample = {0};

    for (EACH_MEMBER(member, roster)) {
        int i = 0;

        while (i < sample.count &&
               !on_same_host(sample.hosts[i], &member->joined.join))
            i++;
        if (i == sample.count)
            sample.hosts[sample.count++] = &member->joined.join;
        if (sample.count == SAMPLE_HOSTS)
            break;
    }
    return sample;
}

static struct host_sample other_hosts(const struct host_sample *sample,
                                      const struct join *join)
{
    struct host_sample others = {0};

    for (int i = 0; i < sample->count; i++)
        if (!on_same_host(sample->hosts[i], join))
            others.hosts[others.count++] = sample->hosts[i];
    return others;
}

static bool is_used_by(const struct host_sample *others, const char *address)
{
    for (int i = 0; i < others->count; i++)
        if (has_address(others->hosts[i], address) ||
            streq(others->hosts[i]->source_address, address))
            return true;
    return false;
}

/* Adds the member's addresses that no other host has, IPv4 first. */
static void list_unique(const struct host_sample *others,
                        const struct join *join, struct strv *unique)
{
    for (size_t i = 0; i < join->addresses.count; i++) {
        const char *address = join->addresses.items[i];
        bool shared = false;

        for (int host = 0; host < others->count && !shared; host++)
            shared = has_address(others->hosts[host], address);
        if (!shared)
            strv_push(unique, address);
    }
}

static bool in_same_network(const char *a, const char *b)
{
    int family = strchr(a, ':') ? AF_INET6 : AF_INET;
    unsigned char first[sizeof(struct in6_addr)], second[sizeof(first)];

    return inet_pton(family, a, first) == 1 &&
           inet_pton(family, b, second) == 1 &&
           memcmp(first, second,
                  family == AF_INET ? IPV4_NETWORK_BYTES
                                    : IPV6_NETWORK_BYTES) == 0;
}

/* Of a host that calls directly, only the address that it calls from counts. */
static void list_networks(const struct host_sample *others,
                          struct strv *addresses)
{
    for (int i = 0; i < others->count; i++) {
        const struct join *other = others->hosts[i];

        if (calls_directly(other))
            strv_push(addresses, other->source_address);
        else
            strv_push_list(addresses, other->addresses);
    }
}

static struct own_address choose_by_network(const struct host_sample *others,
                                            const struct join *join,
                                            struct strv *strings)
{
    struct strv unique = {0}, theirs = {0};
    const char *near = NULL;

    list_unique(others, join, &unique);
    list_networks(others, &theirs);
    for (size_t i = 0; i < unique.count && !near; i++)
        for (size_t j = 0; j < theirs.count && !near; j++)
            if (in_same_network(unique.items[i], theirs.items[j]))
                near = unique.items[i];

    struct own_address own = {.reachable = near != NULL};
    if (unique.count)
        own.text = strv_push(strings, near ? near : unique.items[0]);
    strv_clear(&unique);
    strv_clear(&theirs);
    return own;
}

/* The list of strings owns the address that this returns. */
static struct own_address choose_own(const struct host_sample *others,
                                     const struct join *join,
                                     struct strv *strings)
{
    if (calls_directly(join))
        return (struct own_address){strv_push(strings, join->source_address),
                                    true};
    for (int i = 0; i < others->count; i++)
        if (dialed_address_of(others->hosts[i], join))
            return (struct own_address){
                strv_push(strings, others->hosts[i]->dialed_address), true};
    return choose_by_network(others, join, strings);
}

/* Whether the member was seen at an address that NAT gives to it alone. */
static bool has_public_address(const struct host_sample *others,
                               const struct join *join)
{
    if (join->runs_coordinator || !is_routable(join->source_address) ||
        is_used_by(others, join->source_address))
        return false;
    /* A caller that is seen at the address it dialed may be behind a proxy. */
    return remote_source(join) ||
           (others->count &&
            streq(others->hosts[0]->dialed_address, join->source_address));
}

static const char *choose_for_others(const struct host_sample *others,
                                     const struct join *join,
                                     struct own_address own)
{
    if (!own.reachable && has_public_address(others, join))
        return join->source_address;
    if (own.text)
        return own.text;
    return remote_source(join) ? remote_source(join) : join->node;
}

/*
 * Whether the member came to the master's port through another host's port of
 * the same number, as with docker run -p. The store shares that port.
 */
static bool came_through_same_port(const struct join *member,
                                   const struct join *master)
{
    return master->runs_coordinator && is_routable(member->dialed_address) &&
           !has_address(member, member->dialed_address) &&
           member->dialed_port == master->listen_port;
}

static const char *choose_master_address(const struct host_sample *others,
                                         const struct join *master,
                                         struct own_address own,
                                         const struct join *member)
{
    /* Behind NAT, a network that looks like the master's may be another one. */
    bool behind_nat = translated_source(member) != NULL;

    if (calls_directly(master))
        return master->source_address;
    if (dialed_address_of(member, master) ||
        (came_through_same_port(member, master) &&
         (behind_nat || !own.reachable)))
        return member->dialed_address;
    /*
     * No address tells the master's host apart, so use the one that others
     * dialed.
     */
    if (!own.text && others->count &&
        came_through_same_port(others->hosts[0], master))
        return others->hosts[0]->dialed_address;
    return choose_for_others(others, master, own);
}

static void assign_on_many_hosts(struct roster *roster)
{
    struct strv *strings = &roster->addresses;
    const struct join *master = &roster->members->joined.join;
    struct host_sample sample = sample_hosts(roster);
    struct host_sample others = other_hosts(&sample, master);
    struct own_address own = choose_own(&others, master, strings);
    const char *advertised = is_routable(master->advertised)
                                 ? strv_push(strings, master->advertised)
                                 : NULL;
    bool advertised_is_numeric = advertised && host_is_numeric(advertised);
    const char *node = strv_push(strings, master->node);

    list_unique(&others, master, &roster->master_interfaces);

    struct str_list unique = str_list_of(&roster->master_interfaces);
    unique.count = MIN(unique.count, MASTER_ADDRESSES_MAX);
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        const struct join *join = &member->joined.join;
        struct host_sample its_others = other_hosts(&sample, join);
        struct placement *placement = &member->placement;

        placement->many_hosts = true;
        placement->own_address = choose_own(&its_others, join, strings).text;
        if (advertised_is_numeric) {
            placement->master_address = advertised;
            continue;
        }
        placement->master_name = advertised;
        placement->master_address = strv_push(
            strings, choose_master_address(&others, master, own, join));
        if (strchr(placement->master_address, ':')) {
            placement->master_node = node;
            placement->master_interfaces = unique;
        }
    }
}

void addresses_assign(struct roster *roster)
{
    const struct join *master = &roster->members->joined.join;

    strv_clear(&roster->addresses);
    strv_clear(&roster->master_interfaces);
    for (EACH_ACTIVE_MEMBER(member, roster)) {
        if (!on_same_host(master, &member->joined.join)) {
            assign_on_many_hosts(roster);
            return;
        }
    }

    const char *address =
        strv_push(&roster->addresses,
                  master->advertised ? master->advertised : "localhost");
    for (EACH_ACTIVE_MEMBER(member, roster))
        member->placement.master_address = address;
}

bool join_is_behind_nat(const struct join *join)
{
    return !has_address(join, join->source_address) &&
           !host_is_loopback(join->source_address);
}

char *addresses_of_member(const struct roster *roster, const struct join *join)
{
    struct host_sample sample = sample_hosts(roster);
    struct host_sample others = other_hosts(&sample, join);
    struct strv strings = {0};

    if (others.count == 0 && !remote_source(join))
        return xstrdup("127.0.0.1");

    char *address = xstrdup(
        choose_for_others(&others, join, choose_own(&others, join, &strings)));
    strv_clear(&strings);
    return address;
}
