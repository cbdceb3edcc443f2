/* Gives the member state machine its clock and its connection. */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H

#include "launcher/rendezvous/shared_port.h"

struct uplink;

/* Hears each message before the member does, and NULL when a connection ends.
 */
struct uplink_listener {
    void (*heard)(const struct message *message, void *arg);
    void *arg;
};

struct uplink *uplink_create(struct event_base *base, const struct setup *setup,
                             struct porch *porch, struct member_effects effects,
                             struct uplink_listener listener);
void uplink_destroy(struct uplink *uplink);

/* After the verdict. Safe from within the member's effects. */
void uplink_hang_up(struct uplink *uplink);

/* As the member's functions of the same names. */
void uplink_signalled(struct uplink *uplink, int signal);
void uplink_checkpoint_due(struct uplink *uplink);
void uplink_worker_failed(struct uplink *uplink, const struct cause *failure);
void uplink_workers_exited(struct uplink *uplink);
void uplink_workers_stopped(struct uplink *uplink, int count, bool clean);

/*
 * Ends this launcher's part, unless it has its ranks. Returns whether it did.
 */
bool uplink_give_up_joining(struct uplink *uplink, const char *reason);

/* Fails while there is no connection. */
bool uplink_send(struct uplink *uplink, const struct message *message);

enum rule uplink_rule(const struct uplink *uplink);

/* Our end of the connection. None if the connection stays on this host. */
union address uplink_own_address(const struct uplink *uplink);

#endif
