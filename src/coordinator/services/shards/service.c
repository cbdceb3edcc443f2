/* Ties the queue to the run's seats. The queue outlasts an attempt. */
#include <nettle/base16.h>
#include <stdlib.h>

#include "src/coordinator/services/shards/failures.h"
#include "src/coordinator/services/shards/queue.h"
#include "src/coordinator/state.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* A launcher that has begun a round in this attempt. It owns its slots. */
struct owner {
    struct member_record *member;
    int sync_id;
    bool ready;
    bool told; /* that the queue is over */
    UT_hash_handle hh;
};

struct shard_run {
    struct shard_queue *queue;
    struct failures failures;
    struct owner *owners;
    int ready_owners, told_owners;
    int found_results; /* by slots, of shards that had not finished */
    bool old_results_announced, stop_announced;
};

static struct shard_run *state_of(const struct coordinator *coord)
{
    return coord->services[RUN_SERVICE_SHARDS];
}

static void tell(struct coordinator *coord, const struct owner *owner,
                 struct shard_message body)
{
    body.attempt = coord->attempt;
    body.sync_id = owner->sync_id;
    coordinator_send(coord, owner->member,
                     &(struct message){.type = MESSAGE_SHARD, .shard = body});
}

static bool grant_effect(void *owner, int rank, int shard, int failures,
                         bool is_copy, void *coord)
{
    tell(coord, owner,
         (struct shard_message){.op = SHARD_GRANT,
                                .rank = rank,
                                .shard = shard,
                                .failed = failures,
                                .is_copy = is_copy});
    return ((struct owner *)owner)->member->link != NULL;
}

static void cancel_effect(void *owner, int rank, int shard, void *coord)
{
    tell(coord, owner,
         (struct shard_message){
             .op = SHARD_CANCEL, .rank = rank, .shard = shard});
}

static struct owner *find_owner(const struct shard_run *state,
                                const struct member_record *member)
{
    struct owner *owner = NULL;

    if (state)
        HASH_FIND_PTR(state->owners, &member, owner);
    return owner;
}

static void drop_owner(struct shard_run *state, struct owner *owner)
{
    if (!owner)
        return;
    shard_queue_drop_owner(state->queue, owner);
    state->ready_owners -= owner->ready;
    state->told_owners -= owner->told;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(state->owners, owner);
    free(owner);
}

static void begin_round(struct coordinator *coord, struct member_record *member,
                        const struct shard_message *body)
{
    struct shard_run *state = state_of(coord);
    struct owner *owner = xcalloc(1, sizeof(*owner));

    if (!state) {
        state = coord->services[RUN_SERVICE_SHARDS] =
            xcalloc(1, sizeof(*state));
        state->queue = shard_queue_create(
            body->count,
            (struct shard_effects){grant_effect, cancel_effect, coord});
    }
    drop_owner(state, find_owner(state, member));
    *owner = (struct owner){.member = member, .sync_id = body->sync_id};
    HASH_ADD_PTR(state->owners, member, owner);
    tell(coord, owner, (struct shard_message){.op = SHARD_BEGIN});
}

static void take_bitmap(struct shard_queue *queue, int first, const char *hex)
{
    int count = shard_queue_counts(queue).count;
    struct base16_decode_ctx decoder;
    uint8_t bits;

    base16_decode_init(&decoder);
    for (int shard = first; hex && *hex && shard < count; hex++)
        if (base16_decode_single(&decoder, &bits, *hex) == 1)
            for (int bit = 0; bit < 8 && shard < count; bit++, shard++)
                if (bits >> bit & 1)
                    shard_queue_finish(queue, NO_RANK, shard, 0);
}

static void take_failure(struct coordinator *coord,
                         const struct member_record *member,
                         const struct shard_message *body)
{
    const struct placement *placement = &member->placement;
    struct shard_run *state = state_of(coord);
    struct cause cause =
        cause_of_run(body->signal ? CAUSE_SIGNAL : CAUSE_EXIT,
                     member->joined.join.node, body->text, coord->now_ms);

    cause.exit_code = MAX(body->exit_code, EXIT_FAILURE);
    cause.signal = body->signal;
    cause.rank = body->rank;
    cause.local_rank =
        body->rank - placement->first_rank + placement->first_local_rank;
    if (shard_queue_fail(state->queue, body->rank, body->shard, body->retries))
        failures_add(&state->failures, body->shard, &cause);
}

static void tell_all(struct coordinator *coord, struct shard_message body)
{
    for (struct owner *owner = state_of(coord)->owners; owner;
         owner = owner->hh.next)
        tell(coord, owner, body);
}

/* The run is not stopped: workers may have more to do after their loops. */
static void announce_end(struct coordinator *coord, struct shard_counts tally)
{
    struct shard_run *state = state_of(coord);
    struct cause cause = failures_sum_up(&state->failures, state->queue);

    if (state->found_results > 0)
        tell_all(coord, (struct shard_message){.op = SHARD_FOREIGN_RESULTS,
                                               .done = state->found_results});
    coord->no_restart |= cause.final;
    cause_keep_better(&coord->current.cause, &cause);
    for (struct owner *owner = state->owners; owner; owner = owner->hh.next) {
        if (!owner->told)
            tell(coord, owner,
                 (struct shard_message){.op = SHARD_OVER,
                                        .done = tally.done,
                                        .failed = tally.failed,
                                        .exit_code = cause.exit_code,
                                        .text = cause.message});
        state->told_owners += !owner->told;
        owner->told = true;
    }
    cause_clear(&cause);
}

static void announce_stop(struct coordinator *coord)
{
    struct shard_run *state = state_of(coord);

    if (!state || state->stop_announced || state->told_owners > 0)
        return;

    struct shard_counts tally = shard_queue_counts(state->queue);
    struct cause cause = failures_sum_up(&state->failures, state->queue);

    state->stop_announced = true;
    coordinator_notify(coord, false,
                       "stopping with %d of %d shards finished%s%s", tally.done,
                       tally.count, cause.message ? "; " : "",
                       cause.message ? cause.message : "");
    cause_clear(&cause);
}

/* A launcher that has not had its say may hold or have finished any shard. */
static void advance(struct coordinator *coord)
{
    struct shard_run *state = state_of(coord);
    struct shard_counts tally = shard_queue_counts(state->queue);

    if (coord->phase != PHASE_RUNNING ||
        state->ready_owners < coord->active_members)
        return;
    if (!state->old_results_announced)
        tell_all(coord, (struct shard_message){.op = SHARD_OLD_RESULTS,
                                               .done = tally.done});
    state->old_results_announced = true;
    if (tally.done + tally.failed < tally.count)
        coordinator_wake_at(coord,
                            shard_queue_dispatch(state->queue, coord->now_ms));
    else if (state->told_owners < state->ready_owners)
        announce_end(coord, tally);
}

static void take_words(struct coordinator *coord, struct owner *owner,
                       const struct shard_message *body)
{
    struct shard_run *state = state_of(coord);
    struct shard_queue *queue = state->queue;
    struct shard_counts tally = shard_queue_counts(queue);

    if (body->shard >= tally.count)
        return;
    switch (body->op) {
    case SHARD_FINISHED:
        take_bitmap(queue, body->shard, body->text);
        break;
    case SHARD_HOLD:
        shard_queue_adopt(queue, owner, body->rank, body->shard, coord->now_ms);
        break;
    case SHARD_READY:
        state->ready_owners += !owner->ready;
        owner->ready = true;
        break;
    case SHARD_WANT:
        shard_queue_want(queue, owner, body->rank, body->takes_copies);
        break;
    case SHARD_DONE:
        shard_queue_finish(queue, body->rank, body->shard, coord->now_ms);
        if (body->rank == NO_RANK)
            state->found_results += shard_queue_counts(queue).done - tally.done;
        break;
    case SHARD_FAILED:
        /* Once workers are being stopped, that is the likely reason. */
        if (coord->phase == PHASE_RUNNING)
            take_failure(coord, owner->member, body);
        break;
    case SHARD_RETURN:
        shard_queue_give_back(queue, body->rank, body->shard);
        break;
    case SHARD_COUNTS:
        if (state->ready_owners >= coord->active_members)
            tell(coord, owner,
                 (struct shard_message){.op = SHARD_COUNTS,
                                        .done = tally.done,
                                        .failed = tally.failed});
        break;
    default:
        break;
    }
}

static void receive(struct coordinator *coord, struct member_record *member,
                    const struct message *message)
{
    const struct shard_message *body = &message->shard;

    if (coord->signal)
        announce_stop(coord);
    if (message->type != MESSAGE_SHARD || !coord->has_shards ||
        !member->active || body->attempt != coord->attempt)
        return;
    if (body->op == SHARD_BEGIN && body->count > 0)
        begin_round(coord, member, body);

    struct owner *owner = find_owner(state_of(coord), member);
    if (!owner)
        return;
    take_words(coord, owner, body);
    advance(coord);
}

static void member_removed(struct coordinator *coord,
                           struct member_record *member)
{
    drop_owner(state_of(coord), find_owner(state_of(coord), member));
    coordinator_wake_at(coord, coord->now_ms);
}

static void attempt_over(struct coordinator *coord)
{
    struct shard_run *state = state_of(coord);
    struct owner *owner, *next;

    shard_queue_drop_owner(state->queue, NULL);
    HASH_ITER (hh, state->owners, owner, next)
        drop_owner(state, owner);
}

static void destroy(struct coordinator *coord)
{
    struct shard_run *state = state_of(coord);

    attempt_over(coord);
    shard_queue_destroy(state->queue);
    failures_clear(&state->failures);
    free(state);
    coord->services[RUN_SERVICE_SHARDS] = NULL;
}

const struct coordinator_service shards_coordinator_service = {
    .receive = receive,
    .tick = advance,
    .member_removed = member_removed,
    .attempt_over = attempt_over,
    .destroy = destroy,
};
