#include "launcher/rendezvous/locate_coordinator.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "src/net/endpoint.h"
#include "src/net/resolve.h"
#include "src/slurm/lookup.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"
#include "src/wire/timing.h"

/* Most steps connect sooner than this, and then slurmctld need not be asked. */
#define ASK_SLURM_AFTER_MS 200
#define BIND_RETRY_MS 100
#define RESOLVE_RETRY_MS 1000
/* Whoever holds our port has this long to prove a coordinator, or to leave. */
#define BUSY_PORT_TIMEOUT_MS 3000

struct slurm_query {
    struct locator *locator; /* NULL once that is destroyed */
    char *node;
    char *address;
};

struct locator {
    struct event_base *base;
    const struct node_context *node;
    const struct plan *plan;
    struct shared_port *shared_port;
    struct locator_handlers handlers;
    struct dialer *dialer;
    struct resolver *resolver;
    struct slurm_query *query;
    struct event *step, *ask_slurm, *reminder, *deadline;
    int64_t reminder_interval_ms;
    bool owns_address;
    int64_t busy_since_ms;
};

static void fail(struct locator *locator, enum cause_kind kind, char *message)
{
    locator->handlers.failed(kind, message, locator->handlers.arg);
    free(message);
}

static void host_here(struct locator *locator)
{
    locator->handlers.found(NULL, locator->handlers.arg);
}

/* Workers of a one-node c10d run are never promised the endpoint's port. */
static bool may_take_any_port(const struct locator *locator)
{
    return locator->owns_address &&
           locator->plan->rdzv_mode == RDZV_MODE_C10D &&
           locator->plan->all_nodes == 1 && locator->plan->tasks == 1;
}

static void fail_to_listen(struct locator *locator, int reason)
{
    char *where = plan_describe_coordinator(locator->plan);
    char *message = xasprintf(
        "%s cannot listen at %s: %s%s", locator->node->name, where,
        strerror(reason), fd_ran_out(reason) ? "" : "; choose another port");

    free(where);
    fail(locator, CAUSE_REFUSED, message);
}

static void host_on_first_free(struct locator *locator, const int *ports,
                               int count)
{
    for (int i = 0; i < count; i++) {
        if (shared_port_host_coordinator(locator->shared_port, ports[i]) == 0) {
            host_here(locator);
            return;
        }
    }
    fail_to_listen(locator, errno);
}

static void dialed_cb(const struct dial_success *success, void *arg)
{
    struct locator *locator = arg;

    if (success->auth->daemon && locator->plan->rdzv_mode == RDZV_MODE_C10D &&
        locator->plan->hosts.count > 1) {
        channel_destroy(success->channel);
        fail(locator, CAUSE_REFUSED,
             xasprintf(
                 "%s runs a rendezvousd, so --rdzv-endpoint must name it alone",
                 success->auth->node));
    } else if (may_take_any_port(locator) && !success->auth->daemon) {
        channel_destroy(success->channel);
        host_on_first_free(locator, &(int){0}, 1);
    } else {
        locator->handlers.found(success, locator->handlers.arg);
    }
}

static void dial_failed_cb(enum dial_failure failure, const char *reason,
                           void *arg)
{
    struct locator *locator = arg;

    if (failure == DIAL_CLOSED_PORT ||
        (failure == DIAL_OTHER_RUN &&
         locator->plan->rdzv_mode == RDZV_MODE_SLURM))
        return;
    /* A one-node run can do without the port if another launcher holds it. */
    if (may_take_any_port(locator) && !dialer_has_met_daemon(locator->dialer)) {
        host_on_first_free(locator, &(int){0}, 1);
        return;
    }

    char *where = plan_describe_coordinator(locator->plan);
    /* A step's many candidate addresses and ports would bury the reason. */
    char *message =
        locator->plan->rdzv_mode == RDZV_MODE_SLURM
            ? xasprintf("the step's coordinator answers: %s", reason)
            : xasprintf("refused by the coordinator at %s: %s", where, reason);
    free(where);
    fail(locator, CAUSE_REFUSED, message);
}

static void dial(struct locator *locator)
{
    const struct plan *plan = locator->plan;

    if (locator->dialer)
        return;
    locator->dialer = dialer_create(
        locator->base, &locator->node->auth.client, plan->ports,
        plan->port_count,
        (struct dialer_handlers){dialed_cb, dial_failed_cb, locator});
    for (size_t i = 0; i < plan->hosts.count; i++)
        dialer_add_host(locator->dialer, plan->hosts.items[i]);
    if (plan->first_node)
        timer_start(locator->ask_slurm, ASK_SLURM_AFTER_MS);
}

/* The port may be a daemon's, or that of another launcher of this run. */
static void claim_port(struct locator *locator)
{
    int64_t now_ms = clock_now_ms();

    if (shared_port_server(locator->shared_port) ||
        shared_port_host_coordinator(locator->shared_port,
                                     locator->plan->ports[0]) == 0) {
        host_here(locator);
        return;
    }

    int reason = errno;
    locator->busy_since_ms = MIN(locator->busy_since_ms, now_ms);
    if (now_ms - locator->busy_since_ms < BUSY_PORT_TIMEOUT_MS) {
        dial(locator);
        timer_start(locator->step, BIND_RETRY_MS);
    } else if (may_take_any_port(locator)) {
        host_on_first_free(locator, &(int){0}, 1);
    } else {
        fail_to_listen(locator, reason);
    }
}

static bool is_short_for(const char *name, const char *full_name)
{
    size_t length = strlen(name);

    return strncasecmp(name, full_name, length) == 0 &&
           (full_name[length] == '\0' || full_name[length] == '.');
}

static void resolved_cb(const struct resolve_result *result, void *arg)
{
    struct locator *locator = arg;
    const struct plan *plan = locator->plan;

    locator->resolver = NULL;
    locator->owns_address =
        result->count == 0 &&
        is_short_for(plan->process->hostname, plan->hosts.items[0]);
    for (int i = 0; i < result->count; i++)
        locator->owns_address |= address_is_local(&result->addresses[i]);
    if (locator->owns_address) {
        claim_port(locator);
        return;
    }
    /* The address may be a daemon's, or one that is forwarded to us. */
    if (plan->hosting == HOST_IF_FREE &&
        !shared_port_server(locator->shared_port))
        shared_port_host_coordinator(locator->shared_port, plan->ports[0]);
    /* This host may be one of the endpoint's others, at which newcomers ask. */
    if (plan->hosts.count > 1 && !shared_port_number(locator->shared_port))
        shared_port_open(locator->shared_port, plan->ports[0]);
    dial(locator);
    if (result->count == 0)
        timer_start(locator->step, RESOLVE_RETRY_MS);
}

static void next_step_cb(evutil_socket_t fd, short events, void *arg)
{
    struct locator *locator = arg;
    const struct plan *plan = locator->plan;
    const char *host = plan->hosts.items[0];

    locator->owns_address |=
        plan->hosting != HOST_NEVER &&
        ((plan->rdzv_mode == RDZV_MODE_C10D && plan->hosting == HOST_IF_FREE) ||
         host_is_localhost(host) ||
         is_short_for(host, plan->process->hostname));
    if (plan->hosting == HOST_ALWAYS)
        host_on_first_free(locator, plan->ports, plan->port_count);
    else if (plan->hosting == HOST_NEVER)
        dial(locator);
    else if (locator->owns_address)
        claim_port(locator);
    else
        locator->resolver =
            resolve_start(locator->base, host, resolved_cb, locator);
}

static void query_job(void *arg)
{
    struct slurm_query *query = arg;

    query->address = slurm_node_address(query->node);
}

static void answered_cb(void *arg)
{
    struct slurm_query *query = arg;

    if (query->locator)
        query->locator->query = NULL;
    if (query->locator && query->address) {
        log_debug("Slurm has %s at %s", query->node, query->address);
        dialer_add_host(query->locator->dialer, query->address);
    }
    free(query->address);
    free(query->node);
    free(query);
}

static void ask_slurm_cb(evutil_socket_t fd, short events, void *arg)
{
    struct locator *locator = arg;

    locator->query = xcalloc(1, sizeof(*locator->query));
    *locator->query =
        (struct slurm_query){locator, xstrdup(locator->plan->first_node), NULL};
    background_run(locator->base, query_job, answered_cb, locator->query);
}

static char *describe_wait(const struct locator *locator)
{
    const struct plan *plan = locator->plan;
    char *where = plan_describe_coordinator(plan);
    bool guessing = plan->rdzv_mode == RDZV_MODE_SLURM && plan->all_nodes > 1 &&
                    !plan->first_node && !plan_given(plan, OPT_MASTER_ADDR);
    char *text = xasprintf(
        "the coordinator%s at %s (%s)%s",
        plan->node_rank > 0 ? ", node rank 0," : "", where,
        locator->dialer ? dialer_problem(locator->dialer)
                        : "the name is still being looked up",
        guessing
            ? "; that is srun's host: if node 0 is another, pass "
              "SLURM_STEP_NODELIST into the container, or give --master-addr"
        : plan->rdzv_mode == RDZV_MODE_C10D && plan->hosts.count > 1
            ? "; a run begins only on the first of those, so check its name "
              "and its launcher"
            : "");

    free(where);
    return text;
}

static void reminder_cb(evutil_socket_t fd, short events, void *arg)
{
    struct locator *locator = arg;
    char *wait = describe_wait(locator);

    if (locator->plan->task <= 1)
        log_info("%s is waiting for %s", locator->node->name, wait);
    free(wait);
    locator->reminder_interval_ms *= 2;
    timer_start(locator->reminder, locator->reminder_interval_ms);
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct locator *locator = arg;
    char *wait = describe_wait(locator);
    char *message = xasprintf(
        "the join timeout (%s) has passed: %s did not reach %s",
        duration_label(plan_number(locator->plan, OPT_JOIN_TIMEOUT)).text,
        locator->node->name, wait);

    free(wait);
    fail(locator, CAUSE_JOIN_TIMEOUT, message);
}

struct locator *locator_start(struct event_base *base,
                              const struct node_context *node,
                              struct shared_port *shared_port,
                              const struct endpoint *redirected_to,
                              int64_t timeout_ms,
                              struct locator_handlers handlers)
{
    struct locator *locator = xcalloc(1, sizeof(*locator));

    *locator = (struct locator){
        .base = base,
        .node = node,
        .plan = node->plan,
        .shared_port = shared_port,
        .handlers = handlers,
        .step = xcheck(evtimer_new(base, next_step_cb, locator)),
        .ask_slurm = xcheck(evtimer_new(base, ask_slurm_cb, locator)),
        .reminder = xcheck(evtimer_new(base, reminder_cb, locator)),
        .deadline = xcheck(evtimer_new(base, deadline_cb, locator)),
        .reminder_interval_ms = FIRST_REMINDER_MS,
        .busy_since_ms = NEVER,
    };
    if (redirected_to) {
        locator->dialer = dialer_create(
            base, &node->auth.client, &redirected_to->port, 1,
            (struct dialer_handlers){dialed_cb, dial_failed_cb, locator});
        dialer_add_host(locator->dialer, redirected_to->host);
    } else {
        timer_start(locator->step, 0);
    }
    timer_start(locator->reminder, FIRST_REMINDER_MS + BIND_RETRY_MS * 2);
    timer_start(locator->deadline, MAX(timeout_ms, 0));
    return locator;
}

void locator_destroy(struct locator *locator)
{
    if (!locator)
        return;
    if (locator->query)
        locator->query->locator = NULL;
    dialer_destroy(locator->dialer);
    resolve_cancel(locator->resolver);
    event_free(locator->step);
    event_free(locator->ask_slurm);
    event_free(locator->reminder);
    event_free(locator->deadline);
    free(locator);
}
