/*
 * Holds back a member's word that it is ready for an attempt, for as long as
 * this process is too short of descriptors to start one. The run waits for that
 * word, so no worker on any node starts in vain.
 */
#ifndef RANKRUN_LAUNCHER_RENDEZVOUS_FD_RESERVE_H
#define RANKRUN_LAUNCHER_RENDEZVOUS_FD_RESERVE_H

#include "launcher/common/node_context.h"
#include "src/wire/message.h"

struct event_base;
struct fd_reserve;

struct fd_reserve *
fd_reserve_create(struct event_base *base, const struct node_context *node,
                  void (*send)(const struct message *message, void *arg),
                  void *arg);
void fd_reserve_destroy(struct fd_reserve *fd_reserve);

/* Sends it at once; if need be without that word, and later again with it. */
void fd_reserve_send_state(struct fd_reserve *fd_reserve,
                           const struct message *message);

/* The connection has gone, and the member will report anew on the next. */
void fd_reserve_forget(struct fd_reserve *fd_reserve);

#endif
