#include "launcher/meeting/porch.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/door.h"
#include "net/endpoint.h"
#include "net/peer_uid.h"
#include "store/store.h"
#include "util/log.h"
#include "util/xalloc.h"
#include "wire/channel.h"

_Static_assert(DOOR_GREETING_BYTES == STORE_GREETING_BYTES,
               "the store takes over the greeting that the door has read");

struct porch {
    struct event_base *base;
    const struct setup *setup;
    struct door *door;
    struct server *server;
    struct store *store;
    int store_port;
    void *allowed; /* a tsearch tree of addresses as text */
    bool refusal_logged;
    task_failed_f task_failed;
    void *arg;
};

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* PyTorch's client cannot authenticate, so its origin has to do. */
static bool may_use_store(int fd, void *arg)
{
    const struct porch *porch = arg;

    if (!porch->store)
        return false;

    union address own = address_of_socket(fd), peer = address_of_peer(fd);
    if (!address_is_loopback(&peer) && !address_same_host(&own, &peer) &&
        tfind(address_label(&peer).text, &porch->allowed, compare_texts))
        return true;
    return peer_is_own_user(fd);
}

static void refuse_at_store(struct porch *porch, int fd)
{
    union address peer = address_of_peer(fd);

    if (porch->store && !porch->refusal_logged) {
        porch->refusal_logged = true;
        log_warning("the store turned away a client at %s, which is another "
                    "user's or on no node of this run; if it is yours, give "
                    "--no-store",
                    address_label(&peer).text);
    }
}

/* Whether the run has one node, and the user has named no outward address. */
static bool is_private_to_host(const struct plan *plan)
{
    const char *local_name = plan_text(plan, OPT_LOCAL_ADDR);

    return plan->all_nodes == 1 && host_is_localhost(plan->hosts.items[0]) &&
           (!local_name ||
            host_is_localhost(endpoint_of_host(local_name).host)) &&
           !plan_text(plan, OPT_INTERFACE);
}

/* Other hosts have no business with a private run, so they get no handshake. */
static bool may_call_coordinator(const struct porch *porch, int fd)
{
    if (!is_private_to_host(porch->setup->plan))
        return true;

    union address peer = address_of_peer(fd);
    return peer.any.sa_family != AF_UNSPEC && address_is_local(&peer);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct porch *porch = arg;

    if (porch->server && channel_is_greeting(greeting) &&
        may_call_coordinator(porch, fd)) {
        server_adopt(porch->server, fd);
        return;
    }
    if (store_recognises(greeting)) {
        if (may_use_store(fd, porch)) {
            store_adopt(porch->store, fd, greeting);
            return;
        }
        refuse_at_store(porch, fd);
    }
    close(fd);
}

int porch_open(struct porch *porch, int port)
{
    /* On one node too: scripts replace MASTER_ADDR with the node's own name. */
    struct door *door =
        door_open(porch->base, DOOR_EVERYWHERE, port,
                  &(struct door_handlers){greeted_cb, may_use_store, porch});

    if (!door)
        return -1;
    door_close(porch->door);
    porch->door = door;
    return 0;
}

int porch_host(struct porch *porch, int port)
{
    if (porch_open(porch, port) < 0)
        return -1;
    if (!porch->server)
        porch->server = server_create(porch->base, &porch->setup->gate, NULL);
    server_on_task_failure(porch->server, porch->task_failed, porch->arg);
    return 0;
}

/* A successor is no laxer than the coordinator that admitted it. */
void porch_take_office(struct porch *porch, enum rule admitted_by)
{
    struct gate gate = porch->setup->gate;

    if (admitted_by == RULE_MUNGE && gate.rule == RULE_NONE) {
        gate.rule = RULE_MUNGE;
        gate.munge = true;
        gate.owner = getuid();
    }
    server_destroy(porch->server);
    porch->server = server_create(porch->base, &gate, NULL);
}

void porch_leave_office(struct porch *porch)
{
    server_destroy(porch->server);
    porch->server = NULL;
}

int porch_port(const struct porch *porch)
{
    return porch->door ? door_port(porch->door) : 0;
}

struct server *porch_server(const struct porch *porch)
{
    return porch->server;
}

void porch_allow(struct porch *porch, const char *addresses)
{
    struct strv list = {0};

    strv_split(&list, addresses, ",");
    for (size_t i = 0; i < list.count; i++)
        if (!tfind(list.items[i], &porch->allowed, compare_texts))
            xcheck(tsearch(xstrdup(list.items[i]), &porch->allowed,
                           compare_texts));
    strv_clear(&list);
}

struct ports porch_prepare_store(struct porch *porch)
{
    bool first = porch->store_port == 0;

    if (first)
        porch->store_port = porch_port(porch);
    if (porch->setup->serves_store) {
        /* They were the last store's, and would pile up over the attempts. */
        door_dismiss_trusted(porch->door);
        store_destroy(porch->store);
        porch->store = store_create(porch->base);
    } else if (first && porch_open(porch, 0) < 0) {
        log_warning("cannot leave port %d to rank 0: %m", porch->store_port);
    }
    return (struct ports){porch->store_port, porch_port(porch)};
}

struct porch *porch_create(struct event_base *base, const struct setup *setup,
                           task_failed_f task_failed, void *arg)
{
    struct porch *porch = xcalloc(1, sizeof(*porch));

    porch->base = base;
    porch->setup = setup;
    porch->task_failed = task_failed;
    porch->arg = arg;
    peer_uid_prepare();
    return porch;
}

void porch_destroy(struct porch *porch)
{
    door_close(porch->door);
    server_destroy(porch->server);
    store_destroy(porch->store);
    tdestroy(porch->allowed, free);
    free(porch);
}
