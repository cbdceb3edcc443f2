/*
 * Passes the store's questions on to the launchers that have a client's
 * address, and their answers back: see wire/store_message.h. It remembers no
 * question, because the store asks again until it has its answer.
 */
#include <stdlib.h>
#include <string.h>

#include "src/coordinator/state.h"
#include "src/util/xalloc.h"

struct route {
    char *address;
    struct member_record *member;
};

/* Sorted by address. Behind NAT, many nodes have the same one. */
struct routes {
    struct route *items;
    size_t count;
};

static int compare_routes(const void *a, const void *b)
{
    return strcmp(((const struct route *)a)->address,
                  ((const struct route *)b)->address);
}

static struct routes *routes_create(struct coordinator *coord)
{
    struct routes *routes = xcalloc(1, sizeof(*routes));
    size_t room = 0;

    for (EACH_MEMBER(member, &coord->roster)) {
        struct strv addresses = {0};

        store_client_addresses(member, &addresses);
        for (size_t i = 0; i < addresses.count; i++) {
            if (routes->count == room) {
                room = 2 * room + 1;
                routes->items =
                    xreallocarray(routes->items, room, sizeof(struct route));
            }
            routes->items[routes->count++] =
                (struct route){xstrdup(addresses.items[i]), member};
        }
        strv_clear(&addresses);
    }
    if (routes->count > 0)
        qsort(routes->items, routes->count, sizeof(struct route),
              compare_routes);
    return routes;
}

static void forget_routes(struct coordinator *coord)
{
    struct routes *routes = coord->services[RUN_SERVICE_STORE];

    for (size_t i = 0; i < routes->count; i++)
        free(routes->items[i].address);
    free(routes->items);
    free(routes);
    coord->services[RUN_SERVICE_STORE] = NULL;
}

/* The index of the first route whose address is not below this one. */
static size_t first_route_to(const struct routes *routes, const char *address)
{
    size_t low = 0, high = routes->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(routes->items[middle].address, address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void pass_question_on(struct coordinator *coord,
                             const struct member_record *asker,
                             struct message message)
{
    struct store_check *check = &message.store_check;

    if (!coord->services[RUN_SERVICE_STORE])
        coord->services[RUN_SERVICE_STORE] = routes_create(coord);

    const struct routes *routes = coord->services[RUN_SERVICE_STORE];
    size_t first = first_route_to(routes, check->client_address), end = first;
    while (end < routes->count &&
           strcmp(routes->items[end].address, check->client_address) == 0)
        end++;
    check->parts = (int)(end - first);
    for (check->part = 0; check->part < check->parts; check->part++)
        coordinator_send(coord, routes->items[first + check->part].member,
                         &message);
    /* That node has left the run. An answer without owners vouches for none. */
    if (check->parts == 0)
        coordinator_send(
            coord, asker,
            &(struct message){.type = MESSAGE_STORE_ANSWER,
                              .store_check = {check->id, .parts = 1}});
}

static void receive(struct coordinator *coord, struct member_record *member,
                    const struct message *message)
{
    if (!member->active ||
        (coord->phase != PHASE_RUNNING && coord->phase != PHASE_STOPPING))
        return;
    if (message->type == MESSAGE_STORE_QUESTION &&
        message->store_check.client_address)
        pass_question_on(coord, member, *message);
    else if (message->type == MESSAGE_STORE_ANSWER)
        coordinator_send(coord, coord->roster.members, message);
}

static void member_removed(struct coordinator *coord,
                           struct member_record *member)
{
    forget_routes(coord);
}

const struct coordinator_service store_coordinator_service = {
    .receive = receive,
    .member_removed = member_removed,
    .attempt_over = forget_routes,
    .destroy = forget_routes,
};
