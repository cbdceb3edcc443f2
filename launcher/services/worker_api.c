#include "launcher/services/worker_api.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "src/net/unix_socket.h"
#include "src/util/fd_event.h"
#include "src/util/log.h"
#include "src/util/random.h"
#include "src/util/xalloc.h"

#define PREFIX "rankrun-calls-"
#define DRAIN_MAX_READS 256
#define UNKNOWN_WORKER (-1)

struct api_client {
    struct worker_api *api;
    int fd;
    int worker;
    const char *waits_in;
    bool detached;
    struct event *readable, *writable;
    struct evbuffer *input, *output;
    struct api_client *prev, *next;
};

struct worker_api {
    struct event_base *base;
    struct worker_api_handlers handlers;
    int workers;
    char name[sizeof(PREFIX) + 16];
    struct unix_listener *listener;
    struct api_client *callers;
};

static void api_client_destroy(struct api_client *caller)
{
    DL_DELETE(caller->api->callers, caller);
    event_free(caller->readable);
    event_free(caller->writable);
    evbuffer_free(caller->input);
    evbuffer_free(caller->output);
    if (!caller->detached)
        close(caller->fd);
    free(caller);
}

/* Returns false if the input is malformed, or the socket has been detached. */
static bool deliver_all(struct api_client *caller)
{
    const struct worker_api *api = caller->api;
    struct call_header header;

    while (!caller->detached &&
           evbuffer_copyout(caller->input, &header, sizeof(header)) ==
               sizeof(header)) {
        size_t framed = sizeof(header) + header.length;

        if (header.length > CALL_MAX_BYTES ||
            header.worker >= (uint32_t)api->workers)
            return false;
        if (evbuffer_get_length(caller->input) < framed)
            break;

        const char *bytes =
            xcheck(evbuffer_pullup(caller->input, (ev_ssize_t)framed));
        caller->worker = (int)header.worker;
        api->handlers.called(&(struct api_call){caller, header.kind,
                                                caller->worker, header.number,
                                                bytes + sizeof(header),
                                                header.length},
                             api->handlers.arg);
        evbuffer_drain(caller->input, framed);
    }
    return !caller->detached;
}

/* Returns whether it is worth reading again. */
static bool read_calls(struct api_client *caller)
{
    const struct worker_api *api = caller->api;
    int got = evbuffer_read(caller->input, caller->fd, -1);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got > 0 && deliver_all(caller))
        return true;
    api->handlers.hung_up(caller, api->handlers.arg);
    api_client_destroy(caller);
    return false;
}

static void readable_cb(evutil_socket_t fd, short events, void *caller)
{
    read_calls(caller);
}

/* A failed write is ignored, since the next read finds the closed socket. */
static void writable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct api_client *caller = arg;

    if (evbuffer_write(caller->output, fd) < 0 && errno != EAGAIN)
        evbuffer_drain(caller->output, evbuffer_get_length(caller->output));
    if (evbuffer_get_length(caller->output) > 0)
        event_add(caller->writable, NULL);
}

static void accepted_cb(int fd, void *arg)
{
    struct worker_api *api = arg;
    struct api_client *caller = xcalloc(1, sizeof(*caller));

    caller->api = api;
    caller->fd = fd;
    caller->worker = UNKNOWN_WORKER;
    caller->input = xcheck(evbuffer_new());
    caller->output = xcheck(evbuffer_new());
    caller->readable = fd_event_readable(api->base, fd, readable_cb, caller);
    caller->writable =
        xcheck(event_new(api->base, fd, EV_WRITE, writable_cb, caller));
    DL_APPEND(api->callers, caller);
}

struct worker_api *worker_api_create(struct event_base *base, int workers,
                                     struct worker_api_handlers handlers)
{
    struct worker_api *api = xcalloc(1, sizeof(*api));

    *api = (struct worker_api){
        .base = base, .handlers = handlers, .workers = workers, .name = PREFIX};
    random_hex(api->name + strlen(PREFIX), sizeof(api->name) - strlen(PREFIX));
    api->listener = unix_listen(base, api->name, accepted_cb, api);
    if (!api->listener)
        log_warning("the workers cannot call their launcher: %m");
    return api;
}

void worker_api_destroy(struct worker_api *api)
{
    struct api_client *caller, *next;

    DL_FOREACH_SAFE (api->callers, caller, next)
        api_client_destroy(caller);
    unix_listener_close(api->listener);
    free(api);
}

void worker_api_announce(const struct worker_api *api, int worker,
                         struct strv *env)
{
    env_set(env, CALL_VARIABLE, "%s:%d", api->name, worker);
}

void worker_api_drain(struct worker_api *api, int worker)
{
    struct api_client *caller, *next;

    if (api->listener)
        unix_accept_all(api->listener);
    DL_FOREACH_SAFE (api->callers, caller, next) {
        int reads = 0;

        if (caller->worker == worker || caller->worker == UNKNOWN_WORKER)
            while (reads < DRAIN_MAX_READS && read_calls(caller))
                reads++;
    }
}

const char *worker_api_waits_in(const struct worker_api *api, int worker)
{
    const struct api_client *caller;

    DL_FOREACH (api->callers, caller)
        if (caller->worker == worker && caller->waits_in)
            return caller->waits_in;
    return NULL;
}

static void reply(struct api_client *caller, struct call_header header,
                  const void *body)
{
    caller->waits_in = NULL;
    evbuffer_add(caller->output, &header, sizeof(header));
    if (header.length > 0)
        evbuffer_add(caller->output, body, header.length);
    writable_cb(caller->fd, EV_WRITE, caller);
}

void api_client_answer(struct api_client *caller, int64_t number,
                       const void *body, size_t length)
{
    reply(caller, (struct call_header){CALL_ANSWER, 0, number, length}, body);
}

void api_client_answer_with_fd(struct api_client *caller, int fd)
{
    struct call_header header = {.kind = CALL_ANSWER};

    unix_send_descriptors(caller->fd, &header, sizeof(header), &fd, 1, 0);
}

void api_client_refuse(struct api_client *caller, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    reply(caller, (struct call_header){CALL_REFUSAL, 0, 0, strlen(text)}, text);
    free(text);
}

void api_client_set_waiting(struct api_client *caller, const char *label)
{
    caller->waits_in = label;
}

void api_client_shut_down(struct api_client *caller)
{
    shutdown(caller->fd, SHUT_RDWR);
}

pid_t api_client_pid(const struct api_client *caller)
{
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);

    getsockopt(caller->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

int api_client_detach_socket(const struct api_call *call, char **rest,
                             size_t *length)
{
    struct api_client *caller = call->caller;
    size_t framed = sizeof(struct call_header) + call->length;
    struct evbuffer_ptr start;

    *length = evbuffer_get_length(caller->input) - framed;
    *rest = xcalloc(*length + 1, 1);
    if (*length > 0 &&
        evbuffer_ptr_set(caller->input, &start, framed, EVBUFFER_PTR_SET) == 0)
        evbuffer_copyout_from(caller->input, &start, *rest, *length);
    caller->detached = true;
    event_del(caller->readable);
    return caller->fd;
}
