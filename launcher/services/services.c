#include "launcher/services/services.h"

#include <stdlib.h>

#include "src/util/xalloc.h"

/* The first two listen to calls that stalls_service then takes. */
static const struct service *const table[] = {
    &shards_service,     &unwatched_service, &stalls_service,
    &collective_service, &pmi_service,       &xgboost_service,
};

struct services {
    struct service_context context;
    struct message ordered;
    void *states[COUNT_OF(table)];
    bool out_of_touch;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared. */
#define EACH_WITH(hook, i, services)             \
    for (size_t i = 0; i < COUNT_OF(table); i++) \
        if ((services)->states[i] && table[i]->hook)
/* NOLINTEND(bugprone-macro-parentheses) */

int services_check(const struct plan *plan, struct error *error)
{
    if (plan->action != ACTION_LAUNCH && plan->action != ACTION_SRUN)
        return 0;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i]->check && table[i]->check(plan, error) < 0)
            return -1;
    return 0;
}

static void called_cb(const struct call *call, void *arg)
{
    struct services *services = arg;

    EACH_WITH (called, i, services)
        if (table[i]->called(services->states[i], call))
            return;
    /* No answer is expected to this one, so it would pass for the next's. */
    if (call->kind < CALL_PROGRESS || call->kind > CALL_PROBE_OFF)
        caller_refuse(call->caller, "this run does not serve such a call");
}

static void hung_up_cb(struct caller *caller, void *arg)
{
    struct services *services = arg;

    EACH_WITH (hung_up, i, services)
        table[i]->hung_up(services->states[i], caller);
}

struct services *services_create(struct event_base *base,
                                 const struct node_context *node,
                                 const struct run_state *run,
                                 struct service_links links)
{
    struct services *services = xcalloc(1, sizeof(*services));

    message_copy(
        &services->ordered,
        &(struct message){.type = MESSAGE_RUN_STATE, .run_state = *run});
    services->context = (struct service_context){
        base, node, &services->ordered.run_state,
        worker_api_create(
            base, node->plan->workers,
            (struct worker_api_handlers){called_cb, hung_up_cb, services}),
        links};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        services->states[i] = table[i]->create(&services->context);
    return services;
}

void services_destroy(struct services *services)
{
    EACH_WITH (destroy, i, services)
        table[i]->destroy(services->states[i]);
    worker_api_destroy(services->context.worker_api);
    message_clear(&services->ordered);
    free(services);
}

bool services_delay_start(const struct services *services)
{
    EACH_WITH (delays_start, i, services)
        if (table[i]->delays_start(services->states[i]))
            return true;
    return false;
}

void services_amend_worker(struct services *services, int worker,
                           struct spawn *spawn)
{
    worker_api_announce(services->context.worker_api, worker, &spawn->env);
    EACH_WITH (amend_worker, i, services)
        table[i]->amend_worker(services->states[i], worker, spawn);
}

void services_workers_started(struct services *services)
{
    EACH_WITH (workers_started, i, services)
        table[i]->workers_started(services->states[i]);
}

void services_worker_started(struct services *services, int worker, pid_t pid)
{
    EACH_WITH (worker_started, i, services)
        table[i]->worker_started(services->states[i], worker, pid);
}

void services_worker_exited(struct services *services, int worker, int status)
{
    worker_api_catch_up(services->context.worker_api, worker);
    EACH_WITH (worker_exited, i, services)
        table[i]->worker_exited(services->states[i], worker, status);
}

/* A coordinator that is still gathering its members would drop our words. */
static bool resumes(const struct services *services,
                    const struct message *message)
{
    return services->out_of_touch && message->type == MESSAGE_RUN_STATE &&
           message->run_state.phase >= PHASE_RUNNING &&
           message->run_state.attempt == services->ordered.run_state.attempt;
}

void services_receive(struct services *services, const struct message *message)
{
    if (resumes(services, message)) {
        services->out_of_touch = false;
        EACH_WITH (reconnected, i, services)
            table[i]->reconnected(services->states[i]);
    }
    EACH_WITH (receive, i, services)
        table[i]->receive(services->states[i], message);
}

void services_disconnected(struct services *services)
{
    services->out_of_touch = true;
}
