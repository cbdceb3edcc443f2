#include "src/util/fd_event.h"

#include <unistd.h>

#include "src/util/xalloc.h"

struct event *fd_event_readable(struct event_base *base, int fd,
                                event_callback_fn readable, void *arg)
{
    struct event *event =
        xcheck(event_new(base, fd, EV_READ | EV_PERSIST, readable, arg));

    event_add(event, NULL);
    return event;
}

void fd_event_close(struct event **event)
{
    if (!*event)
        return;

    int fd = event_get_fd(*event);
    event_free(*event);
    close(fd);
    *event = NULL;
}
