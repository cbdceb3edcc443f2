/* The table of the coordinator's services. Its order has no meaning. */
#include <stdlib.h>

#include "src/coordinator/internal.h"
#include "src/util/xalloc.h"

extern const struct coordinator_service breakpoints_coordinator_service,
    collective_coordinator_service, odd_nodes_coordinator_service,
    safeguards_coordinator_service, shards_coordinator_service,
    shared_value_coordinator_service, stalls_coordinator_service,
    store_coordinator_service;

static const struct coordinator_service *const services[] = {
    &breakpoints_coordinator_service, &collective_coordinator_service,
    &odd_nodes_coordinator_service,   &safeguards_coordinator_service,
    &shards_coordinator_service,      &shared_value_coordinator_service,
    &stalls_coordinator_service,      &store_coordinator_service,
};

#define EACH_SERVICE_WITH(hook)                     \
    for (size_t i = 0; i < COUNT_OF(services); i++) \
        if (services[i]->hook)

void services_attach(struct coordinator *coord)
{
    coord->service_states = xcalloc(COUNT_OF(services), sizeof(void *));
    EACH_SERVICE_WITH (create)
        coord->service_states[i] = services[i]->create(coord);
}

void services_detach(struct coordinator *coord)
{
    EACH_SERVICE_WITH (destroy)
        services[i]->destroy(coord->service_states[i]);
    free(coord->service_states);
}

void services_on_message(struct coordinator *coord,
                         const struct member_record *member,
                         const struct message *message)
{
    for (size_t i = 0; i < COUNT_OF(services); i++)
        if (services[i]->messages & MESSAGE_BIT(message->type))
            services[i]->on_message(coord->service_states[i], member, message);
}

void services_on_tick(struct coordinator *coord)
{
    EACH_SERVICE_WITH (on_tick)
        services[i]->on_tick(coord->service_states[i]);
}

void services_on_health(struct coordinator *coord)
{
    EACH_SERVICE_WITH (on_health)
        services[i]->on_health(coord->service_states[i]);
}

void services_on_signal(struct coordinator *coord)
{
    EACH_SERVICE_WITH (on_signal)
        services[i]->on_signal(coord->service_states[i]);
}

void services_on_member_removed(struct coordinator *coord,
                                const struct member_record *member)
{
    EACH_SERVICE_WITH (on_member_removed)
        services[i]->on_member_removed(coord->service_states[i], member);
}

bool services_delay_success(struct coordinator *coord)
{
    bool delayed = false;

    EACH_SERVICE_WITH (delays_success)
        delayed |= services[i]->delays_success(coord->service_states[i]);
    return delayed;
}

void services_explain_failure(struct coordinator *coord)
{
    EACH_SERVICE_WITH (explain_failure)
        services[i]->explain_failure(coord->service_states[i]);
}

void services_on_attempt_over(struct coordinator *coord)
{
    EACH_SERVICE_WITH (on_attempt_over)
        services[i]->on_attempt_over(coord->service_states[i]);
}

void services_on_query(struct coordinator *coord, const struct query *query,
                       struct run_status *status)
{
    EACH_SERVICE_WITH (on_query)
        services[i]->on_query(coord->service_states[i], query, status);
}

void services_send_details(struct coordinator *coord, const struct query *query,
                           struct status_sink sink)
{
    EACH_SERVICE_WITH (send_details)
        services[i]->send_details(coord->service_states[i], query, sink);
}

void services_fill_member_status(struct coordinator *coord,
                                 const struct member_record *member,
                                 struct member_status *status)
{
    EACH_SERVICE_WITH (fill_member_status)
        services[i]->fill_member_status(coord->service_states[i], member,
                                        status);
}
