/*
 * The store's connections. All of them read into one shared buffer, and each
 * keeps only the bytes that it could not apply yet, so an idle connection holds
 * no buffer. We do not read from a connection while its replies cannot be sent.
 */
#include "src/store/store.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "src/store/client.h"
#include "src/util/log.h"
#include "src/util/xalloc.h"

#define READ_BYTES (64 << 10)
#define REPLY_BYTES_PER_TURN (64 << 10)

struct store_connection {
    struct store *store;
    int fd;
    enum dialect dialect;
    struct event *readable;
    struct event *writable; /* exists only while replies wait */
    struct blob *backlog;   /* received, but not yet applied */
    struct request_scan scan;
    struct store_client client;
    struct store_connection *prev, *next;
};

struct store {
    struct event_base *base;
    struct table table;
    struct store_connection *connections;
    bool warned;
    char input[READ_BYTES];
};

static const char *const parse_problems[] = {
    [REQUEST_UNKNOWN] = "sent an unknown request",
    [REQUEST_AMBIGUOUS] = "called delete_key before PyTorch 2.1, or append "
                          "in 2.1; these work with --no-store",
    [REQUEST_TOO_BIG] = "passed a limit: 8 KiB for a key, 8 MiB for a value, "
                        "131072 keys or 256 MiB at once",
};

static void writable_cb(evutil_socket_t fd, short events, void *connection);

static struct event *writable_of(struct store_connection *connection)
{
    if (!connection->writable)
        connection->writable =
            xcheck(event_new(connection->store->base, connection->fd,
                             EV_WRITE | EV_PERSIST, writable_cb, connection));
    return connection->writable;
}

static void free_writable(struct store_connection *connection)
{
    if (connection->writable)
        event_free(connection->writable);
    connection->writable = NULL;
}

static void connection_close(struct store_connection *connection)
{
    DL_DELETE(connection->store->connections, connection);
    client_clear(&connection->client);
    blob_unref(connection->backlog);
    event_free(connection->readable);
    free_writable(connection);
    close(connection->fd);
    free(connection);
}

/* The protocol has no error reply, so the log is where a user learns why. */
static void log_dropped_client(struct store *store, const char *problem)
{
    (store->warned ? log_debug : log_warning)(
        "the store dropped a client that %s", problem);
    store->warned = true;
}

static void send_replies(struct store_connection *connection)
{
    struct replies *replies = &connection->client.replies;

    /* We go on reading, since a client may send writes and then disconnect. */
    if (replies_send(replies, connection->fd) < 0) {
        replies_clear(replies);
        shutdown(connection->fd, SHUT_WR);
    }
}

static bool reply_budget_used(const struct store_connection *connection)
{
    return connection->client.replies.held_bytes >= REPLY_BYTES_PER_TURN;
}

/*
 * Moves input past the requests that it applies. Returns NULL, or the client's
 * mistake.
 */
static const char *apply_requests(struct store_connection *connection,
                                  struct span *input)
{
    const char *problem = NULL;

    while (!problem && !reply_budget_used(connection)) {
        struct request request;
        enum request_status status = request_parse(
            &connection->scan, connection->dialect, *input, &request);

        if (status == REQUEST_PARTIAL)
            break;
        if (status != REQUEST_COMPLETE)
            return parse_problems[status];
        problem = client_apply(&connection->client, &request);
        input->bytes += request.length;
        input->length -= request.length;
    }
    return problem;
}

static void keep_backlog(struct store_connection *connection, struct span rest)
{
    struct blob *old = connection->backlog;

    if (old && old->length == rest.length)
        return;
    connection->backlog = rest.length ? blob_create(rest) : NULL;
    blob_unref(old);
}

static void process_input(struct store_connection *connection,
                          struct span input)
{
    if (connection->backlog) {
        connection->backlog = blob_append(connection->backlog, input);
        input = blob_span(connection->backlog);
    }

    const char *problem = apply_requests(connection, &input);
    bool cut_short = reply_budget_used(connection);
    send_replies(connection);
    if (problem) {
        log_dropped_client(connection->store, problem);
        connection_close(connection);
        return;
    }
    keep_backlog(connection, input);

    bool busy = cut_short || connection->client.replies.unsent;
    if (busy)
        event_del(connection->readable);
    else
        free_writable(connection);
    if (event_add(busy ? writable_of(connection) : connection->readable, NULL) <
        0)
        connection_close(connection);
}

static void readable_cb(evutil_socket_t fd, short events, void *arg)
{
    struct store_connection *connection = arg;
    char *input = connection->store->input;
    ssize_t length = recv(fd, input, READ_BYTES, 0);

    if (length > 0) {
        process_input(connection, (struct span){input, length});
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        send_replies(connection);
        connection_close(connection);
    }
}

static void writable_cb(evutil_socket_t fd, short events, void *connection)
{
    process_input(connection, blob_span(NULL));
}

/*
 * The reply is sent later, from the event loop, since the table is in the
 * middle of a change.
 */
static void wake_cb(void *arg)
{
    struct store_connection *connection = arg;

    replies_add_u8(&connection->client.replies, CLIENT_STOP_WAITING);
    event_active(writable_of(connection), EV_WRITE, 0);
}

bool store_recognises(const unsigned char greeting[STORE_GREETING_BYTES])
{
    return request_dialect(greeting) != DIALECT_NONE;
}

struct store *store_create(struct event_base *base)
{
    struct store *store = xcalloc(1, sizeof(*store));

    store->base = base;
    return store;
}

void store_destroy(struct store *store)
{
    struct store_connection *connection, *next;

    if (!store)
        return;
    DL_FOREACH_SAFE (store->connections, connection, next)
        connection_close(connection);
    table_clear(&store->table);
    free(store);
}

void store_adopt(struct store *store, int fd,
                 const unsigned char greeting[STORE_GREETING_BYTES])
{
    if (!store_recognises(greeting)) {
        close(fd);
        return;
    }

    struct store_connection *connection = xcalloc(1, sizeof(*connection));
    connection->store = store;
    connection->fd = fd;
    connection->dialect = request_dialect(greeting);
    connection->readable = xcheck(event_new(
        store->base, fd, EV_READ | EV_PERSIST, readable_cb, connection));
    connection->client.table = &store->table;
    connection->client.waiter.wake = wake_cb;
    connection->client.waiter.arg = connection;
    DL_APPEND(store->connections, connection);
    process_input(connection,
                  (struct span){(const char *)greeting, STORE_GREETING_BYTES});
}
