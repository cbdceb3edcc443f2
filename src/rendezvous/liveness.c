/*
 * The coordinator's view of who is alive. Neither silence nor a closed
 * connection proves an exit: training may run on another network than ours.
 */
#include <stdlib.h>

#include "rendezvous/run_state.h"
#include "rendezvous/timing.h"
#include "util/clock.h"
#include "util/parse.h"
#include "util/strv.h"
#include "util/text.h"
#include "util/xalloc.h"

/* Time to reconnect first, since a firewall can refuse a connection too. */
#define FIRST_PROBE_MS 200
#define FIRST_PROBE_BEHIND_NAT_MS 5000
#define PROBE_GAP_MAX_MS 10000

void liveness_heard(struct run *run, struct seat *seat)
{
    const struct join *join = &seat->joined.join;

    seat->heard_ms = run->now_ms;
    seat->probe_due_ms = NEVER;
    if (seat->quiet)
        run_notify(run, false, "%s answers again", join->node);
    seat->quiet = false;
    /* Waking this often lets the caller's clock notice a suspension. */
    run_wake_at(run,
                run->now_ms + heartbeat_interval_ms(join->node_timeout_ms));
}

static void drop_link(struct run *run, struct seat *seat)
{
    if (seat->link)
        run->effects.drop(seat->link, run->effects.arg);
    seat->link = NULL;
}

struct seat *run_join(struct run *run, void *link, const struct join *join,
                      int64_t now_ms)
{
    struct seat *seat = roster_find(&run->roster, join->id);

    run->now_ms = now_ms;
    if (!seat)
        return joining_admit(run, link, join);
    drop_link(run, seat);
    seat->link = link;
    liveness_heard(run, seat);
    run_send_order(run, seat);
    return seat;
}

static bool is_behind_nat(const struct join *join)
{
    struct strv own = {0};

    strv_split(&own, join->addresses ? join->addresses : "", ",");
    bool hidden = !strv_contains(&own, join->seen) &&
                  !text_after(join->seen, "127.") &&
                  !text_equal(join->seen, "::1");
    strv_clear(&own);
    return hidden;
}

void run_disconnected(struct run *run, struct seat *seat, int64_t now_ms)
{
    const struct join *join = &seat->joined.join;

    run->now_ms = now_ms;
    seat->link = NULL;
    if (run->phase == PHASE_JOINING) {
        joining_leave(run, seat);
    } else if (join->seen && seat->door_port) {
        seat->heard_ms = now_ms;
        seat->probe_gap_ms =
            is_behind_nat(join) ? FIRST_PROBE_BEHIND_NAT_MS : FIRST_PROBE_MS;
        seat->probe_due_ms = now_ms + seat->probe_gap_ms;
        run_wake_at(run, seat->probe_due_ms);
    }
}

static void lose(struct run *run, struct seat *seat, const char *reason)
{
    const char *node = seat->joined.join.node;
    char *message = xasprintf("lost %s: %s", node, reason);
    struct cause cause =
        cause_of_run(CAUSE_NODE_LOST, node, message, seat->heard_ms);
    bool had_finished = seat->idle;

    seat->lost = true;
    seat->quiet = false;
    run->no_restart = true;
    run_settle_seat(run, seat, true);
    if (had_finished)
        run_notify(run, true, "%s; its workers had finished", message);
    else
        run_fail(run, &cause);
    run_advance(run);
    free(message);
}

void run_member_exited(struct run *run, const char *id, int64_t now_ms)
{
    struct seat *seat = roster_find(&run->roster, id);

    run->now_ms = now_ms;
    if (seat && !seat->link && !seat->lost && run->phase != PHASE_OVER)
        lose(run, seat, "its launcher has exited or was killed");
}

static void lose_to_silence(struct run *run, struct seat *seat,
                            int64_t patience_ms)
{
    if (run->phase == PHASE_JOINING) {
        drop_link(run, seat);
        joining_leave(run, seat);
        return;
    }

    char *reason = xasprintf("silent for %s", duration_label(patience_ms).text);
    lose(run, seat, reason);
    free(reason);
}

static void watch(struct run *run, struct seat *seat)
{
    const struct join *join = &seat->joined.join;
    int64_t silent_ms = run->now_ms - seat->heard_ms;
    int64_t patience_ms = run->phase == PHASE_STOPPING && !run_may_restart(run)
                              ? MIN(join->node_timeout_ms, QUIET_MS)
                              : join->node_timeout_ms;

    if (silent_ms >= patience_ms) {
        lose_to_silence(run, seat, patience_ms);
        return;
    }
    if (silent_ms >= QUIET_MS && !seat->quiet) {
        seat->quiet = true;
        run_notify(run, true,
                   "%s has been silent for %s; it counts as lost after %s "
                   "(--node-timeout)",
                   join->node, duration_label(QUIET_MS).text,
                   duration_label(patience_ms).text);
    }
    if (run->now_ms >= seat->probe_due_ms) {
        run->effects.probe(join->id, join->seen, seat->door_port,
                           run->effects.arg);
        seat->probe_gap_ms = MIN(2 * seat->probe_gap_ms, PROBE_GAP_MAX_MS);
        seat->probe_due_ms = run->now_ms + seat->probe_gap_ms;
    }
    run_wake_at(run, MIN(seat->probe_due_ms, seat->heard_ms + patience_ms));
    run_wake_at(run,
                run->now_ms + heartbeat_interval_ms(join->node_timeout_ms));
    if (!seat->quiet)
        run_wake_at(run, seat->heard_ms + QUIET_MS);
}

void liveness_tick(struct run *run)
{
    struct seat *seat, *next;

    HASH_ITER (hh, run->roster.seats, seat, next)
        if (!seat->lost && run->phase != PHASE_OVER)
            watch(run, seat);
}
