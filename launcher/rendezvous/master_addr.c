#include "launcher/rendezvous/master_addr.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "src/net/endpoint.h"
#include "src/net/resolve.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define RESOLVE_WAIT_MS 1000

struct master_addr {
    struct event_base *base;
    void (*ready)(void *arg);
    void *arg;
    struct event *deadline;
    struct resolver *resolver; /* the look-up may outlast the deadline */
    bool waiting;

    char *name;           /* to look up; NULL if the choice needs no look-up */
    char *fallback;       /* for when the name is not used */
    struct strv expected; /* the host's addresses; none if the user named it */
    bool use_name;
};

/* The host that the user gave as the endpoint, if the store is there too. */
static const char *endpoint_host(const struct plan *plan,
                                 const struct run_state *run)
{
    bool named = plan->rdzv_mode == RDZV_MODE_STATIC ||
                 (plan->rdzv_mode == RDZV_MODE_SLURM && plan->all_nodes > 1 &&
                  plan_given(plan, OPT_MASTER_ADDR));

    if (!named || !run->placement.rank0_runs_coordinator)
        return NULL;

    const char *host = plan->hosts.items[0];
    /* A port other than the store's must belong to a tunnel or a proxy. */
    bool forwarded = plan->rdzv_mode == RDZV_MODE_STATIC &&
                     plan->ports[0] != run->store_port;
    if (run->placement.many_hosts && (forwarded || host_stays_local(host)))
        return NULL;
    return host;
}

static const char *numeric_address(const struct placement *placement)
{
    return placement->master_address ? placement->master_address : "localhost";
}

static const char *users_choice(const struct plan *plan,
                                const struct run_state *run)
{
    const char *host = endpoint_host(plan, run);

    return host ? host : run->placement.master_name;
}

const char *master_addr_presumed(const struct plan *plan,
                                 const struct run_state *run)
{
    const char *host = users_choice(plan, run);

    return host ? host : numeric_address(&run->placement);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct master_addr *master = arg;

    master->waiting = false;
    master->ready(master->arg);
}

static bool name_is_usable(const struct master_addr *master,
                           const struct resolve_result *result)
{
    bool usable = master->expected.count == 0;

    for (int i = 0; i < result->count; i++) {
        const union address *address = &result->addresses[i];

        if (address_is_loopback(address))
            return false;
        usable |= strv_contains(&master->expected, address_label(address).text);
    }
    return usable;
}

static void resolved_cb(const struct resolve_result *result, void *arg)
{
    struct master_addr *master = arg;

    master->resolver = NULL;
    if (!master->waiting)
        return;
    master->use_name = name_is_usable(master, result);
    if (!master->use_name)
        log_debug("%s does not lead other hosts to rank 0, so MASTER_ADDR is "
                  "%s",
                  master->name, master->fallback);
    timer_start(master->deadline, 0);
}

static void forget_choice(struct master_addr *master)
{
    resolve_cancel(master->resolver);
    event_del(master->deadline);
    free(master->name);
    free(master->fallback);
    strv_clear(&master->expected);
    master->resolver = NULL;
    master->name = master->fallback = NULL;
    master->waiting = master->use_name = false;
}

/* Rank 0's own node is sure to reach its IPv4 address, which fits a URL. */
static char *choose_fallback(const struct placement *placement)
{
    struct str_list own = placement->master_interfaces;

    if (placement->group_rank == 0 && own.count && !strchr(own.items[0], ':'))
        return xstrdup(own.items[0]);
    return xstrdup(numeric_address(placement));
}

void master_addr_choose(struct master_addr *master, const struct plan *plan,
                        const struct run_state *run)
{
    const struct placement *placement = &run->placement;
    const char *chosen = users_choice(plan, run);
    const char *name = chosen ? chosen : placement->master_node;
    /* A name server that has yet to answer must not delay every restart. */
    bool unanswered = master->resolver && !master->waiting;

    forget_choice(master);
    if (!placement->many_hosts || !name || !host_is_valid(name) ||
        host_is_numeric(name)) {
        master->fallback = xstrdup(master_addr_presumed(plan, run));
        return;
    }
    master->name = xstrdup(name);
    master->fallback = choose_fallback(placement);
    master->use_name = chosen != NULL;
    if (!chosen) {
        strv_push(&master->expected, numeric_address(placement));
        strv_push_list(&master->expected, placement->master_interfaces);
    }
    master->waiting = true;
    master->resolver = resolve_start(master->base, name, resolved_cb, master);
    timer_start(master->deadline, unanswered ? 0 : RESOLVE_WAIT_MS);
}

const char *master_addr_get(const struct master_addr *master)
{
    if (master->waiting)
        return NULL;
    return master->use_name ? master->name : master->fallback;
}

struct master_addr *master_addr_create(struct event_base *base,
                                       void (*ready)(void *arg), void *arg)
{
    struct master_addr *master = xcalloc(1, sizeof(*master));

    *master = (struct master_addr){.base = base, .ready = ready, .arg = arg};
    master->deadline = xcheck(evtimer_new(base, deadline_cb, master));
    return master;
}

void master_addr_destroy(struct master_addr *master)
{
    forget_choice(master);
    event_free(master->deadline);
    free(master);
}
