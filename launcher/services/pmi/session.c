#include "launcher/services/pmi/session.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "launcher/services/pmi/request.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/str.h"
#include "src/util/xalloc.h"
#include "src/wire/collective_message.h"

/* A real client reads each reply before it asks again, and stays below this. */
#define UNREAD_MAX_BYTES (1 << 20)

struct pmi_session {
    struct bufferevent *socket;
    int rank;
    struct pmi_job *job;
    struct pmi_handlers handlers;
    struct bytes puts;
    enum pmi_stage stage;
    bool closed;
};

#define REPLY(session, ...) \
    evbuffer_add_printf(bufferevent_get_output((session)->socket), __VA_ARGS__)

static void serve_init(struct pmi_session *session, char *const *words)
{
    session->stage = PMI_INITIALIZED;
    REPLY(session,
          "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d\n",
          streq(env_get(words, "pmi_version"), "1") ? 0 : -1);
}

static void serve_maxes(struct pmi_session *session, char *const *words)
{
    REPLY(session, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d\n",
          PMI_NAME_MAX, PMI_KEY_MAX, PMI_VALUE_MAX);
}

static void serve_appnum(struct pmi_session *session, char *const *words)
{
    REPLY(session, "cmd=appnum appnum=0\n");
}

static void serve_name(struct pmi_session *session, char *const *words)
{
    REPLY(session, "cmd=my_kvsname kvsname=%s\n", session->job->name);
}

static void serve_universe(struct pmi_session *session, char *const *words)
{
    REPLY(session, "cmd=universe_size size=%d\n", session->job->world_size);
}

static void serve_get(struct pmi_session *session, char *const *words)
{
    const char *key = env_get(words, "key");
    const char *value = key ? pmi_keys_get(session->job->keys, key) : NULL;

    if (value)
        REPLY(session, "cmd=get_result rc=0 value=%s\n", value);
    else
        REPLY(session, "cmd=get_result rc=-1 msg=no_such_key\n");
}

static void serve_put(struct pmi_session *session, char *const *words)
{
    const char *key = env_get(words, "key"), *value = env_get(words, "value");

    if (!key || !value || strlen(key) > PMI_KEY_MAX ||
        strlen(value) > PMI_VALUE_MAX ||
        session->puts.size > COLLECTIVE_MAX_BYTES) {
        REPLY(session, "cmd=put_result rc=-1 msg=missing_or_too_long\n");
        return;
    }
    pmi_keys_put(&session->job->keys, key, value);
    pmi_keys_pack(&session->puts, key, value);
    REPLY(session, "cmd=put_result rc=0\n");
}

static void serve_barrier(struct pmi_session *session, char *const *words)
{
    struct bytes puts = session->puts;

    session->puts = (struct bytes){0};
    session->handlers.barrier(puts, session->handlers.arg);
}

void pmi_session_end_barrier(struct pmi_session *session)
{
    if (!session->closed)
        REPLY(session, "cmd=barrier_out\n");
}

static void serve_finalize(struct pmi_session *session, char *const *words)
{
    session->stage = PMI_FINALIZED;
    REPLY(session, "cmd=finalize_ack\n");
}

enum pmi_stage pmi_session_stage(const struct pmi_session *session)
{
    return session ? session->stage : PMI_UNUSED;
}

/* The socket stays open, or MPI_Abort would return into the program. */
static void serve_abort(struct pmi_session *session, char *const *words)
{
    int code;

    if (!parse_int(env_get(words, "exitcode"), INT_MIN, INT_MAX, &code))
        code = EXIT_FAILURE;
    session->handlers.abort(code, session->handlers.arg);
}

static const struct {
    const char *name;
    void (*serve)(struct pmi_session *session, char *const *words);
} commands[] = {
    {"init", serve_init},
    {"get_maxes", serve_maxes},
    {"get_appnum", serve_appnum},
    {"get_my_kvsname", serve_name},
    {"get_universe_size", serve_universe},
    {"get", serve_get},
    {"put", serve_put},
    {"barrier_in", serve_barrier},
    {"finalize", serve_finalize},
    {"abort", serve_abort},
};

static void hang_up(struct pmi_session *session)
{
    session->closed = true;
    bufferevent_disable(session->socket, EV_READ | EV_WRITE);
    shutdown(bufferevent_getfd(session->socket), SHUT_RDWR);
    session->handlers.closed(session->handlers.arg);
}

static void serve(struct pmi_session *session, const char *line)
{
    struct strv words = pmi_request_parse(line);
    const char *name = env_get(words.items, "cmd");
    size_t i = 0;

    while (i < COUNT_OF(commands) && !streq(name, commands[i].name))
        i++;
    if (i < COUNT_OF(commands)) {
        commands[i].serve(session, words.items);
    } else {
        log_error("rank %d sent '%.80s', which --pmi does not serve; it has "
                  "neither MPI_Comm_spawn nor published names",
                  session->rank, line);
        hang_up(session);
    }
    strv_clear(&words);
}

static void readable_cb(struct bufferevent *socket, void *arg)
{
    struct pmi_session *session = arg;
    struct evbuffer *input = bufferevent_get_input(socket);
    char *line;

    session->job->has_request = true;
    while (!session->closed &&
           (line = evbuffer_readln(input, NULL, EVBUFFER_EOL_LF))) {
        serve(session, line);
        free(line);
    }
    if (!session->closed && (evbuffer_get_length(input) > PMI_LINE_MAX ||
                             evbuffer_get_length(bufferevent_get_output(
                                 socket)) > UNREAD_MAX_BYTES)) {
        log_error("what rank %d writes to PMI_FD is not PMI-1", session->rank);
        hang_up(session);
    }
}

static void ended_cb(struct bufferevent *socket, short events, void *session)
{
    hang_up(session);
}

struct pmi_session *pmi_session_create(struct event_base *base, int fd,
                                       int rank, struct pmi_job *job,
                                       struct pmi_handlers handlers)
{
    struct pmi_session *session = xcalloc(1, sizeof(*session));

    *session =
        (struct pmi_session){.rank = rank, .job = job, .handlers = handlers};
    evutil_make_socket_nonblocking(fd);
    session->socket =
        xcheck(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(session->socket, readable_cb, NULL, ended_cb, session);
    bufferevent_enable(session->socket, EV_READ);
    return session;
}

void pmi_session_destroy(struct pmi_session *session)
{
    if (!session)
        return;
    bufferevent_free(session->socket);
    bytes_clear(&session->puts);
    free(session);
}
