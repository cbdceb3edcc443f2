/*
 * Replaces libevent's events, the clock, the limit on descriptors and the log.
 * An event_base is a simulated process under another name, and an event is a
 * timer of that process. The only descriptors that the product watches through
 * these events are sockets that are connecting; channels are in network.c.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <time.h>

#include "src/net/pending_connections.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"
#include "tests/simulation/network.h"
#include "tests/simulation/world.h"
#include "tests/support/wrap.h"

#define FD_LIMIT 65536

WRAP(clock_gettime);
WRAP(event_add);
WRAP(event_del);
WRAP(event_free);
WRAP(event_get_fd);
WRAP(event_new);
WRAP(event_pending);
WRAP(fd_count_free);
WRAP(fd_limit);
WRAP(log_debug);
WRAP(log_error);
WRAP(log_info);
WRAP(log_warning);
WRAP(pending_connections_evict_oldest);

struct sim_event {
    struct sim_timer timeout, writable;
    int fd; /* -1 for a plain timer */
    event_callback_fn callback;
    void *arg;
};

struct event_base *process_base(struct sim_process *process)
{
    return (struct event_base *)process;
}

/* Check reads the clock too, but never from within a simulated process. */
int fake_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!current_process)
        return real_clock_gettime(clock, now);

    int64_t now_ms = world.now_ms + current_process->clock_offset_ms;
    *now = (struct timespec){now_ms / 1000, now_ms % 1000 * 1000000};
    return 0;
}

struct event *fake_event_new(struct event_base *base, evutil_socket_t fd,
                             short what, event_callback_fn callback, void *arg)
{
    struct sim_event *event = xcalloc(1, sizeof(*event));

    require(what == (fd < 0 ? 0 : EV_WRITE),
            "the simulation has no events of type %d", what);
    *event = (struct sim_event){.fd = fd, .callback = callback, .arg = arg};
    event->timeout.owner = event->writable.owner = (struct sim_process *)base;
    return (struct event *)event;
}

int fake_event_del(struct event *opaque)
{
    struct sim_event *event = (struct sim_event *)opaque;

    sim_timer_cancel(&event->timeout);
    sim_timer_cancel(&event->writable);
    if (event->fd >= 0)
        network_on_connect(event->fd, NULL, NULL);
    return 0;
}

static void run_callback(struct sim_event *event, short what)
{
    fake_event_del((struct event *)event);
    event->callback(event->fd, what, event->arg);
}

static void timeout_cb(void *event)
{
    run_callback(event, EV_TIMEOUT);
}

static void writable_cb(void *event)
{
    run_callback(event, EV_WRITE);
}

static void connect_done_cb(void *arg)
{
    struct sim_event *event = arg;

    sim_timer_set(&event->writable, world.now_ms, writable_cb, event);
}

int fake_event_add(struct event *opaque, const struct timeval *timeout)
{
    struct sim_event *event = (struct sim_event *)opaque;

    if (event->fd >= 0)
        network_on_connect(event->fd, connect_done_cb, event);
    if (!timeout)
        return 0;

    int64_t delay_ms = timeout->tv_sec * 1000 + timeout->tv_usec / 1000;
    /*
     * The product may well answer each message with a timer that is due at
     * once. That is no spin, since the timer has not set itself.
     */
    if (network_is_delivering())
        event->timeout.firings = 0;
    sim_timer_set(&event->timeout, world.now_ms + delay_ms, timeout_cb, event);
    return 0;
}

int fake_event_pending(const struct event *opaque, short what,
                       struct timeval *expiry)
{
    const struct sim_event *event = (const struct sim_event *)opaque;

    return sim_timer_is_set(&event->timeout) ? what & EV_TIMEOUT : 0;
}

evutil_socket_t fake_event_get_fd(const struct event *event)
{
    return ((const struct sim_event *)event)->fd;
}

void fake_event_free(struct event *event)
{
    fake_event_del(event);
    free(event);
}

int fake_fd_limit(void)
{
    return FD_LIMIT;
}

int fake_fd_count_free(int enough)
{
    return world.now_ms < current_process->no_descriptors_until_ms ? 0 : enough;
}

/*
 * All simulated processes share the product's one list of pending connections.
 * A process that is short of descriptors must not close another's.
 */
bool fake_pending_connections_evict_oldest(void)
{
    return false;
}

#define DEFINE_LOGGER(name)                           \
    PRINTF_LIKE(1) void name(const char *format, ...) \
    {                                                 \
        va_list args;                                 \
        va_start(args, format);                       \
        world_trace_log(format, args);                \
        va_end(args);                                 \
    }

DEFINE_LOGGER(fake_log_debug)
DEFINE_LOGGER(fake_log_error)
DEFINE_LOGGER(fake_log_info)
DEFINE_LOGGER(fake_log_warning)
