/*
 * Each command comes on a connection of its own, a visit, and begins by waiting
 * for an echo. Visits get theirs one at a time, so a worker's lines are printed
 * in order, and all before it has left its context. A visit that dawdles loses
 * its turn, but is still heard unless a crowd pushes it out of the lobby.
 */
#include "launcher/services/xgboost/tracker.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "launcher/services/xgboost/frame.h"
#include "src/net/listener.h"
#include "src/net/peer_uid.h"
#include "src/net/pending_connections.h"
#include "src/util/background.h"
#include "src/util/clock.h"
#include "src/util/file.h"
#include "src/util/limits.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

#define TURN_MS 1000
#define SILENT_SECONDS 1

static const int32_t magic = 0xff99;

enum command {
    COMMAND_START = 1,
    COMMAND_SHUTDOWN,
    COMMAND_ERROR,
    COMMAND_PRINT,
};

struct tracker_visit {
    struct tracker *tracker;
    int fd;
    struct event *readable;
    struct evbuffer *input;
    bool introduced; /* the message before the command has come */
    bool echoed;
    int64_t arrived_ms;
    struct pending_connection
        pending; /* once it has been silent after its echo */
    struct tracker_visit *prev, *next;
};

/* Belongs to a thread, and may outlive the tracker. */
struct printout {
    struct tracker *tracker; /* or NULL */
    int fd;
    char *lines;
};

struct tracker {
    struct event_base *base;
    struct tracker_config config;
    struct listener *listener;
    struct tracker_visit *visits; /* oldest first */
    struct tracker_visit *served;
    struct event *turn_over;
    struct printout *printout;
    struct evbuffer *unprinted;
    int64_t printed_ms;
    bool warned;
};

/* A turn counts from the arrival, so a crowd of silent ones costs only one. */
static void serve_next(struct tracker *tracker)
{
    struct tracker_visit *visit;

    DL_SEARCH_SCALAR(tracker->visits, visit, echoed, false);
    if (!visit || tracker->served || tracker->printout)
        return;
    tracker->served = visit;
    visit->echoed = true;
    send(visit->fd, &magic, sizeof(magic), MSG_NOSIGNAL);
    event_add(visit->readable, &(struct timeval){.tv_sec = SILENT_SECONDS});
    timer_start_at(tracker->turn_over,
                   MAX(visit->arrived_ms, tracker->printed_ms) + TURN_MS);
}

static void turn_over_cb(evutil_socket_t fd, short events, void *arg)
{
    struct tracker *tracker = arg;

    tracker->served = NULL;
    serve_next(tracker);
}

static void visit_destroy(struct tracker_visit *visit)
{
    pending_connections_remove(&visit->pending);
    DL_DELETE(visit->tracker->visits, visit);
    event_free(visit->readable);
    evbuffer_free(visit->input);
    close(visit->fd);
    free(visit);
}

static void print_job(void *arg)
{
    const struct printout *printout = arg;

    file_write_all(printout->fd, printout->lines, strlen(printout->lines));
    close(printout->fd);
}

static void print_pending(struct tracker *tracker);

static void printed_cb(void *arg)
{
    struct printout *printout = arg;
    struct tracker *tracker = printout->tracker;

    free(printout->lines);
    free(printout);
    if (!tracker)
        return;
    tracker->printout = NULL;
    tracker->printed_ms = clock_now_ms();
    print_pending(tracker);
    serve_next(tracker);
}

static void print_pending(struct tracker *tracker)
{
    size_t length = evbuffer_get_length(tracker->unprinted);
    int fd = length > 0 && !tracker->printout
                 ? fcntl(tracker->config.output_fd, F_DUPFD_CLOEXEC, 0)
                 : -1;

    if (fd < 0)
        return;
    tracker->printout = xcalloc(1, sizeof(*tracker->printout));
    *tracker->printout = (struct printout){tracker, fd, xcalloc(length + 1, 1)};
    evbuffer_remove(tracker->unprinted, tracker->printout->lines, length);
    background_run(tracker->base, print_job, printed_cb, tracker->printout);
}

/* Without a command, it only ends the visit. */
static void obey(struct tracker_visit *visit, const json_t *command)
{
    struct tracker *tracker = visit->tracker;
    json_int_t kind = json_integer_value(json_object_get(command, "cmd"));
    json_int_t port = json_integer_value(json_object_get(command, "port"));
    const char *text = json_string_value(json_object_get(command, "msg"));

    if (tracker->served == visit)
        tracker->served = NULL;
    if (kind == COMMAND_START && port > 0 && port <= MAX_PORT) {
        pending_connections_remove(&visit->pending);
        event_del(visit->readable);
        tracker->config.started(visit, (int)port, tracker->config.arg);
    } else {
        visit_destroy(visit);
    }
    if (kind == COMMAND_PRINT && text)
        evbuffer_add_printf(tracker->unprinted, "%s\n", text);
    print_pending(tracker);
    if (kind == COMMAND_ERROR)
        log_warning("XGBoost on rank %d signals an error: %.500s",
                    tracker->config.rank, text ? text : "");
    serve_next(tracker);
}

static void evict_cb(void *visit)
{
    obey(visit, NULL);
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct tracker_visit *visit = arg;
    int got = evbuffer_read(visit->input, fd, -1);
    json_t *message = NULL;

    if (got < 0 && errno == EAGAIN) {
        if ((events & EV_TIMEOUT) && !visit->pending.evict) {
            event_remove_timer(visit->readable);
            pending_connections_add(&visit->pending, evict_cb, visit);
        }
        return;
    }

    bool valid = got > 0 && frame_take(visit->input, &message);
    if (message && !visit->introduced) {
        visit->introduced = true;
        json_decref(message);
        valid = frame_take(visit->input, &message);
    }
    if (!valid && got > 0 && !visit->tracker->warned) {
        visit->tracker->warned = true;
        log_warning("rank %d sent the tracker what it cannot read; --xgboost "
                    "needs XGBoost 2.1 or later, and text in UTF-8",
                    visit->tracker->config.rank);
    }
    if (!valid || message)
        obey(visit, message);
    json_decref(message);
}

void tracker_answer(struct tracker_visit *visit, const char *host, int port)
{
    const struct tracker_config *config = &visit->tracker->config;

    if (host) {
        frame_send(visit->fd,
                   json_pack("{si}", "world_size", config->world_size));
        frame_send(visit->fd,
                   json_pack("{ss si si}", "host", host, "port", port, "rank",
                             (config->rank + 1) % config->world_size));
    }
    visit_destroy(visit);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct tracker *tracker = arg;

    if (memcmp(greeting, &magic, sizeof(magic)) != 0 || !peer_is_own_user(fd)) {
        close(fd);
        return;
    }

    struct tracker_visit *visit = xcalloc(1, sizeof(*visit));
    *visit = (struct tracker_visit){
        .tracker = tracker, .fd = fd, .arrived_ms = clock_now_ms()};
    visit->input = xcheck(evbuffer_new());
    visit->readable = xcheck(
        event_new(tracker->base, fd, EV_READ | EV_PERSIST, readable_cb, visit));
    DL_APPEND(tracker->visits, visit);
    serve_next(tracker);
}

struct tracker *tracker_create(struct event_base *base,
                               const struct tracker_config *config)
{
    struct tracker *tracker = xcalloc(1, sizeof(*tracker));

    *tracker = (struct tracker){.base = base, .config = *config};
    tracker->listener = listener_open(
        base, config->host, 0,
        &(struct listener_handlers){.greeted = greeted_cb, .arg = tracker});
    if (!tracker->listener) {
        free(tracker);
        return NULL;
    }
    tracker->turn_over = xcheck(evtimer_new(base, turn_over_cb, tracker));
    tracker->unprinted = xcheck(evbuffer_new());
    tracker->config.output_fd = fcntl(config->output_fd, F_DUPFD_CLOEXEC, 0);
    return tracker;
}

int tracker_port(const struct tracker *tracker)
{
    return listen_port(tracker->listener);
}

void tracker_close_output(struct tracker *tracker)
{
    if (tracker->config.output_fd >= 0)
        close(tracker->config.output_fd);
    tracker->config.output_fd = -1;
}

void tracker_destroy(struct tracker *tracker)
{
    struct tracker_visit *visit, *next;

    if (!tracker)
        return;
    if (tracker->printout)
        tracker->printout->tracker = NULL;
    DL_FOREACH_SAFE (tracker->visits, visit, next)
        visit_destroy(visit);
    tracker_close_output(tracker);
    listener_close(tracker->listener);
    event_free(tracker->turn_over);
    evbuffer_free(tracker->unprinted);
    free(tracker);
}
