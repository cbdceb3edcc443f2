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
struct headroom;

struct headroom *
headroom_create(struct event_base *base, const struct setup *setup,
                void (*send)(const struct message *message, void *arg),
                void *arg);
void headroom_destroy(struct headroom *headroom);

/* Sends it at once; if need be without that word, and later again with it. */
void headroom_send_report(struct headroom *headroom,
                          const struct message *message);

/* The connection has gone, and the member will report anew on the next. */
void headroom_forget(struct headroom *headroom);

#endif
