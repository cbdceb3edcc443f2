#include "wire/channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/xalloc.h"

#define STRANGER_MAX_BYTES (8 << 10)
#define MESSAGE_MAX_BYTES (256 << 10)
#define BACKLOG_MAX_BYTES (16 << 20)

struct channel {
    int fd;
    struct channel_handlers handlers;
    struct event *readable, *writable;
    struct evbuffer *input, *output;
    size_t limit;
    bool delivering;
    bool doomed; /* destroyed while delivering */
};

int channel_send_greeting(int fd)
{
    return send(fd, PROTOCOL_GREETING, strlen(PROTOCOL_GREETING),
                MSG_NOSIGNAL) < 0
               ? errno
               : 0;
}

bool channel_is_greeting(const unsigned char *first_bytes)
{
    return memcmp(first_bytes, PROTOCOL_GREETING, strlen(PROTOCOL_GREETING)) ==
           0;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    channel->doomed = true;
    if (channel->delivering)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    evbuffer_free(channel->input);
    evbuffer_free(channel->output);
    close(channel->fd);
    free(channel);
}

/* Returns false if the input is no message of ours. */
static bool deliver_all(struct channel *channel)
{
    uint32_t header;

    while (!channel->doomed &&
           evbuffer_copyout(channel->input, &header, sizeof(header)) ==
               sizeof(header)) {
        size_t length = ntohl(header), framed = sizeof(header) + length;
        struct message message;

        if (length > channel->limit)
            return false;
        if (evbuffer_get_length(channel->input) < framed)
            break;

        const char *bytes =
            xcheck(evbuffer_pullup(channel->input, (ev_ssize_t)framed));
        if (!message_decode(&message, bytes + sizeof(header), length))
            return false;
        evbuffer_drain(channel->input, framed);
        channel->handlers.received(&message, channel->handlers.arg);
        message_clear(&message);
    }
    return true;
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct channel *channel = arg;
    int got = evbuffer_read(channel->input, fd, -1);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    channel->delivering = true;
    bool healthy = got > 0 && deliver_all(channel);
    channel->delivering = false;
    if (channel->doomed) {
        channel_destroy(channel);
    } else if (!healthy) {
        event_del(channel->readable);
        channel->handlers.closed(channel->handlers.arg);
    }
}

/*
 * A failure is left for the reading side to find, after the peer's last words.
 */
static void writable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct channel *channel = arg;
    bool broken = evbuffer_write(channel->output, fd) < 0 && errno != EAGAIN;
    size_t backlog = evbuffer_get_length(channel->output);

    if (broken || backlog > BACKLOG_MAX_BYTES) {
        evbuffer_drain(channel->output, backlog);
        shutdown(fd, SHUT_RDWR);
    } else if (backlog > 0) {
        event_add(channel->writable, NULL);
    }
}

struct channel *channel_create(struct event_base *base, int fd,
                               struct channel_handlers handlers)
{
    struct channel *channel = xcalloc(1, sizeof(*channel));

    channel->fd = fd;
    channel->handlers = handlers;
    channel->limit = STRANGER_MAX_BYTES;
    channel->input = xcheck(evbuffer_new());
    channel->output = xcheck(evbuffer_new());
    channel->readable =
        xcheck(event_new(base, fd, EV_READ | EV_PERSIST, readable_cb, channel));
    channel->writable =
        xcheck(event_new(base, fd, EV_WRITE, writable_cb, channel));
    event_add(channel->readable, NULL);
    return channel;
}

void channel_hand_over(struct channel *channel,
                       struct channel_handlers handlers)
{
    channel->handlers = handlers;
}

void channel_admit(struct channel *channel, struct channel_handlers handlers)
{
    channel->handlers = handlers;
    channel->limit = MESSAGE_MAX_BYTES;
}

void channel_send(struct channel *channel, const struct message *message)
{
    char *text = message_encode(message);
    size_t length = strlen(text);
    uint32_t header = htonl(length);

    evbuffer_add(channel->output, &header, sizeof(header));
    evbuffer_add(channel->output, text, length);
    free(text);
    writable_cb(channel->fd, EV_WRITE, channel);
}

int channel_fd(const struct channel *channel)
{
    return channel->fd;
}
