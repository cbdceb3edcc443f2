#include "launcher/services/xgboost/frame.h"

#include <event2/buffer.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "src/util/xalloc.h"

#define FRAME_MAX_BYTES (16 << 20)

bool frame_read(struct evbuffer *input, json_t **message)
{
    uint32_t length;

    *message = NULL;
    if (evbuffer_copyout(input, &length, sizeof(length)) != sizeof(length))
        return true;
    if (length > FRAME_MAX_BYTES)
        return false;

    size_t framed = sizeof(length) + length;
    if (evbuffer_get_length(input) < framed)
        return true;

    const char *bytes = xcheck(evbuffer_pullup(input, (ev_ssize_t)framed));
    *message = json_loadb(bytes + sizeof(length), length, 0, NULL);
    evbuffer_drain(input, framed);
    return *message != NULL;
}

void frame_send(int fd, json_t *message)
{
    char *text = xcheck(json_dumps(message, JSON_COMPACT));
    uint32_t length = strlen(text);

    send(fd, &length, sizeof(length), MSG_NOSIGNAL | MSG_MORE);
    send(fd, text, length, MSG_NOSIGNAL);
    free(text);
    json_decref(message);
}
