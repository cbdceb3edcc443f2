/*
 * Keeps a slot from starting a shard that is still running elsewhere: in
 * another run on the same folder, or in a process that has outlived its
 * launcher.
 *
 * An NFS server may keep a crashed node's locks until that node boots again.
 * For that reason a slot renews the locks that it holds, and no slot waits for
 * a lock that has not been renewed for lock_timeout_ms.
 */
#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#include "launcher/shard_worker/state.h"
#include "src/shards/calls.h"
#include "src/shards/results.h"
#include "src/util/clock.h"
#include "src/util/xalloc.h"

#define RETRY_MS 250
#define WARN_AFTER_MS 1000
#define RENEWALS_PER_TIMEOUT 4

/* A shard that was granted to this slot, but is locked by another. */
struct locked_shard {
    int shard, failures;
    char *item;
    int64_t holder; /* what locks_take_shard last returned */
    /* These count retries, so that time in suspension is left out. */
    int64_t waited_ms, unrenewed_ms;
    struct locked_shard *prev, *next;
};

static void remove_locked_shard(struct slot *slot, struct locked_shard *locked)
{
    DL_DELETE(slot->locked, locked);
    free(locked->item);
    free(locked);
}

static bool must_wait_longer(struct slot *slot, struct locked_shard *locked)
{
    int64_t holder = locks_take_shard(&slot->locks, locked->shard);

    if (!holder || results_have(slot->folder, locked->shard))
        return false;
    locked->unrenewed_ms =
        holder == locked->holder ? locked->unrenewed_ms + RETRY_MS : 0;
    locked->holder = holder;
    locked->waited_ms += RETRY_MS;
    if (locked->unrenewed_ms >= slot->lock_timeout_ms) {
        call_send(&slot->launcher, CALL_SHARD_STALE_LOCK, locked->shard, NULL,
                  0);
        return false;
    }
    if (locked->waited_ms == WARN_AFTER_MS)
        call_send(&slot->launcher, CALL_SHARD_LOCKED, locked->shard, NULL, 0);
    return true;
}

static void retry_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;
    struct locked_shard *locked, *next;

    slot_read_signals(slot);
    DL_FOREACH_SAFE (slot->locked, locked, next) {
        if (slot->queue_finished || must_wait_longer(slot, locked))
            continue;
        slot_begin_shard(slot, locked->shard, locked->failures, locked->item);
        remove_locked_shard(slot, locked);
    }
    if (slot->locked)
        timer_start(slot->lock_retry_timer, RETRY_MS);
    slot_advance(slot);
}

void slot_lock_then_begin(struct slot *slot, int shard, int failures,
                          const char *item)
{
    int64_t holder = locks_take_shard(&slot->locks, shard);

    if (!holder) {
        slot_begin_shard(slot, shard, failures, item);
        return;
    }

    struct locked_shard *locked = xcalloc(1, sizeof(*locked));
    *locked = (struct locked_shard){.shard = shard,
                                    .failures = failures,
                                    .item = xstrdup(item),
                                    .holder = holder};
    if (!slot->locked)
        timer_start(slot->lock_retry_timer, RETRY_MS);
    DL_APPEND(slot->locked, locked);
}

static void renew_cb(evutil_socket_t fd, short events, void *arg)
{
    struct slot *slot = arg;

    slot->locks.renewals++;
    for (const struct slot_job *job = slot->jobs; job; job = job->next)
        locks_take_shard(&slot->locks, job->shard);
    timer_start(slot->lock_renewal_timer,
                MAX(slot->lock_timeout_ms / RENEWALS_PER_TIMEOUT, RETRY_MS));
}

void slot_lock_open(struct slot *slot)
{
    locks_open(&slot->locks, slot->lock_timeout_ms ? slot->folder : NULL, true);
    slot->lock_retry_timer = xcheck(evtimer_new(slot->base, retry_cb, slot));
    slot->lock_renewal_timer = xcheck(evtimer_new(slot->base, renew_cb, slot));
    if (slot->locks.fd >= 0)
        timer_start(slot->lock_renewal_timer, 0);
}

void slot_lock_close(struct slot *slot)
{
    while (slot->locked)
        remove_locked_shard(slot, slot->locked);
    event_free(slot->lock_retry_timer);
    event_free(slot->lock_renewal_timer);
    locks_close(&slot->locks);
}
