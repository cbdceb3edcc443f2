#include "launcher/rendezvous/gloo_interface.h"

#include <event2/event.h>
#include <stdlib.h>

#include "src/net/resolve.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

/* A look-up that hangs here would hang in every worker too. */
#define RESOLVE_WAIT_MS 200

struct gloo {
    const struct node_context *node;
    struct resolver *resolver;
    struct event *deadline;
    void (*ready)(void *arg);
    void *arg;
    bool waiting;
    struct interface by_name; /* has no name if gloo would use loopback */
    struct interface by_route;
};

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct gloo *gloo = arg;

    gloo->waiting = false;
    gloo->ready(gloo->arg);
}

/* Like gloo, this takes the first address that can be bound. */
static void resolved_cb(const struct resolve_result *result, void *arg)
{
    struct gloo *gloo = arg;

    gloo->resolver = NULL;
    for (int i = 0; i < result->count; i++)
        if (address_is_loopback(&result->addresses[i]) ||
            interface_holding(&result->addresses[i], &gloo->by_name))
            break;
    timer_start(gloo->deadline, 0);
}

struct gloo *gloo_create(struct event_base *base,
                         const struct node_context *node,
                         void (*ready)(void *arg), void *arg)
{
    struct gloo *gloo = xcalloc(1, sizeof(*gloo));
    const struct process_info *process = node->plan->process;

    *gloo = (struct gloo){.node = node, .ready = ready, .arg = arg};
    gloo->deadline = xcheck(evtimer_new(base, deadline_cb, gloo));
    if (node->plan->all_nodes > 1 &&
        !env_get(process->env, "GLOO_SOCKET_IFNAME")) {
        gloo->waiting = true;
        gloo->resolver =
            resolve_start(base, process->hostname, resolved_cb, gloo);
        timer_start(gloo->deadline, RESOLVE_WAIT_MS);
    }
    return gloo;
}

void gloo_destroy(struct gloo *gloo)
{
    resolve_cancel(gloo->resolver);
    event_free(gloo->deadline);
    free(gloo);
}

bool gloo_is_ready(const struct gloo *gloo)
{
    return !gloo->waiting;
}

const char *gloo_interface(struct gloo *gloo, const struct placement *placement,
                           union address own)
{
    const char *chosen = gloo->node->interface.name;

    if (!placement->many_hosts)
        return NULL;
    if (*chosen)
        return streq(chosen, gloo->by_name.name) ? NULL : chosen;
    if (*gloo->by_name.name)
        return NULL;
    if ((own.any.sa_family == AF_UNSPEC || address_is_loopback(&own)) &&
        !address_parse(placement->own_address, &own))
        return NULL;
    return interface_holding(&own, &gloo->by_route) ? gloo->by_route.name
                                                    : NULL;
}
