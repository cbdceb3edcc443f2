#include "launcher/rendezvous/shared_port.h"

#include <stdlib.h>
#include <unistd.h>

#include "launcher/rendezvous/step_addresses.h"
#include "src/net/endpoint.h"
#include "src/net/listener.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "src/wire/channel.h"

_Static_assert(LISTENER_GREETING_BYTES == STORE_GREETING_BYTES,
               "the store takes over the greeting that the listener has read");

struct shared_port {
    struct event_base *base;
    const struct node_context *node;
    struct listener *listener;
    struct listener *old_listener; /* on the port that rank 0 is to get */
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
    return store_access_is_possible(((struct shared_port *)arg)->store_access,
                                    fd);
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
static bool may_call_coordinator(const struct shared_port *shared_port, int fd)
{
    if (!is_private_to_host(shared_port->node->plan))
        return true;

    union address peer = address_of_peer(fd);
    return peer.any.sa_family != AF_UNSPEC && address_is_local(&peer);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct shared_port *shared_port = arg;

    if (shared_port->server && channel_is_greeting(greeting) &&
        may_call_coordinator(shared_port, fd))
        server_adopt(shared_port->server, fd);
    else if (store_recognises(greeting))
        store_access_check(shared_port->store_access, fd, greeting);
    else
        close(fd);
}

int shared_port_open(struct shared_port *shared_port, int port)
{
    /*
     * Even one node listens on all addresses, since some scripts replace
     * MASTER_ADDR with the node's own name.
     */
    struct listener *listener = listener_open(
        shared_port->base, LISTEN_ON_ALL, port,
        &(struct listener_handlers){greeted_cb, is_trusted_cb, shared_port});

    if (!listener)
        return -1;
    shared_port_close_old(shared_port);
    shared_port->old_listener = shared_port->listener;
    shared_port->listener = listener;
    /* Our coordinator's members know only the old port until the run starts. */
    if (!shared_port->server || !shared_port->store_port)
        shared_port_close_old(shared_port);
    return 0;
}

void shared_port_close_old(struct shared_port *shared_port)
{
    listener_close(shared_port->old_listener);
    shared_port->old_listener = NULL;
}

static void start_first_coordinator(struct shared_port *shared_port)
{
    struct auth_policy policy = shared_port->node->auth.policy;

    if (policy.method == AUTH_STEP) {
        step_addresses_destroy(shared_port->step_addresses);
        policy.step.origin_of = step_addresses_origin_of;
        policy.step.arg = shared_port->step_addresses =
            step_addresses_create(shared_port->base, shared_port->node->plan);
    }
    shared_port->server = server_create(shared_port->base, &policy, NULL);
}

int shared_port_host_coordinator(struct shared_port *shared_port, int port)
{
    if ((port == 0 || port != shared_port_number(shared_port)) &&
        shared_port_open(shared_port, port) < 0)
        return -1;
    if (!shared_port->server)
        start_first_coordinator(shared_port);
    server_on_task_failure(shared_port->server, shared_port->task_failed,
                           shared_port->arg);
    return 0;
}

/*
 * A new coordinator demands at least the method by which the old one admitted
 * this launcher.
 */
void shared_port_become_coordinator(struct shared_port *shared_port,
                                    enum auth_method admitted_by,
                                    const char *step_secret)
{
    struct auth_policy policy = shared_port->node->auth.policy;

    if (admitted_by == AUTH_STEP && step_secret) {
        policy.method = AUTH_STEP;
        policy.step = (struct step_policy){.secret = step_secret};
    } else if (admitted_by == AUTH_MUNGE &&
               (policy.method == AUTH_NONE || policy.method == AUTH_STEP)) {
        policy.method = AUTH_MUNGE;
        policy.munge = true;
    }
    server_destroy(shared_port->server);
    shared_port->server = server_create(shared_port->base, &policy, NULL);
    server_only_continue(shared_port->server);
}

void shared_port_stop_coordinator(struct shared_port *shared_port)
{
    server_destroy(shared_port->server);
    shared_port->server = NULL;
}

int shared_port_number(const struct shared_port *shared_port)
{
    return shared_port->listener ? listener_port(shared_port->listener) : 0;
}

struct server *shared_port_server(const struct shared_port *shared_port)
{
    return shared_port->server;
}

/*
 * Rank 0 gets the port that its user has named, or that is the Slurm step's, if
 * that is ours. But in a run that may lose nodes, which has a timeout_ms, we
 * stay where members that return or come late will look for us.
 */
static void choose_port_for_rank_0(struct shared_port *shared_port,
                                   const struct run_state *run)
{
    if (!run->timeout_ms && shared_port->server &&
        shared_port->node->plan->rdzv_mode != RDZV_MODE_C10D) {
        shared_port->store_port = shared_port_number(shared_port);
        if (shared_port_open(shared_port, 0) < 0)
            log_warning("cannot leave port %d to rank 0: %m",
                        shared_port->store_port);
        return;
    }

    struct listener *free_port = listener_open(
        shared_port->base, LISTEN_ON_ALL, 0,
        &(struct listener_handlers){greeted_cb, is_trusted_cb, shared_port});
    if (free_port)
        shared_port->store_port = listener_port(free_port);
    else
        log_warning("cannot find a port for rank 0: %m");
    listener_close(free_port);
}

struct ports shared_port_prepare_store(struct shared_port *shared_port,
                                       const struct run_state *run)
{
    if (shared_port->node->serves_store) {
        shared_port->store_port = shared_port_number(shared_port);
        /* The last store's silent clients would pile up over the attempts. */
        listener_close_trusted(shared_port->listener);
        store_destroy(shared_port->store);
        shared_port->store = store_create(shared_port->base);
        store_access_use(shared_port->store_access, shared_port->store);
    } else if (!shared_port->store_port) {
        choose_port_for_rank_0(shared_port, run);
    }
    return (struct ports){shared_port->store_port,
                          shared_port_number(shared_port)};
}

struct shared_port *shared_port_create(struct event_base *base,
                                       const struct node_context *node,
                                       struct store_access *store_access,
                                       task_failed_f task_failed, void *arg)
{
    struct shared_port *shared_port = xcalloc(1, sizeof(*shared_port));

    shared_port->base = base;
    shared_port->node = node;
    shared_port->store_access = store_access;
    shared_port->task_failed = task_failed;
    shared_port->arg = arg;
    return shared_port;
}

void shared_port_destroy(struct shared_port *shared_port)
{
    listener_close(shared_port->listener);
    shared_port_close_old(shared_port);
    server_destroy(shared_port->server);
    step_addresses_destroy(shared_port->step_addresses);
    store_destroy(shared_port->store);
    free(shared_port);
}
