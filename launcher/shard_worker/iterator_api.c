/*
 * The slot's side of rankrun.shards(). Each loop over that iterator in the
 * command has a connection of its own to the slot, and holds at most one shard.
 * A loop reports that its shard is done by asking for the next one. If the loop
 * is left in any other way, the shard has failed.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "launcher/shard_worker/state.h"
#include "src/shards/calls.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/*
 * When a loop is left, we wait this long before we fail its shard. If an
 * exception ended the loop, the command's exit will give a better reason.
 */
#define EXIT_TIMEOUT_MS 2000

static void answer(struct api_client *loop, struct slot_job *job)
{
    if (!job) {
        api_client_answer(loop, -1, NULL, 0);
        return;
    }

    const char *out = job->staging ? job->staging : "";
    const char *scratch = job->scratch ? job->scratch : "";
    char *body = xasprintf("%s%c%s%c%s", job->item, '\0', out, '\0', scratch);
    job->taken_by_loop = true;
    job->loop = loop;
    api_client_answer(loop, job->shard, body,
                      strlen(job->item) + 1 + strlen(out) + 1 +
                          strlen(scratch));
    free(body);
}

static void remove_waiter(struct slot *slot, struct waiting_loop *waiter)
{
    DL_DELETE(slot->waiting_loops, waiter);
    slot->waiting_count--;
    free(waiter);
}

void iterator_api_hand_out(struct slot *slot, struct slot_job *job)
{
    answer(slot->waiting_loops->loop, job);
    remove_waiter(slot, slot->waiting_loops);
}

static struct slot_job *job_of(const struct slot *slot,
                               const struct api_client *loop)
{
    struct slot_job *job;

    DL_SEARCH_SCALAR(slot->jobs, job, loop, loop);
    return job;
}

static void handle_next(struct slot *slot, struct api_client *loop)
{
    struct slot_job *last = job_of(slot, loop);

    if (last)
        slot_job_succeed(slot, last);
    /* The command was started for a shard, which its first loop takes over. */
    if (slot->jobs && !slot->jobs->taken_by_loop && !slot->stop_signal) {
        answer(loop, slot->jobs);
        return;
    }

    struct waiting_loop *waiter = xcalloc(1, sizeof(*waiter));
    waiter->loop = loop;
    DL_APPEND(slot->waiting_loops, waiter);
    slot->waiting_count++;
}

static void hung_up_cb(struct api_client *loop, void *arg)
{
    struct slot *slot = arg;
    struct slot_job *job = job_of(slot, loop);
    struct waiting_loop *waiter;

    DL_SEARCH_SCALAR(slot->waiting_loops, waiter, loop, loop);
    if (waiter)
        remove_waiter(slot, waiter);
    if (job) {
        job->loop = NULL;
        job->left_ms = clock_now_ms();
        timer_start(slot->left_loop_timer, 0);
    }
}

static void handle_leave(struct slot *slot, const struct api_call *call)
{
    struct slot_job *job = job_of(slot, call->caller);

    if (job && call->length > 0)
        job->left_at = xstrndup(call->body, call->length);
    hung_up_cb(call->caller, slot);
}

/*
 * The failed thread waits for our answer, so that the process cannot exit
 * before we have recorded the exception.
 */
static void handle_exception(struct slot *slot, const struct api_call *call)
{
    struct slot_job *job;

    DL_SEARCH_SCALAR(slot->jobs, job, shard, call->number);
    if (job && !job->exception)
        job->exception = xstrndup(call->body, call->length);
    api_client_answer(call->caller, 0, NULL, 0);
}

static void called_cb(const struct api_call *call, void *arg)
{
    struct slot *slot = arg;

    slot_read_signals(slot);
    if (call->kind == CALL_SHARD_EXCEPTION)
        handle_exception(slot, call);
    /*
     * A loop may go on after we have signalled a hung command. Its result may
     * then be incomplete, so its request for the next shard is no success.
     */
    else if (call->kind == CALL_SHARD_NEXT && slot->child.pid && !slot->hung)
        handle_next(slot, call->caller);
    else
        handle_leave(slot, call);
    slot_advance(slot);
}

static void left_loop_timeout_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    struct slot_job *job, *next;
    int64_t deadline_ms = NEVER;

    DL_FOREACH_SAFE (slot->jobs, job, next) {
        if (!job->taken_by_loop || job->loop)
            continue;
        if (clock_now_ms() >= job->left_ms + EXIT_TIMEOUT_MS)
            slot_job_abandon(slot, job);
        else
            deadline_ms = MIN(deadline_ms, job->left_ms + EXIT_TIMEOUT_MS);
    }
    timer_start_at(slot->left_loop_timer, deadline_ms);
    slot_advance(slot);
}

void iterator_api_drop_waiting(struct slot *slot)
{
    while (slot->waiting_loops)
        remove_waiter(slot, slot->waiting_loops);
}

void iterator_api_open(struct slot *slot)
{
    struct strv announced = {0};

    slot->left_loop_timer =
        xcheck(evtimer_new(slot->base, left_loop_timeout_cb, slot));
    slot->iterator_api = worker_api_create(
        slot->base, 1,
        (struct worker_api_handlers){
            .called = called_cb, .hung_up = hung_up_cb, .arg = slot});
    worker_api_announce(slot->iterator_api, 0, &announced);
    env_set(&slot->env, SLOT_VARIABLE, "%s",
            env_get(announced.items, CALL_VARIABLE));
    strv_clear(&announced);
}

void iterator_api_close(struct slot *slot)
{
    iterator_api_drop_waiting(slot);
    worker_api_destroy(slot->iterator_api);
    event_free(slot->left_loop_timer);
}
