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
    struct seat *seat;
    int round;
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

static struct shard_run *state_of(const struct run *run)
{
    return run->services[RUN_SERVICE_SHARDS];
}

static void tell(struct run *run, const struct owner *owner,
                 struct shard_message words)
{
    words.attempt = run->attempt;
    words.round = owner->round;
    run_send(run, owner->seat,
             &(struct message){.type = MESSAGE_SHARD, .shard = words});
}

static bool grant_effect(void *owner, int rank, int shard, int failures,
                         bool is_copy, void *run)
{
    tell(run, owner,
         (struct shard_message){.word = SHARD_GRANT,
                                .rank = rank,
                                .shard = shard,
                                .failed = failures,
                                .is_copy = is_copy});
    return ((struct owner *)owner)->seat->link != NULL;
}

static void cancel_effect(void *owner, int rank, int shard, void *run)
{
    tell(run, owner,
         (struct shard_message){
             .word = SHARD_CANCEL, .rank = rank, .shard = shard});
}

static struct owner *find_owner(const struct shard_run *state,
                                const struct seat *seat)
{
    struct owner *owner = NULL;

    if (state)
        HASH_FIND_PTR(state->owners, &seat, owner);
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

static void begin_round(struct run *run, struct seat *seat,
                        const struct shard_message *words)
{
    struct shard_run *state = state_of(run);
    struct owner *owner = xcalloc(1, sizeof(*owner));

    if (!state) {
        state = run->services[RUN_SERVICE_SHARDS] = xcalloc(1, sizeof(*state));
        state->queue = shard_queue_create(
            words->count,
            (struct shard_effects){grant_effect, cancel_effect, run});
    }
    drop_owner(state, find_owner(state, seat));
    *owner = (struct owner){.seat = seat, .round = words->round};
    HASH_ADD_PTR(state->owners, seat, owner);
    tell(run, owner, (struct shard_message){.word = SHARD_BEGIN});
}

static void take_bitmap(struct shard_queue *queue, int first, const char *hex)
{
    int count = shard_queue_tally(queue).count;
    struct base16_decode_ctx decoder;
    uint8_t bits;

    base16_decode_init(&decoder);
    for (int shard = first; hex && *hex && shard < count; hex++)
        if (base16_decode_single(&decoder, &bits, *hex) == 1)
            for (int bit = 0; bit < 8 && shard < count; bit++, shard++)
                if (bits >> bit & 1)
                    shard_queue_finish(queue, NO_RANK, shard, 0);
}

static void take_failure(struct run *run, const struct seat *seat,
                         const struct shard_message *words)
{
    const struct placement *placement = &seat->placement;
    struct shard_run *state = state_of(run);
    struct cause cause =
        cause_of_run(words->signal ? CAUSE_SIGNAL : CAUSE_EXIT,
                     seat->joined.join.node, words->text, run->now_ms);

    cause.exit_code = MAX(words->exit_code, EXIT_FAILURE);
    cause.signal = words->signal;
    cause.rank = words->rank;
    cause.local_rank =
        words->rank - placement->first_rank + placement->first_local_rank;
    if (shard_queue_fail(state->queue, words->rank, words->shard,
                         words->retries))
        failures_add(&state->failures, words->shard, &cause);
}

static void tell_all(struct run *run, struct shard_message words)
{
    for (struct owner *owner = state_of(run)->owners; owner;
         owner = owner->hh.next)
        tell(run, owner, words);
}

/* The run is not stopped: workers may have more to do after their loops. */
static void announce_end(struct run *run, struct shard_tally tally)
{
    struct shard_run *state = state_of(run);
    struct cause cause = failures_sum_up(&state->failures, state->queue);

    if (state->found_results > 0)
        tell_all(run, (struct shard_message){.word = SHARD_FOREIGN_RESULTS,
                                             .done = state->found_results});
    run->no_restart |= cause.final;
    cause_keep_better(&run->progress.cause, &cause);
    for (struct owner *owner = state->owners; owner; owner = owner->hh.next) {
        if (!owner->told)
            tell(run, owner,
                 (struct shard_message){.word = SHARD_OVER,
                                        .done = tally.done,
                                        .failed = tally.failed,
                                        .exit_code = cause.exit_code,
                                        .text = cause.message});
        state->told_owners += !owner->told;
        owner->told = true;
    }
    cause_clear(&cause);
}

static void announce_stop(struct run *run)
{
    struct shard_run *state = state_of(run);

    if (!state || state->stop_announced || state->told_owners > 0)
        return;

    struct shard_tally tally = shard_queue_tally(state->queue);
    struct cause cause = failures_sum_up(&state->failures, state->queue);

    state->stop_announced = true;
    run_notify(run, false, "stopping with %d of %d shards finished%s%s",
               tally.done, tally.count, cause.message ? "; " : "",
               cause.message ? cause.message : "");
    cause_clear(&cause);
}

/* A launcher that has not had its say may hold or have finished any shard. */
static void advance(struct run *run)
{
    struct shard_run *state = state_of(run);
    struct shard_tally tally = shard_queue_tally(state->queue);

    if (run->phase != PHASE_RUNNING || state->ready_owners < run->active_seats)
        return;
    if (!state->old_results_announced)
        tell_all(run, (struct shard_message){.word = SHARD_OLD_RESULTS,
                                             .done = tally.done});
    state->old_results_announced = true;
    if (tally.done + tally.failed < tally.count)
        run_wake_at(run, shard_queue_dispatch(state->queue, run->now_ms));
    else if (state->told_owners < state->ready_owners)
        announce_end(run, tally);
}

static void take_words(struct run *run, struct owner *owner,
                       const struct shard_message *words)
{
    struct shard_run *state = state_of(run);
    struct shard_queue *queue = state->queue;
    struct shard_tally tally = shard_queue_tally(queue);

    if (words->shard >= tally.count)
        return;
    switch (words->word) {
    case SHARD_FINISHED:
        take_bitmap(queue, words->shard, words->text);
        break;
    case SHARD_HOLD:
        shard_queue_adopt(queue, owner, words->rank, words->shard, run->now_ms);
        break;
    case SHARD_READY:
        state->ready_owners += !owner->ready;
        owner->ready = true;
        break;
    case SHARD_WANT:
        shard_queue_want(queue, owner, words->rank, words->takes_copies);
        break;
    case SHARD_DONE:
        shard_queue_finish(queue, words->rank, words->shard, run->now_ms);
        if (words->rank == NO_RANK)
            state->found_results += shard_queue_tally(queue).done - tally.done;
        break;
    case SHARD_FAILED:
        /* Once workers are being stopped, that is the likely reason. */
        if (run->phase == PHASE_RUNNING)
            take_failure(run, owner->seat, words);
        break;
    case SHARD_RETURN:
        shard_queue_give_back(queue, words->rank, words->shard);
        break;
    case SHARD_TALLY:
        if (state->ready_owners >= run->active_seats)
            tell(run, owner,
                 (struct shard_message){.word = SHARD_TALLY,
                                        .done = tally.done,
                                        .failed = tally.failed});
        break;
    default:
        break;
    }
}

static void receive(struct run *run, struct seat *seat,
                    const struct message *message)
{
    const struct shard_message *words = &message->shard;

    if (run->signal)
        announce_stop(run);
    if (message->type != MESSAGE_SHARD || !run->has_shards || !seat->active ||
        words->attempt != run->attempt)
        return;
    if (words->word == SHARD_BEGIN && words->count > 0)
        begin_round(run, seat, words);

    struct owner *owner = find_owner(state_of(run), seat);
    if (!owner)
        return;
    take_words(run, owner, words);
    advance(run);
}

static void seat_gone(struct run *run, struct seat *seat)
{
    drop_owner(state_of(run), find_owner(state_of(run), seat));
    run_wake_at(run, run->now_ms);
}

static void attempt_over(struct run *run)
{
    struct shard_run *state = state_of(run);
    struct owner *owner, *next;

    shard_queue_drop_owner(state->queue, NULL);
    HASH_ITER (hh, state->owners, owner, next)
        drop_owner(state, owner);
}

static void destroy(struct run *run)
{
    struct shard_run *state = state_of(run);

    attempt_over(run);
    shard_queue_destroy(state->queue);
    failures_clear(&state->failures);
    free(state);
    run->services[RUN_SERVICE_SHARDS] = NULL;
}

const struct run_service shards_run_service = {
    .receive = receive,
    .tick = advance,
    .seat_gone = seat_gone,
    .attempt_over = attempt_over,
    .destroy = destroy,
};
