/* Gives the member state machine its clock and its connection. */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_MEMBER_IO_H

#include "launcher/rendezvous/shared_port.h"

struct member_io;

/* Hears each message before the member does, and NULL when a connection ends.
 */
struct member_io_listener {
    void (*heard)(const struct message *message, void *arg);
    void *arg;
};

struct member_io *member_io_create(struct event_base *base,
                                   const struct node_context *node,
                                   struct shared_port *shared_port,
                                   struct member_effects effects,
                                   struct member_io_listener listener);
void member_io_destroy(struct member_io *io);

/* After the verdict. Safe from within the member's effects. */
void member_io_hang_up(struct member_io *io);

/* As the member's functions of the same names. */
void member_io_signalled(struct member_io *io, int signal);
void member_io_checkpoint_due(struct member_io *io);
void member_io_worker_failed(struct member_io *io, const struct cause *failure);
void member_io_workers_exited(struct member_io *io);
void member_io_workers_stopped(struct member_io *io, int count, bool clean);

/*
 * Ends this launcher's part, unless it has its ranks. Returns whether it did.
 */
bool member_io_give_up_joining(struct member_io *io, const char *reason);

/* Fails while there is no connection. */
bool member_io_send(struct member_io *io, const struct message *message);

enum auth_method member_io_auth_method(const struct member_io *io);

/* Our end of the connection. None if the connection stays on this host. */
union address member_io_own_address(const struct member_io *io);

#endif
