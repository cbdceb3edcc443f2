#include "src/pmix/helper_message.h"

#include <event2/buffer.h>
#include <stdint.h>

#include "src/util/xalloc.h"

/* The body follows the header. */
struct helper_header {
    int32_t kind;
    int32_t rank;
    int32_t code;
    uint32_t size;
};

void helper_message_add(struct evbuffer *output,
                        const struct helper_message *message)
{
    struct helper_header header = {message->kind, message->rank, message->code,
                                   message->body.size};

    evbuffer_add(output, &header, sizeof(header));
    if (message->body.size > 0)
        evbuffer_add(output, message->body.data, message->body.size);
}

bool helper_message_take(struct evbuffer *input, struct helper_message *message)
{
    struct helper_header header;

    if (evbuffer_copyout(input, &header, sizeof(header)) != sizeof(header) ||
        evbuffer_get_length(input) - sizeof(header) < header.size)
        return false;
    *message = (struct helper_message){
        header.kind,
        header.rank,
        header.code,
        {xcalloc((size_t)header.size + 1, 1), header.size}};
    evbuffer_drain(input, sizeof(header));
    evbuffer_remove(input, message->body.data, header.size);
    return true;
}
