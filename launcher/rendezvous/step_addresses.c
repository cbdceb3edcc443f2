#include "launcher/rendezvous/step_addresses.h"

#include <stdlib.h>
#include <unistd.h>

#include "src/net/peer_uid.h"
#include "src/net/resolve.h"
#include "src/slurm/lookup.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

/* A name server that is silent must not hold the step up for longer. */
#define RESOLVE_TIMEOUT_MS 2000
#define ANY_PORT 9

enum lookup_stage {
    RESOLVING_NAMES,
    NAMES_RESOLVED,
    /* Without MUNGE this takes seconds, so it waits until a call needs it. */
    ASKING_FOR_NODE_ADDR,
    ALL_KNOWN,
};

/*
 * A thread resolves the names. While it does, the loop may touch only the last
 * group of fields.
 */
struct step_addresses {
    struct strv node_names;
    struct strv dialed_hosts; /* at which the launchers seek the coordinator */
    char *own_name;           /* whose NodeAddr they may call too; or NULL */
    struct strv own_dialed;   /* the addresses of those two */

    /* The thread that asks for NodeAddr leaves these alone. */
    bool are_known;
    struct strv of_nodes;
    struct strv own_toward_nodes; /* by which this host reaches those */

    struct event_base *base;
    int64_t deadline_ms;
    enum lookup_stage stage;
    bool is_destroyed;
};

static void step_addresses_free(struct step_addresses *step)
{
    strv_clear(&step->node_names);
    strv_clear(&step->dialed_hosts);
    strv_clear(&step->of_nodes);
    strv_clear(&step->own_toward_nodes);
    strv_clear(&step->own_dialed);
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
    struct resolve_result found;

    resolve_now(name, &found);
    for (int i = 0; i < found.count; i++) {
        if (address_is_local(&found.addresses[i]))
            continue;
        strv_push(&step->of_nodes, address_label(&found.addresses[i]).text);
        note_route_to(step, found.addresses[i]);
    }
    return found.count > 0;
}

static void add_dialed(struct step_addresses *step, const char *host)
{
    struct resolve_result found;

    resolve_now(host, &found);
    for (int i = 0; i < found.count; i++)
        strv_push(&step->own_dialed, address_label(&found.addresses[i]).text);
}

static void resolve_names_job(void *arg)
{
    struct step_addresses *step = arg;

    for (size_t i = 0; i < step->node_names.count; i++)
        if (!look_up_node(step, step->node_names.items[i]))
            return;
    step->are_known = step->node_names.count > 0;
    for (size_t i = 0; step->are_known && i < step->dialed_hosts.count; i++)
        add_dialed(step, step->dialed_hosts.items[i]);
}

static void ask_for_node_addr_job(void *arg)
{
    struct step_addresses *step = arg;
    char *host = slurm_node_address(step->own_name);

    if (host)
        add_dialed(step, host);
    free(host);
}

static void job_done_cb(void *arg)
{
    struct step_addresses *step = arg;

    if (step->stage == RESOLVING_NAMES)
        log_debug("the addresses of the step's nodes are %s",
                  step->are_known ? "known" : "not known, so any may call");
    step->stage = step->stage == RESOLVING_NAMES && step->own_name
                      ? NAMES_RESOLVED
                      : ALL_KNOWN;
    if (step->is_destroyed)
        step_addresses_free(step);
}

struct step_addresses *step_addresses_create(struct event_base *base,
                                             const struct plan *plan)
{
    const struct slurm_job *job = &plan->enclosing_job;
    struct step_addresses *step = xcalloc(1, sizeof(*step));

    strv_extend(&step->node_names, job->node_names.items);
    strv_extend(&step->dialed_hosts, plan->hosts.items);
    step->own_name = xstrdup(plan->first_node);
    step->deadline_ms = clock_now_ms() + RESOLVE_TIMEOUT_MS;
    step->base = base;
    background_run(base, resolve_names_job, job_done_cb, step);
    return step;
}

void step_addresses_destroy(struct step_addresses *step)
{
    if (step && (step->stage == NAMES_RESOLVED || step->stage == ALL_KNOWN))
        step_addresses_free(step);
    else if (step)
        step->is_destroyed = true;
}

/* Judges a caller that has none of the nodes' addresses by where it arrived. */
static enum call_origin origin_by_network(struct step_addresses *step,
                                          const char *arrival)
{
    if (step->of_nodes.count == 0 ||
        strv_contains(&step->own_toward_nodes, arrival))
        return CALL_IS_FROM_OUTSIDE;
    if (step->stage == ASKING_FOR_NODE_ADDR)
        return CALL_NOT_YET_KNOWN;
    if (strv_contains(&step->own_dialed, arrival))
        return CALL_MAY_BE_FROM_STEP;
    if (step->stage == ALL_KNOWN)
        return CALL_IS_FROM_OUTSIDE;
    step->stage = ASKING_FOR_NODE_ADDR;
    background_run(step->base, ask_for_node_addr_job, job_done_cb, step);
    return CALL_NOT_YET_KNOWN;
}

enum call_origin step_addresses_origin_of(int fd, void *arg)
{
    struct step_addresses *step = arg;
    union address own = address_of_socket(fd), peer = address_of_peer(fd);

    if (peer_is_own_user(fd))
        return CALL_MAY_BE_FROM_STEP;
    if (address_is_loopback(&peer) || address_same_host(&own, &peer))
        return CALL_IS_FROM_OUTSIDE;
    if (step->stage == RESOLVING_NAMES)
        return clock_now_ms() < step->deadline_ms ? CALL_NOT_YET_KNOWN
                                                  : CALL_MAY_BE_FROM_STEP;
    if (!step->are_known ||
        strv_contains(&step->of_nodes, address_label(&peer).text))
        return CALL_MAY_BE_FROM_STEP;
    return origin_by_network(step, address_label(&own).text);
}
