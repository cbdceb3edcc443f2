#include "src/store/replies.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "src/util/xalloc.h"

/*
 * Part of a reply: a number, and perhaps a value after it. We use no evbuffer,
 * since that would spend a kilobyte on each value that it refers to.
 */
struct reply_chunk {
    uint64_t number; /* little-endian, so its first width bytes can be sent */
    size_t width;
    struct blob *value;
    struct reply_chunk *prev, *next;
};

struct send_batch {
    struct iovec parts[IOV_MAX];
    size_t count;
    size_t skip_bytes;
};

static size_t wire_length(const struct reply_chunk *chunk)
{
    return chunk->width + blob_span(chunk->value).length;
}

static void add(struct replies *replies, uint64_t number, size_t width,
                struct blob *value)
{
    struct reply_chunk *chunk = xcalloc(1, sizeof(*chunk));

    chunk->number = htole64(number);
    chunk->width = width;
    chunk->value = value;
    DL_APPEND(replies->unsent, chunk);
    replies->held_bytes += sizeof(*chunk) + wire_length(chunk);
}

static void drop_first(struct replies *replies)
{
    struct reply_chunk *chunk = replies->unsent;

    replies->held_bytes -= sizeof(*chunk) + wire_length(chunk);
    replies->unsent = chunk->next;
    if (chunk->next)
        chunk->next->prev = chunk->prev;
    blob_unref(chunk->value);
    free(chunk);
}

void replies_add_u8(struct replies *replies, uint8_t number)
{
    add(replies, number, sizeof(number), NULL);
}

void replies_add_u32(struct replies *replies, uint32_t number)
{
    add(replies, number, sizeof(number), NULL);
}

void replies_add_i64(struct replies *replies, int64_t number)
{
    add(replies, number, sizeof(number), NULL);
}

void replies_add_span(struct replies *replies, struct span span)
{
    add(replies, span.length, sizeof(uint64_t), blob_create(span));
}

void replies_add_blob(struct replies *replies, struct blob *blob)
{
    add(replies, blob_span(blob).length, sizeof(uint64_t),
        blob ? blob_ref(blob) : NULL);
}

static void batch_add(struct send_batch *batch, struct span span)
{
    size_t skipped = MIN(batch->skip_bytes, span.length);

    batch->skip_bytes -= skipped;
    if (skipped < span.length && batch->count < IOV_MAX)
        batch->parts[batch->count++] =
            (struct iovec){(char *)span.bytes + skipped, span.length - skipped};
}

int replies_send(struct replies *replies, int fd)
{
    struct send_batch batch;

    if (!replies->unsent)
        return 0;
    batch.count = 0;
    batch.skip_bytes = replies->sent_bytes;
    for (const struct reply_chunk *chunk = replies->unsent;
         chunk && batch.count < IOV_MAX; chunk = chunk->next) {
        batch_add(&batch, (struct span){(char *)&chunk->number, chunk->width});
        batch_add(&batch, blob_span(chunk->value));
    }

    struct msghdr message = {.msg_iov = batch.parts, .msg_iovlen = batch.count};
    ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    replies->sent_bytes += sent;
    while (replies->unsent &&
           replies->sent_bytes >= wire_length(replies->unsent)) {
        replies->sent_bytes -= wire_length(replies->unsent);
        drop_first(replies);
    }
    return 0;
}

void replies_clear(struct replies *replies)
{
    while (replies->unsent)
        drop_first(replies);
    replies->sent_bytes = 0;
}
