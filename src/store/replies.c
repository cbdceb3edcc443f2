#include "store/replies.h"

#include <endian.h>
#include <errno.h>
#include <event2/buffer.h>
#include <sys/socket.h>

#include "util/xalloc.h"

/* Below this, libevent's record of a reference outweighs a copy. */
#define SHARE_FROM_BYTES 2048
#define PIECES_PER_SEND 64

/* An evbuffer of ours fails only for want of memory. */
static void require_memory(int result)
{
    if (result < 0)
        xcheck(NULL);
}

static void add(struct replies *replies, const void *bytes, size_t length)
{
    if (!replies->unsent)
        replies->unsent = xcheck(evbuffer_new());
    require_memory(evbuffer_add(replies->unsent, bytes, length));
}

void replies_add_u8(struct replies *replies, uint8_t number)
{
    add(replies, &number, sizeof(number));
}

void replies_add_u32(struct replies *replies, uint32_t number)
{
    add(replies, &(uint32_t){htole32(number)}, sizeof(number));
}

void replies_add_i64(struct replies *replies, int64_t number)
{
    add(replies, &(uint64_t){htole64(number)}, sizeof(number));
}

void replies_add_span(struct replies *replies, struct span span)
{
    replies_add_i64(replies, (int64_t)span.length);
    add(replies, span.bytes, span.length);
}

static void release_cb(const void *bytes, size_t length, void *blob)
{
    blob_release(blob);
}

void replies_add_blob(struct replies *replies, struct blob *blob)
{
    if (!blob || blob->length < SHARE_FROM_BYTES) {
        replies_add_span(replies, blob_span(blob));
        return;
    }
    replies_add_i64(replies, (int64_t)blob->length);
    require_memory(evbuffer_add_reference(replies->unsent, blob->bytes,
                                          blob->length, release_cb,
                                          blob_hold(blob)));
    /*
     * evbuffer_add sizes a new chain after the last one, so behind a shared
     * value it would reserve as much as a copy. This makes a small one.
     */
    require_memory(evbuffer_expand(replies->unsent, sizeof(int64_t)));
}

size_t replies_unsent_bytes(const struct replies *replies)
{
    return replies->unsent ? evbuffer_get_length(replies->unsent) : 0;
}

int replies_send(struct replies *replies, int fd)
{
    struct iovec pieces[PIECES_PER_SEND];

    if (!replies->unsent)
        return 0;

    /* evbuffer_write would raise SIGPIPE. */
    struct msghdr message = {
        .msg_iov = pieces,
        .msg_iovlen =
            evbuffer_peek(replies->unsent, -1, NULL, pieces, PIECES_PER_SEND),
    };
    ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    evbuffer_drain(replies->unsent, sent);
    if (replies_unsent_bytes(replies) == 0)
        replies_clear(replies);
    return 0;
}

void replies_clear(struct replies *replies)
{
    if (replies->unsent)
        evbuffer_free(replies->unsent);
    replies->unsent = NULL;
}
