/* Events of the loop that watch a descriptor. */
#ifndef RANKRUN_UTIL_FD_EVENT_H
#define RANKRUN_UTIL_FD_EVENT_H

#include <event2/event.h>

/* Calls back for as long as there is something to read. */
struct event *fd_event_readable(struct event_base *base, int fd,
                                event_callback_fn readable, void *arg);

/*
 * Frees the event, closes its descriptor and sets *event, which may be NULL, to
 * NULL.
 */
void fd_event_close(struct event **event);

#endif
