#include "src/coordinator/services/shards/queue.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "src/coordinator/services/shards/durations.h"
#include "src/coordinator/services/shards/failing_nodes.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

/*
 * A worker with a broken GPU fails at once, and would use up every retry. So
 * one that has failed this many shards in a row gets no retries and no copies.
 */
#define FAILURES_TO_SUSPECT 3

enum shard_state {
    STATE_FRESH,
    STATE_REFUNDED, /* it has failed on a launcher that is set aside */
    STATE_RETRY,    /* these go last, so that a brief fault has time to clear */
    STATE_RUNNING,
    STATE_DONE,
    STATE_FAILED,
};

struct queue_worker {
    int rank;
    void *owner;
    struct track_record *record; /* the owner's */
    int wants; /* while this is not 0, the worker is in the waiting list */
    bool takes_copies;
    int failures, last_failed; /* of different shards in a row */
    struct queue_worker *prev, *next;
    UT_hash_handle hh;
};

struct running_shard {
    int shard;
    struct shard_copy {
        struct queue_worker *worker; /* NULL once it has ended */
        int64_t started_ms;
    } copies[SPECULATE_MAX_COPIES];
    int started;
    UT_hash_handle hh;
};

struct shard_queue {
    struct shard_effects effects;
    struct shard_counts counts;
    unsigned char *states;
    int *failures;
    bool *refunded; /* a shard gets one refund at most, so that the run ends */
    int first[STATE_RETRY + 1];    /* no shard before it is in that state */
    struct running_shard *running; /* in the order of their last starts */
    struct queue_worker *workers, *waiting;
    struct durations durations;
    struct failing_nodes failing_nodes;
};

struct shard_queue *shard_queue_create(int count, struct shard_effects effects)
{
    struct shard_queue *queue = xcalloc(1, sizeof(*queue));

    queue->effects = effects;
    queue->counts.count = count;
    queue->states = xcalloc(count, sizeof(*queue->states));
    queue->failures = xcalloc(count, sizeof(*queue->failures));
    queue->refunded = xcalloc(count, sizeof(*queue->refunded));
    return queue;
}

void shard_queue_destroy(struct shard_queue *queue)
{
    if (!queue)
        return;
    shard_queue_drop_owner(queue, NULL);
    free(queue->states);
    free(queue->failures);
    free(queue->refunded);
    free(queue);
}

static void set_state(struct shard_queue *queue, int shard,
                      enum shard_state state)
{
    queue->counts.failed +=
        (state == STATE_FAILED) - (queue->states[shard] == STATE_FAILED);
    queue->counts.done += state == STATE_DONE;
    queue->states[shard] = state;
    if (state <= STATE_RETRY)
        queue->first[state] = MIN(queue->first[state], shard);
}

static bool is_healthy(const struct queue_worker *worker)
{
    return worker->failures < FAILURES_TO_SUSPECT;
}

static void set_wants(struct shard_queue *queue, struct queue_worker *worker,
                      int wants)
{
    if (worker->wants > 0)
        DL_DELETE(queue->waiting, worker);
    worker->wants = wants;
    if (worker->wants > 0)
        DL_APPEND(queue->waiting, worker);
}

static struct queue_worker *find_or_add_worker(struct shard_queue *queue,
                                               void *owner, int rank)
{
    struct queue_worker *worker;

    HASH_FIND_INT(queue->workers, &rank, worker);
    if (!worker) {
        worker = xcalloc(1, sizeof(*worker));
        *worker = (struct queue_worker){
            .rank = rank,
            .owner = owner,
            .record = failing_nodes_find_or_add(&queue->failing_nodes, owner),
            .last_failed = -1};
        HASH_ADD_INT(queue->workers, rank, worker);
    }
    return worker;
}

static struct running_shard *find_running(const struct shard_queue *queue,
                                          int shard)
{
    struct running_shard *running;

    HASH_FIND_INT(queue->running, &shard, running);
    return running;
}

static struct shard_copy *find_copy(struct running_shard *running, int rank)
{
    for (int i = 0; running && i < running->started; i++)
        if (running->copies[i].worker &&
            running->copies[i].worker->rank == rank)
            return &running->copies[i];
    return NULL;
}

static void start_copy(struct shard_queue *queue, struct queue_worker *worker,
                       int shard, int64_t now_ms)
{
    struct running_shard *running = find_running(queue, shard);

    if (running)
        HASH_DEL(queue->running, running);
    else
        running = xcalloc(1, sizeof(*running));
    running->shard = shard;
    running->copies[running->started++] = (struct shard_copy){worker, now_ms};
    HASH_ADD_INT(queue->running, shard, running);
    set_state(queue, shard, STATE_RUNNING);
}

/*
 * Returns whether that was the last copy, which puts the shard back in the
 * queue.
 */
static bool end_copy(struct shard_queue *queue, struct running_shard *running,
                     struct shard_copy *copy)
{
    int shard = running->shard;

    copy->worker = NULL;
    for (int i = 0; i < running->started; i++)
        if (running->copies[i].worker)
            return false;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(queue->running, running);
    free(running);
    set_state(queue, shard,
              queue->failures[shard]   ? STATE_RETRY
              : queue->refunded[shard] ? STATE_REFUNDED
                                       : STATE_FRESH);
    return true;
}

static void refund_failures(struct shard_queue *queue,
                            struct track_record *record)
{
    const int *shards = NULL;
    int count =
        failing_nodes_take_refunds(&queue->failing_nodes, record, &shards);

    /*
     * A shard is listed once for each failure, so none is marked until later.
     */
    for (int i = 0; i < count; i++)
        if (!queue->refunded[shards[i]])
            queue->failures[shards[i]]--;
    for (int i = 0; i < count; i++) {
        int shard = shards[i], state = queue->states[shard];

        if (!queue->refunded[shard] &&
            (state == STATE_RETRY || state == STATE_FAILED))
            set_state(queue, shard, STATE_REFUNDED);
        queue->refunded[shard] = true;
    }
    if (count > 0)
        queue->effects.refund(record->owner, queue->effects.arg);
}

static void note_success(struct shard_queue *queue, struct queue_worker *worker)
{
    struct track_record *aside;

    worker->failures = 0;
    failing_nodes_note_success(&queue->failing_nodes, worker->record);
    DL_FOREACH (queue->failing_nodes.aside, aside)
        refund_failures(queue, aside);
}

void shard_queue_add_owner(struct shard_queue *queue, void *owner)
{
    failing_nodes_find_or_add(&queue->failing_nodes, owner);
}

void shard_queue_want(struct shard_queue *queue, void *owner, int rank,
                      bool takes_copies)
{
    struct queue_worker *worker = find_or_add_worker(queue, owner, rank);

    worker->takes_copies = takes_copies;
    set_wants(queue, worker, worker->wants + 1);
}

void shard_queue_adopt(struct shard_queue *queue, void *owner, int rank,
                       int shard, int64_t now_ms)
{
    struct running_shard *running = find_running(queue, shard);

    if (find_copy(running, rank))
        return;
    if (queue->states[shard] >= STATE_DONE ||
        (running && running->started == SPECULATE_MAX_COPIES))
        queue->effects.cancel(owner, rank, shard, queue->effects.arg);
    else
        start_copy(queue, find_or_add_worker(queue, owner, rank), shard,
                   now_ms);
}

void shard_queue_finish(struct shard_queue *queue, int rank, int shard,
                        int64_t now_ms)
{
    struct running_shard *running = find_running(queue, shard);

    for (int i = 0; running && i < running->started; i++) {
        struct queue_worker *worker = running->copies[i].worker;

        if (worker && worker->rank == rank) {
            durations_add(&queue->durations,
                          now_ms - running->copies[i].started_ms);
            note_success(queue, worker);
        } else if (worker) {
            queue->effects.cancel(worker->owner, worker->rank, shard,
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
                      int retries, int64_t now_ms)
{
    struct running_shard *running = find_running(queue, shard);
    struct shard_copy *copy = find_copy(running, rank);

    if (!copy)
        return false;

    struct queue_worker *worker = copy->worker;
    worker->failures += worker->last_failed != shard;
    worker->last_failed = shard;
    if (!end_copy(queue, running, copy))
        return false;

    int earlier = queue->failures[shard]++;
    set_state(queue, shard, earlier >= retries ? STATE_FAILED : STATE_RETRY);
    if (queue->refunded[shard] && worker->record->works)
        failing_nodes_note_bad_shard(&queue->failing_nodes, shard);
    else
        failing_nodes_note_failure(&queue->failing_nodes, worker->record, shard,
                                   earlier == 0, now_ms);
    if (worker->record->is_aside)
        refund_failures(queue, worker->record);
    return shard_queue_has_failed(queue, shard);
}

void shard_queue_give_back(struct shard_queue *queue, int rank, int shard)
{
    struct running_shard *running = find_running(queue, shard);
    struct shard_copy *copy = find_copy(running, rank);

    if (copy)
        end_copy(queue, running, copy);
}

static bool belongs_to(const struct queue_worker *worker, const void *owner)
{
    return worker && (!owner || worker->owner == owner);
}

void shard_queue_drop_owner(struct shard_queue *queue, const void *owner)
{
    struct running_shard *running, *next_running;
    struct queue_worker *worker, *next_worker;

    HASH_ITER (hh, queue->running, running, next_running)
        for (int i = 0; i < running->started; i++)
            if (belongs_to(running->copies[i].worker, owner) &&
                end_copy(queue, running, &running->copies[i]))
                break;
    HASH_ITER (hh, queue->workers, worker, next_worker) {
        if (!belongs_to(worker, owner))
            continue;
        set_wants(queue, worker, 0);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
        HASH_DEL(queue->workers, worker);
        free(worker);
    }
    failing_nodes_drop_owner(&queue->failing_nodes, owner);
}

static bool grant(struct shard_queue *queue, struct queue_worker *worker,
                  int shard, int64_t now_ms)
{
    bool sent = queue->effects.grant(
        worker->owner, worker->rank, shard, queue->failures[shard],
        queue->states[shard] == STATE_RUNNING, queue->effects.arg);

    set_wants(queue, worker, sent ? worker->wants - 1 : 0);
    if (sent)
        start_copy(queue, worker, shard, now_ms);
    return sent;
}

static bool has_any(struct shard_queue *queue, enum shard_state state)
{
    int *first = &queue->first[state], count = queue->counts.count;
    const unsigned char *found =
        memchr(queue->states + *first, (int)state, count - *first);

    *first = found ? (int)(found - queue->states) : count;
    return found != NULL;
}

/* Whether the worker's launcher may have a shard in this state. */
static bool owner_may_take(const struct shard_queue *queue,
                           const struct queue_worker *worker,
                           enum shard_state state)
{
    if (state == STATE_REFUNDED && queue->failing_nodes.working_count > 0)
        return worker->record->works;
    return !worker->record->is_aside;
}

/* A shard that has failed waits for a healthy worker, if there is one. */
static struct queue_worker *worker_for(const struct shard_queue *queue,
                                       enum shard_state state)
{
    struct queue_worker *worker, *suspect = NULL;

    DL_FOREACH (queue->waiting, worker) {
        if (!owner_may_take(queue, worker, state))
            continue;
        if (state == STATE_FRESH || is_healthy(worker))
            return worker;
        suspect = suspect ? suspect : worker;
    }
    for (worker = queue->workers; suspect && worker; worker = worker->hh.next)
        if (is_healthy(worker) && owner_may_take(queue, worker, state))
            return NULL;
    return suspect;
}

static void grant_all(struct shard_queue *queue, enum shard_state state,
                      int64_t now_ms)
{
    struct queue_worker *worker;

    while (has_any(queue, state) && (worker = worker_for(queue, state)))
        grant(queue, worker, queue->first[state], now_ms);
}

/* Prefers a worker of another launcher, since a node may be slow as a whole. */
static struct queue_worker *worker_for_copy(const struct shard_queue *queue,
                                            struct running_shard *running)
{
    struct queue_worker *on_same_launcher = NULL;

    for (struct queue_worker *worker = queue->waiting; worker;
         worker = worker->next) {
        bool is_on_same_launcher = false;

        if (!worker->takes_copies || !is_healthy(worker) ||
            worker->record->is_aside || find_copy(running, worker->rank))
            continue;
        for (int i = 0; i < running->started; i++)
            is_on_same_launcher |=
                belongs_to(running->copies[i].worker, worker->owner);
        if (!is_on_same_launcher)
            return worker;
        on_same_launcher = on_same_launcher ? on_same_launcher : worker;
    }
    return on_same_launcher;
}

static int64_t speculate(struct shard_queue *queue, int64_t now_ms)
{
    int64_t median_ms = durations_median_ms(&queue->durations);
    int64_t limit_ms = MAX(SPECULATE_FACTOR * median_ms, SPECULATE_AFTER_MS);
    int64_t deadline_ms = NEVER;
    struct running_shard *running, *next;
    struct queue_worker *worker;

    if (median_ms < 0)
        return NEVER;
    HASH_ITER (hh, queue->running, running, next) {
        int64_t overdue_ms =
            running->copies[running->started - 1].started_ms + limit_ms;

        if (now_ms < overdue_ms)
            return MIN(deadline_ms, overdue_ms);
        while (running->started < SPECULATE_MAX_COPIES &&
               (worker = worker_for_copy(queue, running)))
            if (grant(queue, worker, running->shard, now_ms)) {
                deadline_ms = now_ms + limit_ms;
                break;
            }
    }
    return deadline_ms;
}

int64_t shard_queue_dispatch(struct shard_queue *queue, int64_t now_ms)
{
    int64_t return_ms =
        failing_nodes_release_due(&queue->failing_nodes, now_ms);

    grant_all(queue, STATE_REFUNDED, now_ms);
    grant_all(queue, STATE_FRESH, now_ms);
    grant_all(queue, STATE_RETRY, now_ms);

    int64_t copy_ms = queue->waiting ? speculate(queue, now_ms) : NEVER;
    return MIN(return_ms, copy_ms);
}

struct shard_counts shard_queue_counts(const struct shard_queue *queue)
{
    return queue->counts;
}

bool shard_queue_has_failed(const struct shard_queue *queue, int shard)
{
    return queue->states[shard] == STATE_FAILED;
}
