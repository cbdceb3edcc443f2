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
/* Once one place has answered, the silent ones are most likely not ours. */
#define STRAGGLER_TIMEOUT_MS 1000

struct call {
    struct survey *survey;
    struct endpoint_label place;
    char *label;
    struct event *connecting;
    struct channel *channel;
    struct handshake_io *handshake_io;
    struct found_run *runs; /* newest first */
    struct call *prev, *next;
};

struct survey {
    struct event_base *base;
    struct event *deadline;
    struct query query;
    const char *token;
    char *key; /* or NULL */
    struct call *calls;
    struct findings findings;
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

static void note_problem(struct survey *survey, const char *place,
                         const char *problem)
{
    if (!survey->findings.refused)
        error_set(&survey->findings.problem, "%s: %s", place, problem);
}

static void hang_up(struct call *call, const char *problem)
{
    struct survey *survey = call->survey;

    if (problem)
        note_problem(survey, call->place.text, problem);
    fd_event_close(&call->connecting);
    handshake_io_cancel(call->handshake_io);
    channel_destroy(call->channel);
    free_runs(call->runs);
    free(call->label);
    DL_DELETE(survey->calls, call);
    free(call);
    if (!survey->calls)
        event_base_loopbreak(survey->base);
}

static int compare_runs(const struct found_run *a, const struct found_run *b)
{
    int order =
        strverscmp(a->status.run_status.run_id, b->status.run_status.run_id);

    return order ? order
                 : strcmp(a->status.run_status.identity,
                          b->status.run_status.identity);
}

/* Each launcher of a run gives the same answer. */
static void keep_runs(struct call *call)
{
    struct findings *findings = &call->survey->findings;

    if (call->runs && !findings->runs)
        timer_start(call->survey->deadline, STRAGGLER_TIMEOUT_MS);
    while (call->runs) {
        struct found_run *run = call->runs, *twin;

        call->runs = run->next;
        LL_SEARCH(findings->runs, twin, run, compare_runs);
        if (twin)
            found_run_free(run);
        else
            LL_PREPEND(findings->runs, run);
    }
    findings->answers++;
}

static void received_cb(const struct message *message, void *arg)
{
    struct call *call = arg;
    struct found_run *run = call->runs;

    if (message->type == MESSAGE_RUN_STATUS) {
        run = xcalloc(1, sizeof(*run));
        message_copy(&run->status, message);
        LL_PREPEND(call->runs, run);
    } else if (run && message->type == (call->survey->query.stacks
                                            ? MESSAGE_STACK_GROUP
                                            : MESSAGE_MEMBER_STATUS)) {
        /* Doubles whenever the count is 0 or a power of two. */
        if ((run->count & (run->count - 1)) == 0)
            run->members = xreallocarray(run->members, 2 * run->count + 1,
                                         sizeof(*message));
        message_copy(&run->members[run->count++], message);
    } else if (message->type == MESSAGE_END_OF_STATUS) {
        keep_runs(call);
        hang_up(call, NULL);
    }
}

static void closed_cb(void *call)
{
    hang_up(call, "it hung up");
}

static void ask(struct call *call)
{
    channel_admit(call->channel,
                  (struct channel_handlers){received_cb, closed_cb, call});
    channel_send(
        call->channel,
        &(struct message){.type = MESSAGE_QUERY, .query = call->survey->query});
}

static void greeted_cb(const struct auth_result *result, void *arg)
{
    struct call *call = arg;
    struct findings *findings = &call->survey->findings;

    call->handshake_io = NULL;
    if (result->step == HANDSHAKE_DONE) {
        ask(call);
        return;
    }
    hang_up(call,
            result->step == HANDSHAKE_ELSEWHERE ? NULL : result->reason.text);
    findings->refused |= result->step == HANDSHAKE_REFUSED;
}

static void connected_cb(evutil_socket_t fd, short events, void *arg)
{
    struct call *call = arg;
    struct survey *survey = call->survey;
    int reason = connect_result(fd);

    if (reason == 0)
        reason = channel_send_greeting(fd);
    if (reason) {
        hang_up(call, strerror(reason));
        return;
    }
    event_free(call->connecting);
    call->connecting = NULL;
    call->channel =
        channel_create(survey->base, fd, (struct channel_handlers){0});
    call->handshake_io =
        handshake_io_connect(survey->base, call->channel,
                             &(struct auth_client){.run = call->label,
                                                   .token = survey->token,
                                                   .key = survey->key,
                                                   .observer = true},
                             greeted_cb, call);
}

static struct call *call_create(struct survey *survey,
                                struct endpoint_label place)
{
    struct call *call = xcalloc(1, sizeof(*call));

    call->survey = survey;
    call->place = place;
    DL_APPEND(survey->calls, call);
    return call;
}

void survey_add_local_launchers(struct survey *survey)
{
    struct strv names = {0};

    discovery_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        int fd = unix_connect(names.items[i]);

        if (fd < 0)
            continue;

        struct call *call = call_create(
            survey, (struct endpoint_label){"a launcher on this host"});
        call->channel =
            channel_create(survey->base, fd, (struct channel_handlers){0});
        ask(call);
    }
    strv_clear(&names);
}

static void add_address(struct survey *survey, const union address *address,
                        const char *label)
{
    struct endpoint_label place =
        endpoint_label(address_label(address).text, address_port(address));
    int fd = address_connect(address);

    if (fd < 0) {
        note_problem(survey, place.text, strerror(errno));
        return;
    }

    struct call *call = call_create(survey, place);
    call->label = xstrdup(label);
    call->connecting =
        xcheck(event_new(survey->base, fd, EV_WRITE, connected_cb, call));
    event_add(call->connecting, NULL);
}

void survey_add_ports(struct survey *survey, const char *host, const int *ports,
                      int count, const char *label)
{
    struct resolve_result found;

    resolve_now(host, &found);
    if (found.count == 0)
        note_problem(survey, host, found.problem);
    for (int i = 0; i < found.count; i++) {
        for (int j = 0; j < count; j++) {
            address_set_port(&found.addresses[i], ports[j]);
            add_address(survey, &found.addresses[i], label);
        }
    }
}

static void deadline_cb(evutil_socket_t fd, short events, void *arg)
{
    struct survey *survey = arg;
    struct call *call, *next;

    DL_FOREACH_SAFE (survey->calls, call, next)
        hang_up(call, "no answer");
}

struct survey *survey_create(struct query query, const char *token)
{
    struct survey *survey = xcalloc(1, sizeof(*survey));

    survey->base = xcheck(event_base_new());
    survey->deadline = xcheck(evtimer_new(survey->base, deadline_cb, survey));
    survey->query = query;
    survey->token = token;
    survey->key = token ? NULL : key_file_load();
    return survey;
}

struct findings survey_finish(struct survey *survey)
{
    timer_start(survey->deadline, TIMEOUT_MS);
    if (survey->calls)
        event_base_dispatch(survey->base);

    struct findings findings = survey->findings;
    LL_SORT(findings.runs, compare_runs);
    event_free(survey->deadline);
    event_base_free(survey->base);
    free(survey->key);
    free(survey);
    return findings;
}

void findings_clear(struct findings *findings)
{
    free_runs(findings->runs);
}
