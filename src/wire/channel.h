/* Messages over a socket, each led by its length in four big-endian bytes. */
#ifndef RANKRUN_WIRE_CHANNEL_H
#define RANKRUN_WIRE_CHANNEL_H

#include "src/wire/message.h"

struct event_base;
struct channel;
struct state_cache;

/* Both are called from the loop, and may destroy the channel. */
struct channel_handlers {
    void (*received)(const struct message *message, void *arg);
    /* The peer has closed the socket, or has sent an invalid message. */
    void (*closed)(void *arg);
    void *arg;
};

/* A client sends the greeting first. Returns 0, or the errno. */
int channel_send_greeting(int fd);
bool channel_is_greeting(const unsigned char *first_bytes);

/* Takes over the socket, which is non-blocking. */
struct channel *channel_create(struct event_base *base, int fd,
                               struct channel_handlers handlers);

/* Accepts NULL. Output that the kernel has not yet taken is dropped. */
void channel_destroy(struct channel *channel);

/* Sets new handlers, and keeps the small limit on the size of a message. */
void channel_set_handlers(struct channel *channel,
                          struct channel_handlers handlers);

/* Sets new handlers and raises that limit, once the peer has authenticated. */
void channel_admit(struct channel *channel, struct channel_handlers handlers);

/* The cache must outlive the channel. */
void channel_use_cache(struct channel *channel, struct state_cache *cache);

void channel_send(struct channel *channel, const struct message *message);

/* text comes from message_encode, so that many channels can share it. */
void channel_send_encoded(struct channel *channel, const char *text);

int channel_fd(const struct channel *channel);

#endif
