/*
 * The coordinator's half of --shards: it connects the queue to the members. The
 * queue lasts for the whole run, across attempts.
 *
 * On each connection a member first syncs: it sends what it has finished and
 * what it is running. No shard is granted until every active member has synced,
 * since one that has not may hold any shard. So a new coordinator rebuilds the
 * queue without running a shard twice. wire/shard_message.h lists the messages.
 */
#include <nettle/base16.h>
#include <stdlib.h>

#include "src/coordinator/service.h"
#include "src/coordinator/services/shards/failures.h"
#include "src/coordinator/services/shards/queue.h"
#include "src/util/xalloc.h"

/* A member that has begun to sync in this attempt. It owns its slots. */
struct owner {
    const struct member_record *member;
    int sync_id;
    bool synced;
    bool told_of_end;
    bool is_announced;
    UT_hash_handle hh;
};

struct shards {
    struct coordinator *coord;
    struct shard_queue *queue;       /* NULL until the first sync */
    struct shard_failures *failures; /* likewise */
    struct owner *owners;
    int synced_owners, owners_told_of_end;
    int foreign_results; /* that slots found on disk, for unfinished shards */
    bool old_results_announced;
};

static void send_to(const struct shards *shards, const struct owner *owner,
                    struct shard_message body)
{
    body.attempt = coordinator_attempt(shards->coord);
    body.sync_id = owner->sync_id;
    coordinator_send(shards->coord, owner->member,
                     &(struct message){.type = MESSAGE_SHARD, .shard = body});
}

static void send_to_all(const struct shards *shards, struct shard_message body)
{
    for (struct owner *owner = shards->owners; owner; owner = owner->hh.next)
        send_to(shards, owner, body);
}

static bool grant_effect(void *owner, int rank, int shard, int failures,
                         bool is_copy, void *shards)
{
    send_to(shards, owner,
            (struct shard_message){.op = SHARD_GRANT,
                                   .rank = rank,
                                   .shard = shard,
                                   .failed = failures,
                                   .is_copy = is_copy});
    return ((struct owner *)owner)->member->link != NULL;
}

static void cancel_effect(void *owner, int rank, int shard, void *shards)
{
    send_to(shards, owner,
            (struct shard_message){
                .op = SHARD_CANCEL, .rank = rank, .shard = shard});
}

static void refund_effect(void *aside, void *arg)
{
    const struct shards *shards = arg;
    struct owner *owner = aside;
    const char *node = owner->member->joined.join.node;
    const char *reason = "it fails shard after shard while other nodes succeed";

    if (owner->is_announced)
        return;
    coordinator_notify(shards->coord, true,
                       "%s is set aside: %s; its shards run elsewhere, at no "
                       "cost in retries",
                       node, reason);
    coordinator_note_bad_node(shards->coord, node, NODE_FAULT_SHARDS, reason,
                              NODE_SET_ASIDE);
    owner->is_announced = true;
}

static struct owner *find_owner(const struct shards *shards,
                                const struct member_record *member)
{
    struct owner *owner;

    HASH_FIND_PTR(shards->owners, &member, owner);
    return owner;
}

/* This puts the owner's shards back in the queue. It accepts NULL. */
static void drop_owner(struct shards *shards, struct owner *owner)
{
    if (!owner)
        return;
    shard_queue_drop_owner(shards->queue, owner);
    shards->synced_owners -= owner->synced;
    shards->owners_told_of_end -= owner->told_of_end;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads HASH_DEL. */
    HASH_DEL(shards->owners, owner);
    free(owner);
}

static void begin_sync(struct shards *shards,
                       const struct member_record *member,
                       const struct shard_message *body)
{
    struct owner *owner = xcalloc(1, sizeof(*owner));

    if (!shards->queue) {
        shards->failures = xcalloc(1, sizeof(*shards->failures));
        shards->queue = shard_queue_create(
            body->count, (struct shard_effects){grant_effect, cancel_effect,
                                                refund_effect, shards});
    }
    drop_owner(shards, find_owner(shards, member));
    *owner = (struct owner){.member = member, .sync_id = body->sync_id};
    HASH_ADD_PTR(shards->owners, member, owner);
    if (member->joined.join.workers > 0)
        shard_queue_add_owner(shards->queue, owner);
}

static bool all_have_synced(const struct shards *shards)
{
    return shards->synced_owners >= coordinator_active_members(shards->coord) &&
           !coordinator_may_be_stale(shards->coord);
}

static void mark_finished(struct shard_queue *queue, int first, const char *hex)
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

static void handle_failure(struct shards *shards,
                           const struct member_record *member,
                           const struct shard_message *body)
{
    const struct placement *placement = &member->placement;
    struct cause cause = cause_of_run(body->signal ? CAUSE_SIGNAL : CAUSE_EXIT,
                                      member->joined.join.node, body->text,
                                      coordinator_now_ms(shards->coord));

    cause.exit_code = MAX(body->exit_code, EXIT_FAILURE);
    cause.signal = body->signal;
    cause.rank = body->rank;
    cause.local_rank =
        body->rank - placement->first_rank + placement->first_local_rank;
    if (shard_queue_fail(shards->queue, body->rank, body->shard, body->retries,
                         coordinator_now_ms(shards->coord)))
        failures_add(shards->failures, shards->queue, body->shard, &cause);
}

/* This stops no worker, since a script may have more to do after its loop. */
static void announce_end(struct shards *shards, struct shard_counts counts)
{
    struct cause cause = failures_summarize(shards->failures, shards->queue);

    if (shards->foreign_results > 0)
        send_to_all(shards,
                    (struct shard_message){.op = SHARD_FOREIGN_RESULTS,
                                           .done = shards->foreign_results});
    coordinator_record_cause(shards->coord, &cause, NULL);
    for (struct owner *owner = shards->owners; owner; owner = owner->hh.next) {
        if (!owner->told_of_end)
            send_to(shards, owner,
                    (struct shard_message){.op = SHARD_OVER,
                                           .done = counts.done,
                                           .failed = counts.failed,
                                           .exit_code = cause.exit_code,
                                           .text = cause.message});
        shards->owners_told_of_end += !owner->told_of_end;
        owner->told_of_end = true;
    }
    cause_clear(&cause);
}

static void dispatch(void *state)
{
    struct shards *shards = state;

    if (!shards->queue || coordinator_phase(shards->coord) != PHASE_RUNNING ||
        !all_have_synced(shards))
        return;

    struct shard_counts counts = shard_queue_counts(shards->queue);
    if (!shards->old_results_announced)
        send_to_all(shards, (struct shard_message){.op = SHARD_OLD_RESULTS,
                                                   .done = counts.done});
    shards->old_results_announced = true;
    if (counts.done + counts.failed < counts.count)
        coordinator_wake_at(
            shards->coord,
            shard_queue_dispatch(shards->queue,
                                 coordinator_now_ms(shards->coord)));
    else if (shards->owners_told_of_end < shards->synced_owners)
        announce_end(shards, counts);
}

static void handle_op(struct shards *shards, struct owner *owner,
                      const struct shard_message *body)
{
    struct shard_queue *queue = shards->queue;
    struct shard_counts counts = shard_queue_counts(queue);
    int64_t now_ms = coordinator_now_ms(shards->coord);

    if (body->shard >= counts.count)
        return;
    switch (body->op) {
    case SHARD_FINISHED:
        mark_finished(queue, body->shard, body->text);
        break;
    case SHARD_HOLD:
        shard_queue_adopt(queue, owner, body->rank, body->shard, now_ms);
        break;
    case SHARD_READY:
        shards->synced_owners += !owner->synced;
        owner->synced = true;
        break;
    case SHARD_WANT:
        shard_queue_want(queue, owner, body->rank, body->takes_copies);
        break;
    case SHARD_DONE:
        shard_queue_finish(queue, body->rank, body->shard, now_ms);
        if (body->rank == NO_RANK)
            shards->foreign_results +=
                shard_queue_counts(queue).done - counts.done;
        break;
    case SHARD_FAILED:
        /* While the run is stopping, our own signal is the likely reason. */
        if (coordinator_phase(shards->coord) == PHASE_RUNNING)
            handle_failure(shards, owner->member, body);
        break;
    case SHARD_RETURN:
        shard_queue_give_back(queue, body->rank, body->shard);
        break;
    case SHARD_COUNTS:
        if (all_have_synced(shards))
            send_to(shards, owner,
                    (struct shard_message){.op = SHARD_COUNTS,
                                           .done = counts.done,
                                           .failed = counts.failed});
        break;
    default:
        break;
    }
}

static void on_message(void *state, const struct member_record *member,
                       const struct message *message)
{
    struct shards *shards = state;
    const struct shard_message *body = &message->shard;

    if (!member->joined.join.independent_workers || !member->active ||
        body->attempt != coordinator_attempt(shards->coord))
        return;
    if (body->op == SHARD_BEGIN && body->count > 0)
        begin_sync(shards, member, body);

    struct owner *owner = find_owner(shards, member);
    if (!owner)
        return;
    handle_op(shards, owner, body);
    dispatch(shards);
}

static void on_signal(void *state)
{
    const struct shards *shards = state;

    if (!shards->queue || shards->owners_told_of_end > 0)
        return;

    struct shard_counts counts = shard_queue_counts(shards->queue);
    struct cause cause = failures_summarize(shards->failures, shards->queue);
    coordinator_notify(shards->coord, false,
                       "stopping with %d of %d shards finished%s%s",
                       counts.done, counts.count, cause.message ? "; " : "",
                       cause.message ? cause.message : "");
    cause_clear(&cause);
}

static void on_member_removed(void *state, const struct member_record *member)
{
    struct shards *shards = state;

    drop_owner(shards, find_owner(shards, member));
    if (shards->queue)
        coordinator_wake_at(shards->coord, coordinator_now_ms(shards->coord));
}

static void on_attempt_over(void *state)
{
    struct shards *shards = state;
    struct owner *owner, *next;

    if (shards->queue)
        shard_queue_drop_owner(shards->queue, NULL);
    HASH_ITER (hh, shards->owners, owner, next)
        drop_owner(shards, owner);
}

static void *create(struct coordinator *coord)
{
    struct shards *shards = xcalloc(1, sizeof(*shards));

    shards->coord = coord;
    return shards;
}

static void destroy(void *state)
{
    struct shards *shards = state;

    if (shards->queue) {
        shard_queue_destroy(shards->queue);
        failures_clear(shards->failures);
    }
    free(shards->failures);
    free(shards);
}

const struct coordinator_service shards_coordinator_service = {
    .messages = MESSAGE_BIT(MESSAGE_SHARD),
    .create = create,
    .destroy = destroy,
    .on_message = on_message,
    .on_tick = dispatch,
    .on_signal = on_signal,
    .on_member_removed = on_member_removed,
    .on_attempt_over = on_attempt_over,
};
