#include "src/cmd/rankctl/query.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "src/auth/handshake_io.h"
#include "src/auth/key_file.h"
#include "src/net/discovery.h"
#include "src/net/endpoint.h"
#include "src/net/resolve.h"
#include "src/util/clock.h"
#include "src/util/fd_event.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"

#define TIMEOUT_MS 5000
/*
 * Once one peer has shown us a run, the silent ones are most likely not
 * rankrun, so we wait for them only this long.
 */
#define OTHER_PEERS_TIMEOUT_MS 1000

struct query_connection {
    struct status_query *query;
    struct endpoint_label peer;
    char *label;
    struct event *connecting;
    struct channel *channel;
    struct handshake_io *handshake_io;
    struct found_run *runs; /* newest first */
    struct query_connection *prev, *next;
};

struct status_query {
    struct event_base *base;
    struct event *deadline;
    struct query request;
    const char *token;
    char *key; /* or NULL */
    struct query_connection *connections;
    struct query_result result;
};

static void found_run_free(struct found_run *run)
{
    for (size_t i = 0; i < run->count; i++)
        message_clear(&run->members[i]);
    free(run->members);
    message_clear(&run->status);
    free(run);
}

static void free_runs(struct found_run *runs)
{
    struct found_run *run, *next;

    LL_FOREACH_SAFE (runs, run, next)
        found_run_free(run);
}

static void note_problem(struct status_query *query, const char *peer,
                         const char *problem)
{
    if (!query->result.refused)
        error_set(&query->result.problem, "%s: %s", peer, problem);
}

static void connection_close(struct query_connection *conn, const char *problem)
{
    struct status_query *query = conn->query;

    if (problem)
        note_problem(query, conn->peer.text, problem);
    fd_event_close(&conn->connecting);
    handshake_io_cancel(conn->handshake_io);
    channel_destroy(conn->channel);
    free_runs(conn->runs);
    free(conn->label);
    DL_DELETE(query->connections, conn);
    free(conn);
    if (!query->connections)
        event_base_loopbreak(query->base);
}

static int compare_runs(const struct found_run *a, const struct found_run *b)
{
    int order =
        strverscmp(a->status.run_status.run_id, b->status.run_status.run_id);

    return order ? order
                 : strcmp(a->status.run_status.identity,
                          b->status.run_status.identity);
}

/*
 * Adds a connection's runs to the result. Duplicates are dropped, since each
 * launcher of a run gives the same answer.
 */
static void keep_runs(struct query_connection *conn)
{
    struct query_result *merged = &conn->query->result;

    if (conn->runs && !merged->runs)
        timer_start(conn->query->deadline, OTHER_PEERS_TIMEOUT_MS);
    while (conn->runs) {
        struct found_run *run = conn->runs, *duplicate;

        conn->runs = run->next;
        LL_SEARCH(merged->runs, duplicate, run, compare_runs);
        /* Only some of them may have been able to tell that we own the run. */
        if (duplicate && run->status.run_status.got_request)
            message_replace(&duplicate->status, &run->status);
        if (duplicate)
            found_run_free(run);
        else
            LL_PREPEND(merged->runs, run);
    }
    merged->answers++;
}

static void received_cb(const struct message *message, void *arg)
{
    struct query_connection *conn = arg;
    struct found_run *run = conn->runs;

    if (message->type == MESSAGE_RUN_STATUS) {
        run = xcalloc(1, sizeof(*run));
        message_copy(&run->status, message);
        LL_PREPEND(conn->runs, run);
    } else if (run && message->type == (conn->query->request.stacks
                                            ? MESSAGE_STACK_GROUP
                                            : MESSAGE_MEMBER_STATUS)) {
        /* The array doubles whenever the count is 0 or a power of two. */
        if ((run->count & (run->count - 1)) == 0)
            run->members = xreallocarray(run->members, 2 * run->count + 1,
                                         sizeof(*message));
        message_copy(&run->members[run->count++], message);
    } else if (message->type == MESSAGE_END_OF_STATUS) {
        keep_runs(conn);
        connection_close(conn, NULL);
    }
}

static void closed_cb(void *conn)
{
    connection_close(conn, "it hung up");
}

static void send_query(struct query_connection *conn)
{
    channel_admit(conn->channel,
                  (struct channel_handlers){.received = received_cb,
                                            .closed = closed_cb,
                                            .arg = conn});
    channel_send(conn->channel,
                 &(struct message){.type = MESSAGE_QUERY,
                                   .query = conn->query->request});
}

static void handshake_done_cb(const struct auth_result *result, void *arg)
{
    struct query_connection *conn = arg;
    struct query_result *merged = &conn->query->result;

    conn->handshake_io = NULL;
    if (result->step == HANDSHAKE_DONE) {
        send_query(conn);
        return;
    }
    connection_close(
        conn, result->step == HANDSHAKE_OTHER_RUN ? NULL : result->reason.text);
    merged->refused |= result->step == HANDSHAKE_REFUSED;
}

static void connected_cb(evutil_socket_t fd, short events, void *arg)
{
    struct query_connection *conn = arg;
    struct status_query *query = conn->query;
    int reason = connect_result(fd);

    if (reason == 0)
        reason = channel_send_greeting(fd);
    if (reason) {
        connection_close(conn, strerror(reason));
        return;
    }
    event_free(conn->connecting);
    conn->connecting = NULL;
    conn->channel =
        channel_create(query->base, fd, (struct channel_handlers){0});
    conn->handshake_io =
        handshake_io_connect(query->base, conn->channel,
                             &(struct auth_client){.run = conn->label,
                                                   .token = query->token,
                                                   .key = query->key,
                                                   .observer = true},
                             handshake_done_cb, conn);
}

static struct query_connection *connection_create(struct status_query *query,
                                                  struct endpoint_label peer)
{
    struct query_connection *conn = xcalloc(1, sizeof(*conn));

    conn->query = query;
    conn->peer = peer;
    DL_APPEND(query->connections, conn);
    return conn;
}

void query_add_local_launchers(struct status_query *query)
{
    struct strv names = {0};

    discovery_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        int fd = unix_connect(names.items[i]);

        if (fd < 0)
            continue;

        struct query_connection *conn = connection_create(
            query, (struct endpoint_label){"a launcher on this host"});
        conn->channel =
            channel_create(query->base, fd, (struct channel_handlers){0});
        send_query(conn);
    }
    strv_clear(&names);
}

static void add_address(struct status_query *query,
                        const union address *address, const char *label)
{
    struct endpoint_label peer =
        endpoint_label(address_label(address).text, address_port(address));
    int fd = address_connect(address);

    if (fd < 0) {
        note_problem(query, peer.text, strerror(errno));
        return;
    }

    struct query_connection *conn = connection_create(query, peer);
    conn->label = xstrdup(label);
    conn->connecting =
        xcheck(event_new(query->base, fd, EV_WRITE, connected_cb, conn));
    event_add(conn->connecting, NULL);
}

void query_add_ports(struct status_query *query, const char *host,
                     const int *ports, int count, const char *label)
{
    struct resolve_result found;

    resolve_now(host, &found);
    if (found.count == 0)
        note_problem(query, host, found.problem);
    for (int i = 0; i < found.count; i++) {
        for (int j = 0; j < count; j++) {
            address_set_port(&found.addresses[i], ports[j]);
            add_address(query, &found.addresses[i], label);
        }
    }
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct status_query *query = arg;
    struct query_connection *conn, *next;

    DL_FOREACH_SAFE (query->connections, conn, next)
        connection_close(conn, "no answer");
}

struct status_query *query_create(struct query request, const char *token)
{
    struct status_query *query = xcalloc(1, sizeof(*query));

    query->base = xcheck(event_base_new());
    query->deadline = xcheck(evtimer_new(query->base, deadline_cb, query));
    query->request = request;
    query->token = token;
    query->key = token ? NULL : key_file_load();
    return query;
}

struct query_result query_finish(struct status_query *query)
{
    timer_start(query->deadline, TIMEOUT_MS);
    if (query->connections)
        event_base_dispatch(query->base);

    struct query_result result = query->result;
    LL_SORT(result.runs, compare_runs);
    event_free(query->deadline);
    event_base_free(query->base);
    free(query->key);
    free(query);
    return result;
}

void query_result_clear(struct query_result *result)
{
    free_runs(result->runs);
}
