#include "src/client/call.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int connect_with(struct call_connection *line, int flags)
{
    const char *name = getenv(CALL_VARIABLE);
    const char *colon = name ? strrchr(name, ':') : NULL;
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!colon || (size_t)(colon - name) >= sizeof(address.sun_path)) {
        errno = ENOENT;
        return -1;
    }
    memcpy(address.sun_path + 1, name, colon - name);
    line->worker = (uint32_t)strtoul(colon + 1, NULL, 10);
    line->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (line->fd < 0)
        return -1;

    socklen_t size =
        offsetof(struct sockaddr_un, sun_path) + 1 + (colon - name);
    while (connect(line->fd, (struct sockaddr *)&address, size) < 0) {
        int reason = errno;

        if (reason == EINTR)
            continue;
        close(line->fd);
        line->fd = -1;
        errno = reason;
        return -1;
    }
    return 0;
}

int call_connect(struct call_connection *line)
{
    return connect_with(line, 0);
}

static int send_all(int fd, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t sent =
            TEMP_FAILURE_RETRY(send(fd, bytes, length, MSG_NOSIGNAL));

        if (sent < 0)
            return -1;
        bytes += sent;
        length -= sent;
    }
    return 0;
}

static int receive_all(int fd, char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(fd, bytes, length, 0));

        if (got == 0)
            errno = ECONNRESET;
        if (got <= 0)
            return -1;
        bytes += got;
        length -= got;
    }
    return 0;
}

int call_send(const struct call_connection *line, uint32_t kind, int64_t number,
              const void *body, uint64_t length)
{
    struct call_header header = {kind, line->worker, number, length};

    if (send_all(line->fd, (const char *)&header, sizeof(header)) < 0)
        return -1;
    return send_all(line->fd, body, length);
}

void call_notify(uint32_t kind)
{
    struct call_connection line;

    if (connect_with(&line, SOCK_NONBLOCK) < 0)
        return;
    call_send(&line, kind, 0, NULL, 0);
    close(line.fd);
}

int call_receive(const struct call_connection *line, struct call_header *header,
                 char **body)
{
    if (receive_all(line->fd, (char *)header, sizeof(*header)) < 0 ||
        !(*body = calloc(header->length + 1, 1)))
        return -1;
    if (receive_all(line->fd, *body, header->length) == 0)
        return 0;
    free(*body);
    *body = NULL;
    return -1;
}
