/*
 * Gives the member, which is a pure state machine, its clock and its connection
 * to a coordinator. Until the member has its ranks, locate_coordinator.c finds
 * that coordinator. From then on the member says which candidates it wants, and
 * this module dials them.
 *
 * There is one connection at a time. A launcher reaches its own coordinator
 * through a socket pair, so that the member need not know the difference.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H

#include "launcher/rendezvous/shared_port.h"

struct member_io;

/*
 * This gets each message before the member does, and NULL when a connection
 * ends.
 */
struct member_io_handlers {
    void (*received)(const struct message *message, void *arg);
    void *arg;
};

struct member_io *member_io_create(struct event_base *base,
                                   const struct node_context *node,
                                   struct shared_port *shared_port,
                                   struct member_effects effects,
                                   struct member_io_handlers handlers);
void member_io_destroy(struct member_io *io);

/*
 * Closes the connection for good, once the verdict has come. The member's
 * effects may call this.
 */
void member_io_close(struct member_io *io);

/* These call the member's functions of the same names. */
void member_io_signalled(struct member_io *io, int signal);
void member_io_checkpoint_due(struct member_io *io);
void member_io_health_checked(struct member_io *io,
                              const struct node_health *health);
void member_io_worker_failed(struct member_io *io, const struct cause *failure);
void member_io_workers_exited(struct member_io *io);
void member_io_workers_stopped(struct member_io *io, int count, bool clean);

/* Ends this launcher's part unless it has ranks. Returns whether it did. */
bool member_io_give_up_joining(struct member_io *io, const char *reason);

/* Returns false, and drops the message, while there is no connection. */
bool member_io_send(struct member_io *io, const struct message *message);

enum auth_method member_io_auth_method(const struct member_io *io);

/* Our end of the connection, or no address if that stays on this host. */
union address member_io_own_address(const struct member_io *io);

#endif
