#include "launcher/meeting/step_addresses.h"

#include <stdlib.h>
#include <unistd.h>

#include "net/lookup.h"
#include "net/peer_uid.h"
#include "slurm/helper.h"
#include "util/background.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/xalloc.h"

/* A name server that is silent must not hold the step up for longer. */
#define LOOKUP_TIMEOUT_MS 2000
#define ANY_PORT 9

/* Until is_ready, all but the last three belong to the background thread. */
struct step_addresses {
    struct strv node_names;
    struct strv dialled_hosts; /* at which the launchers seek the coordinator */
    char *own_name;            /* for which they may ask Slurm too; or NULL */

    bool are_known;
    struct strv of_nodes;
    struct strv own_toward_nodes; /* by which this host reaches those */
    struct strv own_dialled;

    int64_t deadline_ms;
    bool is_ready;
    bool is_destroyed;
};

static void step_addresses_free(struct step_addresses *step)
{
    strv_clear(&step->node_names);
    strv_clear(&step->dialled_hosts);
    strv_clear(&step->of_nodes);
    strv_clear(&step->own_toward_nodes);
    strv_clear(&step->own_dialled);
    free(step->own_name);
    free(step);
}

/* Connecting a UDP socket sends nothing, but has the kernel pick a route. */
static void note_route_to(struct step_addresses *step, union address node)
{
    int fd = socket(node.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return;
    address_set_port(&node, ANY_PORT);
    if (connect(fd, &node.any, address_size(&node)) == 0) {
        union address own = address_of_socket(fd);

        if (!strv_contains(&step->own_toward_nodes, address_label(&own).text))
            strv_push(&step->own_toward_nodes, address_label(&own).text);
    }
    close(fd);
}

static bool look_up_node(struct step_addresses *step, const char *name)
{
    struct lookup_result found;

    lookup_now(name, &found);
    for (int i = 0; i < found.count; i++) {
        if (address_is_local(&found.addresses[i]))
            continue;
        strv_push(&step->of_nodes, address_label(&found.addresses[i]).text);
        note_route_to(step, found.addresses[i]);
    }
    return found.count > 0;
}

static void look_up_job(void *arg)
{
    struct step_addresses *step = arg;

    for (size_t i = 0; i < step->node_names.count; i++)
        if (!look_up_node(step, step->node_names.items[i]))
            return;
    step->are_known = step->node_names.count > 0;

    char *node_addr = step->are_known && step->own_name
                          ? slurm_node_address(step->own_name)
                          : NULL;
    if (node_addr)
        strv_take(&step->dialled_hosts, node_addr);
    for (size_t i = 0; step->are_known && i < step->dialled_hosts.count; i++) {
        struct lookup_result found;

        lookup_now(step->dialled_hosts.items[i], &found);
        for (int j = 0; j < found.count; j++)
            strv_push(&step->own_dialled,
                      address_label(&found.addresses[j]).text);
    }
}

static void looked_up_cb(void *arg)
{
    struct step_addresses *step = arg;

    step->is_ready = true;
    if (step->is_destroyed)
        step_addresses_free(step);
    else
        log_debug("the addresses of the step's nodes are %s",
                  step->are_known ? "known" : "not known, so any may call");
}

struct step_addresses *step_addresses_create(struct event_base *base,
                                             const struct plan *plan)
{
    const struct slurm_job *job = &plan->enclosing_job;
    struct step_addresses *step = xcalloc(1, sizeof(*step));

    strv_extend(&step->node_names, job->node_names.items);
    strv_extend(&step->dialled_hosts, plan->hosts.items);
    step->own_name = xstrdup(plan->first_node);
    step->deadline_ms = clock_now_ms() + LOOKUP_TIMEOUT_MS;
    background_run(base, look_up_job, looked_up_cb, step);
    return step;
}

void step_addresses_destroy(struct step_addresses *step)
{
    if (step && step->is_ready)
        step_addresses_free(step);
    else if (step)
        step->is_destroyed = true;
}

enum call_origin step_addresses_origin_of(int fd, void *arg)
{
    const struct step_addresses *step = arg;
    union address own = address_of_socket(fd), peer = address_of_peer(fd);

    if (address_is_loopback(&peer) || address_same_host(&own, &peer))
        return peer_is_own_user(fd) ? CALL_MAY_BE_FROM_STEP
                                    : CALL_IS_FROM_OUTSIDE;
    if (!step->is_ready)
        return clock_now_ms() < step->deadline_ms ? CALL_NOT_YET_KNOWN
                                                  : CALL_MAY_BE_FROM_STEP;

    struct address_label arrival = address_label(&own);
    bool is_other_network =
        step->of_nodes.count > 0 &&
        strv_contains(&step->own_dialled, arrival.text) &&
        !strv_contains(&step->own_toward_nodes, arrival.text);
    return !step->are_known || is_other_network ||
                   strv_contains(&step->of_nodes, address_label(&peer).text) ||
                   peer_is_own_user(fd)
               ? CALL_MAY_BE_FROM_STEP
               : CALL_IS_FROM_OUTSIDE;
}
