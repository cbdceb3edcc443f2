#include "launcher/rendezvous/shared_port.h"

#include <stdlib.h>
#include <unistd.h>

#include "launcher/rendezvous/step_addresses.h"
#include "src/net/endpoint.h"
#include "src/net/listener.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/channel.h"

_Static_assert(DOOR_GREETING_BYTES == STORE_GREETING_BYTES,
               "the store takes over the greeting that the door has read");

struct porch {
    struct event_base *base;
    const struct setup *setup;
    struct door *door;
    struct server *server;
    struct step_addresses *step_addresses; /* or NULL */
    struct store *store;
    int store_port;
    struct store_access *store_access;
    task_failed_f task_failed;
    void *arg;
};

static bool is_trusted_cb(int fd, void *arg)
{
    return store_access_is_possible(((struct porch *)arg)->store_access, fd);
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
        may_call_coordinator(porch, fd))
        server_adopt(porch->server, fd);
    else if (store_recognises(greeting))
        store_access_check(porch->store_access, fd, greeting);
    else
        close(fd);
}

int porch_open(struct porch *porch, int port)
{
    /* On one node too: scripts replace MASTER_ADDR with the node's own name. */
    struct door *door =
        door_open(porch->base, DOOR_EVERYWHERE, port,
                  &(struct door_handlers){greeted_cb, is_trusted_cb, porch});

    if (!door)
        return -1;
    door_close(porch->door);
    porch->door = door;
    return 0;
}

static void start_first_coordinator(struct porch *porch)
{
    struct gate gate = porch->setup->auth.gate;

    if (gate.rule == RULE_STEP) {
        step_addresses_destroy(porch->step_addresses);
        gate.step.origin_of = step_addresses_origin_of;
        gate.step.arg = porch->step_addresses =
            step_addresses_create(porch->base, porch->setup->plan);
    }
    porch->server = server_create(porch->base, &gate, NULL);
}

int porch_host(struct porch *porch, int port)
{
    if (porch_open(porch, port) < 0)
        return -1;
    if (!porch->server)
        start_first_coordinator(porch);
    server_on_task_failure(porch->server, porch->task_failed, porch->arg);
    return 0;
}

/* A successor is no laxer than the coordinator that admitted it. */
void porch_take_office(struct porch *porch, enum rule admitted_by,
                       const char *step_secret)
{
    struct gate gate = porch->setup->auth.gate;

    if (admitted_by == RULE_STEP && step_secret) {
        gate.rule = RULE_STEP;
        gate.step = (struct step_gate){.secret = step_secret};
    } else if (admitted_by == RULE_MUNGE &&
               (gate.rule == RULE_NONE || gate.rule == RULE_STEP)) {
        gate.rule = RULE_MUNGE;
        gate.munge = true;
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
        store_access_use(porch->store_access, porch->store);
    } else if (first && porch_open(porch, 0) < 0) {
        log_warning("cannot leave port %d to rank 0: %m", porch->store_port);
    }
    return (struct ports){porch->store_port, porch_port(porch)};
}

struct porch *porch_create(struct event_base *base, const struct setup *setup,
                           struct store_access *store_access,
                           task_failed_f task_failed, void *arg)
{
    struct porch *porch = xcalloc(1, sizeof(*porch));

    porch->base = base;
    porch->setup = setup;
    porch->store_access = store_access;
    porch->task_failed = task_failed;
    porch->arg = arg;
    return porch;
}

void porch_destroy(struct porch *porch)
{
    door_close(porch->door);
    server_destroy(porch->server);
    step_addresses_destroy(porch->step_addresses);
    store_destroy(porch->store);
    free(porch);
}
