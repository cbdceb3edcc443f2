/* Runs a handshake over a channel, with MUNGE's calls kept off the loop. */
#ifndef RANKRUN_AUTH_HANDSHAKE_IO_H
#define RANKRUN_AUTH_HANDSHAKE_IO_H

#include "src/auth/handshake.h"
#include "src/wire/channel.h"

struct handshake_io;

/*
 * This is called once, from the loop, and the handshake_io is freed afterwards.
 * The channel is still the caller's, who must admit or destroy it.
 */
typedef void (*handshake_done_f)(const struct auth_result *result, void *arg);

struct handshake_io *handshake_io_accept(struct event_base *base,
                                         struct channel *channel,
                                         const struct auth_policy *policy,
                                         handshake_done_f done, void *arg);
struct handshake_io *handshake_io_connect(struct event_base *base,
                                          struct channel *channel,
                                          const struct auth_client *client,
                                          handshake_done_f done, void *arg);

/* Accepts NULL. Destroy the channel next. */
void handshake_io_cancel(struct handshake_io *handshake_io);

#endif
