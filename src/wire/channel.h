/* Messages over a socket, each led by its length in four big-endian bytes. */
#ifndef RANKRUN_WIRE_CHANNEL_H
#define RANKRUN_WIRE_CHANNEL_H

#include "src/wire/message.h"

struct event_base;
struct channel;

/* Both are called from the loop, and may destroy the channel. */
struct channel_handlers {
    void (*received)(const struct message *message, void *arg);
    /* The peer closed it, or sent what is no message of ours. */
    void (*closed)(void *arg);
    void *arg;
};

/* A caller opens with the greeting. This returns 0, or the errno. */
int channel_send_greeting(int fd);
bool channel_is_greeting(const unsigned char *first_bytes);

/* Takes over the socket, which is non-blocking. */
struct channel *channel_create(struct event_base *base, int fd,
                               struct channel_handlers handlers);

/* Accepts NULL. What was sent has, as a rule, reached the kernel by now. */
void channel_destroy(struct channel *channel);

/* For a handshake: new handlers, and still only small messages. */
void channel_hand_over(struct channel *channel,
                       struct channel_handlers handlers);

/* After the handshake: new handlers, and room for larger messages. */
void channel_admit(struct channel *channel, struct channel_handlers handlers);

void channel_send(struct channel *channel, const struct message *message);

/* For a message that goes to many: text is what message_encode made of it. */
void channel_send_encoded(struct channel *channel, const char *text);

int channel_fd(const struct channel *channel);

#endif
