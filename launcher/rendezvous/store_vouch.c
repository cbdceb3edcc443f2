/*
 * NAT may have changed the client's address on the way, or the store's, so a
 * socket here fits a connection there if it has the same two ports and one of
 * the two addresses. One that has both addresses fits best. Where the client's
 * port has been changed too, nothing fits, and the owner is unknown.
 */
#include "launcher/rendezvous/store_vouch.h"

#include <stdlib.h>
#include <string.h>

#include "src/net/peer_uid.h"
#include "src/util/xalloc.h"

struct owner_search {
    const struct int_list *ports;
    union address client, store;
    bool has_own_connection; /* from any port */
    /* These two have an item for each port. */
    int *owners;
    int *best_fit; /* how many addresses that owner's socket has right */
};

static void visit_cb(const struct tcp_connection *found, void *arg)
{
    struct owner_search *search = arg;
    int owner = found->is_own_user ? OWNER_OWN_USER : OWNER_OTHER_USER;
    int fit = address_same_host(&found->local, &search->client) +
              address_same_host(&found->remote, &search->store);

    search->has_own_connection |= found->is_own_user && found->is_established;
    for (size_t i = 0; fit > 0 && i < search->ports->count; i++) {
        if (search->ports->items[i] != address_port(&found->local) ||
            fit < search->best_fit[i])
            continue;
        search->owners[i] =
            fit > search->best_fit[i] ? owner : MAX(search->owners[i], owner);
        search->best_fit[i] = fit;
    }
}

/* The zone in fe80::1%eth0 names an interface of the store's host. */
static union address parse_without_zone(const char *text)
{
    char *host = text ? xstrndup(text, strcspn(text, "%")) : NULL;
    union address address = {0};

    address_parse(host, &address);
    free(host);
    return address;
}

struct message store_vouch_answer(struct store_vouch *vouch,
                                  const struct store_check *question)
{
    size_t count = question->client_ports.count;
    struct owner_search search = {
        .ports = &question->client_ports,
        .client = parse_without_zone(question->client_address),
        .store = parse_without_zone(question->store_address),
        .owners = xcalloc(count + 1, sizeof(int)),
        .best_fit = xcalloc(count + 1, sizeof(int))};

    bool kernel_answers =
        tcp_connections_to_port(question->store_port, visit_cb, &search);
    bool is_own_address = address_is_local(&search.client);
    for (size_t i = 0; i < count; i++)
        vouch->calls_directly |=
            is_own_address && search.owners[i] == OWNER_OWN_USER;

    bool may_be_translated =
        !is_own_address && !vouch->calls_directly && search.has_own_connection;
    for (size_t i = 0; i < count; i++)
        if (search.best_fit[i] == 0 && (!kernel_answers || may_be_translated))
            search.owners[i] = OWNER_UNKNOWN;
    free(search.best_fit);
    return (struct message){.type = MESSAGE_STORE_ANSWER,
                            .store_check = {.id = question->id,
                                            .part = question->part,
                                            .parts = question->parts,
                                            .owners = {search.owners, count}}};
}
