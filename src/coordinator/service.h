/*
 * The coordinator's half of a service: see launcher/services/service.h. Like
 * the rest of the coordinator, it touches no socket, clock or process.
 */
#ifndef RANKRUN_COORDINATOR_SERVICE_H
#define RANKRUN_COORDINATOR_SERVICE_H

#include "src/wire/message.h"

struct run;
struct seat;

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
struct run_service {
    /*
     * Any message of a seat's, also one about another attempt. Check its type
     * first: a report may have made the run free the seat.
     */
    void (*receive)(struct run *run, struct seat *seat,
                    const struct message *message);
    /* It must call run_wake_at again for each time that is still to come. */
    void (*tick)(struct run *run);
    /* The seat is about to be freed, or has been given up on. */
    void (*seat_gone)(struct run *run, struct seat *seat);
    void (*attempt_over)(struct run *run);
    void (*destroy)(struct run *run);
};

extern const struct run_service stalls_run_service, collective_run_service,
    shards_run_service, store_run_service;

void run_services_receive(struct run *run, struct seat *seat,
                          const struct message *message);
void run_services_tick(struct run *run);
void run_services_seat_gone(struct run *run, struct seat *seat);
void run_services_attempt_over(struct run *run);
void run_services_destroy(struct run *run);

#endif
