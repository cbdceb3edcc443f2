#include "src/coordinator/services/shards/queue.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "src/coordinator/services/shards/durations.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/* A slot on a broken node fails at once, and would use up every retry. */
#define FAILURES_TO_DISTRUST 3

enum state {
    STATE_FRESH,
    STATE_RETRY, /* after the fresh ones, so that a passing fault can pass */
    STATE_RUNNING,
    STATE_DONE,
    STATE_FAILED,
};

struct slot {
    int rank;
    void *owner;
    int wants; /* it is in the list of those that wait while this is not 0 */
    bool takes_copies;
    int failures, last_failed; /* of different shards in a row */
    struct slot *prev, *next;
    UT_hash_handle hh;
};

struct running {
    int shard;
    struct copy {
        struct slot *slot; /* NULL once it has ended */
        int64_t started_ms;
    } copies[SPECULATE_MAX_COPIES];
    int started;
    UT_hash_handle hh;
};

struct shard_queue {
    struct shard_effects effects;
    struct shard_counts tally;
    unsigned char *states;
    int *failures;
    int first[STATE_RETRY + 1]; /* no shard before it is in that state */
    struct running *running;    /* by the start of the last copy */
    struct slot *slots, *waiting;
    int trusted_slots;
    struct pace pace;
};

struct shard_queue *shard_queue_create(int count, struct shard_effects effects)
{
    struct shard_queue *queue = xcalloc(1, sizeof(*queue));

    queue->effects = effects;
    queue->tally.count = count;
    queue->states = xcalloc(count, sizeof(*queue->states));
    queue->failures = xcalloc(count, sizeof(*queue->failures));
    return queue;
}

void shard_queue_destroy(struct shard_queue *queue)
{
    if (!queue)
        return;
    shard_queue_drop_owner(queue, NULL);
    free(queue->states);
    free(queue->failures);
    free(queue);
}

static void set_state(struct shard_queue *queue, int shard, enum state state)
{
    queue->tally.failed +=
        (state == STATE_FAILED) - (queue->states[shard] == STATE_FAILED);
    queue->tally.done += state == STATE_DONE;
    queue->states[shard] = state;
    if (state <= STATE_RETRY)
        queue->first[state] = MIN(queue->first[state], shard);
}

static bool is_trusted(const struct slot *slot)
{
    return slot->failures < FAILURES_TO_DISTRUST;
}

static void set_failures(struct shard_queue *queue, struct slot *slot,
                         int failures)
{
    queue->trusted_slots -= is_trusted(slot);
    slot->failures = failures;
    queue->trusted_slots += is_trusted(slot);
}

static void set_wants(struct shard_queue *queue, struct slot *slot, int wants)
{
    if (slot->wants > 0)
        DL_DELETE(queue->waiting, slot);
    slot->wants = wants;
    if (slot->wants > 0)
        DL_APPEND(queue->waiting, slot);
}

static struct slot *enrol(struct shard_queue *queue, void *owner, int rank)
{
    struct slot *slot;

    HASH_FIND_INT(queue->slots, &rank, slot);
    if (!slot) {
        slot = xcalloc(1, sizeof(*slot));
        *slot = (struct slot){.rank = rank, .owner = owner, .last_failed = -1};
        HASH_ADD_INT(queue->slots, rank, slot);
        queue->trusted_slots++;
    }
    return slot;
}

static struct running *find_running(const struct shard_queue *queue, int shard)
{
    struct running *running;

    HASH_FIND_INT(queue->running, &shard, running);
    return running;
}

static struct copy *find_copy(struct running *running, int rank)
{
    for (int i = 0; running && i < running->started; i++)
        if (running->copies[i].slot && running->copies[i].slot->rank == rank)
            return &running->copies[i];
    return NULL;
}

static void start_copy(struct shard_queue *queue, struct slot *slot, int shard,
                       int64_t now_ms)
{
    struct running *running = find_running(queue, shard);

    if (running)
        HASH_DEL(queue->running, running);
    else
        running = xcalloc(1, sizeof(*running));
    running->shard = shard;
    running->copies[running->started++] = (struct copy){slot, now_ms};
    HASH_ADD_INT(queue->running, shard, running);
    set_state(queue, shard, STATE_RUNNING);
}

/* Returns whether it was the last, and then the shard is in the queue again. */
static bool end_copy(struct shard_queue *queue, struct running *running,
                     struct copy *copy)
{
    int shard = running->shard;

    copy->slot = NULL;
    for (int i = 0; i < running->started; i++)
        if (running->copies[i].slot)
            return false;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(queue->running, running);
    free(running);
    set_state(queue, shard, queue->failures[shard] ? STATE_RETRY : STATE_FRESH);
    return true;
}

void shard_queue_want(struct shard_queue *queue, void *owner, int rank,
                      bool takes_copies)
{
    struct slot *slot = enrol(queue, owner, rank);

    slot->takes_copies = takes_copies;
    set_wants(queue, slot, slot->wants + 1);
}

void shard_queue_adopt(struct shard_queue *queue, void *owner, int rank,
                       int shard, int64_t now_ms)
{
    struct running *running = find_running(queue, shard);

    if (find_copy(running, rank))
        return;
    if (queue->states[shard] >= STATE_DONE ||
        (running && running->started == SPECULATE_MAX_COPIES))
        queue->effects.cancel(owner, rank, shard, queue->effects.arg);
    else
        start_copy(queue, enrol(queue, owner, rank), shard, now_ms);
}

void shard_queue_finish(struct shard_queue *queue, int rank, int shard,
                        int64_t now_ms)
{
    struct running *running = find_running(queue, shard);

    for (int i = 0; running && i < running->started; i++) {
        struct slot *slot = running->copies[i].slot;

        if (slot && slot->rank == rank) {
            pace_note(&queue->pace, now_ms - running->copies[i].started_ms);
            set_failures(queue, slot, 0);
        } else if (slot) {
            queue->effects.cancel(slot->owner, slot->rank, shard,
                                  queue->effects.arg);
        }
    }
    if (running)
        HASH_DEL(queue->running, running);
    free(running);
    if (queue->states[shard] != STATE_DONE)
        set_state(queue, shard, STATE_DONE);
}

bool shard_queue_fail(struct shard_queue *queue, int rank, int shard,
                      int retries)
{
    struct running *running = find_running(queue, shard);
    struct copy *copy = find_copy(running, rank);

    if (!copy)
        return false;

    struct slot *slot = copy->slot;
    set_failures(queue, slot, slot->failures + (slot->last_failed != shard));
    slot->last_failed = shard;
    if (!end_copy(queue, running, copy))
        return false;

    bool for_good = queue->failures[shard]++ >= retries;
    set_state(queue, shard, for_good ? STATE_FAILED : STATE_RETRY);
    return for_good;
}

void shard_queue_give_back(struct shard_queue *queue, int rank, int shard)
{
    struct running *running = find_running(queue, shard);
    struct copy *copy = find_copy(running, rank);

    if (copy)
        end_copy(queue, running, copy);
}

static bool belongs_to(const struct slot *slot, const void *owner)
{
    return slot && (!owner || slot->owner == owner);
}

void shard_queue_drop_owner(struct shard_queue *queue, const void *owner)
{
    struct running *running, *next_running;
    struct slot *slot, *next_slot;

    HASH_ITER (hh, queue->running, running, next_running)
        for (int i = 0; i < running->started; i++)
            if (belongs_to(running->copies[i].slot, owner) &&
                end_copy(queue, running, &running->copies[i]))
                break;
    HASH_ITER (hh, queue->slots, slot, next_slot) {
        if (!belongs_to(slot, owner))
            continue;
        set_wants(queue, slot, 0);
        queue->trusted_slots -= is_trusted(slot);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
        HASH_DEL(queue->slots, slot);
        free(slot);
    }
}

static bool grant(struct shard_queue *queue, struct slot *slot, int shard,
                  int64_t now_ms)
{
    bool sent = queue->effects.grant(
        slot->owner, slot->rank, shard, queue->failures[shard],
        queue->states[shard] == STATE_RUNNING, queue->effects.arg);

    set_wants(queue, slot, sent ? slot->wants - 1 : 0);
    if (sent)
        start_copy(queue, slot, shard, now_ms);
    return sent;
}

static bool has_any(struct shard_queue *queue, enum state state)
{
    int *first = &queue->first[state], count = queue->tally.count;
    const unsigned char *found =
        memchr(queue->states + *first, (int)state, count - *first);

    *first = found ? (int)(found - queue->states) : count;
    return found != NULL;
}

static struct slot *slot_for_retry(const struct shard_queue *queue)
{
    struct slot *slot = queue->waiting;

    while (slot && !is_trusted(slot) && queue->trusted_slots > 0)
        slot = slot->next;
    return slot;
}

/* Another launcher's if there is one, since a node may be slow as a whole. */
static struct slot *slot_for_copy(const struct shard_queue *queue,
                                  struct running *running)
{
    struct slot *near = NULL;

    for (struct slot *slot = queue->waiting; slot; slot = slot->next) {
        bool is_near = false;

        if (!slot->takes_copies || !is_trusted(slot) ||
            find_copy(running, slot->rank))
            continue;
        for (int i = 0; i < running->started; i++)
            is_near |= belongs_to(running->copies[i].slot, slot->owner);
        if (!is_near)
            return slot;
        near = near ? near : slot;
    }
    return near;
}

static int64_t speculate(struct shard_queue *queue, int64_t now_ms)
{
    int64_t median_ms = pace_median_ms(&queue->pace);
    int64_t patience_ms = MAX(SPECULATE_FACTOR * median_ms, SPECULATE_AFTER_MS);
    int64_t deadline_ms = NEVER;
    struct running *running, *next;
    struct slot *slot;

    if (median_ms < 0)
        return NEVER;
    HASH_ITER (hh, queue->running, running, next) {
        int64_t overdue_ms =
            running->copies[running->started - 1].started_ms + patience_ms;

        if (now_ms < overdue_ms)
            return MIN(deadline_ms, overdue_ms);
        while (running->started < SPECULATE_MAX_COPIES &&
               (slot = slot_for_copy(queue, running)))
            if (grant(queue, slot, running->shard, now_ms)) {
                deadline_ms = now_ms + patience_ms;
                break;
            }
    }
    return deadline_ms;
}

int64_t shard_queue_dispatch(struct shard_queue *queue, int64_t now_ms)
{
    struct slot *slot;

    while (queue->waiting && has_any(queue, STATE_FRESH))
        grant(queue, queue->waiting, queue->first[STATE_FRESH], now_ms);
    while (has_any(queue, STATE_RETRY) && (slot = slot_for_retry(queue)))
        grant(queue, slot, queue->first[STATE_RETRY], now_ms);
    return queue->waiting ? speculate(queue, now_ms) : NEVER;
}

struct shard_counts shard_queue_counts(const struct shard_queue *queue)
{
    return queue->tally;
}

bool shard_queue_has_failed(const struct shard_queue *queue, int shard)
{
    return queue->states[shard] == STATE_FAILED;
}
