/*
 * XGBoost sends each command on a connection of its own, and first waits for
 * the tracker to echo a magic number. We echo to one connection at a time, so a
 * worker's lines are printed in order, and all before it has left its context.
 * A slow connection loses its turn. It is still served, unless so many others
 * arrive that pending_connections evicts it.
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

enum tracker_command {
    COMMAND_START = 1,
    COMMAND_SHUTDOWN,
    COMMAND_ERROR,
    COMMAND_PRINT,
};

struct tracker_connection {
    struct tracker *tracker;
    int fd;
    struct event *readable;
    struct evbuffer *input;
    bool has_preamble; /* the message before the command has come */
    bool echoed;
    int64_t arrived_ms;
    struct pending_connection
        pending; /* Used once the connection has been silent after its echo. */
    struct tracker_connection *prev, *next;
};

/* Lines that a thread is printing. They may outlive the tracker. */
struct tracker_output {
    struct tracker *tracker; /* or NULL */
    int fd;
    char *lines;
};

struct tracker {
    struct event_base *base;
    struct tracker_config config;
    struct listener *listener;
    struct tracker_connection *connections; /* oldest first */
    struct tracker_connection *served;
    struct event *turn_over;
    struct tracker_output *output;
    struct evbuffer *unprinted;
    int64_t printed_ms;
    bool warned;
};

/*
 * A turn counts from the connection's arrival, so many silent connections
 * together delay the others by only one turn.
 */
static void serve_next(struct tracker *tracker)
{
    struct tracker_connection *connection;

    DL_SEARCH_SCALAR(tracker->connections, connection, echoed, false);
    if (!connection || tracker->served || tracker->output)
        return;
    tracker->served = connection;
    connection->echoed = true;
    send(connection->fd, &magic, sizeof(magic), MSG_NOSIGNAL);
    event_add(connection->readable,
              &(struct timeval){.tv_sec = SILENT_SECONDS});
    timer_start_at(tracker->turn_over,
                   MAX(connection->arrived_ms, tracker->printed_ms) + TURN_MS);
}

static void turn_over_cb(evutil_socket_t fd, short events, void *arg)
{
    struct tracker *tracker = arg;

    tracker->served = NULL;
    serve_next(tracker);
}

static void connection_destroy(struct tracker_connection *connection)
{
    pending_connections_remove(&connection->pending);
    DL_DELETE(connection->tracker->connections, connection);
    event_free(connection->readable);
    evbuffer_free(connection->input);
    close(connection->fd);
    free(connection);
}

static void print_job(void *arg)
{
    const struct tracker_output *output = arg;

    file_write_all(output->fd, output->lines, strlen(output->lines));
    close(output->fd);
}

static void print_pending(struct tracker *tracker);

static void printed_cb(void *arg)
{
    struct tracker_output *output = arg;
    struct tracker *tracker = output->tracker;

    free(output->lines);
    free(output);
    if (!tracker)
        return;
    tracker->output = NULL;
    tracker->printed_ms = clock_now_ms();
    print_pending(tracker);
    serve_next(tracker);
}

static void print_pending(struct tracker *tracker)
{
    size_t length = evbuffer_get_length(tracker->unprinted);
    int fd = length > 0 && !tracker->output
                 ? fcntl(tracker->config.output_fd, F_DUPFD_CLOEXEC, 0)
                 : -1;

    if (fd < 0)
        return;
    tracker->output = xcalloc(1, sizeof(*tracker->output));
    *tracker->output =
        (struct tracker_output){tracker, fd, xcalloc(length + 1, 1)};
    evbuffer_remove(tracker->unprinted, tracker->output->lines, length);
    background_run(tracker->base, print_job, printed_cb, tracker->output);
}

/* With a NULL command, this only closes the connection. */
static void handle_command(struct tracker_connection *connection,
                           const json_t *command)
{
    struct tracker *tracker = connection->tracker;
    json_int_t kind = json_integer_value(json_object_get(command, "cmd"));
    json_int_t port = json_integer_value(json_object_get(command, "port"));
    const char *text = json_string_value(json_object_get(command, "msg"));

    if (tracker->served == connection)
        tracker->served = NULL;
    if (kind == COMMAND_START && port > 0 && port <= MAX_PORT) {
        pending_connections_remove(&connection->pending);
        event_del(connection->readable);
        tracker->config.started(connection, (int)port, tracker->config.arg);
    } else {
        connection_destroy(connection);
    }
    if (kind == COMMAND_PRINT && text)
        evbuffer_add_printf(tracker->unprinted, "%s\n", text);
    print_pending(tracker);
    if (kind == COMMAND_ERROR)
        log_warning("XGBoost on rank %d signals an error: %.500s",
                    tracker->config.rank, text ? text : "");
    serve_next(tracker);
}

static void evict_cb(void *connection)
{
    handle_command(connection, NULL);
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct tracker_connection *connection = arg;
    int got = evbuffer_read(connection->input, fd, -1);
    json_t *message = NULL;

    if (got < 0 && errno == EAGAIN) {
        if ((events & EV_TIMEOUT) && !connection->pending.evict) {
            event_remove_timer(connection->readable);
            pending_connections_add(&connection->pending, evict_cb, connection);
        }
        return;
    }

    bool valid = got > 0 && frame_read(connection->input, &message);
    if (message && !connection->has_preamble) {
        connection->has_preamble = true;
        json_decref(message);
        valid = frame_read(connection->input, &message);
    }
    if (!valid && got > 0 && !connection->tracker->warned) {
        connection->tracker->warned = true;
        log_warning("rank %d sent the tracker what it cannot read; --xgboost "
                    "needs XGBoost 2.1 or later, and text in UTF-8",
                    connection->tracker->config.rank);
    }
    if (!valid || message)
        handle_command(connection, message);
    json_decref(message);
}

void tracker_answer(struct tracker_connection *connection, const char *host,
                    int port)
{
    const struct tracker_config *config = &connection->tracker->config;

    if (host) {
        frame_send(connection->fd,
                   json_pack("{si}", "world_size", config->world_size));
        frame_send(connection->fd,
                   json_pack("{ss si si}", "host", host, "port", port, "rank",
                             (config->rank + 1) % config->world_size));
    }
    connection_destroy(connection);
}

static void greeted_cb(int fd, const unsigned char *greeting, void *arg)
{
    struct tracker *tracker = arg;

    if (memcmp(greeting, &magic, sizeof(magic)) != 0 || !peer_is_own_user(fd)) {
        close(fd);
        return;
    }

    struct tracker_connection *connection = xcalloc(1, sizeof(*connection));
    *connection = (struct tracker_connection){
        .tracker = tracker, .fd = fd, .arrived_ms = clock_now_ms()};
    connection->input = xcheck(evbuffer_new());
    connection->readable = xcheck(event_new(
        tracker->base, fd, EV_READ | EV_PERSIST, readable_cb, connection));
    DL_APPEND(tracker->connections, connection);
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
    return listener_port(tracker->listener);
}

void tracker_close_output(struct tracker *tracker)
{
    if (tracker->config.output_fd >= 0)
        close(tracker->config.output_fd);
    tracker->config.output_fd = -1;
}

void tracker_destroy(struct tracker *tracker)
{
    struct tracker_connection *connection, *next;

    if (!tracker)
        return;
    if (tracker->output)
        tracker->output->tracker = NULL;
    DL_FOREACH_SAFE (tracker->connections, connection, next)
        connection_destroy(connection);
    tracker_close_output(tracker);
    listener_close(tracker->listener);
    event_free(tracker->turn_over);
    evbuffer_free(tracker->unprinted);
    free(tracker);
}
