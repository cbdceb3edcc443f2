/*
 * The coordinator's half of a service: see launcher/services/service.h. Like
 * the rest of the coordinator, it touches no socket, clock or process.
 */
#ifndef RANKRUN_COORDINATOR_SERVICE_H
#define RANKRUN_COORDINATOR_SERVICE_H

#include "src/wire/message.h"

struct coordinator;
struct member_record;

enum run_service_id {
    RUN_SERVICE_STALLS,
    RUN_SERVICE_COLLECTIVE,
    RUN_SERVICE_SHARDS,
    RUN_SERVICE_STORE,
    RUN_SERVICE_COUNT,
};

/*
 * Its state is run->services[id], which receive creates when it first needs
 * one. The others are called only while there is one, and may be NULL.
 */
struct coordinator_service {
    /* Any message of a seat's, also one about another attempt. */
    void (*receive)(struct coordinator *coord, struct member_record *member,
                    const struct message *message);
    /* It must call coordinator_wake_at again for each time that is still to
     * come. */
    void (*tick)(struct coordinator *coord);
    /* The seat is about to be freed, or has been given up on. */
    void (*member_removed)(struct coordinator *coord,
                           struct member_record *member);
    void (*attempt_over)(struct coordinator *coord);
    void (*destroy)(struct coordinator *coord);
};

extern const struct coordinator_service stalls_coordinator_service,
    collective_coordinator_service, shards_coordinator_service,
    store_coordinator_service;

void coordinator_services_receive(struct coordinator *coord,
                                  struct member_record *member,
                                  const struct message *message);
void coordinator_services_tick(struct coordinator *coord);
void coordinator_services_member_removed(struct coordinator *coord,
                                         struct member_record *member);
void coordinator_services_attempt_over(struct coordinator *coord);
void coordinator_services_destroy(struct coordinator *coord);

#endif
