/*
 * Passes the store's questions on to the launchers that have a client's
 * address, and their answers back: see wire/store_message.h. It remembers no
 * question, because the store asks again until it has its answer.
 */
#include <stdlib.h>
#include <string.h>

#include "src/coordinator/service.h"
#include "src/util/xalloc.h"

struct route {
    char *address;
    const struct member_record *member;
};

struct store_relay {
    struct coordinator *coord;
    /*
     * These are listed at the first question, and sorted by address. Behind
     * NAT, many nodes have the same address.
     */
    struct route *routes;
    size_t count;
};

static int compare_routes(const void *a, const void *b)
{
    return strcmp(((const struct route *)a)->address,
                  ((const struct route *)b)->address);
}

static void list_routes(struct store_relay *relay)
{
    size_t room = 0;

    relay->count = 0;
    for (EACH_MEMBER_OF(member, relay->coord)) {
        struct strv addresses = {0};

        member_store_client_addresses(member, &addresses);
        for (size_t i = 0; i < addresses.count; i++) {
            if (relay->count == room) {
                room = 2 * room + 1;
                relay->routes =
                    xreallocarray(relay->routes, room, sizeof(struct route));
            }
            relay->routes[relay->count++] =
                (struct route){xstrdup(addresses.items[i]), member};
        }
        strv_clear(&addresses);
    }
    if (relay->count > 0)
        qsort(relay->routes, relay->count, sizeof(struct route),
              compare_routes);
}

static void forget_routes(void *state)
{
    struct store_relay *relay = state;

    for (size_t i = 0; i < relay->count; i++)
        free(relay->routes[i].address);
    free(relay->routes);
    *relay = (struct store_relay){.coord = relay->coord};
}

/* Returns the index of the first route whose address is not below this one. */
static size_t first_route_to(const struct store_relay *relay,
                             const char *address)
{
    size_t low = 0, high = relay->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (strcmp(relay->routes[middle].address, address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void pass_question_on(struct store_relay *relay,
                             const struct member_record *asker,
                             struct message message)
{
    struct store_check *check = &message.store_check;

    if (!relay->routes)
        list_routes(relay);

    size_t first = first_route_to(relay, check->client_address), end = first;
    while (end < relay->count &&
           streq(relay->routes[end].address, check->client_address))
        end++;
    check->parts = (int)(end - first);
    for (check->part = 0; check->part < check->parts; check->part++)
        coordinator_send(relay->coord,
                         relay->routes[first + check->part].member, &message);
    /* That node has left the run. An answer without owners vouches for none. */
    if (check->parts == 0)
        coordinator_send(
            relay->coord, asker,
            &(struct message){.type = MESSAGE_STORE_ANSWER,
                              .store_check = {check->id, .parts = 1}});
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct store_relay *relay = state;
    const struct member_record *rank0 =
        coordinator_roster(relay->coord)->members;

    if (!member->active || !coordinator_has_workers(relay->coord))
        return;
    if (message->type == MESSAGE_STORE_ANSWER)
        coordinator_send(relay->coord, rank0, message);
    else if (message->store_check.client_address)
        pass_question_on(relay, member, *message);
}

static void on_member_removed(void *state, const struct member_record *member)
{
    forget_routes(state);
}

static void *create(struct coordinator *coord)
{
    struct store_relay *relay = xcalloc(1, sizeof(*relay));

    relay->coord = coord;
    return relay;
}

const struct coordinator_service store_coordinator_service = {
    .messages =
        MESSAGE_BIT(MESSAGE_STORE_QUESTION) | MESSAGE_BIT(MESSAGE_STORE_ANSWER),
    .create = create,
    .destroy = free,
    .on_message = on_message,
    .on_member_removed = on_member_removed,
    .on_attempt_over = forget_routes,
};
