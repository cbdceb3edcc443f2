#include "launcher/services/services.h"

#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#include "src/util/clock.h"
#include "src/util/xalloc.h"

struct queued_failure {
    struct cause cause;
    struct queued_failure *next;
};

struct services {
    struct service_context context;
    struct message initial_state;
    bool disconnected;
    struct queued_failure *failures; /* oldest first */
    struct event *failure_timer;
    void *states[]; /* by index in service_table; NULL if not in use */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_SERVICE_WITH(hook, i, services)  \
    for (size_t i = 0; service_table[i]; i++) \
        if ((services)->states[i] && service_table[i]->hook)
/* NOLINTEND(bugprone-macro-parentheses) */

int services_check(const struct plan *plan, struct error *error)
{
    if (plan->action != ACTION_LAUNCH && plan->action != ACTION_SRUN)
        return 0;
    for (size_t i = 0; service_table[i]; i++)
        if (service_table[i]->check && service_table[i]->check(plan, error) < 0)
            return -1;
    return 0;
}

void services_describe_job(const struct plan *plan, struct join *join)
{
    for (size_t i = 0; service_table[i]; i++)
        if (service_table[i]->describe_job)
            service_table[i]->describe_job(plan, join);
}

void service_add_job_option(struct join *join, struct job_option option)
{
    struct job_option_list *list = &join->job_options;
    struct job_option *items =
        xreallocarray((void *)list->items, list->count + 1, sizeof(option));

    items[list->count++] = option;
    list->items = items;
}

void service_fail(const struct service_context *context,
                  const struct cause *cause)
{
    struct queued_failure *failure = xcalloc(1, sizeof(*failure));

    cause_keep_better(&failure->cause, cause);
    failure->cause.at_ms = clock_now_ms();
    LL_APPEND(context->services->failures, failure);
    timer_start(context->services->failure_timer, 0);
}

void services_report_failures(struct services *services)
{
    const struct service_links *links = &services->context.links;

    for (struct queued_failure *failure; (failure = services->failures);) {
        services->failures = failure->next;
        failure->cause.age_ms = clock_now_ms() - failure->cause.at_ms;
        links->fail(&failure->cause, links->arg);
        cause_clear(&failure->cause);
        free(failure);
    }
}

static void failure_timer_cb(evutil_socket_t fd, short events, void *services)
{
    services_report_failures(services);
}

static void called_cb(const struct api_call *call, void *arg)
{
    struct services *services = arg;
    bool handled = false;

    EACH_SERVICE_WITH (calls, i, services) {
        const struct call_route *route = service_table[i]->calls;

        while (route->handle && route->kind != call->kind)
            route++;
        if (route->handle) {
            route->handle(services->states[i], call);
            handled = true;
        }
    }
    if (!handled)
        api_client_refuse(call->caller, UNSERVED_CALL);
}

static void hung_up_cb(struct api_client *caller, void *arg)
{
    struct services *services = arg;

    EACH_SERVICE_WITH (on_hang_up, i, services)
        service_table[i]->on_hang_up(services->states[i], caller);
}

struct services *services_create(struct event_base *base,
                                 const struct node_context *node,
                                 const struct run_state *run,
                                 struct service_links links)
{
    size_t count = 0;

    while (service_table[count])
        count++;

    struct services *services =
        xcalloc(1, sizeof(*services) + count * sizeof(void *));

    message_copy(
        &services->initial_state,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *run});
    services->failure_timer =
        xcheck(evtimer_new(base, failure_timer_cb, services));
    services->context = (struct service_context){
        .base = base,
        .node = node,
        .run = &services->initial_state.run_state,
        .worker_api = worker_api_create(
            base, node->plan->workers,
            (struct worker_api_handlers){
                .called = called_cb, .hung_up = hung_up_cb, .arg = services}),
        .links = links,
        .services = services};
    for (size_t i = 0; service_table[i]; i++)
        services->states[i] = service_table[i]->create(&services->context);
    return services;
}

void services_destroy(struct services *services)
{
    struct queued_failure *failure, *next;

    EACH_SERVICE_WITH (destroy, i, services)
        service_table[i]->destroy(services->states[i]);
    worker_api_destroy(services->context.worker_api);
    LL_FOREACH_SAFE (services->failures, failure, next) {
        cause_clear(&failure->cause);
        free(failure);
    }
    event_free(services->failure_timer);
    message_clear(&services->initial_state);
    free(services);
}

bool services_delay_start(const struct services *services)
{
    EACH_SERVICE_WITH (delays_start, i, services)
        if (service_table[i]->delays_start(services->states[i]))
            return true;
    return false;
}

struct strv services_argument_values(const struct services *services)
{
    struct strv values = {0};

    EACH_SERVICE_WITH (add_argument_values, i, services)
        service_table[i]->add_argument_values(services->states[i], &values);
    return values;
}

bool services_delay_close(struct services *services)
{
    bool delayed = false;

    EACH_SERVICE_WITH (delays_close, i, services)
        delayed |= service_table[i]->delays_close(services->states[i]);
    return delayed;
}

void services_amend_worker(struct services *services, int worker,
                           struct spawn *spawn)
{
    worker_api_announce(services->context.worker_api, worker, &spawn->env);
    EACH_SERVICE_WITH (amend_worker, i, services)
        service_table[i]->amend_worker(services->states[i], worker, spawn);
}

void services_workers_started(struct services *services)
{
    EACH_SERVICE_WITH (on_workers_started, i, services)
        service_table[i]->on_workers_started(services->states[i]);
}

void services_worker_started(struct services *services, int worker, pid_t pid)
{
    EACH_SERVICE_WITH (on_worker_started, i, services)
        service_table[i]->on_worker_started(services->states[i], worker, pid);
}

void services_stopping(struct services *services)
{
    EACH_SERVICE_WITH (on_stop, i, services)
        service_table[i]->on_stop(services->states[i]);
}

void services_checkpoint_signal(struct services *services)
{
    EACH_SERVICE_WITH (on_checkpoint_signal, i, services)
        service_table[i]->on_checkpoint_signal(services->states[i]);
}

void services_worker_exited(struct services *services, int worker, int status)
{
    worker_api_drain(services->context.worker_api, worker);
    EACH_SERVICE_WITH (on_worker_exited, i, services)
        service_table[i]->on_worker_exited(services->states[i], worker, status);
}

/*
 * Whether this message shows that the attempt runs on after a new connection.
 * We wait for that because a coordinator that is still rebuilding the run would
 * drop the services' messages.
 */
static bool is_reconnection(const struct services *services,
                            const struct message *message)
{
    return services->disconnected && message->type == MESSAGE_RUN_STATE &&
           message->run_state.phase >= PHASE_RUNNING &&
           message->run_state.attempt ==
               services->initial_state.run_state.attempt;
}

void services_receive(struct services *services, const struct message *message)
{
    if (is_reconnection(services, message)) {
        services->disconnected = false;
        EACH_SERVICE_WITH (on_reconnect, i, services)
            service_table[i]->on_reconnect(services->states[i]);
    }
    EACH_SERVICE_WITH (on_message, i, services)
        if (service_table[i]->messages & MESSAGE_BIT(message->type))
            service_table[i]->on_message(services->states[i], message);
    /* The member gets this message next, and must know of a failure by then. */
    services_report_failures(services);
}

void services_disconnected(struct services *services)
{
    services->disconnected = true;
    EACH_SERVICE_WITH (on_disconnect, i, services)
        service_table[i]->on_disconnect(services->states[i]);
}
