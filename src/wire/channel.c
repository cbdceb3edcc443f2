#include "src/wire/channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/util/fd_event.h"
#include "src/util/xalloc.h"
#include "src/wire/state_cache.h"

#define HANDSHAKE_MAX_BYTES (8 << 10)
#define MESSAGE_MAX_BYTES (256 << 10)
#define BACKLOG_MAX_BYTES (16 << 20)
#define READ_BYTES (16 << 10)
#define FRAME_PARTS 2

/* A channel holds no buffer while it is idle, since there may be thousands. */
struct channel {
    int fd;
    struct channel_handlers handlers;
    struct event *readable;
    char *partial; /* the start of a message */
    size_t partial_length;
    struct evbuffer *output;   /* what the kernel has not taken yet */
    struct event *writable;    /* exists as long as output does */
    struct state_cache *cache; /* or NULL */
    size_t limit;
    bool delivering;
    bool destroyed; /* by a handler; freed once that has returned */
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

static void forget_output(struct channel *channel)
{
    if (!channel->output)
        return;
    event_free(channel->writable);
    evbuffer_free(channel->output);
    channel->output = NULL;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    channel->destroyed = true;
    if (channel->delivering)
        return;
    event_free(channel->readable);
    forget_output(channel);
    free(channel->partial);
    close(channel->fd);
    free(channel);
}

/* Returns the number of bytes used, or -1 if a message is invalid. */
static ssize_t deliver_all(struct channel *channel, const char *input,
                           size_t available)
{
    size_t used = 0;
    uint32_t header;

    while (!channel->destroyed && available - used >= sizeof(header)) {
        memcpy(&header, input + used, sizeof(header));

        size_t length = ntohl(header), framed = sizeof(header) + length;
        struct message message;

        if (length > channel->limit)
            return -1;
        if (available - used < framed)
            break;
        if (!state_cache_decode(channel->cache, &message,
                                input + used + sizeof(header), length))
            return -1;
        used += framed;
        channel->handlers.received(&message, channel->handlers.arg);
        message_clear(&message);
    }
    return (ssize_t)used;
}

static void add_to_partial(struct channel *channel, const char *bytes,
                           size_t length)
{
    channel->partial =
        xreallocarray(channel->partial, channel->partial_length + length, 1);
    memcpy(channel->partial + channel->partial_length, bytes, length);
    channel->partial_length += length;
}

static bool handle_input(struct channel *channel, const char *input,
                         size_t length)
{
    char *joined = NULL;

    if (channel->partial) {
        add_to_partial(channel, input, length);
        input = joined = channel->partial;
        length = channel->partial_length;
        channel->partial = NULL;
        channel->partial_length = 0;
    }

    ssize_t used = deliver_all(channel, input, length);
    if (used == 0 && joined) {
        channel->partial = joined;
        channel->partial_length = length;
        return true;
    }
    if (used >= 0 && (size_t)used < length)
        add_to_partial(channel, input + used, length - used);
    free(joined);
    return used >= 0;
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct channel *channel = arg;
    char input[READ_BYTES];
    ssize_t got = recv(fd, input, sizeof(input), 0);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    channel->delivering = true;
    bool healthy = got > 0 && handle_input(channel, input, got);
    channel->delivering = false;
    if (channel->destroyed) {
        channel_destroy(channel);
    } else if (!healthy) {
        event_del(channel->readable);
        channel->handlers.closed(channel->handlers.arg);
    }
}

/*
 * After a failed write we only shut the socket down. The reading side then
 * delivers what the peer had sent, and reports the close.
 */
static void writable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct channel *channel = arg;
    bool broken = evbuffer_write(channel->output, fd) < 0 && errno != EAGAIN;
    size_t backlog = evbuffer_get_length(channel->output);

    if (broken || backlog > BACKLOG_MAX_BYTES) {
        forget_output(channel);
        shutdown(fd, SHUT_RDWR);
    } else if (backlog > 0) {
        event_add(channel->writable, NULL);
    } else {
        forget_output(channel);
    }
}

struct channel *channel_create(struct event_base *base, int fd,
                               struct channel_handlers handlers)
{
    struct channel *channel = xcalloc(1, sizeof(*channel));

    channel->fd = fd;
    channel->handlers = handlers;
    channel->limit = HANDSHAKE_MAX_BYTES;
    channel->readable = fd_event_readable(base, fd, readable_cb, channel);
    return channel;
}

void channel_set_handlers(struct channel *channel,
                          struct channel_handlers handlers)
{
    channel->handlers = handlers;
}

void channel_admit(struct channel *channel, struct channel_handlers handlers)
{
    channel->handlers = handlers;
    channel->limit = MESSAGE_MAX_BYTES;
}

void channel_use_cache(struct channel *channel, struct state_cache *cache)
{
    channel->cache = cache;
}

static void send_later(struct channel *channel, const struct iovec *parts,
                       size_t sent)
{
    if (!channel->output) {
        channel->output = xcheck(evbuffer_new());
        channel->writable =
            xcheck(event_new(event_get_base(channel->readable), channel->fd,
                             EV_WRITE, writable_cb, channel));
    }
    for (int i = 0; i < FRAME_PARTS; i++)
        evbuffer_add(channel->output, parts[i].iov_base, parts[i].iov_len);
    evbuffer_drain(channel->output, sent);
    writable_cb(channel->fd, EV_WRITE, channel);
}

void channel_send_encoded(struct channel *channel, const char *text)
{
    size_t length = strlen(text);
    uint32_t header = htonl(length);
    struct iovec parts[] = {{&header, sizeof(header)}, {(char *)text, length}};
    struct msghdr frame = {.msg_iov = parts, .msg_iovlen = FRAME_PARTS};
    ssize_t sent =
        channel->output ? 0 : sendmsg(channel->fd, &frame, MSG_NOSIGNAL);

    if (sent != (ssize_t)(sizeof(header) + length))
        send_later(channel, parts, MAX(sent, 0));
}

void channel_send(struct channel *channel, const struct message *message)
{
    char *text = message_encode(message);

    channel_send_encoded(channel, text);
    free(text);
}

int channel_fd(const struct channel *channel)
{
    return channel->fd;
}
