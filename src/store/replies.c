#include "src/store/replies.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "src/util/xalloc.h"

/*
 * A number, and perhaps a value after it. An evbuffer would spend a kilobyte
 * on each value that it refers to.
 */
struct piece {
    uint64_t number; /* little-endian, so its first bytes are a narrower one */
    size_t width;
    struct blob *value;
    struct piece *prev, *next;
};

struct batch {
    struct iovec parts[IOV_MAX];
    size_t count;
    size_t skip_bytes;
};

static size_t wire_length(const struct piece *piece)
{
    return piece->width + blob_span(piece->value).length;
}

static void add(struct replies *replies, uint64_t number, size_t width,
                struct blob *value)
{
    struct piece *piece = xcalloc(1, sizeof(*piece));

    piece->number = htole64(number);
    piece->width = width;
    piece->value = value;
    DL_APPEND(replies->unsent, piece);
    replies->held_bytes += sizeof(*piece) + wire_length(piece);
}

static void drop_first(struct replies *replies)
{
    struct piece *piece = replies->unsent;

    replies->held_bytes -= sizeof(*piece) + wire_length(piece);
    replies->unsent = piece->next;
    if (piece->next)
        piece->next->prev = piece->prev;
    blob_release(piece->value);
    free(piece);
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
        blob ? blob_hold(blob) : NULL);
}

static void batch_add(struct batch *batch, struct span span)
{
    size_t skipped = MIN(batch->skip_bytes, span.length);

    batch->skip_bytes -= skipped;
    if (skipped < span.length && batch->count < IOV_MAX)
        batch->parts[batch->count++] =
            (struct iovec){(char *)span.bytes + skipped, span.length - skipped};
}

int replies_send(struct replies *replies, int fd)
{
    struct batch batch;

    if (!replies->unsent)
        return 0;
    batch.count = 0;
    batch.skip_bytes = replies->sent_bytes;
    for (const struct piece *piece = replies->unsent;
         piece && batch.count < IOV_MAX; piece = piece->next) {
        batch_add(&batch, (struct span){(char *)&piece->number, piece->width});
        batch_add(&batch, blob_span(piece->value));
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
