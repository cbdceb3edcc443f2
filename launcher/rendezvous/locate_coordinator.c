#include "launcher/rendezvous/locate_coordinator.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/net/endpoint.h"
#include "src/net/resolve.h"
#include "src/slurm/helper.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Most steps meet sooner, and then slurmctld is spared the question. */
#define ASK_SLURM_AFTER_MS 200
#define BIND_RETRY_MS 100
#define LOOKUP_RETRY_MS 1000
/* For whoever holds our port to show that it is a coordinator, or to leave. */
#define BUSY_PORT_PATIENCE_MS 3000

struct slurm_query {
    struct finder *finder; /* NULL once it is gone */
    char *node;
    char *address;
};

struct finder {
    struct event_base *base;
    const struct setup *setup;
    const struct plan *plan;
    struct porch *porch;
    struct finder_handlers handlers;
    struct dialer *dialer;
    struct lookup *lookup;
    struct slurm_query *query;
    struct event *step, *ask_slurm, *reminder, *deadline;
    int64_t reminder_gap_ms;
    bool owns_address;
    int64_t busy_since_ms;
};

static void fail(struct finder *finder, enum cause_kind kind, char *message)
{
    finder->handlers.failed(kind, message, finder->handlers.arg);
    free(message);
}

static void host_here(struct finder *finder)
{
    finder->handlers.found(NULL, finder->handlers.arg);
}

/* Workers of a one-node c10d run are never promised the endpoint's port. */
static bool may_take_any_port(const struct finder *finder)
{
    return finder->owns_address && finder->plan->meeting == MEET_C10D &&
           finder->plan->all_nodes == 1 && finder->plan->tasks == 1;
}

static void fail_to_listen(struct finder *finder, int reason)
{
    char *where = plan_describe_coordinator(finder->plan);
    char *message =
        xasprintf("%s cannot listen at %s: %s%s", finder->setup->node, where,
                  strerror(reason),
                  descriptors_ran_out(reason) ? "" : "; choose another port");

    free(where);
    fail(finder, CAUSE_REFUSED, message);
}

static void host_on_first_free(struct finder *finder, const int *ports,
                               int count)
{
    for (int i = 0; i < count; i++) {
        if (porch_host(finder->porch, ports[i]) == 0) {
            host_here(finder);
            return;
        }
    }
    fail_to_listen(finder, errno);
}

static void dialled_cb(const struct dial_success *success, void *arg)
{
    struct finder *finder = arg;

    if (may_take_any_port(finder) && !success->welcome->daemon) {
        channel_destroy(success->channel);
        host_on_first_free(finder, &(int){0}, 1);
    } else {
        finder->handlers.found(success, finder->handlers.arg);
    }
}

static void dial_failed_cb(enum dial_failure failure, const char *reason,
                           void *arg)
{
    struct finder *finder = arg;

    if (failure == DIAL_CLOSED_PORT ||
        (failure == DIAL_ELSEWHERE && finder->plan->meeting == MEET_SLURM))
        return;
    /* Whoever's launcher holds the port, a one-node run can do without it. */
    if (may_take_any_port(finder) && !dialer_has_met_daemon(finder->dialer)) {
        host_on_first_free(finder, &(int){0}, 1);
        return;
    }

    char *where = plan_describe_coordinator(finder->plan);
    /* A step's many candidate addresses and ports would bury the reason. */
    char *message =
        finder->plan->meeting == MEET_SLURM
            ? xasprintf("the step's coordinator answers: %s", reason)
            : xasprintf("refused by the coordinator at %s: %s", where, reason);
    free(where);
    fail(finder, CAUSE_REFUSED, message);
}

static void dial(struct finder *finder)
{
    const struct plan *plan = finder->plan;

    if (finder->dialer)
        return;
    finder->dialer = dialer_create(
        finder->base, &finder->setup->auth.applicant, plan->ports,
        plan->port_count,
        (struct dialer_handlers){dialled_cb, dial_failed_cb, finder});
    for (size_t i = 0; i < plan->hosts.count; i++)
        dialer_add_host(finder->dialer, plan->hosts.items[i]);
    if (plan->first_node)
        timer_start(finder->ask_slurm, ASK_SLURM_AFTER_MS);
}

/* The port may be a daemon's, or that of another launcher of this run. */
static void claim_port(struct finder *finder)
{
    int64_t now_ms = clock_now_ms();

    if (porch_server(finder->porch) ||
        porch_host(finder->porch, finder->plan->ports[0]) == 0) {
        host_here(finder);
        return;
    }

    int reason = errno;
    finder->busy_since_ms = MIN(finder->busy_since_ms, now_ms);
    if (now_ms - finder->busy_since_ms < BUSY_PORT_PATIENCE_MS) {
        dial(finder);
        timer_start(finder->step, BIND_RETRY_MS);
    } else if (may_take_any_port(finder)) {
        host_on_first_free(finder, &(int){0}, 1);
    } else {
        fail_to_listen(finder, reason);
    }
}

static bool is_short_for(const char *name, const char *full_name)
{
    size_t length = strlen(name);

    return strncasecmp(name, full_name, length) == 0 &&
           (full_name[length] == '\0' || full_name[length] == '.');
}

static void resolved_cb(const struct lookup_result *result, void *arg)
{
    struct finder *finder = arg;
    const struct plan *plan = finder->plan;

    finder->lookup = NULL;
    finder->owns_address =
        result->count == 0 &&
        is_short_for(plan->around->hostname, plan->hosts.items[0]);
    for (int i = 0; i < result->count; i++)
        finder->owns_address |= address_is_local(&result->addresses[i]);
    if (finder->owns_address) {
        claim_port(finder);
        return;
    }
    /* The address may be a daemon's, or one that is forwarded to us. */
    if (plan->hosting == HOST_IF_FREE && !porch_server(finder->porch))
        porch_host(finder->porch, plan->ports[0]);
    dial(finder);
    if (result->count == 0)
        timer_start(finder->step, LOOKUP_RETRY_MS);
}

static void step_cb(evutil_socket_t fd, short events, void *arg)
{
    struct finder *finder = arg;
    const struct plan *plan = finder->plan;
    const char *host = plan->hosts.items[0];

    finder->owns_address |=
        plan->hosting != HOST_NEVER &&
        ((plan->meeting == MEET_C10D && plan->hosting == HOST_IF_FREE) ||
         host_is_localhost(host) || is_short_for(host, plan->around->hostname));
    if (plan->hosting == HOST_ALWAYS)
        host_on_first_free(finder, plan->ports, plan->port_count);
    else if (plan->hosting == HOST_NEVER)
        dial(finder);
    else if (finder->owns_address)
        claim_port(finder);
    else
        finder->lookup = lookup_start(finder->base, host, resolved_cb, finder);
}

static void query_job(void *arg)
{
    struct slurm_query *query = arg;

    query->address = slurm_node_address(query->node);
}

static void answered_cb(void *arg)
{
    struct slurm_query *query = arg;

    if (query->finder)
        query->finder->query = NULL;
    if (query->finder && query->address) {
        log_debug("Slurm has %s at %s", query->node, query->address);
        dialer_add_host(query->finder->dialer, query->address);
    }
    free(query->address);
    free(query->node);
    free(query);
}

static void ask_slurm_cb(evutil_socket_t fd, short events, void *arg)
{
    struct finder *finder = arg;

    finder->query = xcalloc(1, sizeof(*finder->query));
    *finder->query =
        (struct slurm_query){finder, xstrdup(finder->plan->first_node), NULL};
    background_run(finder->base, query_job, answered_cb, finder->query);
}

static char *describe_wait(const struct finder *finder)
{
    const struct plan *plan = finder->plan;
    char *where = plan_describe_coordinator(plan);
    bool guessing = plan->meeting == MEET_SLURM && plan->all_nodes > 1 &&
                    !plan->first_node && !plan_given(plan, OPT_MASTER_ADDR);
    char *text = xasprintf(
        "the coordinator%s at %s (%s)%s",
        plan->node_rank > 0 ? ", node rank 0," : "", where,
        finder->dialer ? dialer_problem(finder->dialer)
                       : "the name is still being looked up",
        guessing
            ? "; that is srun's host: if node 0 is another, pass "
              "SLURM_STEP_NODELIST into the container, or give --master-addr"
            : "");

    free(where);
    return text;
}

static void reminder_cb(evutil_socket_t fd, short events, void *arg)
{
    struct finder *finder = arg;
    char *wait = describe_wait(finder);

    if (finder->plan->task <= 1)
        log_info("%s is waiting for %s", finder->setup->node, wait);
    free(wait);
    finder->reminder_gap_ms *= 2;
    timer_start(finder->reminder, finder->reminder_gap_ms);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct finder *finder = arg;
    char *wait = describe_wait(finder);
    char *message = xasprintf(
        "the join timeout (%s) has passed: %s did not reach %s",
        duration_label(plan_number(finder->plan, OPT_JOIN_TIMEOUT)).text,
        finder->setup->node, wait);

    free(wait);
    fail(finder, CAUSE_JOIN_TIMEOUT, message);
}

struct finder *finder_start(struct event_base *base, const struct setup *setup,
                            struct porch *porch,
                            const struct endpoint *elsewhere,
                            int64_t patience_ms,
                            struct finder_handlers handlers)
{
    struct finder *finder = xcalloc(1, sizeof(*finder));

    *finder = (struct finder){
        .base = base,
        .setup = setup,
        .plan = setup->plan,
        .porch = porch,
        .handlers = handlers,
        .step = xcheck(evtimer_new(base, step_cb, finder)),
        .ask_slurm = xcheck(evtimer_new(base, ask_slurm_cb, finder)),
        .reminder = xcheck(evtimer_new(base, reminder_cb, finder)),
        .deadline = xcheck(evtimer_new(base, deadline_cb, finder)),
        .reminder_gap_ms = FIRST_REMINDER_MS,
        .busy_since_ms = NEVER,
    };
    if (elsewhere) {
        finder->dialer = dialer_create(
            base, &setup->auth.applicant, &elsewhere->port, 1,
            (struct dialer_handlers){dialled_cb, dial_failed_cb, finder});
        dialer_add_host(finder->dialer, elsewhere->host);
    } else {
        timer_start(finder->step, 0);
    }
    timer_start(finder->reminder, FIRST_REMINDER_MS + BIND_RETRY_MS * 2);
    timer_start(finder->deadline, MAX(patience_ms, 0));
    return finder;
}

void finder_destroy(struct finder *finder)
{
    if (!finder)
        return;
    if (finder->query)
        finder->query->finder = NULL;
    dialer_destroy(finder->dialer);
    lookup_cancel(finder->lookup);
    event_free(finder->step);
    event_free(finder->ask_slurm);
    event_free(finder->reminder);
    event_free(finder->deadline);
    free(finder);
}
