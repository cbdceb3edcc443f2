#include "src/util/fd_event.h"

#include <unistd.h>

#include "src/util/xalloc.h"

struct event *fd_event_readable(struct event_base *base, int fd,
                                event_callback_fn readable, void *arg)
{
    struct event *watch =
        xcheck(event_new(base, fd, EV_READ | EV_PERSIST, readable, arg));

    event_add(watch, NULL);
    return watch;
}

void fd_event_close(struct event **watch)
{
    if (!*watch)
        return;

    int fd = event_get_fd(*watch);
    event_free(*watch);
    close(fd);
    *watch = NULL;
}
