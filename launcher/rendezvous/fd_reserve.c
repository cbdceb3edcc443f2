#include "launcher/rendezvous/fd_reserve.h"

#include <event2/event.h>
#include <stdlib.h>

#include "launcher/common/file_limit.h"
#include "src/net/pending_connections.h"
#include "src/util/clock.h"
#include "src/util/fd.h"
#include "src/util/log.h"
#include "src/util/parse.h"
#include "src/util/xalloc.h"

#define RETRY_MS 100

struct fd_reserve {
    const struct node_context *node;
    void (*send)(const struct message *message, void *arg);
    void *arg;
    int needed;
    struct event *retry;
    struct message held;
    int attempt;        /* the last for which it had to wait, or -1 */
    int64_t give_up_ms; /* for that one */
};

static bool make_room(const struct fd_reserve *fd_reserve)
{
    while (fd_count_free(fd_reserve->needed) < fd_reserve->needed)
        if (!pending_connections_evict_oldest())
            return false;
    return true;
}

static bool must_wait(struct fd_reserve *fd_reserve,
                      const struct member_state *state)
{
    if (state->prepared <= state->attempt || state->signal || state->finished ||
        make_room(fd_reserve))
        return false;
    if (state->prepared != fd_reserve->attempt) {
        int64_t patience_ms =
            plan_number(fd_reserve->node->plan, OPT_JOIN_TIMEOUT);

        fd_reserve->attempt = state->prepared;
        fd_reserve->give_up_ms = clock_now_ms() + patience_ms;
        log_warning("%s waits up to %s for %d free descriptors to start its "
                    "workers: the limit on open files is %d",
                    fd_reserve->node->name, duration_label(patience_ms).text,
                    fd_reserve->needed, fd_limit());
    }
    return clock_now_ms() < fd_reserve->give_up_ms;
}

static void retry_cb(evutil_socket_t fd, short events, void *arg)
{
    struct fd_reserve *fd_reserve = arg;

    if (must_wait(fd_reserve, &fd_reserve->held.member_state))
        timer_start(fd_reserve->retry, RETRY_MS);
    else
        fd_reserve->send(&fd_reserve->held, fd_reserve->arg);
}

void fd_reserve_forget(struct fd_reserve *fd_reserve)
{
    event_del(fd_reserve->retry);
    message_clear(&fd_reserve->held);
}

void fd_reserve_send_state(struct fd_reserve *fd_reserve,
                           const struct message *message)
{
    struct message sent = *message;

    fd_reserve_forget(fd_reserve);
    if (must_wait(fd_reserve, &message->member_state)) {
        message_copy(&fd_reserve->held, message);
        timer_start(fd_reserve->retry, RETRY_MS);
        sent.member_state.prepared = -1;
    }
    fd_reserve->send(&sent, fd_reserve->arg);
}

struct fd_reserve *
fd_reserve_create(struct event_base *base, const struct node_context *node,
                  void (*send)(const struct message *message, void *arg),
                  void *arg)
{
    struct fd_reserve *fd_reserve = xcalloc(1, sizeof(*fd_reserve));
    int wanted = file_limit_for_attempt(node->plan);

    *fd_reserve = (struct fd_reserve){
        .node = node,
        .send = send,
        .arg = arg,
        /* The estimate is generous, and a low limit must not stall a job. */
        .needed = fd_count_free(2 * wanted) / 2,
        .retry = xcheck(evtimer_new(base, retry_cb, fd_reserve)),
        .attempt = -1,
    };
    return fd_reserve;
}

void fd_reserve_destroy(struct fd_reserve *fd_reserve)
{
    fd_reserve_forget(fd_reserve);
    event_free(fd_reserve->retry);
    free(fd_reserve);
}
