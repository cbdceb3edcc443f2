/* Runs a handshake over a channel, with MUNGE's calls kept off the loop. */
#ifndef RANKRUN_AUTH_HANDSHAKE_IO_H
#define RANKRUN_AUTH_HANDSHAKE_IO_H

#include "src/auth/handshake.h"
#include "src/wire/channel.h"

struct greeter;

/*
 * Called once, from the loop; then the greeter is gone. The channel is still
 * the caller's, who must admit or destroy it.
 */
typedef void (*greeted_f)(const struct outcome *outcome, void *arg);

struct greeter *greeter_admit(struct event_base *base, struct channel *channel,
                              const struct gate *gate, greeted_f done,
                              void *arg);
struct greeter *greeter_apply(struct event_base *base, struct channel *channel,
                              const struct applicant *applicant, greeted_f done,
                              void *arg);

/* Accepts NULL. Destroy the channel next. */
void greeter_cancel(struct greeter *greeter);

#endif
